"""Follow one face from frame to frame, and never anyone else's."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.settings import FaceChoice
from rtgaze.vision.detector import detect_faces
from rtgaze.vision.mesh import Region, fit_mesh, region_of
from rtgaze.vision.stillness import Snapshot, carried_points, take_snapshot

PRESENT = 0.5
REFIT_SHIFT = 0.05  # in region sides: past this the crop was too far off to trust the points
JUMP = 0.006  # mean movement of the points between two frames, in region sides
SETTLED = 0.003  # likewise: the mesh feeds on its own last result, and needs a frame or two to come to rest
SETTLE_FIRST_S = 0.09  # so that a still, given three times, gets the mesh each time
LONGEST_HOLD_S = 0.12
REMEMBER_EVERY_S = 1.0
LIKE_FOLLOWED = 0.7
LIKE_RETURNING = 0.84
LIKE_IN_SEAT = 0.74  # after SETTLE_S in the participant's own place, where the light may have changed
SETTLE_S = 3.0
NEW_LOOK = 0.93
MAX_LOOKS = 60


class Face(NamedTuple):
    points: np.ndarray  # (468, 3) pixels
    region: Region


class FaceFollower:
    """The mesh follows the face; the detector runs only while it is lost. A face at rest keeps its last mesh, shifted.

    `choice` picks among several faces at the start; left and right are as in the unmirrored image.
    After that a face counts only if it looks like the one picked.
    """

    def __init__(self, choice: FaceChoice = "largest") -> None:
        self.choice = choice
        self.others_seen = False
        self.reset()

    def reset(self) -> None:
        """Forget the participant, and pick afresh."""
        self.stranger_in_view = False
        self._last: Face | None = None
        self._snapshot: Snapshot | None = None  # of the last face, if that is at rest
        self._lost_s: float | None = None
        self._found_s = self._last_s = self._remembered_s = -math.inf
        self._looks: list[np.ndarray] = []  # the participant's, the newest last
        self._bystanders: deque[np.ndarray] = deque(maxlen=MAX_LOOKS)

    def follow(self, image: np.ndarray, time_s: float) -> Face | None:
        if face := self._held(image, time_s):
            return face
        self._snapshot = None
        if self._last is not None and self._lost_s is None:
            face = self._keep_up(image, time_s, self._last)
        if face is None:
            self._lost_s = time_s if self._lost_s is None else self._lost_s
            face, self._found_s = self._search(image, time_s, time_s - self._lost_s), time_s
        if face is not None:
            self._last, self._last_s, self._lost_s, self.stranger_in_view = face, time_s, None, False
        return face

    def _held(self, image: np.ndarray, time_s: float) -> Face | None:
        if not (self._last and self._snapshot and 0 <= time_s - self._last_s < LONGEST_HOLD_S):
            return None
        points = carried_points(self._snapshot, image)
        return None if points is None else Face(points, self._last.region)

    def _keep_up(self, image: np.ndarray, time_s: float, last: Face) -> Face | None:
        face = _settle(image, last.region)
        if face is None:
            return None
        # Only a jump can be a change of person. Gradual change is the participant moving, and is remembered.
        movement = _movement(face, last)
        jumped = movement > JUMP or abs(time_s - self._last_s) > REMEMBER_EVERY_S
        if jumped or _movement(face, self._remembered) > 3 * JUMP or time_s - self._remembered_s >= REMEMBER_EVERY_S:
            look = describe(image, face.points)
            if jumped and self._likeness(look) < LIKE_FOLLOWED:
                return None
            self._remember(look, face, time_s)
        if movement < SETTLED and time_s - self._found_s >= SETTLE_FIRST_S:
            self._snapshot = take_snapshot(image, face.points)
        return face

    def _search(self, image: np.ndarray, time_s: float, lost_for_s: float) -> Face | None:
        faces = _distinct([face for region in detect_faces(image) if (face := _settle(image, region))])
        looks = [describe(image, face.points) for face in faces]
        if self._last is None:
            order = _preference(self.choice, image.shape[1])
            pick = max(range(len(faces)), key=lambda i: order(faces[i].region), default=None)
        else:
            margins = [
                self._likeness(look) - _likeness_needed(face.region, self._last.region, lost_for_s)
                for face, look in zip(faces, looks, strict=True)
            ]
            pick = int(np.argmax(margins)) if max(margins, default=-1) >= 0 else None
        self.stranger_in_view = pick is None and bool(faces)
        self.others_seen |= len(faces) > 1 or (self.stranger_in_view and lost_for_s >= SETTLE_S)
        if pick is None:
            return None
        self._remember(looks.pop(pick), faces[pick], time_s)
        self._bystanders.extend(looks)
        return faces[pick]

    def _likeness(self, look: np.ndarray) -> float:
        """To the participant; nothing if someone seen beside them is the better match."""
        own = float((np.array(self._looks) @ look).max())
        return own if all(other @ look < own for other in self._bystanders) else 0.0

    def _remember(self, look: np.ndarray, face: Face, time_s: float) -> None:
        # The newest look is overwritten unless it added a pose or a light; the first ones always stay.
        if len(self._looks) > 1 and (np.array(self._looks[:-1]) @ self._looks[-1]).max() > NEW_LOOK:
            self._looks.pop()
        elif len(self._looks) >= MAX_LOOKS:
            del self._looks[MAX_LOOKS // 3]
        self._looks.append(look)
        self._remembered: Face = face
        self._remembered_s = time_s


def _settle(image: np.ndarray, region: Region) -> Face | None:
    for _ in range(2):
        points, presence = fit_mesh(image, region)
        if presence < PRESENT:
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
    if max(shift, 2 * growth) > 0.6 + lost_for_s / SETTLE_S:
        return math.inf
    in_seat = shift < 0.4 and growth < 0.25
    return LIKE_IN_SEAT if in_seat and lost_for_s >= SETTLE_S else LIKE_RETURNING


def _preference(choice: FaceChoice, width_px: int) -> Callable[[Region], float]:
    return {
        "largest": lambda region: region.side_px,
        "left": lambda region: -region.x_px,
        "right": lambda region: region.x_px,
        "centre": lambda region: -abs(region.x_px - width_px / 2),
    }[choice]


SIDE_PX = 48
CELLS = 12
# Eye corners, the base of the nose and mouth corners, and their places in the patch.
ANCHORS = [33, 133, 362, 263, 2, 61, 291]
PLACES = np.array([[0.2, 0.35], [0.39, 0.35], [0.61, 0.35], [0.8, 0.35], [0.5, 0.68], [0.33, 0.86], [0.67, 0.86]])
FROM_PLACES = np.linalg.pinv(np.column_stack([PLACES * 2 * SIDE_PX, np.ones(len(PLACES))]))
DIRECTIONS = np.array([f(np.arange(8) * np.pi / 4) for f in (np.cos, np.sin)], np.float32)


def describe(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Edge directions over the aligned face, as a unit vector: the dot product of two is their likeness.

    On webcam images of 17 people, the median was 0.98 within a sitting and 0.43 between people,
    where 1 pair in 100 passed 0.74 and 1 in 1,000 passed 0.82.
    """
    to_frame = (FROM_PLACES @ points[ANCHORS, :2]).T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    dense = cv2.warpAffine(image, to_frame, (2 * SIDE_PX,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    grey = cv2.resize(cv2.cvtColor(dense, cv2.COLOR_BGR2GRAY), (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
    shading = cv2.GaussianBlur(np.log(grey + np.float32(8)), (0, 0), 0.7)
    slopes = np.dstack([cv2.Sobel(shading, -1, 1, 0), cv2.Sobel(shading, -1, 0, 1)]).reshape(-1, 2)
    strength = np.hypot(*slopes.T)[:, None] + np.float32(1e-6)
    along = np.maximum(slopes / strength @ DIRECTIONS, 0)
    votes = (strength * np.square(along * along * along)).reshape(SIDE_PX, SIDE_PX, -1)
    cells = cv2.resize(cv2.GaussianBlur(votes, (0, 0), 2), (CELLS, CELLS)).reshape(CELLS * CELLS, -1)
    cells = (cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 0.05)).ravel()
    cells -= cells.mean()
    return cells / (np.linalg.norm(cells) + 1e-9)
