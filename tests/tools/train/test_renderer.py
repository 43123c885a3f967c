from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("moderngl")

from rtgaze.vision.eyes import CORNERS
from rtgaze.vision.follow import FaceFollower
from tools.render.geometry import FORWARD, Camera, HeadPose, rotation
from tools.render.person import random_person
from tools.render.renderer import Renderer
from tools.render.room import random_room

pytestmark = pytest.mark.usefixtures("opengl")

HEAD = HeadPose(rotation(8, -4, 3), np.array([2.0, -1.0, 50.0]))
AHEAD = np.array([FORWARD, FORWARD])
CLOSE_UP = Camera(focal_px=1500)
WHOLE_FRAME = (0, 0, 640, 480)


def iris_pixels(seed, axes, closure=0.0):
    """Where the image changes with the colour of the iris, as (x, y)."""
    person = replace(random_person(seed), spectacles=None)
    images = []
    for grey in (0.0, 1.0):
        recoloured = replace(person, eyes=replace(person.eyes, iris_colour=np.full(3, grey)))
        images.append(Renderer(recoloured, random_room(0)).sharp(CLOSE_UP, HEAD, axes, closure, 0, WHOLE_FRAME))
    return np.argwhere(images[1][..., 1].astype(int) - images[0][..., 1] > 25)[:, ::-1]


@pytest.mark.parametrize("seed", range(6))
def test_the_mesh_finds_the_eyes_where_the_geometry_puts_them(seed):
    person, camera = random_person(seed), Camera()
    image = Renderer(person, random_room(seed)).frame(camera, HEAD, AHEAD)
    found_px = FaceFollower().follow(image, 0).points[CORNERS, :2].mean(axis=1)
    corners_cm = person.eye_centres_cm + 1.1 * FORWARD + (0, 0.3, 0)  # they lie below the pupil
    expected_px = camera.project(HEAD.to_camera(corners_cm))
    assert image.shape == (480, 640, 3)
    assert np.abs(found_px - expected_px).max() < 4  # a third of a centimetre


@pytest.mark.parametrize("yaw_deg", [-5, 10, 20])
def test_the_iris_lies_along_the_optical_axis(yaw_deg):
    person, axis = random_person(0), rotation(yaw_deg) @ FORWARD
    x_px = iris_pixels(0, np.array([axis, axis]))[:, 0]
    limbus_cm = np.sqrt(person.eyes.radius_cm**2 - person.eyes.iris_radius_cm**2)
    expected_px = CLOSE_UP.project(HEAD.to_camera(person.eye_centres_cm) + limbus_cm * axis)[:, 0]
    sides = (x_px[x_px < expected_px.mean()], x_px[x_px > expected_px.mean()])
    assert [(side.min() + side.max()) / 2 for side in sides] == pytest.approx(expected_px, abs=1.2)


@pytest.mark.parametrize("seed", [0, 4, 8])
def test_a_wink_hides_only_that_iris(seed):
    x_px = iris_pixels(seed, AHEAD, closure=(1, 0))[:, 0]
    nose_px = CLOSE_UP.project(HEAD.position_cm)[0]
    assert np.sum(x_px < nose_px) < 0.02 * np.sum(x_px > nose_px)


def test_frames_repeat_exactly_from_another_thread():
    def film():
        return Renderer(random_person(1), random_room(1)).frame(Camera(), HEAD, AHEAD)

    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(pool.submit(film).result(), film())


def test_a_person_outside_the_frame_leaves_only_the_wall():
    away = HeadPose(rotation(), np.array([120.0, 0, 50]))
    first, second = (
        Renderer(random_person(seed), random_room(0)).sharp(Camera(), away, AHEAD, 0, 0, WHOLE_FRAME) for seed in (0, 1)
    )
    assert np.array_equal(first, second)


def test_eighteen_seeds_hold_every_group():
    people = [random_person(seed) for seed in range(5, 23)]
    assert len({(person.skin_tone, person.eye_shape, person.glasses) for person in people}) == 18
