import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtgaze import RtgazeError, Screen

SCREEN = Screen(width_px=2000, height_px=1000, width_cm=100, height_cm=50, distance_cm=50)


def test_degrees_are_true_angles_not_a_constant_number_of_pixels():
    assert SCREEN.angle_deg([1000, 500], [2000, 500]) == pytest.approx(45)
    assert SCREEN.angle_deg([1000, 500], [1020, 500]) == pytest.approx(math.degrees(math.atan(1 / 50)))
    assert SCREEN.angle_deg([1980, 500], [2000, 500]) == pytest.approx(45 - math.degrees(math.atan(49 / 50)))
    np.testing.assert_allclose(SCREEN.to_deg([0, 1000]), [-45, math.degrees(math.atan(0.5))])


@given(st.floats(-3000, 5000), st.floats(-3000, 5000))
def test_degrees_convert_back_also_off_the_screen(x, y):
    np.testing.assert_allclose(SCREEN.from_deg(SCREEN.to_deg([x, y])), [x, y], atol=1e-6)


@pytest.mark.parametrize(
    ("screen", "remedy"), [(Screen(800, 600), "`width_cm=`"), (Screen(800, 600, 40, 30), "`distance_cm=`")]
)
def test_without_geometry_there_are_no_degrees(screen, remedy):
    with pytest.raises(RtgazeError, match=remedy):
        screen.to_deg([1, 1])


@pytest.mark.parametrize("values", [(0, 600), (800, 600, -1, 30), (800, 600, 40, 30, math.nan), (800, 600, 40)])
def test_an_impossible_screen_is_refused(values):
    with pytest.raises(RtgazeError):
        Screen(*values)
