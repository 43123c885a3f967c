import numpy as np
import pytest

from rtgaze.capture.camera import RateWatch
from rtgaze.capture.timestamps import Arrival, ArrivalStamps, Bursts, DriverStamps

STEADY = [33] * 6
# Steps between arrivals in ms, and which of those frames get a time.
ARRIVALS = {
    "a 16 ms grid": ([31, 47, 16, 31, 47, 16], "111111"),
    "one frame is missed": ([67, 33], "11"),
    "one frame is a little late": ([62, 4, 33], "111"),
    "a short hold-up": ([140, 0, 0, 0, 25, 33], "000011"),
    "a long queue, read on a busy computer": ([2000, 0, 0, 12, 0, 0, 20, 33, 33], "000000011"),
    "the rate halves": ([67] * 4, "1111"),
    "the rate falls to a quarter": ([125, 141, 125, 141], "0111"),
    "two hold-ups alike, each with its queue": ([140, 0, 0, 0, 140, 0, 0, 0, 25], "000000001"),
}


@pytest.mark.parametrize(("steps_ms", "expected"), ARRIVALS.values(), ids=ARRIVALS)
def test_a_frame_that_may_have_waited_gets_no_time(steps_ms, expected):
    stamps, arrivals = ArrivalStamps(30), np.cumsum([0, 0, 0, *STEADY, *steps_ms]) / 1000
    times = [stamps.stamp(arrived, 0) for arrived in arrivals]
    assert times[:3] == [None] * 3  # they queued since the opening
    assert times[-len(steps_ms) :] == [
        arrived if timed == "1" else None for arrived, timed in zip(arrivals[-len(steps_ms) :], expected, strict=True)
    ]


# What is added to the driver's right stamps, in s.
ERRORS = {
    "ahead": [0.2, 3600],
    "far back": [-3600] * 100,
    "a little back, for long": [-0.2] * 100,
    "standing still": [-n / 32 for n in range(1, 100)],
}


@pytest.mark.parametrize("errors_s", ERRORS.values(), ids=ERRORS)
def test_arrivals_stand_in_for_a_drivers_wrong_stamps_without_a_jump(errors_s):
    stamps, errors_s = DriverStamps(32, age_s=0.05), np.array([0] * 5 + errors_s + [0] * 5)
    captured, jitter_s = np.arange(len(errors_s)) / 32, np.resize([0, 0.003], len(errors_s))
    times = [stamps.stamp(*pair) for pair in zip(captured + 0.04 + jitter_s, captured + errors_s, strict=True)]
    np.testing.assert_allclose(times, captured + jitter_s * (errors_s != 0), atol=1e-9)
    assert stamps.fell_back


def test_a_drivers_clock_that_runs_slow_is_given_up():
    stamps, captured = DriverStamps(30, age_s=0.04), np.arange(300) / 30
    times = [stamps.stamp(time + 0.04, 0.8 * time) for time in captured]
    np.testing.assert_allclose(times[120:], captured[120:])


def test_frames_that_waited_in_a_queue_keep_the_drivers_stamps():
    stamps, captured = DriverStamps(30, age_s=0.04), np.arange(200) / 30
    arrived = np.maximum(captured + 0.04, (captured > 1) * (3 + captured / 3))  # a busy computer reads it slowly
    assert [stamps.stamp(*pair) for pair in zip(arrived, captured, strict=True)] == list(captured)
    assert not stamps.fell_back


def test_a_halved_rate_and_its_end_are_told_once_each_and_a_missing_fifth_is_not():
    watch, steps_s = RateWatch(30), [*[1 / 30, 1 / 30, 1 / 30, 2 / 30] * 60, *[1 / 15] * 150, *[1 / 30] * 300]
    changes = [change for time in np.cumsum(steps_s) if (change := watch.see(time))]
    assert [(round(change.rate_hz), change.slow) for change in changes] == [(15, True), (30, False)]
    assert 10 < changes[0].time < 15


# The camera's true period in ms, and how many frames it hands over at a time. It declares 30 Hz.
CAMERAS = {
    "one by one": (33, [1]),
    "in pairs": (33, [2]),
    "in threes": (33, [3]),
    "now and then a pair": (33, [1, 1, 1, 2]),
    "in pairs, in dim light": (67, [2]),
}


@pytest.mark.parametrize(("period_ms", "sizes"), CAMERAS.values(), ids=CAMERAS)
def test_each_frame_of_a_burst_gets_its_own_capture_time(period_ms, sizes):
    sizes = np.tile(sizes, 150)
    captured = np.arange(sizes.sum()) * period_ms / 1000
    arrived = np.repeat(captured[sizes.cumsum() - 1], sizes)
    stamps = ArrivalStamps(30)
    arrivals = (Arrival(stamps.stamp(time, 0), number, None) for number, time in enumerate(arrived))
    bursts = Bursts(lambda timeout_s: next(arrivals, None), 1 / 30)
    times, numbers, _ = zip(*iter(lambda: bursts.next(0), None), strict=True)
    assert numbers == tuple(range(len(captured)))
    np.testing.assert_allclose(times[80:], captured[80:], atol=1e-6)


def test_a_steady_camera_never_waits_for_a_follower_even_after_one_hiccup():
    times = np.cumsum([33, 33, 62, 4, 33, 33]) / 1000
    unread = [Arrival(time, None, None) for time in times]
    bursts = Bursts(lambda timeout_s: unread.pop(0), 1 / 30)
    assert [(bursts.next(0).time, len(unread)) for _ in times] == list(zip(times, range(5, -1, -1), strict=True))
