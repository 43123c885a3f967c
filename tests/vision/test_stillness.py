import av
import cv2
import numpy as np
import pytest

from rtgaze.vision import follow
from rtgaze.vision.eyes import CORNERS, UPPER_LIDS, aspect_ratios
from rtgaze.vision.follow import FaceFollower, carried_points, take_snapshot
from tools.simulate.clips import demo_images


@pytest.fixture(scope="module")
def face():
    image = demo_images()[0]
    return image, FaceFollower().follow(image, 0).points


def moved(image, x_px, y_px, turn_deg=0):
    matrix = cv2.getRotationMatrix2D((320, 240), turn_deg, 1) + np.array([[0, 0, x_px], [0, 0, y_px]])
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=cv2.INTER_LINEAR)


@pytest.mark.parametrize("gain", [1, 1.05])
@pytest.mark.parametrize("shift_px", [(0, 0), (0.2, 0), (0, -0.2), (-0.15, 0.1)])
def test_a_small_shift_is_measured_whatever_the_exposure_does(face, shift_px, gain):
    later = cv2.convertScaleAbs(moved(face[0], *shift_px), alpha=gain)
    assert np.abs(carried_points(take_snapshot(*face), later) - face[1] - (*shift_px, 0)).max() < 0.06


def test_lids_that_sink_a_little_lower_the_aspect_ratio(face):
    image, points = face
    later = image.copy()
    for x, y in points[UPPER_LIDS[:, 1], :2].round().astype(int):
        later[y - 6 : y + 4, x - 12 : x + 12] = moved(image, 0, 0.3)[y - 6 : y + 4, x - 12 : x + 12]
    carried = carried_points(take_snapshot(*face), later)
    assert (aspect_ratios(points) - aspect_ratios(carried) > 0.003).all()
    assert np.abs(carried - points)[CORNERS].max() < 0.05


def one_eye_covered(image, points):
    centre = points[CORNERS[0], :2].mean(axis=0).round().astype(int).tolist()
    return cv2.circle(image.copy(), centre, 6, image[centre[1] + 20, centre[0]].tolist(), -1)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda image, _: moved(image, 1, 0), id="a larger shift"),
        pytest.param(lambda image, _: moved(image, 0, 0, 3), id="a roll"),
        pytest.param(one_eye_covered, id="a lid or a finger"),
        pytest.param(lambda image, _: np.zeros_like(image), id="the light goes out"),
        pytest.param(lambda image, _: image[:120, :160], id="another frame size"),
    ],
)
def test_any_other_change_is_no_shift(face, change):
    assert carried_points(take_snapshot(*face), change(*face)) is None


def test_a_face_that_the_edge_cuts_has_no_snapshot(face):
    image, points = face
    assert take_snapshot(image, points - (points[33, 0], 0, 0)) is None


@pytest.mark.parametrize("clip", ["b02-fnn", "b07-fbn", "b10-ftn"])
def test_holding_the_mesh_spares_runs_and_keeps_to_what_they_would_give(data, clip, monkeypatch):
    with av.open(str(data / "blinks" / f"{clip}.mp4")) as container:
        images = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    runs, fit_mesh = [], follow.fit_mesh
    monkeypatch.setattr(follow, "fit_mesh", lambda *arguments: runs.append(1) or fit_mesh(*arguments))
    holding, never = FaceFollower(), FaceFollower()
    held = np.array([holding.follow(image, n / 30).points for n, image in enumerate(images)])
    assert len(images) / 4 < len(runs) < 0.7 * len(images)
    fresh = np.array([never.follow(image, 2 * n * follow.LONGEST_HOLD_S).points for n, image in enumerate(images)])
    assert np.abs(held - fresh)[:, CORNERS, :2].mean() < 0.15
    assert np.abs([aspect_ratios(a) - aspect_ratios(b) for a, b in zip(held, fresh, strict=True)]).max() < 0.04
