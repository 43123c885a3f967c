"""A calibration whose networks are not today's is fitted again, from its pictures of the eyes or from its video."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import rtgaze
from rtgaze import Calibration, RtgazeError
from rtgaze.calibration.history import History
from tests.calibration.test_calibration import block_of
from tools.simulate.clips import SCREEN

EARLIER = "rtgaze-000000000000"


def error_deg(calibration, demo_observations):
    observations, truth = demo_observations
    unseen = truth[(truth["phase"] == "validation") & (truth["event"] == "fixation")]
    return np.nanmedian(
        SCREEN.angle_deg(calibration.predict([observations[i] for i in unseen.index]), unseen[["x", "y"]])
    )


def outdate(path):
    """As earlier networks would have left it: under another id, and with numbers that mean nothing today."""
    fitted = Calibration.load(path)
    replace(fitted, model=EARLIER, parameters={name: 0 * value for name, value in fitted.parameters.items()}).save(path)
    return Calibration.load(path)


@pytest.fixture(scope="module")
def fitted(demo_observations):
    (history := History(SCREEN, "geometric")).add(block_of(demo_observations[0]))
    return history.gaze_map.calibration


def test_its_pictures_of_the_eyes_are_enough(fitted, demo_observations, tmp_path):
    fitted.save(tmp_path / "alone.npz")
    earlier = outdate(tmp_path / "alone.npz")
    assert (earlier.model, earlier.error_deg) == (EARLIER, fitted.error_deg)
    assert error_deg(earlier, demo_observations) < error_deg(fitted, demo_observations) + 0.25
    assert earlier.for_run(SCREEN, fitted.model, (640, 480), "geometric").model == fitted.model


def test_they_hold_neither_the_nose_nor_the_mouth(fitted, demo_observations):
    region, tip, lip = fitted.regions[0], 1, 13
    mesh = next(o for o in demo_observations[0] if o.time == region.time).eye_region.points
    bottom_px = region.corner_px[1] + len(cv2.imdecode(np.frombuffer(region.jpeg, np.uint8), cv2.IMREAD_COLOR))
    assert bottom_px < mesh[tip, 1]
    assert not region.points[lip].any()


def test_process_keeps_them_too(clip, tmp_path):
    rtgaze.import_video(clip, tmp_path / "p1", targets=clip.with_name("targets.csv"), screen=SCREEN)
    alone = shutil.copy(tmp_path / "p1/processed/rtgaze/calibration.npz", tmp_path)
    gaze = [rtgaze.track(clip, each)[["raw_x", "raw_y"]] for each in (Calibration.load(alone), outdate(alone))]
    assert np.nanmedian(SCREEN.angle_deg(*gaze)) < 1


@pytest.mark.parametrize("file", ["live/calibrations/001.npz", "imported/processed/rtgaze/calibration.npz"])
def test_one_of_format_1_is_fitted_again_from_its_recordings_video(data, demo_observations, file):
    released = replace(Calibration.load(data / "released-a4ad7fc" / file), model=EARLIER)
    assert released.error_deg == pytest.approx(1.18, abs=0.1)
    assert error_deg(released, demo_observations) < 1.2
    assert released.current.regions


def test_without_video_it_says_what_to_do(data, demo_observations):
    released = replace(Calibration.load(data / "released-a4ad7fc/no-video/calibrations/001.npz"), model=EARLIER)
    with pytest.raises(RtgazeError, match=r"earlier networks.*or calibrate again"):
        error_deg(released, demo_observations)
