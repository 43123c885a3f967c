"""Notice that the camera has zoomed, rolled or shifted, by following the edges of the room behind the person.

A few times a second, a small picture is compared with a remembered one at a few hundred places. Only if they differ
is a new alignment sought. It must hold on both sides of the head, so that a door or a passer-by moves nothing.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.core.framing import UNMOVED, Framing
from rtgaze.core.observation import TYPICAL_FOCAL
from rtgaze.vision.follow import Face

SIDE_PX = 96  # the small picture's shorter one
EVERY_S, SOONEST_S = 0.5, 0.2  # the second holds while the face moves
FACE_MOVED = 0.15  # in distances between the eyes' outer corners
FORGET_AFTER_S = 3.0  # without a match, as in new light, the room is remembered afresh
MIN_SLOPE = 0.012  # of an edge, in the logarithm of grey for each pixel
MOST_PLACES, LEAST_PLACES = 400, 25  # on each side of the head
HEAD_REACH = 1.45  # from the face's middle to each side, in the same distances; hair and a headrest move with it
SHOULDER_RISE, SHOULDER_SLOPE = 0.7, 0.35  # above the chin at that reach, and their fall from there outwards
UNCHANGED, MATCHED = 0.9, 0.7  # correlations
GAIN = 0.6  # the most of the mismatch that a new alignment may leave
MOST_TRIES, NEW_MISMATCH = 3, 0.15  # in a row, until the correlations have changed by the second
STEPS = 12
OUTER_CORNERS, CHIN = [33, 263], 152
LOG_GREY = np.log(np.arange(256, dtype=np.float32) + 8)


class _Glance(NamedTuple):
    """A small picture of edges. Places are x + iy, in its pixels from its middle."""

    edges: np.ndarray
    eyes: np.ndarray  # (2,) the places of their outer corners
    chin_y: float

    @property
    def middle(self) -> complex:
        return complex(self.edges.shape[1] - 1, self.edges.shape[0] - 1) / 2

    def shows_room(self, places: np.ndarray) -> np.ndarray:
        """Arms may be anywhere below the chin, and a camera that looks down sees the shoulders above it."""
        span = abs(self.eyes[1] - self.eyes[0])
        aside = abs(places.real - self.eyes.mean().real) - HEAD_REACH * span
        lowest_y = self.chin_y - np.maximum(SHOULDER_RISE * span - SHOULDER_SLOPE * aside, 0)
        inside = (abs(places.real) < self.middle.real - 2) & (abs(places.imag) < self.middle.imag - 2)
        return (aside > 0) & inside & (places.imag < lowest_y)

    def at(self, places: np.ndarray) -> np.ndarray:
        pixels = (places + self.middle).astype(np.complex64).view(np.float32).reshape(1, -1, 2)
        return cv2.remap(self.edges, pixels, None, cv2.INTER_LINEAR)[0]


class _Room:
    """The strongest edges on each side of the head in one picture. In another, they lie at `turn * places + shift`."""

    def __init__(self, glance: _Glance) -> None:
        down, across = np.gradient(glance.edges)
        rows, columns = np.indices(down.shape)
        places, slopes = (columns + 1j * rows).ravel() - glance.middle, (across + 1j * down).ravel()
        strong = np.flatnonzero(glance.shows_room(places) & (abs(slopes) > MIN_SLOPE))
        strong = strong[np.argsort(-abs(slopes[strong]))]
        left = places[strong].real < glance.eyes.mean().real
        sides = strong[left][:MOST_PLACES], strong[~left][:MOST_PLACES]
        self.is_plain = min(map(len, sides)) < LEAST_PLACES
        kept = np.concatenate(sides)
        self._places, self._values = places[kept], glance.edges.ravel()[kept]
        self._left = np.arange(len(kept)) < len(sides[0])
        by_turn = slopes[kept] * self._places.conj() / SIDE_PX
        self._slopes = np.column_stack([by_turn.real, by_turn.imag, slopes[kept].real, slopes[kept].imag])

    def matches(self, glance: _Glance, turn: complex, shift: complex) -> list[float]:
        """The correlation on each side of the head, or 0 where too little of the room is in view."""
        values, seen = glance.at(places := turn * self._places + shift), glance.shows_room(places)
        return [
            _correlation(values[side], self._values[side]) if side.sum() >= LEAST_PLACES else 0.0
            for side in (seen & self._left, seen & ~self._left)
        ]

    def align(self, glance: _Glance, turn: complex, shift: complex) -> tuple[complex, complex]:
        """Improve a guess by Lucas and Kanade's method, in its inverse compositional form."""
        for _ in range(STEPS):
            seen = glance.shows_room(places := turn * self._places + shift)
            if seen.sum() < LEAST_PLACES:
                break
            values, wanted, slopes = glance.at(places[seen]), self._values[seen], self._slopes[seen]
            misses = values * (wanted.std() / (values.std() + 1e-6)) - wanted
            weighted = slopes.T / (1 + (misses / (wanted.std() + 1e-6)) ** 2)
            step = np.linalg.solve(weighted @ slopes + 1e-3 * np.eye(4), weighted @ misses)
            turn /= 1 + complex(*step[:2]) / SIDE_PX
            shift -= turn * complex(*step[2:])
            if abs(step).max() < 0.02:
                break
        return turn, shift


class BackgroundWatcher:
    """Follows the camera's framing through the frames of one video. With a plain background, it notices nothing."""

    def __init__(self) -> None:
        self._framing = self._remembered = UNMOVED
        self._room: _Room | None = None
        self._place: tuple[complex, complex] = (1, 0)  # of the remembered room in the last picture that matched
        self._matched_eyes = self._checked_eyes = np.zeros(2, complex)
        self._tries, self._tried_match = 0, math.inf
        self._checked_s = self._matched_s = -math.inf

    def see(self, image: np.ndarray, face: Face | None, time_s: float) -> Face | None:
        """Return the face that was found in the next BGR frame, with the `framing` since the first frame."""
        if face is None:
            return None
        if (waited_s := time_s - self._checked_s) >= SOONEST_S:
            height, width = image.shape[:2]
            points = face.points[[*OUTER_CORNERS, CHIN], :2] @ [1, 1j] - complex(width - 1, height - 1) / 2
            points *= SIDE_PX / min(height, width)
            eyes = points[:2]
            if waited_s >= EVERY_S or abs(eyes - self._checked_eyes).max() > FACE_MOVED * abs(eyes[1] - eyes[0]):
                self._checked_s, self._checked_eyes = time_s, eyes
                self._check(_Glance(_edges(image), eyes, points[2].imag), time_s)
        return face if self._framing is UNMOVED else face._replace(framing=self._framing)

    def _check(self, glance: _Glance, time_s: float) -> None:
        if self._room and not self._room.is_plain and self._follow(self._room, glance):
            self._matched_s, self._matched_eyes = time_s, glance.eyes
        elif time_s - self._matched_s > FORGET_AFTER_S + EVERY_S:
            self._room, self._place, self._remembered = _Room(glance), (1, 0), self._framing
            self._matched_s, self._matched_eyes = time_s, glance.eyes

    def _follow(self, room: _Room, glance: _Glance) -> bool:
        """Whether the room was found, where it was before or elsewhere."""
        before = room.matches(glance, *self._place)
        if min(before) >= UNCHANGED:
            self._tried_match = math.inf
            return True
        # Aligning takes ten times as long, so a room that keeps differing in the same way is soon left alone.
        self._tries = self._tries + 1 if abs(sum(before) - self._tried_match) < NEW_MISMATCH else 1
        if self._tries > MOST_TRIES:
            return min(before) >= MATCHED
        self._tried_match = sum(before)
        # After a sudden change, the face has moved as the room has.
        by_face = complex(np.diff(glance.eyes)[0] / np.diff(self._matched_eyes)[0])
        turn, shift = self._place
        with_face = by_face * turn, by_face * (shift - self._matched_eyes.mean()) + glance.eyes.mean()
        places = [room.align(glance, *guess) for guess in dict.fromkeys([self._place, with_face, (1, 0)])]
        after, place = max(((room.matches(glance, *place), place) for place in places), key=lambda each: min(each[0]))
        # A zoom and a shift could explain a change on one side alone, so each side must gain.
        if all(new >= MATCHED and 1 - new < GAIN * (1 - old) for new, old in zip(after, before, strict=True)):
            turn, shift = self._place = place
            back = Framing(complex(1 / turn), complex(-shift / turn / (TYPICAL_FOCAL * SIDE_PX)))
            self._framing = back.relative_to(UNMOVED.relative_to(self._remembered))
            self._tried_match = math.inf
            return True
        return min(before) >= MATCHED


def _edges(image: np.ndarray) -> np.ndarray:
    """A small difference of Gaussians of the logarithm of grey, which the light's level does not change."""
    width, height = (round(side * SIDE_PX / min(image.shape[:2])) for side in image.shape[1::-1])
    grey = cv2.cvtColor(cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST), cv2.COLOR_BGR2GRAY)
    logs = LOG_GREY.take(cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA))
    return cv2.GaussianBlur(logs, (7, 7), 1.2) - cv2.blur(logs, (11, 11))


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / math.sqrt((a @ a) * (b @ b) + 1e-12))
