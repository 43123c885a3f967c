"""Screen geometry, and every conversion between pixels, centimetres and degrees.

Pixels have their origin at the top left, y down. Centimetres and degrees have theirs at the centre,
y down. Degrees are true angles at an eye that faces the centre from `distance_cm`.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtgaze.core.errors import RtgazeError

SCREEN_CM = (5, 1000)  # the sides and the distances that a user can mean
DISTANCE_CM = (15, 500)


@dataclass(frozen=True)
class Screen:
    """The participant's screen. Degrees need its size in cm and the viewing distance.

    The conversions take and return points as arrays of shape (..., 2), with y pointing down. They raise `RtgazeError`
    if they need a size that is unknown.

    Attributes:
        width_px: The width in pixels.
        height_px: The height in pixels.
        width_cm: The width of the picture, without the bezel.
        height_cm: The height of the picture.
        distance_cm: The distance from the eyes to the screen's centre.
    """

    width_px: int
    height_px: int
    width_cm: float | None = None
    height_cm: float | None = None
    distance_cm: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (math.isfinite(value) and value > 0):
                raise RtgazeError(f"The screen's {name} is {value}. Give a positive number.")
        if (self.width_cm is None) != (self.height_cm is None):
            raise RtgazeError("Only one of the screen's width_cm and height_cm is given. Give both.")

    def __str__(self) -> str:
        size = f", {self.width_cm:g}x{self.height_cm:g} cm" if self.width_cm else ""
        return f"{self.width_px}x{self.height_px} px{size}"

    @property
    def has_geometry(self) -> bool:
        """Whether the size in cm and the distance are known, so that there are degrees."""
        return self.width_cm is not None and self.distance_cm is not None

    @property
    def centre_px(self) -> np.ndarray:
        """The centre, in pixels."""
        return np.array([self.width_px / 2, self.height_px / 2])

    @property
    def cm_per_px(self) -> np.ndarray:
        """The width and height of a pixel. Raises `RtgazeError` if the size in cm is not known."""
        if self.width_cm is None or self.height_cm is None:
            raise RtgazeError("The screen's size in cm is not known. Give `width_cm=` and `height_cm=`.")
        return np.array([self.width_cm / self.width_px, self.height_cm / self.height_px])

    def same_display(self, other: Screen) -> bool:
        """Return whether both have equal pixels and, if both are known, sizes within 2%."""
        if (self.width_px, self.height_px) != (other.width_px, other.height_px):
            return False
        if self.width_cm is None or other.width_cm is None:
            return True
        return bool(np.allclose(self.cm_per_px, other.cm_per_px, rtol=0.02))

    def without_distance(self) -> Screen:
        """Return this screen without its distance, which holds for one sitting only."""
        return replace(self, distance_cm=None)

    def or_typical(self) -> Screen:
        """Return this screen, with a typical desk's geometry where its own is unknown. Never use it for results."""
        width_cm = self.width_cm or 45.0
        height_cm = self.height_cm or width_cm * self.height_px / self.width_px
        return Screen(self.width_px, self.height_px, width_cm, height_cm, self.distance_cm or 60.0)

    def to_cm(self, points_px: ArrayLike) -> np.ndarray:
        """Convert `points_px`, in pixels from the top left, to centimetres from the centre."""
        return (np.asarray(points_px, float) - self.centre_px) * self.cm_per_px

    def from_cm(self, points_cm: ArrayLike) -> np.ndarray:
        """Convert `points_cm`, in centimetres from the centre, to pixels from the top left."""
        return np.asarray(points_cm, float) / self.cm_per_px + self.centre_px

    def to_deg(self, points_px: ArrayLike) -> np.ndarray:
        """Convert `points_px`, in pixels from the top left, to horizontal and vertical angles from the centre."""
        return np.degrees(np.arctan(self.to_cm(points_px) / self._distance_cm()))

    @property
    def px_per_deg(self) -> np.ndarray:
        """The pixels in one degree at the middle of the screen, across and down."""
        return self.from_deg([1, 1]) - self.centre_px

    def from_deg(self, points_deg: ArrayLike) -> np.ndarray:
        """Convert `points_deg`, in horizontal and vertical angles from the centre, to pixels from the top left."""
        return self.from_cm(np.tan(np.radians(np.asarray(points_deg, float))) * self._distance_cm())

    def angle_deg(self, a_px: ArrayLike, b_px: ArrayLike) -> np.ndarray:
        """Return the true angle between the points `a_px` and `b_px`, for an eye in front of the screen's centre."""
        a, b = (np.insert(self.to_cm(p), 2, self._distance_cm(), axis=-1) for p in (a_px, b_px))
        return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))

    def offset_deg(self, points_px: ArrayLike, origin_px: ArrayLike) -> np.ndarray:
        """Return the angles across and down for an eye that faces `origin_px`. Their length is `angle_deg`."""
        ray, ahead = (np.insert(self.to_cm(p), 2, self._distance_cm(), axis=-1) for p in (points_px, origin_px))
        across = np.cross([0.0, 1.0, 0.0], ahead)
        x, y = ((ray * axis).sum(-1) / np.linalg.norm(axis, axis=-1) for axis in (across, np.cross(ahead, across)))
        bearing = np.arctan2(y, x)
        return self.angle_deg(points_px, origin_px)[..., None] * np.stack([np.cos(bearing), np.sin(bearing)], -1)

    def _distance_cm(self) -> float:
        if self.distance_cm is None:
            raise RtgazeError("The viewing distance is not known. Give `distance_cm=`.")
        return self.distance_cm


class Box(NamedTuple):
    """A rectangle with its centre at `x`, `y` and a `width` and `height`. They share any one unit, and y is down."""

    x: float
    y: float
    width: float
    height: float

    @property
    def size(self) -> np.ndarray:
        """The width and the height."""
        return np.array([self.width, self.height])

    @property
    def top_left(self) -> np.ndarray:
        """The x and y of the top left corner."""
        return np.array([self.x, self.y]) - self.size / 2

    def share(self, points: ArrayLike) -> np.ndarray:
        """(..., 2) points as shares of the width and height, from the top left."""
        return (np.asarray(points, float) - self.top_left) / self.size

    def point(self, shares: ArrayLike) -> np.ndarray:
        """Return the (..., 2) points that lie at these shares of the width and height, from the top left."""
        return self.top_left + np.asarray(shares, float) * self.size

    def fitted(self, width: float, height: float) -> Box:
        """The largest box of that shape inside this one, centred."""
        scale = min(self.width / width, self.height / height)
        return Box(self.x, self.y, width * scale, height * scale)


def screen_from(
    pixels: str | None, centimetres: str | None, distance_cm: float | None, known: Screen | None = None
) -> Screen | None:
    """Make a screen from the sizes that a user typed.

    Args:
        pixels: The width and height, as in "1920x1080".
        centimetres: The width and height of the picture, as in "53x30".
        distance_cm: The distance from the eyes to the screen's centre.
        known: A display that supplies the sizes that are not given. Its distance is never taken.

    Returns:
        The screen, or None if nothing is given or known.

    Raises:
        RtgazeError: If a size cannot be read or cannot be meant.
    """
    if distance_cm is not None and not DISTANCE_CM[0] <= distance_cm <= DISTANCE_CM[1]:
        raise RtgazeError(
            f"`distance_cm=` is {distance_cm:g}. Give centimetres, from {DISTANCE_CM[0]} to {DISTANCE_CM[1]}."
        )
    if pixels is not None:
        width_px, height_px = size_px(pixels, "`screen=`")
    elif known is not None:
        width_px, height_px = known.width_px, known.height_px
    elif centimetres is None and distance_cm is None:
        return None
    else:
        raise RtgazeError("`screen_cm=` and `distance_cm=` need the screen's pixels. Add `screen=`, as in 1920x1080.")
    if centimetres is None:
        if known is not None and (known.width_px, known.height_px) == (width_px, height_px):
            return replace(known, distance_cm=distance_cm)
        return Screen(width_px, height_px, distance_cm=distance_cm)
    width_cm, height_cm = _size_cm(centimetres)
    if not 0.7 < (width_cm / height_cm) / (width_px / height_px) < 1.4:
        raise RtgazeError(
            f"`screen_cm=` {centimetres} is not the shape of {width_px}x{height_px} pixels. Give the width first."
        )
    return Screen(width_px, height_px, width_cm, height_cm, distance_cm)


def size_px(text: str, argument: str) -> tuple[int, int]:
    """Return the width and height in a text such as "1920x1080", or raise an `RtgazeError` that names `argument`."""
    match = re.fullmatch(r"\s*([1-9]\d{1,4})\s*[xX×]\s*([1-9]\d{1,4})\s*", str(text))
    if not match:
        raise RtgazeError(f"{argument} is {text!r}. Give the width and height in pixels, as in 1920x1080.")
    return int(match[1]), int(match[2])


def _size_cm(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*[xX×]\s*(\d+\.?\d*)\s*", str(text).replace(",", "."))
    if not match or not all(SCREEN_CM[0] <= float(side) <= SCREEN_CM[1] for side in match.groups()):
        raise RtgazeError(f"`screen_cm=` is {text!r}. Give the picture's width and height in cm, as in 53.1x29.9.")
    return float(match[1]), float(match[2])
