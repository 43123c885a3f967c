"""The expected error, on the demo's person and on checks whose results are given."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

from rtgaze import Estimator
from rtgaze.calibration.expected_error import DOUBTFUL_DEG, Cause
from rtgaze.calibration.history import History
from rtgaze.calibration.lessons import Lessons, Miss
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.sample import Sample
from rtgaze.core.targets import Target, split_blocks
from rtgaze.gaze.sampler import Sampler
from rtgaze.live.notices import ErrorNotices
from tools.simulate.clips import DEMO, SCREEN, demo_images


def block_at(targets, observations, number):
    frames = [seen(n, n / 30, o, False) for n, o in enumerate(observations)]
    return Block(number, targets, [f for f in frames if targets[0].start <= f.time < targets[-1].stop])


@pytest.fixture
def history(demo_observations):
    history, rows = History(SCREEN, "geometric"), pd.read_csv(DEMO / "targets.csv").itertuples(index=False)
    for number, targets in enumerate(split_blocks([Target(*row) for row in rows]), 1):
        assert not history.add(block_at(targets, demo_observations[0], number)).refused
    return history


@pytest.fixture
def looks(demo_observations):
    """Observations that were not fitted, and where the eyes truly were."""
    observations, truth = demo_observations
    truth = truth.query("phase == 'validation' and event == 'fixation' and closure_right < 0.1")[::5]
    return [observations[n] for n in truth.index], truth[["x", "y"]]


def sample_of(observation, history):
    return Sampler().sample(0, 0, observation, history.gaze_map)


def test_the_validation_brings_it_near_the_true_error_and_it_is_missing_without_gaze(history, looks):
    *unchecked_deg, no_face = history.gaze_map.calibration.expected_error_deg([*looks[0], None])
    samples = pd.DataFrame(sample_of(observation, history) for observation in looks[0])
    true_deg = np.nanmean(SCREEN.angle_deg(samples[["raw_x", "raw_y"]], looks[1]))
    assert 0.6 < samples["expected_error_deg"].mean() / true_deg < 1.7
    assert samples["expected_error_deg"].mean() < np.nanmean(unchecked_deg)
    assert np.isnan(no_face)
    assert np.isnan(Sampler().sample(0, 0, looks[0][0], History(SCREEN, "geometric").gaze_map).expected_error_deg)


def test_it_grows_with_a_new_pose_until_gaze_is_missing(history, looks):
    at_rest = looks[0][3]
    near, far, wild = (
        sample_of(replace(at_rest, head_cm=np.add(at_rest.head_cm, [x_cm, 0, 0])), history) for x_cm in (0, 20, 150)
    )
    assert near.expected_error_deg < 2 < 3 < far.expected_error_deg < 15 < wild.expected_error_deg
    assert far.error_cause == Cause.POSE
    assert np.isfinite(far.raw_x)
    assert np.isnan([wild.x, wild.raw_x]).all()
    assert wild.confidence == 0


def test_it_grows_with_a_coarser_picture(history):
    images = demo_images()[180::8]  # of the validation
    small = (cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for image in images)
    sharp, coarse = (
        pd.DataFrame(sample_of(Estimator().observe(image), history) for image in each)
        for each in (images, [cv2.resize(image, (640, 480)) for image in small])
    )
    moved_deg = np.nanmedian(SCREEN.angle_deg(coarse[["raw_x", "raw_y"]], sharp[["raw_x", "raw_y"]]))
    assert sharp["expected_error_deg"].median() < 1.5
    assert coarse["expected_error_deg"].median() > max(DOUBTFUL_DEG, moved_deg / 2)
    assert coarse["error_cause"].mode()[0] == Cause.PICTURE


def test_a_refused_drift_check_raises_it_until_one_passes(history, looks, demo_observations):
    last = Target(*pd.read_csv(DEMO / "targets.csv").iloc[-1])._replace(kind="drift")
    assert history.add(block_at([last._replace(x=last.x + 300)], demo_observations[0], 3), correct=True).refused
    failed = sample_of(looks[0][3], history)
    assert 5 < failed.expected_error_deg < 9
    assert failed.error_cause == Cause.CHECK
    assert history.add(block_at([last], demo_observations[0], 4), correct=True).corrected
    assert sample_of(looks[0][3], history).expected_error_deg < 2


def test_crosses_raise_it_only_if_five_miss_alike_and_lower_it_again():
    lessons = Lessons()
    for offset_deg in (8, -8, 8j, 8, -8, 8, -8j):
        lessons.add_cross(Miss(8, 1, offset_deg))
    assert lessons.lesson.unforeseen_deg == 0
    for _ in range(5):
        lessons.add_cross(Miss(8, 1, 8))
    assert lessons.lesson.unforeseen_deg == pytest.approx(8, abs=1)
    for _ in range(5):
        lessons.add_cross(Miss(1, 1))
    assert lessons.lesson.unforeseen_deg == 0


def test_a_lasting_error_is_announced_once_with_its_cause_but_not_a_glance_or_a_set_up():
    markers, said = [], []
    notices = ErrorNotices(lambda text, time_s: markers.append((time_s, json.loads(text))), said.append)
    for frame in range(30 * 30):
        time_s = frame / 30
        error_deg = 6 if time_s < 4 or 8 < time_s < 9 or 15 < time_s < 22 else 1
        notices.see(Sample(time_s, frame, expected_error_deg=error_deg, error_cause=1), None, in_block=time_s < 4)
        assert notices.advice or not 18 < time_s < 22
    (start_s, start), (stop_s, stop) = markers
    assert 15 < start_s < 17.5 < 22 < stop_s < 24.5
    assert (start["cause"], stop["state"], notices.advice) == ("pose", "stop", None)
    assert "calibrate again" in said[0]
