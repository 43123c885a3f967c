"""From observations to samples, in order of time: blinks, calibration, drift and the filter."""

import math
from functools import lru_cache
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.crosses import Correction
from rtgaze.core.observation import Observation
from rtgaze.core.sample import Sample
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.gaze.kalman import GazeFilter

HALF_AT_DEG = 3.0  # the expected error at which confidence is 0.5
# The error that a pose adds, by its distance from the nearest calibrated one.
DEG_PER_DEG = 0.3
DEG_PER_CM = 0.12


class GazeMap(NamedTuple):
    """All that turns an observation into screen gaze. It is swapped whole, between frames."""

    calibration: Calibration | None = None
    block: int | None = None  # the newest block that went into the calibration
    drift_px: tuple[float, float] = (0.0, 0.0)  # from drift checks; added to the calibration's gaze
    participant: int = 1  # whose it is
    correction: Correction | None = None  # from fixation crosses; added too

    def offset_px(self, observation: Observation | None) -> tuple[float, float]:
        """Return all that is added to the calibration's gaze in one frame."""
        if self.correction is None or observation is None:
            return self.drift_px
        return tuple((self.correction.at(observation) + self.drift_px).tolist())


class ScreenGaze:
    """Maps one observation after another to the screen, and filters the result."""

    def __init__(self) -> None:
        self._calibration: Calibration | None = None

    def update(
        self, time_s: float, observation: Observation | None, gaze_map: GazeMap, predicted_px: np.ndarray | None = None
    ) -> tuple[float, float, float, float]:
        """Return filtered x and y, and then raw x and y, in pixels. See `Sampler.sample` for the arguments."""
        if (calibration := gaze_map.calibration) is None or observation is None:
            return nan, nan, nan, nan
        if calibration is not self._calibration:
            screen = calibration.screen.or_typical()  # the filter works in degrees, but it only needs their scale
            self._calibration, self._px_per_deg = calibration, screen.from_deg([1, 1]) - screen.centre_px
            self._filter = GazeFilter(tuple(calibration.noise_px / self._px_per_deg))
        if predicted_px is None:
            predicted_px = calibration.predict([observation])[0]
        raw_px = predicted_px + gaze_map.offset_px(observation)
        filtered_deg = self._filter.update(time_s, *(raw_px / self._px_per_deg).tolist())
        return (*np.multiply(filtered_deg, self._px_per_deg).tolist(), *raw_px.tolist())


class Sampler:
    """Makes a sample of each frame's observation, in order of time. `blinks` names the signal that finds blinks."""

    def __init__(self, blinks: BlinkSignal = "network") -> None:
        self._signal, self._gaze = blinks, ScreenGaze()
        self.forget_face()

    def forget_face(self) -> None:
        """Forget how this person's open eyes look, since the next frame may show someone else."""
        self._blinks = BlinkDetector(self._signal)

    def sample(
        self,
        frame: int,
        time_s: float,
        observation: Observation | None,
        gaze_map: GazeMap,
        predicted_px: np.ndarray | None = None,
    ) -> Sample:
        """Make the next sample.

        Args:
            frame: The frame's number.
            time_s: Its capture time.
            observation: What the networks saw in it, or None without a face.
            gaze_map: The calibration and its corrections.
            predicted_px: The calibration's gaze, for a caller that already has it from a batch.

        Returns:
            The sample, whose gaze is NaN in a blink, without a face and without a calibration.
        """
        lids = self._blinks.update(time_s, observation)
        hidden = lids is not Lids.OPEN
        gaze_px = self._gaze.update(time_s, None if hidden else observation, gaze_map, predicted_px)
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


def confidence(observation: Observation, calibration: Calibration | None) -> float:
    """Return 1 / (1 + (expected error / 3°)²). More error is expected with glare, blur and an uncalibrated pose."""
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
