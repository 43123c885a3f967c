"""Head pose from the mesh's own 3D points."""

import math

import numpy as np

from rtgaze.vision.mesh import mean_of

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
