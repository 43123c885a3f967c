"""A camera that changes, on the demo's picture."""

import cv2
import numpy as np
import pytest

from rtgaze.core.framing import UNMOVED, camera_change
from rtgaze.vision.background import BackgroundWatcher
from rtgaze.vision.estimator import observe_face
from rtgaze.vision.follow import FaceFollower
from tools.simulate import clips


@pytest.fixture(scope="module")
def image():
    return clips.demo_images()[230]


def warped(image, zoom=1.0, roll_deg=0.0, shift_px=(0, 0)):
    matrix = cv2.getRotationMatrix2D((319.5, 239.5), roll_deg, zoom)
    matrix[:, 2] += shift_px
    return cv2.warpAffine(image, matrix, (640, 480), borderMode=cv2.BORDER_REPLICATE)


def watch(*images):
    watcher, seen = BackgroundWatcher(), []
    for second, image in enumerate(images):
        follower = FaceFollower(stills=True)
        face = [follower.follow(image, n / 30) for n in range(3)][-1]
        seen.append(observe_face(image, watcher.see(image, face, second), second))
    return seen


@pytest.mark.parametrize("change", [(1.25, 0, (-20, 15)), (0.85, 0, (0, 0)), (1, 8, (0, 0)), (1.05, -4, (30, 0))])
def test_a_zoom_or_a_roll_is_undone_and_so_is_the_way_back(image, change):
    first, changed, back = watch(image, warped(image, *change), image)
    undone = changed.reframed(camera_change(changed.framing, UNMOVED, UNMOVED).undo)
    assert 1 / abs(changed.framing.turn) == pytest.approx(change[0], abs=0.015)
    np.testing.assert_allclose(undone.head_cm, first.head_cm, atol=1.5)
    np.testing.assert_allclose(undone.head_deg, first.head_deg, atol=2)
    assert not back.framing.is_noticeable


def test_a_shift_is_not_undone_but_counts_as_error_until_a_check(image):
    framing = watch(image, warped(image, shift_px=(0, 42)))[1].framing
    assert camera_change(framing, UNMOVED, UNMOVED) == (UNMOVED, pytest.approx(0.8, abs=0.06))
    assert camera_change(framing, UNMOVED, framing) == (UNMOVED, 0)


def test_new_light_a_moving_person_and_a_change_on_one_side_are_no_camera(image):
    person, one_side = image.copy(), image.copy()
    person[:, 200:470] = warped(image, shift_px=(25, 10))[:, 200:470]
    one_side[:, 470:] = warped(image, shift_px=(0, 15))[:, 470:]
    assert not any(seen.framing.is_noticeable for seen in watch(image, image // 3, person, one_side))


def test_shoulders_that_a_high_camera_sees_above_the_chin_are_no_room(image):
    person = np.full_like(image, 135)
    cv2.fillPoly(person, [np.array([(0, 440), (260, 290), (420, 290), (640, 425), (640, 480), (0, 480)])], (30, 30, 30))
    person[70:390, 245:437] = image[70:390, 245:437]
    assert not watch(person, warped(person, 1.08, 3))[1].framing.is_noticeable
