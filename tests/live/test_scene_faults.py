"""What happens in front of the camera while a calibrated participant keeps looking at one place."""

from functools import cache

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.events.labeller import Labeller
from rtgaze.events.network import EventNetwork
from rtgaze.events.spans import ended_events
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.vision.follow import FaceFollower
from tools.simulate.clips import SCREEN
from tools.simulate.posed_camera import VALIDATION, poses, save_calibration

PLACE = VALIDATION[0]
START, STOP, FRAMES = 20, 50, 70  # the disturbance's, and all


@cache
def images():
    return [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in poses()[PLACE]]


@cache
def face_px():
    return FaceFollower().follow(images()[0], 0).points[:, :2].astype(int)


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    """Gives the samples during a disturbance, and the events. Gaze must be right before and after it."""
    gaze_map = GazeMap(rtgaze.Calibration.load(save_calibration(tmp_path_factory.mktemp("scene") / "c.npz", SCREEN)))

    def run(disturb):
        estimator, sampler, labeller, samples, labels = rtgaze.Estimator(), Sampler(), Labeller(EventNetwork), [], []
        for number in range(FRAMES):
            image = images()[number % len(images())]
            if START <= number < STOP:
                image = disturb(image.copy(), (number - START) / (STOP - START))
            observation = estimator.observe(image, number / 30)
            samples.append(sampler.sample(number, number / 30, observation, gaze_map))
            labels += labeller.push(observation if sampler.eyes_seen else None, bool(samples[-1].blink))
        table = pd.DataFrame(samples)
        target_px = np.multiply(PLACE, (SCREEN.width_px, SCREEN.height_px))
        table["error_deg"] = SCREEN.angle_deg(table[["x", "y"]].to_numpy(), target_px)
        table["confidence"] /= table["confidence"][:START].mean()
        assert (table["error_deg"].drop(range(START, STOP + 5)) < 2.5).all()
        return table[START:STOP], list(ended_events(samples, labels + labeller.flush(), SCREEN))

    return run


def test_a_face_that_leaves_gives_a_gap_that_is_no_blink_and_that_no_fixation_spans(watch):
    samples, events = watch(lambda image, _: np.full_like(image, 90))
    assert samples[["x", "raw_x", "gaze_yaw", "head_x"]].isna().all(axis=None)
    assert not samples[["face", "blink", "confidence"]].any(axis=None)
    before = [event for event in events if event.frame < STOP]
    assert before[-1].onset + before[-1].duration < START / 30
    assert (before[-1].whole, events[len(before)].whole) == (0, 0)


@pytest.mark.parametrize("corners", [[33, 133], [263, 362]], ids=["right", "left"])
def test_a_hand_over_one_eye_gives_a_gap_that_is_no_blink(watch, corners):
    x, y = face_px()[corners].mean(axis=0).astype(int).tolist()
    skin = images()[0][y + 35, x].tolist()
    samples, _ = watch(lambda image, _: cv2.ellipse(image, (x, y + 15), (32, 55), 0, 0, 360, skin, -1))
    assert not samples["blink"].any()
    assert samples[["x", "raw_x"]].isna().all(axis=None)
    assert not samples["confidence"].any()


def test_someone_who_walks_behind_changes_nothing(watch, data):
    with av.open(str(data / "blinks" / "b01-fnn.mp4")) as container:
        other = cv2.resize(next(container.decode(video=0)).to_ndarray(format="bgr24")[:, 53:267], (160, 180))
    hidden = slice(face_px()[:, 0].min() - 20, face_px()[:, 0].max() + 20)

    def walk(image, share):
        walked, left = image.copy(), round(480 * share)
        walked[120:300, left : left + 160] = other
        walked[:, hidden] = image[:, hidden]
        return walked

    samples, _ = watch(walk)
    assert (samples["error_deg"] < 2.5).all()


LIGHTS = {"dimmer": 0.4, "much dimmer": 0.2, "brighter": 1.7, "from one side": np.linspace(0.2, 1.6, 640)[:, None]}


@pytest.mark.parametrize("gain", LIGHTS.values(), ids=LIGHTS)
def test_a_change_of_light_is_no_blink_and_leaves_gaze_in_place(watch, gain):
    samples, _ = watch(lambda image, _: (image * gain).clip(0, 255).astype(np.uint8))
    assert (samples["error_deg"] < 2.5).all()
