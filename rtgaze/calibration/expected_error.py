"""How far one frame's raw gaze is expected to be from the truth, and why.

The error has independent parts, whose squares add. Each is measured against this person's own calibration: its
cross-validated error, its poses of the head, its pictures of the eyes, and the network's usual uncertainty in it.
`docs/benchmarks.md` says on which data the weights were fitted.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rtgaze.core.observation import Observation, head_turn_deg
from rtgaze.vision.eyes import sharpness

MISSING_FROM_DEG = 15.0  # a sample whose expected error is larger has no gaze on the screen
DOUBTFUL_DEG = 3.0  # past this, the tracker asks for a new calibration

# Degrees of error for each degree of the head's turn (2), roll and direction from the camera (2), and for each
# per cent of its distance, from the nearest calibrated pose.
POSE_WEIGHTS = np.array([0.27, 0.27, 0.41, 0.36, 0.36, 0.17])
OWN_SHARE = 0.38  # of the calibration's error, which even one of its own frames has
# Novelty is the distance to the nearest picture of the calibration: about 0.2 at rest, and 1.4 for noise.
NOVELTY_SHARE, NOVELTY_DEG, SQUARED_NOVELTY_DEG = 1.15, 2.9, 3.3
RESTING_NOVELTY = 0.3
UNCERTAINTY_SHARE, UNCERTAINTY_DEG = 1.0, 1.5  # for the network's uncertainty beyond its usual one
BLUR_DEG = 22.0  # for the share by which the eyes are less sharp than in the calibration
BLURRED_SHARE = 0.05  # of its frames are set aside, or one that a movement smeared would excuse any blur
POSE_SHOWS = 0.25  # a turned head changes the eyes' picture too, so it is blamed from this share of that part on


class Cause(IntEnum):
    """What adds most to a sample's expected error."""

    CALIBRATION = 0
    POSE = 1
    PICTURE = 2
    CHECK = 3
    CAMERA = 4


CAUSES = {
    Cause.CALIBRATION: "the calibration is inaccurate",
    Cause.POSE: "the head is far from its calibrated poses, as the camera sees it",
    Cause.PICTURE: "the eyes look unlike they did in the calibration, as in other light or a poorer picture",
    Cause.CHECK: "gaze missed the targets of a check or the crosses",
    Cause.CAMERA: "the camera has moved",
}


class Lesson(NamedTuple):
    """What checks and crosses have shown: the error is `factor` times the foreseen one, and `unforeseen_deg` adds."""

    factor: float = 1.0
    unforeseen_deg: float = 0.0


UNCHECKED = Lesson()


class ErrorModel:
    """Foresees the error of frames under one calibration.

    Args:
        rows: The calibration's frames, of which neighbours may be averaged.
        error_deg: Its cross-validated error.
    """

    def __init__(self, rows: np.ndarray, error_deg: float) -> None:
        self._error_deg = error_deg
        self._poses = np.array([_pose(row["head_cm"], row["head_rotation"]) for row in rows])
        self._pictures = rows["pixels"].reshape(len(rows), -1).copy()
        self._squares = np.square(self._pictures).sum(axis=1)
        sharp = [sharpness(pixels) for pixels in rows["pixels"]] if self._pictures.size else [0.0]
        self._least_sharp = float(np.quantile(sharp, BLURRED_SHARE, method="lower"))
        self._usual_deg2 = float(np.median([uncertainty_deg2(each) for each in rows["uncertainty_deg"]]))

    def expect(
        self, observation: Observation, lesson: Lesson = UNCHECKED, camera_deg: float = 0
    ) -> tuple[float, Cause]:
        """Return the mean error in degrees of frames such as this one, and its main cause.

        Args:
            observation: The frame.
            lesson: What checks have shown since the calibration.
            camera_deg: The error that a movement of the camera may have added.
        """
        pose = float(np.square(self._poses - _pose(observation.head_cm, observation.head_rotation)).sum(axis=1).min())
        beyond = max(uncertainty_deg2(observation.uncertainty_deg) / self._usual_deg2 - 1, 0)
        picture = beyond * ((UNCERTAINTY_SHARE * self._error_deg) ** 2 + UNCERTAINTY_DEG**2)
        own, blur = self._error_deg**2, 0.0
        if (pixels := observation.pixels.ravel()).size:  # other people's networks give none
            nearest = (self._squares - 2 * (self._pictures @ pixels)).min() + pixels @ pixels
            novelty = math.sqrt(max(float(nearest), 0) / pixels.size)
            own = self._own_deg2(min(novelty, RESTING_NOVELTY))
            picture += self._own_deg2(novelty) - own
            blur = max(1 - sharpness(observation.pixels) / (self._least_sharp + 1e-9), 0)
        if pose > POSE_SHOWS * picture:
            pose, picture = pose + picture, 0
        parts = [lesson.factor**2 * part for part in (own, pose, picture)] + [lesson.unforeseen_deg**2, camera_deg**2]
        parts[Cause.PICTURE] += (BLUR_DEG * blur) ** 2  # a check with a sharp picture says nothing about this
        return math.sqrt(sum(parts)), Cause(parts.index(max(parts)))

    def _own_deg2(self, novelty: float) -> float:
        scaled = self._error_deg**2 * (OWN_SHARE**2 + (NOVELTY_SHARE * novelty) ** 2)
        return scaled + (NOVELTY_DEG * novelty) ** 2 + (SQUARED_NOVELTY_DEG * novelty**2) ** 2


def uncertainty_deg2(uncertainty_deg: np.ndarray) -> float:
    """Return the network's squared uncertainty for both eyes together, from its (eye, axis) values."""
    (a, b), (c, d) = uncertainty_deg.tolist()
    return 2 / (1 / (a * a + b * b) + 1 / (c * c + d * d))


def _pose(head_cm: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    x, y, z = head_cm.tolist()
    return POSE_WEIGHTS * [*head_turn_deg(rotation), math.degrees(x / z), math.degrees(y / z), 100 * math.log(z)]
