"""What a camera reports about itself while it runs, and the watches that find it out."""

from collections import deque
from typing import Literal, NamedTuple

import av
import numpy as np

Cause = Literal["unplugged", "silent", "frozen", "untimed", "paused"]

FLAT = 8  # grey levels, from the darkest to the brightest
RATE_OVER_S = 2.0
SLOW, RECOVERED = 0.7, 0.85  # of the declared rate


class GapStart(NamedTuple):
    time: float  # of the last frame before it
    cause: Cause


class GapEnd(NamedTuple):
    time: float  # of the first frame after it
    duration_s: float


class RateChange(NamedTuple):
    time: float
    rate_hz: float
    slow: bool


class Sleep(NamedTuple):
    time: float
    uncounted_s: float  # by LSL's clock


Report = GapStart | GapEnd | RateChange | Sleep


class Repeats:
    """A sensor's noise makes each picture differ from the last, unless it is flat, as behind a lens cap."""

    def __init__(self) -> None:
        self._last, self._count, self._flat = b"", 0, False

    def count(self, packet: av.Packet, picture: av.VideoFrame) -> int:
        """How often the very same picture came just before."""
        last, self._last = self._last, bytes(packet)
        self._count = self._count + 1 if self._last == last else 0
        if self._count == 1:
            self._flat = float(np.ptp(picture.to_ndarray(format="gray"))) < FLAT
        return 0 if self._flat else self._count


class RateWatch:
    def __init__(self, declared_hz: float) -> None:
        self._declared_hz, self._slow = declared_hz, False
        self._times: deque[float] = deque()
        self._due: float | None = None

    def see(self, time: float) -> RateChange | None:
        """Call for each new picture. A change is told once it has lasted, so that the rate is the new one."""
        self._times.append(time)
        if time - self._times[0] < RATE_OVER_S:
            return None
        rate_hz = (len(self._times) - 1) / (time - self._times[0])
        while time - self._times[0] >= RATE_OVER_S and len(self._times) > 1:
            self._times.popleft()
        if (rate_hz < (RECOVERED if self._slow else SLOW) * self._declared_hz) == self._slow:
            self._due = None
        elif self._due is None:
            self._due = time + RATE_OVER_S
        elif time >= self._due:
            self._slow, self._due = not self._slow, None
            return RateChange(time, rate_hz, self._slow)
        return None

    def skip_gap(self) -> None:
        self._times.clear()
        self._due = None
