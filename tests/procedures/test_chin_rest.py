"""The chin rest's advice, for a rendered head whose true movement is known."""

import pytest

import rtgaze
from rtgaze.calibration.head_range import MIN_REACH, calibrated_range, head_axes
from rtgaze.procedures.chin_rest import needed_move
from rtgaze.procedures.link import HeadAxis
from tools.simulate.clips import SCREEN
from tools.simulate.head_movements import HeadMove

MOVES = {
    None: HeadMove(right_cm=1),
    "move_left": HeadMove(right_cm=7),
    "move_right": HeadMove(right_cm=-7),
    "move_up": HeadMove(down_cm=6),
    "move_down": HeadMove(down_cm=-6),
    "move_closer": HeadMove(back_cm=12),
    "move_back": HeadMove(back_cm=-10),
    "turn_left": HeadMove(turn_right_deg=16),
    "turn_right": HeadMove(turn_right_deg=-16),
    "turn_up": HeadMove(turn_down_deg=16),
    "turn_down": HeadMove(turn_down_deg=-16),
}


@pytest.mark.slow
def test_the_advice_undoes_the_movement(opengl):
    from tools.simulate.film import Film

    film, times_s = Film(0, SCREEN), iter(range(1000))

    def observe(place_px):
        film.participant.step(next(times_s), place_px)
        return rtgaze.Estimator().observe(film.step(next(times_s), None)[0])

    places_px = [(200, 200), (1700, 200), (960, 540), (200, 900), (1700, 900), (960, 200)]
    ranges = calibrated_range(rtgaze.Calibration.fit([observe(place) for place in places_px], places_px, SCREEN))
    advice = []
    for move in MOVES.values():
        film.participant.move_head(move, 0.5)
        axes = map(HeadAxis, MIN_REACH, head_axes(observe((960, 540))), *zip(*ranges, strict=True))
        advice.append(needed_move(list(axes)))
    assert advice == list(MOVES)


def test_without_a_calibration_any_place_will_do_and_without_a_face_none():
    assert (needed_move([]), needed_move([HeadAxis("up_cm", None, -3, 0, 3)])) == (None, "no_face")
