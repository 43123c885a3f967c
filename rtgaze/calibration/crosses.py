"""Keep a calibration true with the fixation crosses that an experiment shows anyway.

The error at each cross is explained by an offset that wanders with time, and by slopes on the head's pose. That is a
Gaussian process. It has no term for the place of gaze, so crosses that are always central cannot draw gaze to the
centre. The correction for a trial never comes from that trial's own cross, so a look that anticipates the trial's
condition is not taken for drift.
"""

import math
from dataclasses import dataclass
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.selection import Block
from rtgaze.core.observation import Observation, head_turn_deg

MAX_DRIFT_DEG = 5.0  # beyond this the person looked elsewhere, or an offset will not mend it

# The part of a cross's time that is read.
ARRIVAL_S, LONGEST_LOOK_S = 0.35, 1.5
MIN_FRAMES = 3
STEADY_DEG = 1.0  # between the two halves of that part

# Priors, as standard deviations in degrees. Where there are several, the crosses decide.
FIRST_OFFSET_DEG = 0.7
WANDER_DEG = (0.3, 0.1, 0.9)  # in a minute
TREND_S = 120  # a steady trend, as when someone slowly sags, moves as far in this time
SLOPE_DEG = (0.08, 0.2)  # for each degree that the head turns, and each centimetre that it moves
NOISE_DEG = (0.35, 0.8, 2.0)
PRIORS_DEG = np.array(list(product(WANDER_DEG, SLOPE_DEG, NOISE_DEG)))
UNUSUAL_COST = 1.0  # in log likelihood, for each choice other than the first
NEIGHBOURS = 50  # crosses that one correction is fitted to

LOOKED_AWAY = 3.0  # standard deviations
OUTLIER = 2.5  # times the median miss
MIN_SCATTER_DEG = 0.35
JUMP_CROSSES = 5  # in a row that miss alike, before the gaze is believed to have jumped


class Look(NamedTuple):
    """What one cross measured."""

    time_s: float
    pose: np.ndarray  # (6,) its `head_pose`, less the usual one
    error_deg: np.ndarray  # (2,) from the gaze to the cross, before any correction by crosses


@dataclass(frozen=True, eq=False)
class Correction:
    """What the crosses add to gaze during one trial."""

    usual_pose: np.ndarray
    weights_px: np.ndarray  # (7, 2) the offset, and then the slopes

    def at(self, observation: Observation) -> np.ndarray:
        """Return the (2,) pixels to add for this pose of the head."""
        pose = head_pose(observation.head_rotation, observation.head_cm)
        return self.weights_px[0] + (pose - self.usual_pose) @ self.weights_px[1:]


def head_pose(rotation: np.ndarray, head_cm: np.ndarray) -> np.ndarray:
    """Return (..., 6): roughly the head's yaw, pitch and roll in degrees, and its place in centimetres."""
    return np.concatenate([head_turn_deg(rotation), head_cm], axis=-1)


class Crosses:
    """The crosses that were shown under one calibration, in order of time.

    Args:
        calibration: The one that is to be corrected.
        drift_px: What a drift check has already added to its gaze.
        since_s: When that calibration or check was made.

    Attributes:
        corrected: The first two arguments.
        newest_s: When the newest cross began.
    """

    def __init__(self, calibration: Calibration, drift_px: tuple[float, float], since_s: float) -> None:
        self.corrected, self.newest_s, self._since_s = (calibration, drift_px), -math.inf, since_s
        screen, records = calibration.screen.or_typical(), calibration.records
        self._px_per_deg = screen.px_per_deg
        self._usual_pose = np.median(head_pose(records["head_rotation"], records["head_cm"]), axis=0)
        self._trusted: list[Look] = []
        self._jumps_s: list[float] = []
        self._misses_deg: list[np.ndarray] = []  # from the corrected gaze to each cross that was within reach
        self._doubted: list[Look] = []  # the newest of those, while none was trusted

    def add(self, block: Block) -> None:
        """Learn from the next cross, unless the earlier ones show that the person was looking elsewhere."""
        self.newest_s = block.targets[0].start
        weights_deg, covariance = self._fit(self.newest_s)
        if look := self._measure(block, weights_deg):
            terms = np.r_[1, look.pose]
            self._judge(look, look.error_deg - terms @ weights_deg, terms @ covariance @ terms)

    def trusts(self, time_s: float) -> bool:
        """Return whether the cross that began at this time was learned from."""
        return any(look.time_s == time_s for look in self._trusted)

    def correction(self, time_s: float) -> Correction:
        """Return the correction for the trial whose cross began at this time, from the other crosses around it."""
        return Correction(self._usual_pose, self._fit(time_s)[0] * self._px_per_deg)

    def _measure(self, block: Block, weights_deg: np.ndarray) -> Look | None:
        (start, stop, x, y, _), (calibration, drift_px) = block.targets[0], self.corrected
        frames = block.between(start + min(ARRIVAL_S, (stop - start) / 2), min(stop, start + LONGEST_LOOK_S))
        seen = [frame.observation for frame in frames if frame.observation]
        errors_deg = ((x, y) - calibration.predict(seen) - drift_px) / self._px_per_deg
        known = np.flatnonzero(np.isfinite(errors_deg[:, 0]))
        if len(known) < MIN_FRAMES:
            return None
        poses = np.array([head_pose(o.head_rotation, o.head_cm) for o in seen]) - self._usual_pose
        halves = [(np.median(errors_deg[half], axis=0), half) for half in np.array_split(known, 2)]
        if np.linalg.norm(halves[0][0] - halves[1][0]) > STEADY_DEG:  # the eyes came late, or left early
            expected_deg = np.r_[1, poses.mean(axis=0)] @ weights_deg
            known = min(halves, key=lambda half: np.linalg.norm(half[0] - expected_deg))[1]
        return Look(start, poses[known].mean(axis=0), np.median(errors_deg[known], axis=0))

    def _judge(self, look: Look, miss_deg: np.ndarray, variance: float) -> None:
        if np.linalg.norm(miss_deg) > MAX_DRIFT_DEG:
            return
        self._misses_deg.append(miss_deg)
        scatter_deg = _scatter_deg(np.array(self._misses_deg[-NEIGHBOURS:]))
        if np.linalg.norm(miss_deg) <= LOOKED_AWAY * np.sqrt(scatter_deg**2 + variance):
            self._trusted.append(look)
            self._doubted = []
            return
        self._doubted = [*self._doubted, look][-JUMP_CROSSES:]
        recent_deg = np.array(self._misses_deg[-JUMP_CROSSES:])
        alike = np.linalg.norm(recent_deg - recent_deg.mean(axis=0), axis=1).max() < LOOKED_AWAY * scatter_deg
        if len(self._doubted) == JUMP_CROSSES and alike:
            self._jumps_s.append(self._doubted[0].time_s)
            self._trusted, self._doubted = self._trusted + self._doubted, []

    def _fit(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The offset at this time and the slopes (7, 2), and their covariance (7, 7), under the likeliest priors."""
        others = (look for look in self._trusted if look.time_s != time_s)
        looks = sorted(others, key=lambda look: abs(look.time_s - time_s))[:NEIGHBOURS]
        weights_deg, covariance, misses_deg = self._regress(looks, time_s)
        # While there were few crosses, one that was not looked at may have been trusted.
        usual = misses_deg <= max(OUTLIER * np.median(misses_deg if looks else 0), STEADY_DEG)
        if not usual.all():
            weights_deg, covariance, _ = self._regress(list(compress(looks, usual)), time_s)
        return weights_deg, covariance

    def _regress(self, looks: list[Look], time_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `_fit` returns, and how far each look is from where the others put it."""
        times_s = np.array([*(look.time_s for look in looks), time_s])
        poses = np.array([look.pose for look in looks]).reshape(-1, 6)
        errors_deg = np.array([look.error_deg for look in looks]).reshape(-1, 2)
        shared_s, trend = np.minimum.outer(times_s, times_s), (times_s - time_s) / TREND_S
        minutes = np.maximum(shared_s - self._since_s, 0) / 60 + np.outer(trend, trend)
        steps = FIRST_OFFSET_DEG**2 + MAX_DRIFT_DEG**2 * np.searchsorted(self._jumps_s, shared_s, "right")

        wander, slope, noise = (PRIORS_DEG.T**2)[..., None, None]
        offsets = steps + wander * minutes
        kernels = offsets[:, :-1, :-1] + slope * (poses @ poses.T) + noise * np.eye(len(looks))
        solved = np.linalg.solve(kernels, np.broadcast_to(errors_deg, (len(kernels), *errors_deg.shape)))
        costs = (solved * errors_deg).sum(axis=(1, 2)) / 2 + np.linalg.slogdet(kernels)[1]
        best = np.argmin(costs + UNUSUAL_COST * (PRIORS_DEG[0] != PRIORS_DEG).sum(axis=1))

        precision = np.linalg.inv(kernels[best])
        across = np.vstack([offsets[best, -1, :-1], slope[best] * poses.T])  # between the weights and the looks
        before = np.diag([offsets[best, -1, -1], *[slope[best].item()] * 6])
        misses_deg = np.linalg.norm(solved[best], axis=1) / precision.diagonal()
        return across @ solved[best], before - across @ precision @ across.T, misses_deg


def _scatter_deg(misses_deg: np.ndarray) -> float:
    """How far this person's looks at crosses scatter, along one axis.

    Steps between neighbours are blind to slow drift. Their 60th percentile ignores a fifth of crosses that were not
    looked at, yet it counts looks that go one way in half of the trials as scatter.
    """
    steps_deg = np.concatenate([np.linalg.norm(misses_deg[lag:] - misses_deg[:-lag], axis=1) for lag in (1, 2, 3)])
    if len(steps_deg) < 6:
        return MIN_SCATTER_DEG * 1.5
    return max(float(np.quantile(steps_deg, 0.6)) / 1.91, MIN_SCATTER_DEG)  # 1.91 for a normal distribution
