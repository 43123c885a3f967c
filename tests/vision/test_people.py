"""Who is followed, in scenes that are made of the demo's rendered participant."""

import cv2
import numpy as np
import pytest

from rtgaze.core.observation import SOMEONE_ELSE, SURE, UNCLEAR, Identity
from rtgaze.vision.follow import FaceFollower
from tools.simulate.clips import demo_images

RAMP = 1 / (1 + np.exp((np.arange(640) - 345) / 15))
LAMPS = {
    "left": (0.15 + RAMP)[:, None],
    "right": (1.15 - RAMP)[:, None],
    "above": (0.2 + RAMP[85:565])[:, None, None],
    "dim and orange": np.array([0.1, 0.2, 0.3]),
}


def moving():
    return demo_images(3, 180)


def room(*heads, size_px=(640, 480), noise=0, seed=0):
    """Each head is an image of the demo, its scale, and the place of its top left corner."""
    frame = np.full((*size_px[::-1], 3), 130, np.uint8)
    for image, scale, (x, y) in heads:
        head = cv2.resize(image[80:380, 220:470], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        frame[y : y + head.shape[0], x : x + head.shape[1]] = head
    grain = np.random.default_rng(seed).normal(0, noise, (*frame.shape[:2], 1)) if noise else 0
    return (frame + grain).clip(0, 255).astype(np.uint8)


def follow(images, follower=None, rate_hz=10):
    follower = follower or FaceFollower()
    return [follower.follow(image, number / rate_hz) for number, image in enumerate(images)]


@pytest.mark.parametrize("away", [0, 2], ids=["at once", "while away"])
@pytest.mark.parametrize("gain", LAMPS.values(), ids=LAMPS)
def test_the_participant_is_known_under_another_lamp(gain, away):
    relit = [(image * gain).clip(0, 255).astype(np.uint8) for image in moving()[5:10]]
    faces = follow([*moving()[:5], *[room()] * away, *relit])
    assert [face.identity.doubt() for face in faces[-4:]] == [SURE] * 4


def test_a_hand_over_the_mouth_raises_no_doubt():
    covered = [
        cv2.ellipse(image.copy(), (345, 345), (70, 45), 0, 0, 360, (90, 120, 170), -1) for image in moving()[5:9]
    ]
    assert follow([*moving()[:5], *covered])[-1].identity.doubt() == SURE


@pytest.mark.parametrize(
    ("scale", "arrival", "noise"), [(0.5, 8, 0), (1.2, 0, 4), (1.2, 15, 2)], ids=["first", "larger", "both"]
)
def test_a_living_face_is_preferred_to_a_picture(scale, arrival, noise):
    poster, follower = (moving()[0], scale, (10, 20)), FaceFollower()
    scenes = [
        room(poster, *[(image, 1, (370, 100))] * (number >= arrival), noise=noise, seed=number)
        for number, image in enumerate(moving()[: arrival + 28])
    ]
    faces = follow(scenes, follower)
    assert all(face.region.x_px > 370 and face.identity.doubt() == SURE for face in faces[-4:])
    assert follower.others_seen
    assert min(face.void_after_s for face in faces) < 0


def test_the_face_that_was_pointed_at_is_kept_even_if_it_is_a_picture():
    follower = FaceFollower()
    follower.reset(near=(0.2, 0.3))
    faces = follow([room((moving()[0], 0.7, (10, 20)), (image, 1, (370, 100))) for image in moving()[:15]], follower)
    assert all(face.region.x_px < 300 for face in faces)


@pytest.mark.parametrize(("choice", "child"), [("largest", False), ("lowest", True), ("smallest", True)])
@pytest.mark.parametrize("scale", [0.35, 0.6])
def test_a_child_on_a_lap_is_reported_and_can_be_chosen(choice, child, scale):
    follower, pairs = FaceFollower(choice), zip(moving()[:8], moving()[30:], strict=False)
    scenes = [room((a, 1, (200, 0)), (b, scale, (260, 300))) for a, b in pairs]
    faces = follow(scenes, follower)
    assert {face.region.y_px > 300 for face in faces} == {child}
    assert follower.others_seen


@pytest.mark.parametrize(
    ("size_px", "scale", "corner_px"),
    [((1920, 1080), 0.7, (850, 400)), ((1920, 1080), 0.45, (1750, 20)), ((1280, 720), 0.4, (30, 560))],
)
def test_a_small_face_in_a_large_frame_is_found_within_a_second(size_px, scale, corner_px):
    follower, scene = FaceFollower(stills=True), room((moving()[0], scale, corner_px), size_px=size_px)
    face = next(filter(None, (follower.follow(scene, number / 30) for number in range(30))))
    assert face.region[:2] == pytest.approx(np.add(corner_px, scale * np.array([124, 179])), abs=10)


def test_whom_a_calibration_or_a_check_has_confirmed_counts_as_the_participant():
    picked, newcomer, unclear = Identity(1, 1), Identity(1, 50), Identity(1, 1, 80)
    for confirmed, doubts in [
        ((), [SURE, SOMEONE_ELSE, UNCLEAR]),
        ((50,), [SOMEONE_ELSE, SURE, SOMEONE_ELSE]),
        ((1, 50, 80), [SURE, SURE, SURE]),
        ((0.5,), [SURE, SOMEONE_ELSE, UNCLEAR]),  # from before the pick
    ]:
        assert [who.doubt(frozenset(confirmed)) for who in (picked, newcomer, unclear)] == doubts
