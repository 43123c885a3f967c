"""Where a simulated person looks: saccades, pursuit and drift, in screen degrees.

The constants are typical adult values chosen to look right; none is fitted to data.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

VISUAL_DELAY_S = 0.1
PURSUIT_TIME_CONSTANT_S = 0.07
SLOWEST_PURSUIT_DEG_S = 1.0
# A target that moves faster, or is redrawn more rarely, has jumped.
FASTEST_PURSUIT_DEG_S = 50.0
LONGEST_REDRAW_S = 0.15
DRIFT_DEG_PER_ROOT_S = 0.1
# Errors that call for a saccade, and the size under which one counts as part of a fixation.
FIXATION_TOLERANCE_DEG = 0.3
PURSUIT_TOLERANCE_DEG = 0.8
MICROSACCADE_DEG = 0.5


def saccade_duration_s(amplitude_deg: float) -> float:
    """The main sequence: 21 ms, and 2.2 ms more for each degree."""
    return 0.021 + 0.0022 * amplitude_deg


def smooth_step(progress: float) -> float:
    """Rise from 0 to 1 with a bell-shaped speed that peaks at 1.5 times its mean."""
    progress = min(max(progress, 0.0), 1.0)
    return progress * progress * (3 - 2 * progress)


@dataclass(frozen=True)
class _Sight:
    """The target from `time_s` on."""

    time_s: float
    place_deg: np.ndarray
    velocity_deg_s: np.ndarray
    jumped: bool


@dataclass(frozen=True)
class _Saccade:
    start_s: float
    shift_deg: np.ndarray
    amplitude_deg: float

    def progress(self, time_s: float) -> float:
        return smooth_step((time_s - self.start_s) / saccade_duration_s(self.amplitude_deg))


class EyeMovements:
    """One person's gaze, which starts at the screen's centre. Advance it a few ms at a time."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.latency_s = rng.uniform(0.18, 0.25)
        self.saccade_gain = rng.uniform(0.89, 0.95)
        self.pursuit_gain = rng.uniform(0.82, 0.95)
        self.pursuit_lag_s = rng.uniform(0.02, 0.07)
        self.gaze_deg = np.zeros(2)
        self._velocity_deg_s = np.zeros(2)
        self._seen = self._shown = _Sight(-math.inf, np.zeros(2), np.zeros(2), False)
        self._unseen: deque[_Sight] = deque()
        self._saccade: _Saccade | None = None
        self._saccade_due_s: float | None = None

    @property
    def saccade_deg(self) -> float:
        """The amplitude of the saccade in flight; 0 without one, or for a microsaccade."""
        amplitude_deg = self._saccade.amplitude_deg if self._saccade else 0.0
        return amplitude_deg if amplitude_deg >= MICROSACCADE_DEG else 0.0

    @property
    def pursuing(self) -> bool:
        return math.hypot(*self._velocity_deg_s) > SLOWEST_PURSUIT_DEG_S

    def show(self, time_s: float, target_deg: np.ndarray) -> None:
        """Put the target at (2,) degrees. The eye learns of it after the visual delay."""
        shift_deg, redraw_s = target_deg - self._shown.place_deg, time_s - self._shown.time_s
        if not shift_deg.any():
            return
        glides = redraw_s <= LONGEST_REDRAW_S and math.hypot(*shift_deg) < FASTEST_PURSUIT_DEG_S * redraw_s
        self._shown = _Sight(time_s, target_deg, shift_deg / redraw_s if glides else np.zeros(2), not glides)
        self._unseen.append(self._shown)

    def advance(self, time_s: float, step_s: float, eyes_shut: bool) -> None:
        """Move on by `step_s`, to `time_s`. Shut eyes finish what they began, and see nothing new."""
        while self._unseen and self._unseen[0].time_s + VISUAL_DELAY_S <= time_s and not eyes_shut:
            self._notice(time_s, self._unseen.popleft())
        aim_deg, target_velocity_deg_s = self._aim(time_s)
        slip_deg_s = self.pursuit_gain * target_velocity_deg_s - self._velocity_deg_s
        self._velocity_deg_s = self._velocity_deg_s + slip_deg_s * step_s / PURSUIT_TIME_CONSTANT_S
        drift_deg = self._rng.normal(0, DRIFT_DEG_PER_ROOT_S * math.sqrt(step_s), 2)
        self.gaze_deg = self.gaze_deg + self._velocity_deg_s * step_s + drift_deg

        tolerance_deg = PURSUIT_TOLERANCE_DEG if self.pursuing else FIXATION_TOLERANCE_DEG
        if self._saccade:
            progress = self._saccade.progress(time_s)
            self.gaze_deg += self._saccade.shift_deg * (progress - self._saccade.progress(time_s - step_s))
            if progress == 1:
                self._saccade = None
        elif self._saccade_due_s is None:
            if math.hypot(*(aim_deg - self.gaze_deg)) > tolerance_deg and not eyes_shut:
                self._saccade_due_s = time_s + 0.13 * self._rng.lognormal(0, 0.2)
        elif time_s >= self._saccade_due_s:
            self._launch(time_s, aim_deg - self.gaze_deg)

    def _notice(self, time_s: float, sight: _Sight) -> None:
        if sight.jumped and math.dist(sight.place_deg, self._seen.place_deg) > PURSUIT_TOLERANCE_DEG:
            # Replaces any correction being planned, which would otherwise answer impossibly soon.
            self._saccade_due_s = time_s + (self.latency_s - VISUAL_DELAY_S) * self._rng.lognormal(0, 0.3)
        self._seen = sight

    def _aim(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Where the person takes the target to be, and its velocity. Prediction hides most of the delay."""
        age_s = time_s - self._seen.time_s
        if age_s > VISUAL_DELAY_S + LONGEST_REDRAW_S or not self._seen.velocity_deg_s.any():
            return self._seen.place_deg, np.zeros(2)
        ahead_deg = self._seen.velocity_deg_s * (age_s - self.pursuit_lag_s)
        return self._seen.place_deg + ahead_deg, self._seen.velocity_deg_s

    def _launch(self, time_s: float, error_deg: np.ndarray) -> None:
        scatter_deg = self._rng.normal(0, 0.05 + 0.025 * math.hypot(*error_deg), 2)
        shift_deg = self.saccade_gain * error_deg + scatter_deg
        self._saccade = _Saccade(time_s, shift_deg, math.hypot(*shift_deg))
        self._saccade_due_s = None
