"""MediaPipe's 468-point face mesh, in a square region of a frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.vision.runtime import session

POINTS = 468
SIDE_PX = 192
MARGIN = 1.5  # the crop that the network was trained on, in face sizes
OUTER_CORNERS = (33, 263)
# The network's points wander in a face that is dimmer than this, in grey levels, so the crop is brightened.
DIM, DARKEST = 70, 5
MIDDLE = slice(SIDE_PX // 4, 3 * SIDE_PX // 4)


class Region(NamedTuple):
    """A square of the frame, turned so that the eyes are level."""

    x_px: float
    y_px: float
    side_px: float
    angle_rad: float


def mean_of(indices: Sequence[int]) -> np.ndarray:
    """The weights (468,) that average some points. One product with several of them beats indexing."""
    return np.bincount(indices, minlength=POINTS) / len(indices)


def region_around(centre_px: np.ndarray, extent_px: np.ndarray, eye_line_px: np.ndarray) -> Region:
    angle_rad = math.atan2(eye_line_px[1], eye_line_px[0])
    return Region(float(centre_px[0]), float(centre_px[1]), MARGIN * float(max(extent_px)), angle_rad)


def region_of(points: np.ndarray) -> Region:
    """Where to look for this face in the next frame."""
    xy = points[:, :2].T.copy()  # contiguous rows reduce several times faster
    low, high = xy.min(axis=1), xy.max(axis=1)
    return region_around((low + high) / 2, high - low, points[OUTER_CORNERS[1]] - points[OUTER_CORNERS[0]])


def fit_mesh(image: np.ndarray, region: Region) -> tuple[np.ndarray, float]:
    """The points (468, 3), and the probability that a face is there.

    x and y are frame pixels, whole numbers at pixel centres. z is in the same unit, away from the camera.
    """
    scale = region.side_px / SIDE_PX
    cos, sin = scale * math.cos(region.angle_rad), scale * math.sin(region.angle_rad)
    half = SIDE_PX / 2
    x0, y0 = region.x_px - half * (cos - sin), region.y_px - half * (sin + cos)
    to_frame = np.array([[cos, -sin, x0], [sin, cos, y0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, to_frame, (SIDE_PX, SIDE_PX), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    level = sum(cv2.mean(crop[MIDDLE, MIDDLE])) / 3
    if level < DIM:
        crop = cv2.convertScaleAbs(crop, alpha=DIM / max(level, DARKEST))
    points, logit = session("face_mesh").run(None, {"image": crop[None]})
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, scale]])
    return points.reshape(-1, 3) @ turn + (x0, y0, 0), 0.5 + 0.5 * math.tanh(logit[0] / 2)


# Mirror pairs on the forehead, temples, cheekbones and nose, which neither speech nor blinks move much.
RIGHT = [33, 133, 127, 234, 93, 162, 21, 54, 103, 67, 109, 116, 117, 118, 123, 50, 101, 100, 47, 114, 129, 98]
LEFT = [263, 362, 356, 454, 323, 389, 251, 284, 332, 297, 338, 345, 346, 347, 352, 280, 330, 329, 277, 343, 358, 327]
RIGID = np.array(RIGHT + LEFT)
FOREHEAD = [103, 332, 67, 297, 109, 338]
CHEEKS = [129, 358, 98, 327, 50, 280]
RIGID_RADIUS_CM = 6.05  # their RMS distance from their centre, where the eyes are the usual 6.3 cm apart
_SPANS = np.array([mean_of(LEFT) - mean_of(RIGHT), mean_of(CHEEKS) - mean_of(FOREHEAD), mean_of(RIGHT + LEFT)])


def head_in_mesh(points: np.ndarray) -> tuple[float, np.ndarray]:
    """The face's pixels per cm, if it is of average size, and the head's axes as columns.

    The mesh sees a crop, so the axes are in the frame of a camera that looks straight at the face.
    """
    across, down, centre = (_SPANS @ points).tolist()
    rigid = points.take(RIGID, axis=0)
    radius_px = math.sqrt(np.vdot(rigid, rigid) / len(RIGID) - math.hypot(*centre) ** 2)
    a, b, c = _unit(*across)
    slant = a * down[0] + b * down[1] + c * down[2]
    d, e, f = _unit(down[0] - a * slant, down[1] - b * slant, down[2] - c * slant)
    return radius_px / RIGID_RADIUS_CM, np.array([[a, d, b * f - c * e], [b, e, c * d - a * f], [c, f, a * e - b * d]])


def _unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    length = math.hypot(x, y, z)
    return x / length, y / length, z / length
