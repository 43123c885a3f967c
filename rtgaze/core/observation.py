"""What the networks saw of one face in one frame, which needs no calibration.

Vectors are in the camera's frame: x right in the unmirrored image, y down, z away from the camera.
Someone facing the camera therefore looks along −z, and their own right is −x.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from rtgaze.core.framing import UNMOVED, Framing


class Picture(IntEnum):
    """Whether a frame's picture of the face is a new measurement."""

    NEW = 0
    REPEATED = 1  # the one before, for a frame or a few, as when a slow camera's frames are padded
    FROZEN = 2  # the same for longer


SURE, UNCLEAR, SOMEONE_ELSE = range(3)  # the levels of doubt about whose face is followed


class Identity(NamedTuple):
    """Whose face is followed. A person is named by the time at which they were first followed."""

    picked_s: float = 0.0  # the participant
    person_s: float = 0.0  # this face, which has another name only if it is probably someone else's
    unclear_s: float = -math.inf  # since when it has been unclear whether it is the participant's, if it is

    def vouched(self, confirmed: frozenset[float]) -> frozenset[float]:
        """Return the names that count as the participant's: those `confirmed` since the pick, or else the pick."""
        return frozenset(name for name in confirmed if name >= self.picked_s) or frozenset({self.picked_s})

    def doubt(self, confirmed: frozenset[float] = frozenset()) -> int:
        """Return SURE, UNCLEAR or SOMEONE_ELSE, given the names that a calibration or a check has `confirmed`."""
        if self.person_s not in self.vouched(confirmed):
            return SOMEONE_ELSE
        return SURE if self.unclear_s == -math.inf or self.unclear_s in confirmed else UNCLEAR


PICKED = Identity()  # the participant, for an observation that no follower has named


class EyeRegion(NamedTuple):
    """The part of a frame that holds both eyes, from which they can be read again."""

    image: np.ndarray  # BGR
    corner_px: tuple[int, int]  # its top left in the frame
    points: np.ndarray  # (468, 3) the face mesh, in the frame's pixels


@dataclass(frozen=True, eq=False)
class Observation:
    """What the networks saw of one face in one frame. It needs no calibration.

    An array with a row for each eye holds the person's right eye first. Vectors are in the camera's frame: x points
    right in the unmirrored image, y down, and z away from the camera.

    Attributes:
        time: When the frame was taken, in seconds.
        model: The identifier of the networks and their weights.
        image_size: The frame's width and height in pixels.
        head_cm: The point between the eyes, of shape (3,). It assumes an average face and lens, so z can be off by a
            quarter.
        head_rotation: A (3, 3) matrix whose columns are the head's axes.
        gaze: Each eye's direction, of shape (2, 3).
        uncertainty_deg: Each eye's expected error across and down, of shape (2, 2).
        closure: For each eye, a number from 0 for open, wherever it looks, to 1 for shut.
        aperture: For each eye, the gap between the lids divided by the eye's width. It also narrows on looking down.
        ear: For each eye, the eye aspect ratio, which is a similar ratio from the face mesh.
        features: For each eye, numbers from the eye network that the calibration learns from.
        pixels: For each eye, numbers from its picture that the calibration learns from.
        eye_crops: A small, levelled BGR picture of each eye, of shape (2, height, width, 3), or None.
        eye_region: A picture of both eyes. A calibration keeps some, so that later networks can read them.
        identity: Whose face this is. Its `doubt()` gives the samples' `identity_doubt`.
        picture: Whether the frame is new, repeated or frozen.
        framing: How the camera's view has changed since the first frame.
    """

    time: float
    model: str
    image_size: tuple[int, int]
    head_cm: np.ndarray
    head_rotation: np.ndarray
    gaze: np.ndarray
    uncertainty_deg: np.ndarray
    closure: np.ndarray
    aperture: np.ndarray
    ear: np.ndarray
    features: np.ndarray
    pixels: np.ndarray
    eye_crops: np.ndarray | None = None
    eye_region: EyeRegion | None = None
    identity: Identity = PICKED
    picture: Picture = Picture.NEW
    framing: Framing = UNMOVED

    def reframed(self, undo: Framing) -> "Observation":
        """Return the head and the gaze as the camera would have seen them in the picture to which `undo` leads."""
        if undo == UNMOVED:
            return self
        x_cm, y_cm, z_cm = self.head_cm.tolist()
        place, roll = undo.turn * complex(x_cm, y_cm) / z_cm + undo.shift, cmath.phase(undo.turn)
        head_cm = np.array([place.real, place.imag, 1]) * z_cm / abs(undo.turn)
        rolled = np.array([[math.cos(roll), -math.sin(roll), 0], [math.sin(roll), math.cos(roll), 0], [0, 0, 1]])
        turn = view_rotation(head_cm) @ rolled @ view_rotation(self.head_cm).T
        return replace(self, head_cm=head_cm, head_rotation=turn @ self.head_rotation, gaze=self.gaze @ turn.T)

    @property
    def head_deg(self) -> tuple[float, float, float]:
        """The head's yaw (to the person's right), pitch (up) and roll (towards their right shoulder)."""
        across, down = self.head_rotation[1, :2].tolist()
        return *yaw_pitch_deg(-self.head_rotation[:, 2]), math.degrees(math.atan2(-across, down))

    @property
    def upside_down(self) -> bool:
        """Whether the head is rolled by over 120°."""
        return bool(self.head_rotation[1, 1] < -0.5 * math.hypot(*self.head_rotation[:2, 1].tolist()))

    @property
    def gaze_deg(self) -> tuple[float, float]:
        """The uncalibrated yaw and pitch of both eyes, from the camera's axis. Each person adds some degrees."""
        return yaw_pitch_deg(self.uncertainty_deg.sum(axis=1) ** -2 @ self.gaze)


ARRAYS = ("head_cm", "head_rotation", "gaze", "uncertainty_deg", "closure", "aperture", "ear", "features", "pixels")


def to_records(observations: Sequence[Observation]) -> np.ndarray:
    """A structured array with a field for the time and for each of `ARRAYS`; nothing is rounded."""
    first = observations[0]
    dtype = _record_type(tuple((name, (a := getattr(first, name)).dtype.str, a.shape) for name in ARRAYS))
    return np.array([(o.time, *(getattr(o, name) for name in ARRAYS)) for o in observations], dtype)


def from_record(record: np.void, model: str, image_size: tuple[int, int]) -> Observation:
    """Return the observation of one record from `to_records`, which `model` made of a frame of this size."""
    return Observation(float(record["time"]), model, image_size, *(record[name] for name in ARRAYS))


@cache
def _record_type(fields: tuple[tuple[str, str, tuple[int, ...]], ...]) -> np.dtype:
    return np.dtype([("time", "<f8"), *fields], align=True)


IDENTITY = np.eye(3)
TYPICAL_FOCAL = 1.25  # in the image's shorter side: webcams see about 44° across it, whatever its shape


def pixel_rays(points_px: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    """The ray (..., 3) through each point (..., 2), in pixels, for a typical lens."""
    rays = np.empty((*points_px.shape[:-1], 3))
    rays[..., :2] = points_px - ((image_size[0] - 1) / 2, (image_size[1] - 1) / 2)
    rays[..., 2] = TYPICAL_FOCAL * min(image_size)
    return rays


def view_rotation(point: np.ndarray) -> np.ndarray:
    """The smallest rotation (..., 3, 3) that turns the camera's axis onto `point` (..., 3)."""
    # Mirror z, then mirror in the plane that lies between the reversed axis and the point.
    between = point / np.sqrt((point * point).sum(axis=-1, keepdims=True)) + (0, 0, 1)
    return (IDENTITY - between[..., :, None] * (between / between[..., 2:])[..., None, :]) * (1, 1, -1)


def head_turn_deg(rotation: np.ndarray) -> np.ndarray:
    """Return (..., 3) numbers that are linear in the head's `rotation`, and near its yaw, pitch and roll in size."""
    return np.degrees(rotation[..., (0, 1, 1), (2, 2, 0)])


def yaw_pitch_deg(direction: np.ndarray) -> tuple[float, float]:
    """Yaw is positive to the person's right, and pitch upwards."""
    x, y, z = direction.tolist()
    return math.degrees(math.atan2(-x, -z)), math.degrees(math.atan2(-y, math.hypot(x, z)))
