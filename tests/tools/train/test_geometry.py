import numpy as np
import pytest

from tools.render.geometry import FORWARD, rotation, turn_towards, unit


@pytest.mark.parametrize(
    ("turn", "before", "after"),
    [
        pytest.param({"yaw_deg": 90}, FORWARD, (1, 0, 0), id="yaw faces the image's right"),
        pytest.param({"pitch_deg": 90}, FORWARD, (0, -1, 0), id="pitch faces up"),
        pytest.param({"roll_deg": 90}, (0, -1, 0), (1, 0, 0), id="roll is clockwise in the image"),
    ],
)
def test_rotation_signs(turn, before, after):
    assert rotation(**turn) @ before == pytest.approx(after)


def test_an_eye_turns_to_its_direction_without_torsion():
    direction = unit(np.array([0.4, -0.3, -1]))
    turn, pivot = turn_towards(direction), np.cross(FORWARD, direction)
    assert turn @ FORWARD == pytest.approx(direction)
    assert turn @ pivot == pytest.approx(pivot)
    assert turn @ turn.T == pytest.approx(np.eye(3))
