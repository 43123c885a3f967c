import numpy as np
import pytest

from rtgaze.capture.bursts import Bursts
from rtgaze.capture.connection import Arrival
from rtgaze.capture.stamps import ArrivalStamps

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
