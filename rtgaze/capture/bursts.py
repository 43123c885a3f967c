"""Frames that a camera hands over together were not captured together."""

from collections import deque
from collections.abc import Callable

from rtgaze.capture.connection import Arrival
from rtgaze.capture.stamps import BURST

LONGEST = 8  # frames
HABIT, OF_LAST = 2, 30  # rushed frames; a single one is a hiccup of the computer's


class Bursts:
    """Spreads a burst's arrival times back over the wait before it. `read` takes a time-out in s.

    A frame waits for followers only while bursts are the camera's habit, so other cameras pay no latency.
    """

    def __init__(self, read: Callable[[float], Arrival | None], period_s: float) -> None:
        self._read, self._period_s = read, period_s
        self._ready: deque[Arrival] = deque()
        self._ahead: Arrival | None = None  # read as a follower, which it was not
        self._rushed: deque[bool] = deque(maxlen=OF_LAST)
        self._newest: float | None = None

    def next(self, timeout_s: float) -> Arrival | None:
        if not self._ready and (first := self._ahead or self._read(timeout_s)):
            self._ahead, before = None, self._newest
            self._take(first)
            while len(self._ready) < LONGEST and sum(self._rushed) >= HABIT and self._take_follower():
                pass
            if (count := len(self._ready)) > 1 and (last := self._newest) is not None:
                step_s = self._period_s if before is None else (last - before) / count
                times = [last - later * step_s for later in reversed(range(count))]
                self._ready = deque(each._replace(time=time) for each, time in zip(self._ready, times, strict=True))
        return self._ready.popleft() if self._ready else None

    def _take_follower(self) -> bool:
        arrival = None if self._newest is None else self._read(BURST * self._period_s)
        if arrival and self._follows(arrival):
            self._take(arrival)
            return True
        self._ahead = arrival
        return False

    def _take(self, arrival: Arrival) -> None:
        self._rushed.append(self._follows(arrival))
        self._ready.append(arrival)
        self._newest = arrival.time

    def _follows(self, arrival: Arrival) -> bool:
        if arrival.time is None or self._newest is None:
            return False
        return arrival.time - self._newest < BURST * self._period_s
