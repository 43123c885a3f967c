"""From observations to samples, in order of time: blinks, calibration, drift and the filter."""

import math
from collections.abc import Sequence
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.crosses import Correction
from rtgaze.calibration.expected_error import MISSING_FROM_DEG, Cause, Lesson, uncertainty_deg2
from rtgaze.core.framing import UNMOVED, CameraChange, Framing, camera_change
from rtgaze.core.observation import SURE, Observation, Picture
from rtgaze.core.sample import Sample
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.gaze.kalman import GazeFilter

HALF_AT_DEG = 3.0  # the expected error at which confidence is 0.5
DEG_PER_FALL = 60  # the error that lids add which fall by a whole eye in one frame, since the gaze follows them
LONGEST_WAIT_S = 0.3  # for a new picture; a longer one is loss, and not a lower rate


class GazeMap(NamedTuple):
    """All that turns an observation into screen gaze. It is swapped whole, between frames."""

    calibration: Calibration | None = None
    block: int | None = None  # the newest block that went into the calibration
    drift_px: tuple[float, float] = (0.0, 0.0)  # from drift checks; added to the calibration's gaze
    participant: int = 1  # whose it is
    correction: Correction | None = None  # from fixation crosses; added too
    confirmed: frozenset[float] = frozenset()  # the people that a calibration or check has shown to be the participant
    lesson: Lesson = Lesson()  # what checks and crosses have shown about the error
    framing: Framing = UNMOVED  # the camera's, during the calibration
    checked_framing: Framing = UNMOVED  # and during the last check
    logged_change: CameraChange | None = None  # for a replay, in place of those two

    def camera_change(self, observation: Observation | None) -> CameraChange:
        """Return how the camera has changed for one frame since the calibration."""
        if observation is None or self.calibration is None:
            return CameraChange()
        return self.logged_change or camera_change(observation.framing, self.framing, self.checked_framing)

    def steadied(self, observation: Observation | None) -> Observation | None:
        """Return the observation without the camera's zoom and roll since the calibration."""
        return observation and observation.reframed(self.camera_change(observation).undo)

    def predict(self, observations: Sequence[Observation | None]) -> Sequence[np.ndarray | None]:
        """Return each frame's `predicted_px` for `Sampler.sample`. A batch is several times faster than its frames."""
        if self.calibration is None:
            return [None] * len(observations)
        return list(self.calibration.predict([self.steadied(observation) for observation in observations]))

    def offset_px(self, observation: Observation | None) -> tuple[float, float]:
        """Return all that is added to the calibration's gaze in one frame, given its `steadied` observation."""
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
            self._calibration, self._px_per_deg = calibration, screen.px_per_deg
            self._filter = GazeFilter(tuple(calibration.noise_px / self._px_per_deg))
        if predicted_px is None:
            predicted_px = calibration.predict([observation])[0]
        raw_px = predicted_px + gaze_map.offset_px(observation)
        filtered_deg = self._filter.update(time_s, *(raw_px / self._px_per_deg).tolist())
        return (*np.multiply(filtered_deg, self._px_per_deg).tolist(), *raw_px.tolist())


class Sampler:
    """Makes a sample of each frame's observation, in order of time. `blinks` names the signal that finds blinks.

    Attributes:
        eyes_seen: Whether the last frame showed the eyes, open or shut. Only then may it be part of an event.
    """

    def __init__(self, blinks: BlinkSignal = "network") -> None:
        self._signal, self._gaze = blinks, ScreenGaze()
        self.eyes_seen, self._person_s, self._repeats, self._new_s = False, nan, 0, -math.inf
        self.forget_face()

    def forget_face(self) -> None:
        """Forget how this person's open eyes look, since the next frame may show someone else."""
        self._blinks = BlinkDetector(self._signal)

    def skip(self, repeats: int) -> None:
        """Count the repeated pictures that the camera has left out before the next frame."""
        self._repeats += repeats

    def sample(
        self,
        frame: int,
        time_s: float,
        observation: Observation | None,
        gaze_map: GazeMap,
        predicted_px: np.ndarray | None = None,
        unreadable: bool = False,
    ) -> Sample:
        """Make the next sample.

        Args:
            frame: The frame's number.
            time_s: Its capture time.
            observation: What the networks saw in it, or None without a face.
            gaze_map: The calibration and its corrections.
            predicted_px: The calibration's gaze, for a caller that already has it from a batch.
            unreadable: Give no gaze, for a caller that knows better from later frames.

        Returns:
            The sample. It has gaze only if a new picture shows open eyes that can be read, and screen gaze only with a
            calibration and an expected error within `MISSING_FROM_DEG`.
            One that `is_left_out` must be neither published nor stored.
        """
        if observation and observation.identity.person_s != self._person_s:
            self._person_s = observation.identity.person_s
            self.forget_face()
        lids = self._blinks.update(time_s, observation)
        self.eyes_seen = lids is not Lids.UNSEEN
        if observation is None:
            self._repeats = 0
            return Sample(time_s, frame)
        undo, camera_deg = gaze_map.camera_change(observation)
        observation = observation.reframed(undo)
        hidden = unreadable or lids is not Lids.OPEN or observation.picture is not Picture.NEW
        calibration, error_deg, cause = gaze_map.calibration, nan, Cause.CALIBRATION
        if not hidden:
            if calibration:
                error_deg, cause = calibration.current.error_model.expect(observation, gaze_map.lesson, camera_deg)
            else:  # for the confidence alone
                error_deg = math.sqrt(uncertainty_deg2(observation.uncertainty_deg))
            error_deg = math.hypot(error_deg, DEG_PER_FALL * self._blinks.fall)
        wild = error_deg > MISSING_FROM_DEG
        gaze_px = self._gaze.update(time_s, None if hidden or wild else observation, gaze_map, predicted_px)
        unmeasured = hidden or (calibration is not None and not isfinite(gaze_px[0]))
        expected = (error_deg, int(cause)) if calibration and (wild or not unmeasured) else (nan, 0)
        return Sample._make(
            (
                *(time_s, frame, *gaze_px),
                0.0 if unmeasured else confidence(error_deg),
                *(int(lids is Lids.BLINK), 1, *self._blinks.closure, *observation.ear.tolist()),
                *((nan, nan) if hidden else observation.gaze_deg),
                *observation.head_cm.tolist(),
                *observation.head_deg,
                self._count_repeats(time_s, observation.picture, lids is Lids.BLINK),
                observation.identity.doubt(gaze_map.confirmed) if self.eyes_seen else SURE,  # covered, anyone looks odd
                *expected,
            )
        )

    def _count_repeats(self, time_s: float, picture: Picture, blink: bool) -> int:
        if picture is Picture.REPEATED:
            self._repeats = 0 if blink else self._repeats + 1
            return -1
        repeats = self._repeats if picture is Picture.NEW and time_s - self._new_s <= LONGEST_WAIT_S else 0
        self._repeats, self._new_s = 0, time_s
        return repeats


def is_left_out(sample: Sample) -> bool:
    """Return whether a sample is of a repeated picture, and so is none. In a blink it stays, to keep that whole."""
    return sample.repeats < 0 and not sample.blink


def confidence(error_deg: float) -> float:
    """Return 1 / (1 + (error / 3°)²) for an expected error."""
    return 1 / (1 + (error_deg / HALF_AT_DEG) ** 2)
