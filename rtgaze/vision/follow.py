"""Follow one person's face from frame to frame.

The detector runs while the face is lost, and now and then to see who else is there. In between the mesh follows the
face, and a face at rest keeps its last mesh, shifted by a fraction of a pixel. `people` decides whose face it is.
"""

import math
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.framing import UNMOVED, Framing
from rtgaze.core.observation import Identity, Picture
from rtgaze.core.settings import FaceChoice
from rtgaze.vision.eyes import UPPER_LIDS, blur_matrix
from rtgaze.vision.mesh import (
    OUTER_CORNERS,
    Mesh,
    Region,
    detect_faces,
    detect_faces_in,
    fit_mesh,
    region_of,
    tiles_of,
)
from rtgaze.vision.people import People
from rtgaze.vision.repeats import RepeatFinder

MIN_PRESENCE = 0.5
SURE_PRESENCE = 0.9999  # the mesh is less sure than this of a face that is upside down, and of things that are none
REFIT_SHIFT = 0.05  # in region sides: past this the crop was too far off to trust the points
SAME_FACE_SHIFT = 0.25
JUMP = 0.006  # mean movement of the points between two frames, in region sides
SETTLED = 0.003  # likewise: the mesh feeds on its own last result, and needs a frame or two to come to rest
SETTLE_FIRST_S = 0.09  # the mesh always runs for this long after a face is found
LONGEST_HOLD_S = 0.12  # at 0.25 the mesh ran an eighth less often, and gaze with a still head was 3% worse
REMEMBER_EVERY_S = 1.0
FIRST_SEARCH_S, SEARCH_EVERY_S = 0.3, 1.5  # for other faces
PUT_OFF_S = 0.5  # a search waits this long for a frame without the mesh, since both would make that frame late
WATCH_EVERY_S = 0.19  # for signs of life, while it is still open whom to follow
EARLY_S = 2.0  # a face is watched for this long after the pick, unless it has shown life sooner
SEEN_FOR_S = 3.0  # other faces count as in view for this long, and a stranger must stay this long to count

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
    """The face that is followed: its mesh, the region in which to look for it next, and what is known about it."""

    points: np.ndarray  # (468, 3) pixels
    region: Region
    identity: Identity = Identity()
    picture: Picture = Picture.NEW
    void_after_s: float = math.inf  # the frames after this time have now turned out to be frozen, or of a wrong face
    framing: Framing = UNMOVED  # the camera's, if a `BackgroundWatcher` has seen the frame


class FaceFollower:
    """Follows the participant's face through the frames of one video.

    Args:
        choice: Which face to pick if there are several at the start. Left and right are as in the unmirrored image.
            A living face is preferred to a picture of one, whatever the choice.
        stills: The same image may be given several times, and is then no repeat.

    Attributes:
        others_seen: Whether anyone else has been in view so far.
        others_in_view: How many other faces were lately seen.
        stranger_in_view: Whether the last frame showed faces, none of which is followed.
    """

    def __init__(self, choice: FaceChoice = "largest", stills: bool = False) -> None:
        self.choice, self._stills = choice, stills
        self.others_seen = False
        self.reset()

    def reset(self, near: tuple[float, float] | None = None) -> None:
        """Forget the participant, and pick afresh.

        Args:
            near: Pick the face that is nearest to this place, in shares of the unmirrored frame's width and height.
        """
        self.stranger_in_view, self.others_in_view = False, 0
        self._people, self._repeats = People(self.choice, near), RepeatFinder()
        self._last: Mesh | None = None
        self._remembered: Mesh  # the last one whose looks were compared
        self._others: list[Mesh] = []  # at the last survey
        self._unsurveyed: list[Mesh] | None = None  # that the search has just found
        self._snapshot: Snapshot | None = None  # of the last face, if that is at rest
        self._lost_s: float | None = None
        self._found_s = self._last_s = self._remembered_s = self._surveyed_s = self._others_s = -math.inf
        self._turns = count()  # at each turn, another part of the frame is searched for small faces
        self._searches, self._search_due_s = count(), math.inf  # for other faces, while one is followed
        self._needs_all = near is not None or self.choice != "largest"

    def follow(self, image: np.ndarray, time_s: float) -> Face | None:
        """Return the face to measure in the BGR `image` taken at `time_s`, or None if it is not in view."""
        carried = self._carry_over(image, time_s)
        mesh, void_after_s = carried or self._find(image, time_s), math.inf
        if mesh is None:
            return None
        before = self._people.identity
        if rival := self._survey(image, time_s, mesh, 0 if carried else PUT_OFF_S):
            mesh, self._snapshot, self._found_s, self._repeats = rival, None, time_s, RepeatFinder()
            self._last = self._remembered = rival
            if self._people.identity.picked_s != before.picked_s:
                void_after_s = math.nextafter(before.picked_s, -math.inf)
        picture = Picture.NEW if self._stills else self._repeats.see(image, mesh.region, time_s)
        if picture is Picture.FROZEN:
            void_after_s = self._repeats.since_s
        return Face(*mesh, self._people.identity, picture, void_after_s)

    def _carry_over(self, image: np.ndarray, time_s: float) -> Mesh | None:
        if not (self._last and self._snapshot and 0 <= time_s - self._last_s < LONGEST_HOLD_S):
            return None
        points = carried_points(self._snapshot, image)
        return None if points is None else Mesh(points, self._last.region)

    def _find(self, image: np.ndarray, time_s: float) -> Mesh | None:
        self._snapshot = mesh = None
        if self._last is not None and self._lost_s is None:
            mesh = self._track(image, time_s, self._last)
        if mesh is None:
            self._lost_s = time_s if self._lost_s is None else self._lost_s
            mesh, self._found_s = self._search(image, time_s, time_s - self._lost_s), time_s
        if mesh is not None and self._people.followed:
            self._last, self._last_s, self._lost_s, self.stranger_in_view = mesh, time_s, None, False
            self._people.followed.region = mesh.region
        return mesh

    def _track(self, image: np.ndarray, time_s: float, last: Mesh) -> Mesh | None:
        mesh, _ = _fit_face(image, last.region)
        if mesh is None:
            return None
        movement = _movement(mesh, last)
        moved = movement > JUMP or _movement(mesh, self._remembered) > 3 * JUMP
        if moved or abs(time_s - self._remembered_s) >= REMEMBER_EVERY_S:
            if not self._people.is_still_there(image, mesh):
                return None
            self._remembered, self._remembered_s = mesh, time_s
        if movement < SETTLED and time_s - self._found_s >= SETTLE_FIRST_S:
            self._snapshot = take_snapshot(image, mesh.points)
        return mesh

    def _search(self, image: np.ndarray, time_s: float, lost_for_s: float) -> Mesh | None:
        faces, turn = _fit_faces(image, detect_faces(image), MIN_PRESENCE), next(self._turns)
        tiles = tiles_of(image)
        if self._last is None and (self._needs_all if faces else not turn):
            tiles = [tile for tile in tiles if tile.side_px == tiles[0].side_px]
        elif self._last is None and faces:
            tiles = []
        elif self._last is not None and not turn % 2:
            tiles = [self._last.region._replace(side_px=2.5 * self._last.region.side_px)]
        else:
            tiles = _in_turn(tiles, turn if self._last is None else turn // 2)
        for tile in tiles:
            faces += _fit_faces(image, detect_faces_in(image, tile), SURE_PRESENCE, faces)
        mesh = self._people.choose(image, faces, time_s, lost_for_s)
        self.stranger_in_view = mesh is None and bool(faces)
        others = [face for face in faces if face is not mesh]
        self._count_others(len(others), time_s, sure=len(faces) > 1 or lost_for_s >= SEEN_FOR_S)
        if mesh is not None:
            self._remembered = mesh
            self._remembered_s = time_s
            self._search_due_s = min(self._search_due_s, time_s + (SEARCH_EVERY_S if self._last else FIRST_SEARCH_S))
            if others or self._last is None:
                self._unsurveyed = others
        return mesh

    def _survey(self, image: np.ndarray, time_s: float, mesh: Mesh, put_off_s: float) -> Mesh | None:
        """Look for other faces, if that is due. Return one that is to be followed instead."""
        others, self._unsurveyed = self._unsurveyed, None
        if others is None:
            people, age_s = self._people, time_s - self._people.identity.picked_s
            open_question = people.may_be_picture or (bool(self._others) and not people.is_settled)
            if open_question or (age_s < EARLY_S and not people.is_settled):
                self._search_due_s = min(self._search_due_s, time_s) if open_question else self._search_due_s
                if abs(time_s - self._surveyed_s) < WATCH_EVERY_S:
                    return None
            elif time_s < self._search_due_s + put_off_s:
                return None
            others = self._search_others(image, time_s, mesh) if time_s >= self._search_due_s else []
        rival = self._people.survey(image, mesh, others, time_s)
        self._surveyed_s, self._others = time_s, [mesh if face is rival else face for face in others]
        return rival

    def _search_others(self, image: np.ndarray, time_s: float, mesh: Mesh) -> list[Mesh]:
        """Search the lap first, and from then on the whole frame twice for each part of it."""
        turn, (x_px, y_px, side_px, _) = next(self._searches), mesh.region
        tiles = _in_turn(tiles_of(image), turn // 3) if turn % 3 == 0 else []
        if not turn:
            tiles = [Region(x_px, min(y_px + 0.6 * side_px, image.shape[0] - side_px / 2), side_px, 0)]
        found = detect_faces_in(image, tiles[0]) if tiles else detect_faces(image)
        others = _fit_faces(image, [*(face.region for face in self._others), *found], SURE_PRESENCE, [mesh])
        self._count_others(len(others), time_s, sure=True)
        self._search_due_s = time_s + SEARCH_EVERY_S
        return others

    def _count_others(self, others: int, time_s: float, sure: bool) -> None:
        if (others and sure) or time_s - self._others_s > SEEN_FOR_S:
            self.others_in_view, self._others_s = others * sure, time_s
        self.others_seen |= self.others_in_view > 0


def _in_turn(tiles: list[Region], turn: int) -> list[Region]:
    return [tiles[turn % len(tiles)]] if tiles else []


def _fit_faces(image: np.ndarray, regions: list[Region], min_presence: float, known: Iterable[Mesh] = ()) -> list[Mesh]:
    """The faces in the detector's regions, each once, and without those that are known already."""
    faces: list[Mesh] = []

    def is_new(region: Region) -> bool:
        return all(region.shift_from(face.region) > SAME_FACE_SHIFT for face in (*known, *faces))

    for region in filter(is_new, regions):
        mesh, presence = _fit_face(image, region)
        if mesh and presence < SURE_PRESENCE:  # the detector takes a face that is upside down for an upright one
            turned = _fit_face(image, mesh.region._replace(angle_rad=mesh.region.angle_rad + math.pi))
            mesh, presence = turned if turned[1] >= SURE_PRESENCE else (mesh, presence)
        if mesh and presence >= min_presence and is_new(mesh.region):
            faces.append(mesh)
    return faces


def _fit_face(image: np.ndarray, region: Region) -> tuple[Mesh | None, float]:
    for _ in range(2):
        points, presence = fit_mesh(image, region)
        if presence < MIN_PRESENCE:
            return None, presence
        region, tried = region_of(points), region
        if max(region.shift_from(tried), abs(region.side_px / tried.side_px - 1)) < REFIT_SHIFT:
            break
    return Mesh(points, region), presence


def _movement(mesh: Mesh, reference: Mesh) -> float:
    return float(np.abs(mesh.points - reference.points).mean()) / reference.region.side_px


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
