"""Decide when each of a camera's frames was captured. A frame whose time cannot be known gets none."""

import sys
import time
from collections import deque
from collections.abc import Callable
from math import inf, isclose
from statistics import median
from typing import NamedTuple

import av

# Steps between arrivals, in frame periods. Frames that arrive on Windows' 16 ms grid stay between these two.
BURST, HOLD_UP = 0.25, 2.5
LONG_HOLD_UP_S = 0.5
ALIKE = 0.2  # two long steps that differ by less are a new, lower rate: a hold-up would have left a queue between them
DRAIN_S = 2.0  # no queue takes longer to empty
JITTER_S = 0.005
# How much older than usual a driver's stamp is on arrival when it counts as late, and when it is right again.
LATE_S, RIGHT_AGAIN_S = 0.25, 0.05
LONGEST_BURST = 8  # frames
# A camera sends bursts if this many of its last frames came in a rush. A single one is the computer's hiccup.
RUSHED_FRAMES, OF_LAST_FRAMES = 2, 30


class Arrival(NamedTuple):
    """A packet that has come from a camera."""

    time: float | None  # of its capture, if that is known
    packet: av.Packet
    stream: av.VideoStream  # which decodes it


class ArrivalStamps:
    """Takes a frame's arrival as its time, unless it may have waited in a queue.

    A late camera cannot be told from a reader that was held up. So after a long step, as at the start,
    frames count only once they come at the camera's pace again.
    """

    fell_back = False

    def __init__(self, fps: float) -> None:
        self._period_s = 1 / fps
        self._steps_s = deque([self._period_s] * 5, maxlen=5)  # so that a lower rate soon becomes the pace
        self._arrived = self._held_up = -inf
        self._step_s = 0.0
        self._needed = self._paced = 0  # steps at the camera's pace, in a row

    def stamp(self, arrived: float, driver_time: float) -> float | None:
        """Return the time of the frame that has just `arrived`, or None. The driver's time is not used."""
        step_s, self._arrived = arrived - self._arrived, arrived
        if HOLD_UP * self._period_s < step_s < LONG_HOLD_UP_S and isclose(step_s, self._step_s, rel_tol=ALIKE):
            self._steps_s.extend([step_s] * 2)
        self._step_s = step_s
        if step_s > HOLD_UP * max(median(self._steps_s), self._period_s):
            # A busy computer can make one step within a long queue look like the camera's.
            self._held_up, self._needed, self._paced = arrived, 2 if step_s > LONG_HOLD_UP_S else 1, 0
        elif step_s >= BURST * self._period_s or arrived - self._held_up > DRAIN_S:
            self._paced += 1
        elif self._paced < self._needed:
            self._paced = 0
        if step_s >= BURST * self._period_s:
            self._steps_s.append(step_s)
        return arrived if self._paced >= self._needed else None


class DriverStamps:
    """Takes the driver's stamp as a frame's time, and falls back on its arrival while the stamps are wrong.

    They are wrong if they repeat, go back, lie in the future, or stay late for longer than a queue could. A time
    from an arrival is moved back by the usual age of a stamp, which starts as `age_s`. So times do not jump, and a
    measured delay still holds.

    Attributes:
        fell_back: Whether any stamp has been wrong.
    """

    def __init__(self, fps: float, age_s: float) -> None:
        self.fell_back = self._wrong = False
        self._arrivals, self._age_s = ArrivalStamps(fps), age_s
        self._last, self._late_since = -inf, inf

    def stamp(self, arrived: float, driver_time: float) -> float | None:
        """Return the time of the frame that has just `arrived` with `driver_time`, or None if neither can be used."""
        paced, age_s = self._arrivals.stamp(arrived, driver_time) is not None, arrived - driver_time
        late = age_s - self._age_s > (RIGHT_AGAIN_S if self._wrong else LATE_S)
        self._late_since = min(self._late_since, arrived) if late and paced else inf
        # A clock that went back is still wrong once it has passed its old time.
        lagging = late and (self._wrong or arrived - self._late_since > DRAIN_S)
        self._wrong = driver_time <= self._last or age_s < -JITTER_S or lagging
        if self._wrong:
            self.fell_back = True
            return arrived - self._age_s if paced else None
        self._last, self._age_s = driver_time, min(self._age_s, age_s)
        return driver_time


class Bursts:
    """Spreads the arrival times of frames that a camera hands over together back over the wait before them.

    `read` takes a time-out in seconds, and returns the next arrival or None. A frame waits for followers only if the
    camera often sends bursts, so other cameras pay no latency.
    """

    def __init__(self, read: Callable[[float], Arrival | None], period_s: float) -> None:
        self._read, self._period_s = read, period_s
        self._ready: deque[Arrival] = deque()
        self._ahead: Arrival | None = None  # read as a follower, which it was not
        self._rushed: deque[bool] = deque(maxlen=OF_LAST_FRAMES)
        self._newest: float | None = None

    def next(self, timeout_s: float) -> Arrival | None:
        """Return the next arrival, or None if none comes in `timeout_s`."""
        if not self._ready and (first := self._ahead or self._read(timeout_s)):
            self._ahead, before = None, self._newest
            self._take(first)
            while len(self._ready) < LONGEST_BURST and sum(self._rushed) >= RUSHED_FRAMES and self._take_follower():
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


def uncounted_sleep_s() -> float:
    """Return how long the computer has slept while LSL's clock stood still. On Windows and macOS it runs on."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic() if sys.platform == "linux" else 0.0
