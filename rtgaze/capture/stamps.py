"""When a camera's frame was captured. A frame whose time cannot be trusted gets none."""

import sys
import time
from collections import deque
from math import inf, isclose
from statistics import median

# In frame periods. Frames that arrive on Windows' 16 ms grid stay between these.
BURST, HOLD_UP = 0.25, 2.5
LONG_HOLD_UP_S = 0.5
ALIKE = 0.2  # two such steps in a row are a new, lower rate: a hold-up would have left a queue between them
DRAIN_S = 2.0  # what comes in a rush for longer is no queue
OLDEST_S = 0.5  # a driver's stamp, on arrival
JITTER_S = 0.005


class ArrivalStamps:
    """A frame's arrival is its time, unless it may have waited in a queue.

    A late camera cannot be told from a reader that was held up. So after a long step, as at the start,
    frames count only once they come at the camera's pace again.
    """

    def __init__(self, fps: float) -> None:
        self._period_s = 1 / fps
        self._steps_s = deque([self._period_s] * 5, maxlen=5)  # so that a lower rate soon becomes the pace
        self._arrived = self._held_up = -inf
        self._step_s = 0.0
        self._needed = self._paced = 0  # steps at the camera's pace, in a row

    def stamp(self, arrived: float, driver_time: float) -> float | None:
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
    """The driver's time counts if it is later than the last, and lies just before the frame's arrival."""

    def __init__(self) -> None:
        self._last, self._age_s, self._oldest_s = -inf, 0.0, OLDEST_S

    def stamp(self, arrived: float, driver_time: float) -> float | None:
        age_s = arrived - driver_time
        if driver_time <= self._last:  # a clock that went back is still wrong once it has passed its old time
            self._oldest_s = min(self._age_s + 10 * JITTER_S, OLDEST_S)
        elif -JITTER_S <= age_s <= self._oldest_s:
            self._last, self._age_s, self._oldest_s = driver_time, age_s, OLDEST_S
            return driver_time
        return None


def uncounted_sleep_s() -> float:
    """How long the computer has slept while LSL's clock stood still. On Windows and macOS that clock runs on."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic() if sys.platform == "linux" else 0.0
