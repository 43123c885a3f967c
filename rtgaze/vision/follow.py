"""Follow one person's face from frame to frame, and never anyone else's.

The detector runs only while the face is lost. After that the mesh follows it, and a face at rest keeps its last mesh,
shifted by a fraction of a pixel. A coarse descriptor of the face tells the participant from other people in the room.
It is held in memory only, and is far too weak to identify anyone.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.settings import FaceChoice
from rtgaze.vision.eyes import UPPER_LIDS, blur_matrix
from rtgaze.vision.mesh import OUTER_CORNERS, Region, detect_faces, fit_mesh, region_of

MIN_PRESENCE = 0.5
REFIT_SHIFT = 0.05  # in region sides: past this the crop was too far off to trust the points
JUMP = 0.006  # mean movement of the points between two frames, in region sides
SETTLED = 0.003  # likewise: the mesh feeds on its own last result, and needs a frame or two to come to rest
SETTLE_FIRST_S = 0.09  # the mesh always runs for this long after a face is found
LONGEST_HOLD_S = 0.12
REMEMBER_EVERY_S = 1.0
# How alike a face must be to the participant, as the dot product of two descriptors.
MIN_LIKENESS_FOLLOWED = 0.7
MIN_LIKENESS_RETURNING = 0.84
MIN_LIKENESS_IN_SEAT = 0.74  # after ABSENCE_S in the participant's own place, where the light may have changed
ABSENCE_S = 3.0
SAME_APPEARANCE = 0.93
MAX_DESCRIPTORS = 60


DESCRIPTOR_SIDE_PX = 48
CELLS = 12
# Eye corners, the base of the nose and mouth corners, and their places in the patch.
ANCHORS = [33, 133, 362, 263, 2, 61, 291]
PLACES = np.array([[0.2, 0.35], [0.39, 0.35], [0.61, 0.35], [0.8, 0.35], [0.5, 0.68], [0.33, 0.86], [0.67, 0.86]])
FROM_PLACES = np.linalg.pinv(np.column_stack([PLACES * 2 * DESCRIPTOR_SIDE_PX, np.ones(len(PLACES))]))
DIRECTIONS = np.array([f(np.arange(8) * np.pi / 4) for f in (np.cos, np.sin)], np.float32)


# In pixels of the compared patch.
PATCH_WIDTH_PX, PATCH_HEIGHT_PX = 56, 36
CORNERS_PX = 40  # between the eyes' outer corners, roughly
ABOVE_EYES_PX = 13
MAX_SHIFT_PX = 0.15  # a slow turn looks like a shift; at 0.6, gaze was 3% worse
MAX_LID_PX = 0.25

MAX_GAIN = 0.1
MAX_RESIDUAL = 0.25  # at any one pixel, as a share of the patch's contrast
MESH_LID_GAIN = 0.5  # the mesh's lids move less than the real ones

BLUR_DOWN, BLUR_ACROSS = blur_matrix(PATCH_HEIGHT_PX, 1), blur_matrix(PATCH_WIDTH_PX, 1).T.copy()
# The blurred patch, and how it changes with a shift to the right and with one down.
BASIS_DOWN = np.array([BLUR_DOWN, BLUR_DOWN, -np.gradient(BLUR_DOWN, axis=0)])
BASIS_ACROSS = np.array([BLUR_ACROSS, -np.gradient(BLUR_ACROSS, axis=1), BLUR_ACROSS])
_Y, _X = np.ogrid[:PATCH_HEIGHT_PX, :PATCH_WIDTH_PX]
ON_LIDS = np.exp(
    -(((abs(_X - (PATCH_WIDTH_PX - 1) / 2) - 14) / 6) ** 2) - ((_Y - ABOVE_EYES_PX + 1.5) / 3) ** 2
).ravel()


class Face(NamedTuple):
    """A face's mesh, and the region in which to look for it next."""

    points: np.ndarray  # (468, 3) pixels
    region: Region


class FaceFollower:
    """Follows the participant's face through the frames of one video.

    Args:
        choice: Which face to pick if there are several at the start. Left and right are as in the unmirrored image.
            After that, a face counts only if it looks like the one picked.

    Attributes:
        others_seen: Whether anyone else has been in view so far.
        stranger_in_view: Whether the last frame showed faces, none of them the participant's.
    """

    def __init__(self, choice: FaceChoice = "largest") -> None:
        self.choice = choice
        self.others_seen = False
        self.reset()

    def reset(self, near: tuple[float, float] | None = None) -> None:
        """Forget the participant, and pick afresh: by `choice`, or the face nearest to these shares of the frame."""
        self._near = near
        self.stranger_in_view = False
        self._last: Face | None = None
        self._snapshot: Snapshot | None = None  # of the last face, if that is at rest
        self._lost_s: float | None = None
        self._found_s = self._last_s = self._remembered_s = -math.inf
        self._descriptors: list[np.ndarray] = []  # the participant's, the newest last
        self._bystanders: deque[np.ndarray] = deque(maxlen=MAX_DESCRIPTORS)

    def follow(self, image: np.ndarray, time_s: float) -> Face | None:
        """Return the participant's face in the BGR `image` taken at `time_s`, or None if it is not in view."""
        if face := self._carry_over(image, time_s):
            return face
        self._snapshot = None
        if self._last is not None and self._lost_s is None:
            face = self._track(image, time_s, self._last)
        if face is None:
            self._lost_s = time_s if self._lost_s is None else self._lost_s
            face, self._found_s = self._search(image, time_s, time_s - self._lost_s), time_s
        if face is not None:
            self._last, self._last_s, self._lost_s, self.stranger_in_view = face, time_s, None, False
        return face

    def _carry_over(self, image: np.ndarray, time_s: float) -> Face | None:
        if not (self._last and self._snapshot and 0 <= time_s - self._last_s < LONGEST_HOLD_S):
            return None
        points = carried_points(self._snapshot, image)
        return None if points is None else Face(points, self._last.region)

    def _track(self, image: np.ndarray, time_s: float, last: Face) -> Face | None:
        face = _fit_face(image, last.region)
        if face is None:
            return None
        # Only a jump can be a change of person. Gradual change is the participant moving, and is remembered.
        movement = _movement(face, last)
        jumped = movement > JUMP or abs(time_s - self._last_s) > REMEMBER_EVERY_S
        if jumped or _movement(face, self._remembered) > 3 * JUMP or time_s - self._remembered_s >= REMEMBER_EVERY_S:
            descriptor = describe(image, face.points)
            if jumped and self._likeness(descriptor) < MIN_LIKENESS_FOLLOWED:
                return None
            self._remember(descriptor, face, time_s)
        if movement < SETTLED and time_s - self._found_s >= SETTLE_FIRST_S:
            self._snapshot = take_snapshot(image, face.points)
        return face

    def _search(self, image: np.ndarray, time_s: float, lost_for_s: float) -> Face | None:
        faces = _distinct([face for region in detect_faces(image) if (face := _fit_face(image, region))])
        descriptors = [describe(image, face.points) for face in faces]
        if self._last is None:
            order = _nearness(self._near, image) if self._near else _preference(self.choice, image.shape[1])
            pick = max(range(len(faces)), key=lambda i: order(faces[i].region), default=None)
        else:
            margins = [
                self._likeness(descriptor) - _likeness_needed(face.region, self._last.region, lost_for_s)
                for face, descriptor in zip(faces, descriptors, strict=True)
            ]
            pick = int(np.argmax(margins)) if max(margins, default=-1) >= 0 else None
        self.stranger_in_view = pick is None and bool(faces)
        self.others_seen |= len(faces) > 1 or (self.stranger_in_view and lost_for_s >= ABSENCE_S)
        if pick is None:
            return None
        self._remember(descriptors.pop(pick), faces[pick], time_s)
        self._bystanders.extend(descriptors)
        return faces[pick]

    def _likeness(self, descriptor: np.ndarray) -> float:
        """Return the likeness to the participant, or 0 if someone seen beside them is the better match."""
        own = float((np.array(self._descriptors) @ descriptor).max())
        return own if all(other @ descriptor < own for other in self._bystanders) else 0.0

    def _remember(self, descriptor: np.ndarray, face: Face, time_s: float) -> None:
        # The newest descriptor is overwritten unless it added a pose or a light; the first ones always stay.
        if (
            len(self._descriptors) > 1
            and (np.array(self._descriptors[:-1]) @ self._descriptors[-1]).max() > SAME_APPEARANCE
        ):
            self._descriptors.pop()
        elif len(self._descriptors) >= MAX_DESCRIPTORS:
            del self._descriptors[MAX_DESCRIPTORS // 3]
        self._descriptors.append(descriptor)
        self._remembered: Face = face
        self._remembered_s = time_s


def _fit_face(image: np.ndarray, region: Region) -> Face | None:
    for _ in range(2):
        points, presence = fit_mesh(image, region)
        if presence < MIN_PRESENCE:
            return None
        region, tried = region_of(points), region
        if max(_shift(region, tried), abs(region.side_px / tried.side_px - 1)) < REFIT_SHIFT:
            break
    return Face(points, region)


def _movement(face: Face, reference: Face) -> float:
    return float(np.abs(face.points - reference.points).mean()) / reference.region.side_px


def _shift(region: Region, reference: Region) -> float:
    return math.dist(region[:2], reference[:2]) / reference.side_px


def _distinct(faces: list[Face]) -> list[Face]:
    """Two detections can settle on one face."""
    return [a for i, a in enumerate(faces) if all(_shift(a.region, b.region) > 0.25 for b in faces[:i])]


def _likeness_needed(region: Region, seat: Region, lost_for_s: float) -> float:
    growth = abs(math.log(region.side_px / seat.side_px))
    shift = _shift(region, seat)
    # Nobody crosses the room in a few frames, however alike two people look.
    if max(shift, 2 * growth) > 0.6 + lost_for_s / ABSENCE_S:
        return math.inf
    in_seat = shift < 0.4 and growth < 0.25
    return MIN_LIKENESS_IN_SEAT if in_seat and lost_for_s >= ABSENCE_S else MIN_LIKENESS_RETURNING


def _nearness(shares: tuple[float, float], image: np.ndarray) -> Callable[[Region], float]:
    return lambda region: -math.dist(region[:2], (shares[0] * image.shape[1], shares[1] * image.shape[0]))


def _preference(choice: FaceChoice, width_px: int) -> Callable[[Region], float]:
    return {
        "largest": lambda region: region.side_px,
        "left": lambda region: -region.x_px,
        "right": lambda region: region.x_px,
        "centre": lambda region: -abs(region.x_px - width_px / 2),
    }[choice]


def describe(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Describe a face by the directions of its edges.

    On webcam images of 17 people, the median likeness was 0.98 within a sitting and 0.43 between people, where 1 pair
    in 100 passed 0.74 and 1 in 1,000 passed 0.82.

    Args:
        image: A BGR frame.
        points: The (468, 3) mesh points, in the frame's pixels.

    Returns:
        A unit vector. The dot product of two is their likeness.
    """
    to_frame = (FROM_PLACES @ points[ANCHORS, :2]).T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    dense = cv2.warpAffine(image, to_frame, (2 * DESCRIPTOR_SIDE_PX,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    grey = cv2.resize(cv2.cvtColor(dense, cv2.COLOR_BGR2GRAY), (DESCRIPTOR_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
    shading = cv2.GaussianBlur(np.log(grey + np.float32(8)), (0, 0), 0.7)
    slopes = np.dstack([cv2.Sobel(shading, -1, 1, 0), cv2.Sobel(shading, -1, 0, 1)]).reshape(-1, 2)
    strength = np.hypot(*slopes.T)[:, None] + np.float32(1e-6)
    along = np.maximum(slopes / strength @ DIRECTIONS, 0)
    votes = (strength * np.square(along * along * along)).reshape(DESCRIPTOR_SIDE_PX, DESCRIPTOR_SIDE_PX, -1)
    cells = cv2.resize(cv2.GaussianBlur(votes, (0, 0), 2), (CELLS, CELLS)).reshape(CELLS * CELLS, -1)
    cells = (cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 0.05)).ravel()
    cells -= cells.mean()
    return cells / (np.linalg.norm(cells) + 1e-9)


class Snapshot(NamedTuple):
    """A small picture of the eyes and nose from a frame in which the mesh ran, to compare later frames with."""

    points: np.ndarray
    place: tuple[int, int, int]  # left, top, and the frame's pixels to one of the patch's
    patch: np.ndarray
    basis: np.ndarray  # (5, pixels) the effect of more gain, a shift right, a shift down, lower lids, and more light
    solver: np.ndarray  # (5, 5) for their amounts, by least squares
    contrast: float


def take_snapshot(image: np.ndarray, points: np.ndarray) -> Snapshot | None:
    """Return a snapshot of the face with these mesh `points` in the BGR `image`, or None if the edge cuts it."""
    (right_x, right_y, _), (left_x, left_y, _) = (points[corner].tolist() for corner in OUTER_CORNERS)
    step = max(round(math.hypot(left_x - right_x, left_y - right_y) / CORNERS_PX), 1)
    place = (
        round((right_x + left_x - step * PATCH_WIDTH_PX) / 2),
        round((right_y + left_y) / 2 - step * ABOVE_EYES_PX),
        step,
    )
    if (patch := _patch(image, *place)) is None:
        return None
    basis = np.ones((5, patch.size), np.float32)
    basis[:3] = (BASIS_DOWN @ patch @ BASIS_ACROSS).reshape(3, -1)
    basis[3] = basis[2] * ON_LIDS
    products = cv2.mulTransposed(basis, False, dtype=cv2.CV_64F)
    mean_square, *_, mean = (products[0] / patch.size).tolist()
    solver = cv2.invert(products)[1].astype(np.float32)
    return Snapshot(points, place, patch, basis, solver, math.sqrt(max(mean_square - mean * mean, 0)))


def carried_points(snapshot: Snapshot, image: np.ndarray) -> np.ndarray | None:
    """Move a mesh to a later frame without running the network, by one step of Lucas and Kanade's method.

    Args:
        snapshot: From the frame in which the mesh ran.
        image: The later BGR frame.

    Returns:
        The moved points, or None if no small shift explains the change, as in a blink, a turn or a noisy picture.
    """
    if (patch := _patch(image, *snapshot.place)) is None:
        return None
    change = (BLUR_DOWN @ (patch - snapshot.patch) @ BLUR_ACROSS).ravel()
    amounts = snapshot.solver @ (snapshot.basis @ change)
    gain, x, y, lids, _ = amounts.tolist()
    if math.hypot(x, y) > MAX_SHIFT_PX or abs(lids) > MAX_LID_PX or abs(gain) > MAX_GAIN:
        return None
    if cv2.norm(change, amounts @ snapshot.basis, cv2.NORM_INF) >= MAX_RESIDUAL * snapshot.contrast:
        return None
    step = snapshot.place[2]
    points = snapshot.points + np.array((x * step, y * step, 0))
    points[UPPER_LIDS, 1] += MESH_LID_GAIN * lids * step
    return points


def _patch(image: np.ndarray, left: int, top: int, step: int) -> np.ndarray | None:
    bottom, right = top + step * PATCH_HEIGHT_PX, left + step * PATCH_WIDTH_PX
    if min(left, top) < 0 or bottom > image.shape[0] or right > image.shape[1]:
        return None
    grey = cv2.cvtColor(image[top:bottom, left:right], cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, (PATCH_WIDTH_PX, PATCH_HEIGHT_PX), interpolation=cv2.INTER_AREA).astype(np.float32)
