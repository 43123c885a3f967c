import numpy as np
import pytest

from rtgaze.core.screen import Screen
from tools.simulate.head_movements import HeadMove
from tools.simulate.participant import TYPICAL_EYES_CM, Participant, room_point_cm

SCREEN = Screen(1920, 1080, 53, 30, 60)


def unblinking(seed=0):
    person = Participant(seed, SCREEN)
    person.lids.blinks_per_minute = 0
    return person


def watch(person, target_deg, stop_s, start_s=0.0, rate_hz=30):
    """States while a target moves as `target_deg(time_s)` says."""
    times_s = np.arange(start_s, stop_s, 1 / rate_hz)
    return [person.step(time_s, SCREEN.from_deg(target_deg(time_s))) for time_s in times_s]


def centre(time_s):
    return (0, 0)


def column(states, name):
    return np.array([getattr(state, name) for state in states])


def gaze_deg(states):
    return SCREEN.to_deg(column(states, "gaze_px"))


def runs(flags):
    """(n, 2) starts and stops of the runs of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def test_a_seed_is_one_person_whatever_the_clock_starts_at():
    def gaze(seed, start_s):
        person = Participant(seed, SCREEN)
        return [person.step(start_s + frame / 32, (300, 200)).gaze_px for frame in range(32)]

    np.testing.assert_array_equal(gaze(1, 0), gaze(1, 4096))
    assert not np.allclose(gaze(1, 0), gaze(2, 0))


def test_saccades_come_late_fall_short_and_are_corrected():
    latencies_s, gains, final_errors_deg, counts = [], [], [], []
    for seed in range(12):
        states = watch(unblinking(seed), lambda time_s: (18, 0), 0.9, rate_hz=250)
        saccades = runs(column(states, "in_saccade"))
        latencies_s.append(states[saccades[0, 0]].time_s)
        gains.append(gaze_deg(states)[saccades[0, 1], 0] / 18)
        final_errors_deg.append(np.linalg.norm(gaze_deg(states)[-1] - (18, 0)))
        counts.append(len(saccades))
    assert 0.13 < min(latencies_s) < np.median(latencies_s) < 0.26
    assert 0.87 < np.mean(gains) < 0.96
    assert np.median(counts) == 2
    assert max(final_errors_deg) < 0.5


@pytest.mark.parametrize(("size_deg", "slowest", "fastest"), [(3, 100, 200), (10, 250, 400), (20, 380, 550)])
def test_peak_speed_follows_the_main_sequence(size_deg, slowest, fastest):
    states = watch(unblinking(), lambda time_s: (size_deg, 0), 0.5, rate_hz=500)
    assert slowest < np.linalg.norm(np.diff(gaze_deg(states), axis=0), axis=1).max() * 500 < fastest


def test_no_large_step_of_gaze_goes_unlabelled_at_30_hz():
    states = watch(unblinking(), lambda time_s: (3 * (int(time_s / 0.6) % 3), 0), 8)
    steps_deg = np.linalg.norm(np.diff(gaze_deg(states), axis=0), axis=1)
    assert (steps_deg > 1).sum() > 10
    assert set(column(states, "event")[1:][steps_deg > 0.6]) == {"saccade"}


def test_fixation_drifts_but_stays_near_the_target():
    states = watch(unblinking(), centre, 10)
    errors_deg = np.linalg.norm(gaze_deg(states), axis=1)
    assert 0.05 < errors_deg.mean() < errors_deg.max() < 0.5
    assert set(column(states, "event")) == {"fixation"}


@pytest.mark.parametrize("rate_hz", [15, 30, 60])
def test_pursuit_lags_and_catches_up(rate_hz):
    states = watch(unblinking(), lambda time_s: (12 * time_s - 20, 0), 3.3, rate_hz=rate_hz)[rate_hz:]
    lags_s = (12 * column(states, "time_s") - 20 - gaze_deg(states)[:, 0]) / 12
    events = column(states, "event")
    assert 0.02 < lags_s.mean() < 0.15
    assert set(events) == {"pursuit", "saccade"}
    assert np.mean(events == "pursuit") > 0.7


def test_gaze_settles_on_a_target_that_stops():
    states = watch(unblinking(), lambda time_s: (10 * min(time_s, 1), 0), 2.2)
    assert states[-1].event == "fixation"
    assert np.linalg.norm(gaze_deg(states)[-1] - (10, 0)) < 0.5


def test_spontaneous_blinks_come_at_the_persons_rate():
    person = Participant(0, SCREEN)
    person.lids.blinks_per_minute = 30
    blinks = runs(column(watch(person, centre, 40), "event") == "blink")
    assert 10 <= len(blinks) <= 30


def test_a_cued_blink_shuts_both_eyes_faster_than_they_reopen():
    person = unblinking()
    person.blink()
    states = watch(person, centre, 1, rate_hz=200)
    ((start, stop),) = runs(column(states, "event") == "blink")
    shut = np.flatnonzero(column(states, "closure").min(axis=1) > 0.99)
    assert 0.2 < start / 200 < 0.4
    assert 0.12 < (stop - start) / 200 < 0.4
    assert stop - shut[-1] > 1.5 * (shut[0] - start)


@pytest.mark.parametrize("seed", range(5))
def test_a_double_blink_is_two_blinks_at_30_hz(seed):
    person = unblinking(seed)
    person.blink(double=True)
    assert len(runs(column(watch(person, centre, 1.5), "event") == "blink")) == 2


def test_a_blink_can_fall_in_a_saccade():
    person = unblinking()
    person.lids.blink(0.15)
    states = watch(person, lambda time_s: (20, 0), 1)
    assert any(state.event == "blink" and state.in_saccade for state in states)


@pytest.mark.parametrize(
    ("gesture", "deepest"),
    [
        pytest.param(lambda person: person.wink("right"), (1, 0.15), id="right wink"),
        pytest.param(lambda person: person.wink("left"), (0.15, 1), id="left wink"),
        pytest.param(lambda person: person.squint(0.5), (0.4, 0.4), id="squint"),
    ],
)
def test_winks_and_squints_are_not_blinks(gesture, deepest):
    person = unblinking()
    gesture(person)
    states = watch(person, centre, 1.5)
    np.testing.assert_allclose(column(states, "closure").max(axis=0), deepest)
    assert not states[-1].closure.any()
    assert "blink" not in column(states, "event")


@pytest.mark.parametrize(
    ("move", "shift_cm"),
    [(HeadMove(right_cm=5), (-5, 0, 0)), (HeadMove(down_cm=5), (0, 5, 0)), (HeadMove(back_cm=5), (0, 0, 5))],
)
def test_the_head_goes_where_it_is_asked(move, shift_cm):
    still, moved = unblinking(), unblinking()
    moved.move_head(move)
    shift = watch(moved, centre, 1)[-1].head_cm - watch(still, centre, 1)[-1].head_cm
    np.testing.assert_allclose(shift, shift_cm, atol=1e-9)


@pytest.mark.parametrize(
    ("move", "head_axis", "goes_towards"),
    [
        (HeadMove(turn_right_deg=15), (0, 0, -1), (-1, 0, 0)),
        (HeadMove(turn_down_deg=15), (0, 0, -1), (0, 1, 0)),
        (HeadMove(tilt_right_deg=15), (0, -1, 0), (-1, 0, 0)),
    ],
)
def test_the_head_turns_the_way_it_is_asked(move, head_axis, goes_towards):
    still, moved = unblinking(), unblinking()
    moved.move_head(move)
    change = watch(moved, centre, 1)[-1].head_rotation - watch(still, centre, 1)[-1].head_rotation
    assert change @ head_axis @ goes_towards == pytest.approx(np.sin(np.radians(15)), abs=0.01)


def test_eyes_counter_rotate_so_that_their_axes_stay_on_the_gaze_point():
    person = unblinking()
    person.kappa_deg[:] = 0
    person.move_head(HeadMove(4, -3, 5, 15, -10, 8))
    for state in watch(person, lambda time_s: (-12, 7), 1):
        eyes_cm = state.head_cm + TYPICAL_EYES_CM @ state.head_rotation.T
        axes = state.optical_axes @ state.head_rotation.T
        hits_cm = eyes_cm - axes * eyes_cm[:, 2:] / axes[:, 2:]
        np.testing.assert_allclose(hits_cm, [room_point_cm(SCREEN, state.gaze_px)] * 2, atol=1e-9)


def test_optical_axes_point_outwards_of_the_visual_ones_by_kappa():
    person, without = unblinking(), unblinking()
    without.kappa_deg[:] = 0
    optical, visual = person.step(0, None).optical_axes, without.step(0, None).optical_axes
    angles_deg = np.degrees(np.arccos((optical * visual).sum(axis=1)))
    np.testing.assert_allclose(angles_deg, np.linalg.norm(person.kappa_deg, axis=1), atol=0.01)
    assert optical[0, 0] < visual[0, 0]
    assert optical[1, 0] > visual[1, 0]


def test_an_inattentive_person_looks_around_whatever_is_shown():
    def gaze(target_deg):
        person = unblinking()
        person.attentive = False
        return gaze_deg(watch(person, lambda time_s: target_deg, 4))

    np.testing.assert_array_equal(gaze((10, 5)), gaze((-10, 0)))
    assert gaze((10, 5)).std(axis=0).min() > 3


@pytest.mark.parametrize(("time_s", "target_px"), [(0.5, None), (np.nan, None), (2, (np.nan, 0))])
def test_refuses_a_step_that_makes_no_sense(time_s, target_px):
    person = unblinking()
    person.step(1, None)
    with pytest.raises(ValueError, match="Time"):
        person.step(time_s, target_px)
