"""Areas of interest: their shapes in screen pixels, and the user's table that places them in each trial."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import scipy
from matplotlib.path import Path as Outline

from rtgaze.analysis.trials import Trial
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box, Screen
from rtgaze.core.tables import Row, Table, is_path, read_table, table_name

Shape = Literal["rectangle", "ellipse", "polygon"]
SIZES = ("width", "height", "radius")
OWN_COLUMNS = ("area", "shape", "x", "y", *SIZES, "vertices", "units", "role", "picture", "")
SHAPES: dict[str, Shape] = {
    "rectangle": "rectangle",
    "rect": "rectangle",
    "circle": "ellipse",
    "ellipse": "ellipse",
    "polygon": "polygon",
}
UNITS = ("screen", "pix", "height", "norm", "cm", "deg")
ROLES = ("target", "competitor", "distractor")  # trial variables whose values name areas
SMALLEST_PX = 4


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
            return Outline(self.vertices).contains_points(points)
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


class AreaTable:
    """Read from a CSV file of `area, shape, x, y` and sizes; `docs/analysis.md` lists the columns."""

    def __init__(self, table: Table) -> None:
        self.name = table_name(table)
        self.folder = Path(table).parent if is_path(table) else Path()  # where its pictures are
        self._rows = read_table(table, numbers=("x", "y"), texts=("area", "shape"), optional=SIZES)
        if not self._rows:
            raise RtgazeError(f"{self.name} has a header but no areas. Add one row for each.")
        self._selectors = [name for name in self._rows[0].cells if name not in OWN_COLUMNS]

    def ignored_columns(self, trials: Sequence[Trial]) -> list[str]:
        """Those that are neither the table's own nor a variable of any trial."""
        variables = {"trial"}.union(*(trial.variables for trial in trials))
        return [name for name in self._selectors if name not in variables]

    def for_trials(self, trials: Sequence[Trial], screen: Screen) -> list[list[Area]]:
        """Each trial's areas, in pixels, with the roles that the table or the trial's markers give them."""
        ignored = self.ignored_columns(trials)
        # Looked up by value, since a table may have rows for each of thousands of trials.
        index: dict[tuple[str, ...], dict[tuple, list[tuple[int, Area]]]] = defaultdict(lambda: defaultdict(list))
        for row in self._rows:
            keys = tuple(name for name in self._selectors if row.cells[name] and name not in ignored)
            try:
                index[keys][tuple(_value(row.cells[key]) for key in keys)].append((row.line, _area(row, screen)))
            except RtgazeError as error:
                raise RtgazeError(f"{row.place}: {error}") from error
        return [_with_roles(self._matching(index, trial), trial) for trial in trials]

    def _matching(self, index: dict, trial: Trial) -> list[Area]:
        values = {**trial.variables, "trial": trial.name}
        found = [
            m for keys, rows in index.items() for m in rows.get(tuple(_value(values.get(k, "")) for k in keys), [])
        ]
        areas: dict[str, Area] = {}
        for line, area in sorted(found, key=lambda match: match[0]):
            if areas.setdefault(area.name.casefold(), area) != area:
                raise RtgazeError(
                    f"{self.name}, line {line}: trial {trial.name} already has an area '{area.name}'. Rename it, or "
                    "tell the rows apart in a column named `trial` or after a variable in the trial's markers."
                )
        return list(areas.values())


def unplaced_roles(trial: Trial, areas: Sequence[Area]) -> list[str]:
    """The roles that a trial's markers give to an area that it does not have."""
    names = {area.name.casefold() for area in areas}
    from_table = any(area.role in ROLES and area.name.casefold() not in _named(trial, area.role) for area in areas)
    return [] if from_table else [role for role in ROLES if not _named(trial, role) <= names]


def _named(trial: Trial, role: str) -> set[str]:
    names = {name.strip() for name in trial.variables.get(role, "").casefold().split(",")}
    return names - {"", "none"}


def _with_roles(areas: list[Area], trial: Trial) -> list[Area]:
    """An area without a role is `other` or, if none has one, stands for itself."""
    marked = {name: role for role in reversed(ROLES) for name in _named(trial, role)}
    roles = [area.role or marked.get(area.name.casefold()) for area in areas]
    return [replace(a, role=role or ("other" if any(roles) else a.name)) for a, role in zip(areas, roles, strict=True)]


def _value(text: str) -> float | str:
    """A spreadsheet may have turned 01 into 1, or 1 into 1,0."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    return number if math.isfinite(number) else text.casefold()


def _area(row: Row, screen: Screen) -> Area:
    name, shape = row.cells["area"], SHAPES.get(row.cells["shape"].casefold())
    if not name:
        raise RtgazeError("the area has no name. Give it one.")
    if shape is None:
        raise RtgazeError(f"the shape {row.cells['shape'][:40]!r} is not known. Use one of {', '.join(SHAPES)}.")
    origin_px, scale = _units(row.cells.get("units", "").casefold() or "screen", screen)
    centre_px = origin_px + scale * [row.numbers["x"], row.numbers["y"]]
    vertices_px = np.empty((0, 2))
    if shape == "polygon":
        vertices_px = centre_px + scale * _vertices(row.cells.get("vertices", ""))
        centre_px, size_px = (vertices_px.min(axis=0) + vertices_px.max(axis=0)) / 2, np.ptp(vertices_px, axis=0)
    else:
        size_px = np.abs(scale) * _size(row, shape)
    box = Box(*centre_px.tolist(), *size_px.tolist())
    if size_px.min() < SMALLEST_PX or (np.abs(centre_px - screen.centre_px) >= screen.centre_px + size_px / 2).any():
        raise RtgazeError(
            f"the area is {box.width:.0f}x{box.height:.0f} px at ({box.x:.0f}, {box.y:.0f}), which cannot be seen on "
            f"the screen of {screen}. Name its unit in a `units` column: {', '.join(UNITS)}."
        )
    vertices = tuple((x, y) for x, y in vertices_px.tolist())
    return Area(name, shape, box, row.cells.get("role", "").casefold(), vertices, row.cells.get("picture", ""))


def _size(row: Row, shape: Shape) -> tuple[float, float]:
    width, height, radius = map(row.numbers.get, SIZES)
    if shape == "ellipse":
        width = width if radius is None else 2 * radius
        height = width if height is None or radius is not None else height
    if width is None or height is None or min(width, height) <= 0:
        raise RtgazeError("the area has no size. Give a positive width and height, or a circle's radius.")
    return width, height


def _vertices(text: str) -> np.ndarray:
    try:
        points = np.array([pair.split() for pair in text.replace(",", ".").strip("; ").split(";")], float)
    except ValueError:
        points = np.empty((0, 0))
    if points.shape[1] != 2 or not np.isfinite(points).all() or np.linalg.matrix_rank(points - points[0]) < 2:
        raise RtgazeError(f'vertices is {text[:40]!r}. Give three or more corners, as in "0 0; 1 0; 0 1".')
    return points


def _units(name: str, screen: Screen) -> tuple[np.ndarray, np.ndarray]:
    """The origin in pixels, and the pixels to a unit on each axis. All but `screen` are PsychoPy's."""
    if name not in UNITS:
        raise RtgazeError(f"the unit {name[:40]!r} is not known. Use one of {', '.join(UNITS)}.")
    if name == "screen":
        return np.zeros(2), np.ones(2)
    if name in ("cm", "deg") and (screen.width_cm is None or (name == "deg" and screen.distance_cm is None)):
        raise RtgazeError(f"the recording has no screen geometry, so {name} cannot be used. Use pix, height or norm.")
    if name in ("cm", "deg"):
        # As PsychoPy draws them: square pixels, and degrees of equal length all over the screen.
        size = (1.0 if name == "cm" else math.radians(screen.distance_cm or 0)) / screen.cm_per_px[0]
    else:
        size = {"pix": 1, "height": screen.height_px, "norm": screen.centre_px}[name]
    return screen.centre_px, np.array([1.0, -1.0]) * size
