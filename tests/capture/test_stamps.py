import numpy as np
import pytest

from rtgaze.capture.health import RateWatch
from rtgaze.capture.stamps import ArrivalStamps, DriverStamps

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


# What is added to the driver's right stamps, in s. Only the right ones may pass.
ERRORS = {
    "ahead": [0, 0.2, 3600, 0, 0],
    "far back": [0, -3600, -3600, 0],
    "a little back, for long": [0, *[-0.2] * 12, 0],
    "standing still": [0, -1 / 32, -2 / 32, -3 / 32, 0],
}


@pytest.mark.parametrize("errors_s", ERRORS.values(), ids=ERRORS)
def test_a_drivers_wrong_stamps_are_refused(errors_s):
    stamps = DriverStamps()
    times = [stamps.stamp(n / 32 + 0.04, n / 32 + error_s) for n, error_s in enumerate(errors_s)]
    assert times == [None if error_s else n / 32 for n, error_s in enumerate(errors_s)]


def test_a_halved_rate_and_its_end_are_told_once_each_and_a_missing_fifth_is_not():
    watch, steps_s = RateWatch(30), [*[1 / 30, 1 / 30, 1 / 30, 2 / 30] * 60, *[1 / 15] * 150, *[1 / 30] * 300]
    changes = [change for time in np.cumsum(steps_s) if (change := watch.see(time))]
    assert [(round(change.rate_hz), change.slow) for change in changes] == [(15, True), (30, False)]
    assert 10 < changes[0].time < 15
