"""Areas of interest, in screen pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from matplotlib.path import Path

from rtgaze.core.screen import Box, Screen

Shape = Literal["rectangle", "ellipse", "polygon"]


@dataclass(frozen=True)
class Area:
    """`box` bounds the shape. Only a polygon has `vertices`. `picture` is what a replay shows in it."""

    name: str
    shape: Shape
    box: Box
    role: str = ""
    vertices: tuple[tuple[float, float], ...] = ()
    picture: str = ""

    def contains(self, points: np.ndarray) -> np.ndarray:
        """(n,) flags for (n, 2) points; False for NaN. Rectangles that share an edge do not overlap."""
        if self.shape == "polygon":
            return Path(self.vertices).contains_points(points)
        shares = self.box.share(points)
        if self.shape == "ellipse":
            return np.hypot(*(shares - 0.5).T) <= 0.5
        return np.asarray(((shares >= 0) & (shares < 1)).all(axis=1))

    def outline(self) -> np.ndarray:
        """(n, 2) points round the edge."""
        if self.shape == "polygon":
            return np.array(self.vertices)
        if self.shape == "rectangle":
            return self.box.point([(0, 0), (1, 0), (1, 1), (0, 1)])
        turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        return self.box.point(0.5 + 0.5 * np.c_[np.cos(turns), np.sin(turns)])

    def narrowest_deg(self, screen: Screen) -> float:
        """The least width of the area's convex hull."""
        outline_deg = screen.offset_deg(self.outline(), self.box[:2])
        return float(np.ptp(outline_deg @ scipy.spatial.ConvexHull(outline_deg).equations[:, :2].T, axis=0).min())


@dataclass(frozen=True)
class RoleAreas:
    """A trial's areas of one role as one, so that a look where they overlap counts once."""

    role: str
    areas: Sequence[Area]

    @property
    def name(self) -> str:
        return self.role

    def contains(self, points: np.ndarray) -> np.ndarray:
        return np.any([area.contains(points) for area in self.areas], axis=0)


def by_role(areas: Sequence[Area]) -> list[RoleAreas]:
    roles = dict.fromkeys(area.role for area in areas)
    return [RoleAreas(role, [area for area in areas if area.role == role]) for role in roles]


def least_width(accuracy: float, std: float = 0.0) -> float:
    """Of an area that holds most samples of a look at its centre, when gaze is off and scattered by that much."""
    return 2 * (accuracy + float(np.nan_to_num(std)))
