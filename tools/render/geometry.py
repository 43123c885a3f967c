"""The camera, the head's pose and the eye's rotation.

The camera frame is OpenCV's: x right in the unmirrored image, y down, z away from the camera, in cm. The
head frame has its origin midway between the eyes, and the same axes when the head faces the camera, so a
face looks along -z. Pairs hold the person's right eye first: left to right in the image.
"""

import math
from dataclasses import dataclass

import numpy as np

FORWARD = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True)
class Camera:
    """A pinhole whose axis meets the middle of the image. Whole numbers are pixel centres."""

    width_px: int = 640
    height_px: int = 480
    focal_px: float = 600.0

    @property
    def middle_px(self) -> np.ndarray:
        return np.array([self.width_px - 1, self.height_px - 1]) / 2

    def project(self, points_cm: np.ndarray) -> np.ndarray:
        return self.focal_px * points_cm[..., :2] / points_cm[..., 2:] + self.middle_px


@dataclass(frozen=True)
class HeadPose:
    """`rotation` (3, 3) and then `position_cm` (3,) take the head frame to the camera frame."""

    rotation: np.ndarray
    position_cm: np.ndarray

    def to_camera(self, points_cm: np.ndarray) -> np.ndarray:
        return points_cm @ self.rotation.T + self.position_cm


def rotation(yaw_deg: float = 0, pitch_deg: float = 0, roll_deg: float = 0) -> np.ndarray:
    """Turns a face towards the image's right (yaw), upwards (pitch), and clockwise in the image (roll)."""
    (cos_y, sin_y), (cos_p, sin_p), (cos_r, sin_r) = (
        (math.cos(angle), math.sin(angle)) for angle in map(math.radians, (yaw_deg, pitch_deg, roll_deg))
    )
    yaw = np.array([[cos_y, 0, -sin_y], [0, 1, 0], [sin_y, 0, cos_y]])
    pitch = np.array([[1, 0, 0], [0, cos_p, sin_p], [0, -sin_p, cos_p]])
    roll = np.array([[cos_r, -sin_r, 0], [sin_r, cos_r, 0], [0, 0, 1]])
    return yaw @ pitch @ roll


def turn_towards(direction: np.ndarray) -> np.ndarray:
    """The shortest rotation from FORWARD to a unit `direction`, which is how an eye turns (Listing's law)."""
    x, y, z = direction
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return np.eye(3) + cross + cross @ cross / (1 - z)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
