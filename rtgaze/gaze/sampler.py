"""From observations to samples, in order of time: blinks, calibration, drift and the filter."""

from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.gaze.calibration import Calibration
from rtgaze.gaze.confidence import confidence
from rtgaze.gaze.kalman import GazeFilter
from rtgaze.observation import Observation
from rtgaze.sample import Sample
from rtgaze.settings import BlinkSignal


class GazeMap(NamedTuple):
    """All that turns an observation into screen gaze. It is swapped whole, between frames."""

    calibration: Calibration | None = None
    block: int | None = None  # where the calibration came from
    drift_px: tuple[float, float] = (0.0, 0.0)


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
