import cv2
import numpy as np
import pytest

import rtgaze
from tools.simulate.clips import demo_images


def test_the_head_follows_the_truth_in_cm_and_degrees(demo_observations):
    observations, truth = demo_observations
    assert all(observations)
    measured = np.array([(*o.head_cm, *o.head_deg) for o in observations])
    # The renderer's yaw is towards the image's right, which is the person's left.
    true = truth[["head_x_cm", "head_y_cm", "head_z_cm", "head_yaw_deg", "head_pitch_deg"]].to_numpy() * (
        1,
        1,
        1,
        -1,
        1,
    )
    moving = (truth["phase"] == "head").to_numpy()
    for axis in range(5):
        assert 0.7 < np.polyfit(true[moving, axis], measured[moving, axis], 1)[0] < 1.3
    assert measured[:, 2].mean() == pytest.approx(
        true[:, 2].mean(), rel=0.3
    )  # the lens and the face's size are assumed


def test_turning_the_image_rolls_the_head_towards_the_right_shoulder():
    image = demo_images()[0]
    anticlockwise = cv2.warpAffine(image, cv2.getRotationMatrix2D((320, 240), 15, 1), (640, 480))
    upright, rolled = (rtgaze.Estimator().observe(i).head_deg[2] for i in (image, anticlockwise))
    assert rolled - upright == pytest.approx(15, abs=2)


def test_uncalibrated_gaze_is_positive_to_the_right_and_up(demo_observations):
    observations, truth = demo_observations
    still = (truth["phase"] == "calibration") & (truth["blink"] == 0)
    yaw, pitch = np.array([o.gaze_deg for o in observations])[still].T
    assert np.corrcoef(yaw, truth["x"][still])[0, 1] > 0.97
    assert np.corrcoef(pitch, truth["y"][still])[0, 1] < -0.95


def test_frames_are_a_thirtieth_of_a_second_apart_unless_timed():
    estimator, image = rtgaze.Estimator(), demo_images()[0]
    times = [estimator.observe(image, time).time for time in (None, None, 5.0, None)]
    assert times == pytest.approx([0, 1 / 30, 5, 5 + 1 / 30])
    assert estimator.observe(np.zeros_like(image)) is None


@pytest.mark.parametrize(
    "image", [None, np.zeros((48, 64), np.uint8), np.zeros((48, 64, 3)), np.zeros((0, 0, 3), np.uint8)]
)
def test_anything_but_a_bgr_image_is_refused(image):
    with pytest.raises(rtgaze.RtgazeError, match="uint8 BGR"):
        rtgaze.Estimator().observe(image)
