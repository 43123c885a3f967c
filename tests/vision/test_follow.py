"""Two real people, side by side in one frame."""

from copy import deepcopy

import av
import numpy as np
import pytest

from rtgaze.core.observation import SOMEONE_ELSE, SURE
from rtgaze.vision import mesh
from rtgaze.vision.follow import FaceFollower

PAIRS = [("b01-fnn", "b02-fnn"), ("b05-fbn", "b07-fbn"), ("b10-ftn", "b13-ftn")]


def images_of(data, name):
    with av.open(str(data / "blinks" / f"{name}.mp4")) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


@pytest.fixture(params=PAIRS, ids=lambda pair: pair[0])
def people(request, data):
    return [images_of(data, name) for name in request.param]


def scene(left, right):
    empty = np.full((240, 320, 3), 90, np.uint8)
    return np.hstack([(empty if half is None else half)[:, 40:280] for half in (left, right)])


def side(face):
    return None if face is None else "left" if face.region.x_px < 240 else "right"


@pytest.mark.parametrize("choice", ["left", "right"])
def test_a_bystander_does_not_take_over_however_long_the_participant_is_away(people, choice):
    follower, sides = FaceFollower(choice), []
    for number, pair in enumerate(list(zip(*people, strict=False))[:60]):
        hidden = 20 <= number < 40
        halves = [
            None if hidden and name == choice else image for name, image in zip(("left", "right"), pair, strict=True)
        ]
        time_s = number / 30 + 0.5 * np.clip(number - 20, 0, 20)  # the absence lasts for 10 s
        sides.append(side(follower.follow(scene(*halves), time_s)))
    assert sides[:40] == [choice] * 20 + [None] * 20
    assert set(sides[40:]) <= {choice, None}
    assert sides[42:] == [choice] * 18
    assert follower.others_seen


def test_someone_who_first_appears_while_the_participant_is_away_is_not_followed(people):
    participant, stranger = people
    follower = FaceFollower()
    assert follower.follow(scene(participant[0], None), 0) is not None
    assert not follower.others_seen
    for number in range(1, 30):
        assert follower.follow(scene(None, stranger[number]), number * 0.5) is None
    assert follower.stranger_in_view
    assert follower.others_seen
    assert side(follower.follow(scene(None, participant[1]), 16)) == "right"


def test_another_face_in_the_participants_very_place_seldom_passes_for_them_and_a_reset_picks_afresh(data):
    clips = [images_of(data, path.stem)[:3] for path in sorted((data / "blinks").glob("*-fnn.mp4"))][::2]
    passed = []
    for participant in clips:
        follower = FaceFollower()
        assert all(follower.follow(image, n / 30) for n, image in enumerate(participant))
        strangers = [clip[0] for clip in clips if clip is not participant]
        for image in strangers:
            after_cut = deepcopy(follower)
            face = after_cut.follow(image, 0.1) or after_cut.follow(image, 0.7)
            passed.append(face.identity.doubt() != SOMEONE_ELSE)
        follower.reset()
        assert follower.follow(strangers[0], 1).identity.doubt() == SURE
    assert np.mean(passed) < 0.08


def test_a_doubtful_face_is_given_up_when_the_participant_comes_back_beside_it(people):
    participant, stranger = people
    follower = FaceFollower(stills=True)
    for time_s, halves in enumerate([(participant[0], None), (None, None), (stranger[0], None)]):
        face = follower.follow(scene(*halves), 5 * time_s)
    assert face.identity.doubt() != SURE
    faces = [follower.follow(scene(stranger[n], participant[n]), 10 + n / 3) for n in range(1, 10)]
    assert (side(faces[-1]), faces[-1].identity.doubt()) == ("right", SURE)


def test_the_largest_face_is_the_default(people):
    near, far = people[0][0], np.pad(people[1][0][::3, ::3].repeat(2, 0).repeat(2, 1), ((40, 40), (53, 53), (0, 0)))
    assert side(FaceFollower().follow(scene(far, near), 0)) == "right"
    assert side(FaceFollower().follow(scene(near, far), 0)) == "left"


def test_the_detector_seldom_runs_while_the_face_is_followed(people, monkeypatch):
    calls = []
    detect = mesh._detect
    monkeypatch.setattr(mesh, "_detect", lambda image: calls.append(1) or detect(image))
    follower = FaceFollower()
    for number, image in enumerate(people[0][:120]):
        if number == 60:
            calls.clear()
        assert follower.follow(image, number / 30)
    assert 1 <= len(calls) <= 3
