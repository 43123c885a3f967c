"""Decide which of the faces in view is the participant's.

A coarse descriptor tells the participant from other people in the room. It is held in memory only, and is far too weak
to identify anyone. Where it leaves doubt about the person in the participant's place, they are followed all the same,
and their `Identity` says so.
"""

import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from rtgaze.core.observation import Identity
from rtgaze.core.settings import FaceChoice
from rtgaze.vision.mesh import Mesh, Region
from rtgaze.vision.repeats import Patch

DESCRIPTOR_SIDE_PX = 48
CELLS = 12
# Eye corners, the base of the nose and mouth corners, and their places in the patch.
ANCHORS = [33, 133, 362, 263, 2, 61, 291]
PLACES = np.array([[0.2, 0.35], [0.39, 0.35], [0.61, 0.35], [0.8, 0.35], [0.5, 0.68], [0.33, 0.86], [0.67, 0.86]])
FROM_PLACES = np.linalg.pinv(np.column_stack([PLACES * 2 * DESCRIPTOR_SIDE_PX, np.ones(len(PLACES))]))
DIRECTIONS = np.array([f(np.arange(8) * np.pi / 4) for f in (np.cos, np.sin)], np.float32)
LIGHT_SIGMA_PX = 5  # shading that is broader than this comes from the lamps
# The whole face, and its upper, left and right parts, any of which a hand may leave free. A part proves less.
_ROW, _COLUMN = np.indices((CELLS, CELLS)).reshape(2, -1)
PARTS = np.array([_ROW >= 0, _ROW < 7, _COLUMN < 6, _COLUMN >= 6], np.float32).T
PART_COST = np.array([0, 0.08, 0.08, 0.08])

# Likenesses.
SURELY_SAME = 0.84
PERHAPS_SAME = 0.76
SAME_VIEW = 0.93
MAX_VIEWS = 60
PROOFS = 3  # sure views in a row that end a doubt

SEAT_SHIFT = 0.6  # in region sides
SEAT_GROWTH = 0.8  # the logarithm of the ratio of sizes
SEAT_S = 10.0  # the participant's place is their average one over this time
CROSSING_S = 3.0  # nobody crosses the room faster, however alike two people look
# How long the participant must have been gone before a doubtful face is followed: in their place, and elsewhere.
WAIT_IN_SEAT_S, WAIT_ELSEWHERE_S = 0.5, 20.0

OPENING_S = 0.5  # a face that is seen this soon after the pick was there from the start
INNER_FACE = 0.22  # from its centre, in region sides
MOVED_SHIFT = 0.04  # in region sides
MOVED_PEAK = 7.0  # the change of some pixel in grey levels, beyond what noise explains
NOISE_PEAKS = 5.5  # noise changes no pixel by more than this many times the mean change
PICTURE_LOOKS = (3, 10)  # before a face counts as a picture; more if it is the chosen one, who may just sit still
MAX_BYSTANDERS = 8

OTHER_FACES = (
    "Another face was in view. If the wrong one was followed, choose with `face=`: "
    '`face="lowest"` picks a child on a lap.'
)


def describe(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Describe a face by the directions of its edges, whatever the light's level and slope.

    Args:
        image: A BGR frame.
        points: The (468, 3) mesh points, in the frame's pixels.

    Returns:
        A (cells, directions) array, to compare with `Person.likeness`.
    """
    to_frame = (FROM_PLACES @ points[ANCHORS, :2]).T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    dense = cv2.warpAffine(image, to_frame, (2 * DESCRIPTOR_SIDE_PX,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    grey = cv2.resize(cv2.cvtColor(dense, cv2.COLOR_BGR2GRAY), (DESCRIPTOR_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
    shading = cv2.GaussianBlur(np.log(grey + np.float32(1 + grey.mean() / 16)), (0, 0), 0.7)
    shading -= cv2.GaussianBlur(shading, (0, 0), LIGHT_SIGMA_PX)
    slopes = np.dstack([cv2.Sobel(shading, -1, 1, 0), cv2.Sobel(shading, -1, 0, 1)]).reshape(-1, 2)
    strength = np.hypot(*slopes.T)[:, None] + np.float32(1e-6)
    along = np.maximum(slopes / strength @ DIRECTIONS, 0)
    votes = (strength * np.square(along * along * along)).reshape(DESCRIPTOR_SIDE_PX, DESCRIPTOR_SIDE_PX, -1)
    cells = cv2.resize(cv2.GaussianBlur(votes, (0, 0), 2), (CELLS, CELLS)).reshape(CELLS * CELLS, -1)
    cells = cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 0.05)
    return cells - cells.mean()


def _likeness(views: Sequence[np.ndarray], view: np.ndarray) -> float:
    """The correlation with the most similar of the views, over the whole face or a part of it."""
    known = np.array(views)
    products, squares = np.einsum("vcd,cd->vc", known, view), np.einsum("vcd,vcd->vc", known, known)
    lengths = np.sqrt((squares @ PARTS) * (np.square(view).sum(axis=1) @ PARTS))
    return float((products @ PARTS / (lengths + 1e-9) - PART_COST).max())


class Person:
    """Someone who has been in view: how they look, where they are, and whether they move.

    Attributes:
        since_s: When they were first seen, which also serves as their name.
        first_region: Where that was.
        region: Where they were last seen.
        views: Their descriptors in several poses and lights, the newest last.
    """

    def __init__(self, view: np.ndarray, region: Region, time_s: float) -> None:
        self.since_s, self.first_region, self.region, self.views = time_s, region, region, [view]
        self._recent = view
        self._patch: Patch | None = None
        self._looks = self._moves = 0

    def likeness(self, view: np.ndarray) -> float:
        """Return how much a descriptor looks like this person, up to 1."""
        return _likeness(self.views, view)

    def recognises(self, view: np.ndarray) -> bool:
        """Return whether a descriptor may be this person's, and if so remember it."""
        if _likeness([self._recent], view) > SAME_VIEW:  # as most are, which spares the comparison with all
            return True
        if (likeness := self.likeness(view)) >= PERHAPS_SAME:
            self._keep(view, likeness)
        return likeness >= PERHAPS_SAME

    def remember(self, view: np.ndarray) -> None:
        """Add a descriptor, if it shows a new pose or light."""
        self._keep(view, self.likeness(view))

    def _keep(self, view: np.ndarray, likeness: float) -> None:
        self._recent = view
        if likeness <= SAME_VIEW:
            self.views.append(view)
        if len(self.views) > MAX_VIEWS:
            del self.views[MAX_VIEWS // 3]  # the first ones always stay

    def watch(self, image: np.ndarray, region: Region) -> None:
        """Note whether the face, which is now in `region`, has moved since it last did."""
        moved = True
        if self._patch is not None:
            mean, peak = Patch(image, self._patch.region, INNER_FACE).change_from(self._patch, coarse=True)
            moved = peak > MOVED_PEAK + NOISE_PEAKS * mean or region.shift_from(self._patch.region) > MOVED_SHIFT
            self._looks, self._moves = self._looks + 1, self._moves + moved
        self._patch, self.region = Patch(image, region, INNER_FACE) if moved else self._patch, region

    @property
    def is_alive(self) -> bool:
        """Whether the face moves more often than passing shadows would explain."""
        return self._moves >= max(2, self._looks / 4)

    def is_picture(self, looks: int) -> bool:
        """Return whether the face has been watched this often, and has moved at most once in twice as many looks."""
        return self._looks >= looks and self._moves <= self._looks / (2 * looks)


class People:
    """The participant and everyone else who has been in view since the participant was picked.

    Args:
        choice: Which of several faces to pick.
        near: If given, the face that is nearest to this place is picked for good, whatever `choice` says. It is in
            shares of the frame's width and height.

    Attributes:
        followed: The participant, or a doubtful person who is followed for want of them. None before the pick.
        identity: Who that is.
    """

    # These exist from the pick on, or from the first doubt.
    _seat: Region
    _surveyed_s: float
    _doubt: Identity

    def __init__(self, choice: FaceChoice, near: tuple[float, float] | None = None) -> None:
        self._choice, self._near = choice, near
        self.followed: Person | None = None
        self.identity = Identity()
        self._doubtful: Person | None = None
        self._bystanders: deque[Person] = deque(maxlen=MAX_BYSTANDERS)
        self._proofs = 0

    def choose(self, image: np.ndarray, faces: Sequence[Mesh], time_s: float, lost_for_s: float) -> Mesh | None:
        """Return the face to follow, of those in a BGR `image`, after `lost_for_s` without one, or None."""
        views = [describe(image, face.points) for face in faces]
        if self.followed is None and faces:
            best = max(range(len(faces)), key=lambda i: self._preference(faces[i].region, image))
            self._opened_s = time_s
            self._pick(Person(views[best], faces[best].region, time_s), time_s)
            return faces[best]
        claims = [self._claim(face.region, view, lost_for_s) for face, view in zip(faces, views, strict=True)]
        if max(claims, default=-1) < 0:
            return None
        best = int(np.argmax(claims))
        # Nobody changes places within a moment, so a face that was never really gone need not prove as much.
        stayed = self.followed is self._participant and lost_for_s < WAIT_IN_SEAT_S
        self._admit(views[best], faces[best].region, time_s, PERHAPS_SAME if stayed else SURELY_SAME)
        return faces[best]

    def is_still_there(self, image: np.ndarray, face: Mesh) -> bool:
        """Return whether the face that the mesh has followed is still the same person's, and if so remember it."""
        assert self.followed is not None
        view = describe(image, face.points)
        if not self.followed.recognises(view):
            return False
        if self.followed is not self._participant:
            self._proofs = self._proofs + 1 if self._participant.likeness(view) >= SURELY_SAME else 0
            if self._proofs >= PROOFS:
                self._end_doubt(self.followed)
        return True

    def survey(self, image: np.ndarray, face: Mesh, others: Sequence[Mesh], time_s: float) -> Mesh | None:
        """Take note of the `others` who are in view beside the `face` that is followed.

        Returns:
            One of them that is to be followed instead: the participant who has come back, a living face in place of a
            picture, or the chosen face that was missed at first. Usually None.
        """
        assert self.followed is not None
        followed = self.followed
        followed.watch(image, face.region)
        if followed is self._participant:
            share = min(abs(time_s - self._surveyed_s) / SEAT_S, 1)
            self._seat = Region(*(old + share * (new - old) for old, new in zip(self._seat, face.region, strict=True)))
        self._surveyed_s = time_s
        for other in sorted(others, key=lambda other: -self._preference(other.region, image)):
            view = describe(image, other.points)
            if followed is not self._participant and self._own_likeness(view, other.region) >= SURELY_SAME:
                self._bystanders.append(followed)
                self._doubtful = None
                self._admit(view, other.region, time_s)
                return other
            bystander = self._bystander(view, other.region, time_s)
            bystander.watch(image, other.region)
            if self._near is None and self._is_better(bystander, followed, image):
                self._bystanders.remove(bystander)
                self._bystanders.append(followed)
                if followed is not self._participant:  # a picture that was followed while the participant was away
                    self._admit(view, other.region, time_s)
                else:
                    self._pick(bystander, time_s)
                return other
        return None

    @property
    def is_settled(self) -> bool:
        """Whether the face that is followed is beyond doubt the participant's, and alive."""
        return self.followed is not None and self.followed is self._participant and self.followed.is_alive

    @property
    def may_be_picture(self) -> bool:
        """Whether the face that is followed has shown no life so far."""
        return self.followed is not None and self.followed.is_picture(PICTURE_LOOKS[0])

    def _pick(self, person: Person, time_s: float) -> None:
        self.followed = self._participant = person
        self._seat, self._surveyed_s, self._doubtful = person.region, time_s, None
        self.identity = self._own = Identity(time_s, time_s)

    def _preference(self, region: Region, image: np.ndarray) -> float:
        height_px, width_px = image.shape[:2]
        if self._near is not None:
            return -math.dist(region[:2], (self._near[0] * width_px, self._near[1] * height_px))
        return {
            "largest": region.side_px,
            "smallest": -region.side_px,
            "left": -region.x_px,
            "right": region.x_px,
            "centre": -abs(region.x_px - width_px / 2),
            "lowest": region.y_px,
        }[self._choice]

    def _is_better(self, other: Person, followed: Person, image: np.ndarray) -> bool:
        preferred = self._preference(other.first_region, image) > self._preference(followed.first_region, image)
        if other.is_alive and followed.is_picture(PICTURE_LOOKS[not preferred]):
            return True
        from_the_start = followed is self._participant and other.since_s - self._opened_s <= OPENING_S
        return from_the_start and preferred and (other.is_alive or other.since_s == self._surveyed_s)

    def _bystander(self, view: np.ndarray, region: Region, time_s: float) -> Person:
        if (known := self._known_bystander(view, region)) is None:
            self._bystanders.append(known := Person(view, region, time_s))
        else:
            known.remember(view)
        return known

    def _known_bystander(self, view: np.ndarray, region: Region) -> Person | None:
        """The one whom this face is most like. Being in their place counts for much."""
        scores = [person.likeness(view) + 0.25 * _has_stayed(person, region) for person in self._bystanders]
        return self._bystanders[int(np.argmax(scores))] if max(scores, default=0) >= SURELY_SAME else None

    def _own_likeness(self, view: np.ndarray, region: Region) -> float:
        """The likeness to the participant, or 0 if someone who was seen beside them is the better match."""
        own, other = self._participant.likeness(view), self._known_bystander(view, region)
        return 0.0 if other and other.likeness(view) > own else own

    def _claim(self, region: Region, view: np.ndarray, lost_for_s: float) -> float:
        """How good a claim a face has to be followed. It has none below 0."""
        assert self.followed is not None
        last, own = self.followed.region, self._own_likeness(view, region)
        if max(region.shift_from(last), _growth(region, last)) > SEAT_SHIFT + lost_for_s / CROSSING_S:
            return -1
        if own >= SURELY_SAME:
            return own
        other = self._known_bystander(view, region)
        if not own and other and _has_stayed(other, region):
            return -1
        in_seat = any(_is_near(region, place) for place in (last, self._seat))
        if self._doubtful and self._doubtful.likeness(view) >= SURELY_SAME:
            return own
        if own >= PERHAPS_SAME:
            return own if in_seat or lost_for_s >= CROSSING_S else -1
        return max(own, 0) if lost_for_s >= (WAIT_IN_SEAT_S if in_seat else WAIT_ELSEWHERE_S) else -1

    def _admit(self, view: np.ndarray, region: Region, time_s: float, enough: float = SURELY_SAME) -> None:
        own, self._proofs = self._own_likeness(view, region), 0
        if own >= enough:
            self.followed, self.identity = self._participant, self._own
        elif self._doubtful and self._doubtful.likeness(view) >= max(PERHAPS_SAME, own):
            self.followed, self.identity = self._doubtful, self._doubt
        else:
            self.followed = self._doubtful = Person(view, region, time_s)
            unclear = own >= PERHAPS_SAME and any(_is_near(region, p) for p in (self._participant.region, self._seat))
            self.identity = self._doubt = self._own._replace(**{"unclear_s" if unclear else "person_s": time_s})
        self.followed.region = region

    def _end_doubt(self, doubtful: Person) -> None:
        for view in doubtful.views:
            self._participant.remember(view)
        self.followed, self._doubtful, self._participant.region = self._participant, None, doubtful.region
        # They keep the newer name, since a calibration may have been made under it.
        self.identity = self._own = Identity(self.identity.person_s, self.identity.person_s)


def _growth(region: Region, reference: Region) -> float:
    return abs(math.log(region.side_px / reference.side_px))


def _is_near(region: Region, place: Region) -> bool:
    return region.shift_from(place) < SEAT_SHIFT and _growth(region, place) < SEAT_GROWTH


def _has_stayed(person: Person, region: Region) -> bool:
    return region.shift_from(person.region) < 0.25 and _growth(region, person.region) < 0.2
