from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("moderngl")

from tools.render.geometry import FORWARD, Camera, HeadPose, rotation, unit
from tools.render.lids import move_lids
from tools.render.person import random_person
from tools.render.renderer import Renderer
from tools.render.room import random_room
from tools.render.topology import INNER_CORNER, MARGIN, OUTER_CORNER, bust
from tools.train.variety import varied_person

pytestmark = pytest.mark.usefixtures("opengl")


def corner_drops_cm(person):
    ahead_cm, down_cm = person.points_cm.copy(), person.points_cm.copy()
    move_lids(ahead_cm, person, 0, FORWARD, 0, 0)
    move_lids(down_cm, person, 0, unit(np.array([0, 0.4, -1])), 0, 0)
    return (down_cm - ahead_cm)[bust().rings[0, MARGIN, [INNER_CORNER, OUTER_CORNER]], 1]


def test_the_corners_of_a_training_persons_eye_follow_a_look_down():
    inner_cm, outer_cm = corner_drops_cm(varied_person(1000)) - corner_drops_cm(random_person(1000))
    assert 0 < inner_cm < outer_cm < 0.25


def test_a_lens_for_short_sight_shrinks_the_iris():
    person, areas = random_person(1), []
    for magnification in (1, 0.8):
        images = []
        for grey in (0.0, 1.0):
            eyes = replace(person.eyes, iris_colour=np.full(3, grey))
            seen = replace(person, eyes=eyes, spectacles=replace(person.spectacles, magnification=magnification))
            head, axes = HeadPose(rotation(), np.array([0, 0, 50.0])), np.array([FORWARD, FORWARD])
            renderer = Renderer(seen, random_room(0))
            images.append(renderer.sharp(Camera(focal_px=1500), head, axes, 0, 0, (160, 200, 320, 80)).astype(int))
        areas.append(np.abs(images[1] - images[0]).sum())
    assert areas[1] / areas[0] == pytest.approx(0.8**2, abs=0.1)
