"""Find faces and fit their 468-point mesh, with MediaPipe's two networks, and read the head's pose from the mesh."""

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


# Mirror pairs on the forehead, temples, cheekbones and nose, which neither speech nor blinks move much.
RIGHT = [33, 133, 127, 234, 93, 162, 21, 54, 103, 67, 109, 116, 117, 118, 123, 50, 101, 100, 47, 114, 129, 98]
LEFT = [263, 362, 356, 454, 323, 389, 251, 284, 332, 297, 338, 345, 346, 347, 352, 280, 330, 329, 277, 343, 358, 327]
RIGID = np.array(RIGHT + LEFT)
FOREHEAD = [103, 332, 67, 297, 109, 338]
CHEEKS = [129, 358, 98, 327, 50, 280]
RIGID_RADIUS_CM = 6.05  # their RMS distance from their centre, where the eyes are the usual 6.3 cm apart


DETECTOR_SIDE_PX = 128
# Two anchors in each cell of a 16×16 grid, then six in each cell of an 8×8 one.
ANCHORS_PX = np.concatenate(
    [
        np.repeat((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) * DETECTOR_SIDE_PX / cells, count, axis=0)
        for cells, count in ((16, 2), (8, 6))
    ]
)
SAME_FACE_IOU = 0.3
# The detector misses a face that is under about an eighth of its image, so parts of the frame are searched as well.
SMALLEST_TILE_PX = 300
TILE_STEP = 0.75  # in tile sides, at most: a small face then lies wholly in some tile


class Region(NamedTuple):
    """A square of the frame, turned so that the eyes are level."""

    x_px: float
    y_px: float
    side_px: float
    angle_rad: float

    def shift_from(self, other: "Region") -> float:
        """Return the distance between the two centres, in sides of the `other` region."""
        return math.dist(self[:2], other[:2]) / other.side_px


class Mesh(NamedTuple):
    """A face's points, and the region in which to look for it next."""

    points: np.ndarray  # (468, 3) pixels
    region: Region


def mean_of(indices: Sequence[int]) -> np.ndarray:
    """Return the weights (468,) that average the points at `indices`. A product with them is faster than indexing."""
    return np.bincount(indices, minlength=POINTS) / len(indices)


def region_around(centre_px: np.ndarray, extent_px: np.ndarray, eye_line_px: np.ndarray) -> Region:
    """Return the mesh's region for a face of this centre and size, whose eyes lie along `eye_line_px`."""
    angle_rad = math.atan2(eye_line_px[1], eye_line_px[0])
    return Region(float(centre_px[0]), float(centre_px[1]), MARGIN * float(max(extent_px)), angle_rad)


def region_of(points: np.ndarray) -> Region:
    """Return the region in which to look, in the next frame, for the face with these mesh `points`."""
    xy = points[:, :2].T.copy()  # contiguous rows reduce several times faster
    low, high = xy.min(axis=1), xy.max(axis=1)
    return region_around((low + high) / 2, high - low, points[OUTER_CORNERS[1]] - points[OUTER_CORNERS[0]])


def fit_mesh(image: np.ndarray, region: Region) -> tuple[np.ndarray, float]:
    """Run the mesh network on one region of a frame.

    Args:
        image: A BGR frame.
        region: Where the face is expected.

    Returns:
        The points (468, 3), and the probability that a face is there. x and y are the frame's pixels, with whole
        numbers at pixel centres. z is in the same unit, away from the camera.
    """
    scale = region.side_px / SIDE_PX
    cos, sin = scale * math.cos(region.angle_rad), scale * math.sin(region.angle_rad)
    half = SIDE_PX / 2
    x0, y0 = region.x_px - half * (cos - sin), region.y_px - half * (sin + cos)
    to_frame = np.array([[cos, -sin, x0], [sin, cos, y0]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, to_frame, (SIDE_PX, SIDE_PX), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    crop = _brightened(crop, crop[MIDDLE, MIDDLE])
    points, logit = session("face_mesh").run(None, {"image": crop[None]})
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, scale]])
    return points.reshape(-1, 3) @ turn + (x0, y0, 0), 0.5 + 0.5 * math.tanh(logit[0] / 2)


def _brightened(image: np.ndarray, middle: np.ndarray) -> np.ndarray:
    level = sum(cv2.mean(middle)) / 3
    return cv2.convertScaleAbs(image, alpha=DIM / max(level, DARKEST)) if level < DIM else image


_SPANS = np.array([mean_of(LEFT) - mean_of(RIGHT), mean_of(CHEEKS) - mean_of(FOREHEAD), mean_of(RIGHT + LEFT)])


def head_in_mesh(points: np.ndarray) -> tuple[float, np.ndarray]:
    """Measure the head's scale and rotation.

    Args:
        points: The (468, 3) mesh points, in the frame's pixels.

    Returns:
        The face's pixels per cm, if it is of average size, and the head's axes as the columns of a (3, 3) array. The
        mesh sees a crop, so the axes are in the frame of a camera that looks straight at the face.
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


def face_logit(image: np.ndarray) -> float:
    """Return how sure the detector is of the clearest face in a BGR `image`. It is surest of an upright one."""
    return float(_detect(image)[1].max())


def _detect(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """The detector's boxes and logits, and the scale and offset at which the image was put into its square."""
    height, width = image.shape[:2]
    scale = max(height, width) / DETECTOR_SIDE_PX
    corner = (DETECTOR_SIDE_PX - np.array([width, height]) / scale) / 2
    square = cv2.warpAffine(image, np.column_stack([np.eye(2) / scale, corner]), (DETECTOR_SIDE_PX, DETECTOR_SIDE_PX))
    boxes, logits = session("face_detector").run(None, {"image": square[None]})
    return boxes, logits, scale, corner


def detect_faces(image: np.ndarray) -> list[Region]:
    """Return a region for each face in a BGR `image`, the most certain first."""
    boxes, logits, scale, corner = _detect(image)
    found = np.flatnonzero(logits > 0)
    found = found[np.argsort(-logits[found])]
    # Per anchor: centre, size, right eye, left eye.
    rows = boxes[found, :8].reshape(-1, 4, 2).astype(float)
    rows[:, [0, 2, 3]] += ANCHORS_PX[found, None] - corner
    scores = 1 / (1 + np.exp(-logits[found]))

    regions = []
    while len(rows):
        same = _overlap_with_first(rows[:, 0], rows[:, 1]) > SAME_FACE_IOU
        same[0] = True
        centre, extent, right_eye, left_eye = np.average(rows[same], axis=0, weights=scores[same]) * scale
        regions.append(region_around(centre, extent, left_eye - right_eye))
        rows, scores = rows[~same], scores[~same]
    return regions


def tiles_of(image: np.ndarray) -> list[Region]:
    """Return overlapping squares that cover the `image`: of half its longer side, then of a quarter, and so on."""
    tiles, side_px = [], max(image.shape[:2]) / 2
    while side_px >= SMALLEST_TILE_PX:
        downs, acrosses = (
            np.linspace(side_px / 2, whole - side_px / 2, math.ceil(max(whole / side_px - 1, 0) / TILE_STEP) + 1)
            for whole in image.shape[:2]
        )
        tiles += [Region(x, y, side_px, 0) for y in downs.tolist() for x in acrosses.tolist()]
        side_px /= 2
    return tiles


def detect_faces_in(image: np.ndarray, tile: Region) -> list[Region]:
    """Return a region for each face in one `tile` of a BGR `image`. A dim tile is brightened first."""
    left, top = (max(round(centre - tile.side_px / 2), 0) for centre in tile[:2])
    part = image[top : top + round(tile.side_px), left : left + round(tile.side_px)]
    if not part.size:
        return []
    found = detect_faces(_brightened(part, part))
    return [region._replace(x_px=region.x_px + left, y_px=region.y_px + top) for region in found]


def _overlap_with_first(centres: np.ndarray, extents: np.ndarray) -> np.ndarray:
    low, high = centres - extents / 2, centres + extents / 2
    shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(axis=1)
    areas = extents.prod(axis=1)
    return shared / (areas + areas[0] - shared)
