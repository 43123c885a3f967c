"""From observations to samples, in order of time: blinks, calibration, drift and the filter."""

import math
from functools import lru_cache
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.core.observation import Observation
from rtgaze.core.sample import Sample
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.gaze.kalman import GazeFilter


class GazeMap(NamedTuple):
    """All that turns an observation into screen gaze. It is swapped whole, between frames."""

    calibration: Calibration | None = None
    block: int | None = None  # the newest block that went into the calibration
    drift_px: tuple[float, float] = (0.0, 0.0)  # added to the calibration's gaze
    participant: int = 1  # whose it is


class ScreenGaze:
    """Raw and filtered gaze under one map."""

    def __init__(self, gaze_map: GazeMap) -> None:
        self.map = gaze_map
        if gaze_map.calibration is not None:
            # The filter works in degrees, but it only needs their scale.
            screen = gaze_map.calibration.screen.or_typical()
            self._px_per_deg = screen.from_deg([1, 1]) - screen.centre_px
            self._filter = GazeFilter(tuple(gaze_map.calibration.noise_px / self._px_per_deg))

    def update(
        self, time_s: float, observation: Observation | None, predicted_px: np.ndarray | None = None
    ) -> tuple[float, float, float, float]:
        """x, y, raw_x, raw_y. None, for a blink or a lost face, is a gap."""
        if self.map.calibration is None:
            return nan, nan, nan, nan
        if predicted_px is None or observation is None:
            predicted_px = self.map.calibration.predict([observation])[0]
        raw_px = predicted_px + self.map.drift_px
        smooth_px = np.multiply(self._filter.update(time_s, *(raw_px / self._px_per_deg).tolist()), self._px_per_deg)
        return (*smooth_px.tolist(), *raw_px.tolist())


class Sampler:
    def __init__(self, blinks: BlinkSignal = "network") -> None:
        self._signal = blinks
        self._gaze = ScreenGaze(GazeMap())
        self.forget_face()

    def forget_face(self) -> None:
        self._blinks = BlinkDetector(self._signal)

    def sample(
        self,
        frame: int,
        time_s: float,
        observation: Observation | None,
        gaze_map: GazeMap,
        predicted_px: np.ndarray | None = None,
    ) -> Sample:
        """`predicted_px` is the calibration's gaze, for a caller that has it from a batch."""
        if gaze_map != self._gaze.map:
            self._gaze = ScreenGaze(gaze_map)
        lids = self._blinks.update(time_s, observation)
        hidden = lids is not Lids.OPEN
        gaze_px = self._gaze.update(time_s, None if hidden else observation, predicted_px)
        if observation is None:
            return Sample(time_s, frame)
        unmeasured = hidden or (gaze_map.calibration is not None and not isfinite(gaze_px[0]))
        return Sample._make(
            (
                *(time_s, frame, *gaze_px),
                0.0 if unmeasured else confidence(observation, gaze_map.calibration),
                *(int(lids is Lids.BLINK), 1, *self._blinks.closure, *observation.ear.tolist()),
                *((nan, nan) if hidden else observation.gaze_deg),
                *observation.head_cm.tolist(),
                *observation.head_deg,
            )
        )


HALF_AT_DEG = 3.0
# The error that a pose adds, by its distance from the nearest calibrated one.
DEG_PER_DEG = 0.3
DEG_PER_CM = 0.12


def confidence(observation: Observation, calibration: Calibration | None) -> float:
    """1 / (1 + (expected error / 3°)²). The network expects more error with glare, blur or a covered eye."""
    eyes_deg2 = np.square(observation.uncertainty_deg).sum(axis=1)
    expected_deg2 = 2 / (1 / eyes_deg2).sum()
    if calibration is not None:
        pose = np.concatenate(
            [observation.head_cm * DEG_PER_CM, observation.head_rotation[:, 2] * math.degrees(DEG_PER_DEG)]
        )
        expected_deg2 += np.square(_poses(calibration) - pose).sum(axis=1).min()
    return float(1 / (1 + expected_deg2 / HALF_AT_DEG**2))


@lru_cache(maxsize=4)
def _poses(calibration: Calibration) -> np.ndarray:
    records = calibration.records[:: math.ceil(len(calibration.records) / 300)]
    return np.hstack([records["head_cm"] * DEG_PER_CM, records["head_rotation"][:, :, 2] * math.degrees(DEG_PER_DEG)])
