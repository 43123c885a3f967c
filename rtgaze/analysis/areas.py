"""Areas of interest: their shapes in screen pixels, and the user's table that places them in each trial."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy
from matplotlib.path import Path as Outline
from PIL import Image, ImageOps

from rtgaze.analysis.trials import Trial, comparable
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box, Screen
from rtgaze.core.tables import Row, Table, is_path, read_table, table_name

Shape = Literal["rectangle", "ellipse", "polygon", "picture"]
SIZES = ("width", "height", "radius")
TIMES = ("start", "stop", "time")
OWN_COLUMNS = ("area", "shape", "x", "y", *SIZES, "vertices", "units", "role", "picture", *TIMES, "since", "")
SHAPES: dict[str, Shape] = {
    "rectangle": "rectangle",
    "rect": "rectangle",
    "circle": "ellipse",
    "ellipse": "ellipse",
    "polygon": "polygon",
    "picture": "picture",  # it is drawn, and is no area
}
UNITS = ("screen", "pix", "height", "norm", "cm", "deg")
ROLES = ("target", "competitor", "distractor")  # trial variables whose values name areas
PICTURE_ERRORS = (OSError, ValueError, Image.DecompressionBombError)
SMALLEST_PX = 4
LEAST_VISIBLE = 0.75  # of an area that states no unit. With less on the screen, it was probably meant in another.


@dataclass(frozen=True)
class Area:
    """An area of interest. One that comes and goes is several of these with the same name.

    Attributes:
        box: Bounds the shape, where it first appears.
        vertices: A polygon's corners.
        picture: The name of a file to draw in it, in which `{name}` stands for a trial's variable.
        start_s: It is shown from this time.
        stop_s: It is shown up to this time.
        since: The event from which its times count. If that is empty, they count from the trial's start.
        path: If it moves, its boxes at rising times. It moves evenly from one to the next.
        as_given: Its place in the table's own unit, which is the same on every screen.
        folder: Where its picture is.
    """

    name: str
    shape: Shape
    box: Box
    role: str = ""
    vertices: tuple[tuple[float, float], ...] = ()
    picture: str = ""
    start_s: float = -math.inf
    stop_s: float = math.inf
    since: str = ""
    path: tuple[tuple[float, Box], ...] = ()
    as_given: tuple[Any, ...] = field(default=(), compare=False)
    folder: Path = field(default=Path(), compare=False)

    def shown(self, time_s: np.ndarray) -> np.ndarray:
        """Return whether the area is on the screen at each of its own times."""
        return (time_s >= self.start_s) & (time_s < self.stop_s)

    def boxes(self, time_s: np.ndarray) -> np.ndarray:
        """Return (n, 4) boxes, one for each of its own times."""
        times_s, boxes = zip(*self.path or [(0.0, self.box)], strict=True)
        return np.column_stack([np.interp(time_s, times_s, values) for values in zip(*boxes, strict=True)])

    def box_at(self, trial: Trial, time_s: float) -> Box | None:
        """Return where the area is in a trial at this time of the recording, or None if it is not shown then."""
        own_s = np.array([time_s - trial.onset(self.since)])
        return Box(*self.boxes(own_s)[0].tolist()) if self.shown(own_s)[0] else None

    def outline_in(self, box: Box) -> list[list[float]]:
        """Return the points of `outline`, after the area has moved to `box`."""
        points: list[list[float]] = box.point(self.box.share(self.outline())).tolist()
        return points

    def contains(self, points: np.ndarray, time_s: np.ndarray | None = None) -> np.ndarray:
        """Return whether each of (n, 2) points is inside, at its time if that is given. NaN never is."""
        if self.path and time_s is not None:
            boxes = self.boxes(time_s)
            points = self.box.point((points - boxes[:, :2]) / boxes[:, 2:] + 0.5)
        across, down = self.box.share(points).T
        if self.shape == "polygon":
            inside = Outline(self.vertices).contains_points(points)
        elif self.shape == "ellipse":
            inside = np.hypot(across - 0.5, down - 0.5) <= 0.5
        else:  # half open, so that rectangles which share an edge do not overlap
            inside = (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
        return inside if time_s is None else inside & self.shown(time_s)

    def outline(self) -> np.ndarray:
        """Return (n, 2) points round the edge."""
        if self.shape == "polygon":
            return np.array(self.vertices)
        if self.shape != "ellipse":
            return self.box.point([(0, 0), (1, 0), (1, 1), (0, 1)])
        turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        return self.box.point(0.5 + 0.5 * np.c_[np.cos(turns), np.sin(turns)])

    def narrowest_deg(self, screen: Screen) -> float:
        """Return the least width of the area's convex hull."""
        outline_deg = screen.offset_deg(self.outline(), self.box[:2])
        return float(np.ptp(outline_deg @ scipy.spatial.ConvexHull(outline_deg).equations[:, :2].T, axis=0).min())

    def picture_in(self, trial: Trial) -> str:
        """Return the name of the area's picture in a trial."""
        return self.picture and re.sub(
            r"\{(.+?)\}", lambda key: trial.values.get(key[1].casefold(), key[0]), self.picture
        )

    def picture_file(self, trial: Trial) -> Path:
        """Return the path of the area's picture in a trial."""
        return self.folder / self.picture_in(trial)

    def picture_box(self, width_px: int, height_px: int, box: Box) -> Box:
        """Return where a picture of that size lies. It keeps its shape in an area, and fills a `picture` row's box."""
        return box if self.shape == "picture" else box.fitted(width_px, height_px)


class AreaTable:
    """A user's table of areas, with the columns that `docs/inputs.md` lists.

    Attributes:
        name: What messages call the table.
        rows: Its rows, followed by those of the tables in `more`.
        folder: Where its pictures are.
    """

    def __init__(self, table: Table, folder: Path | None = None, more: Sequence[Table] = ()) -> None:
        self.name = table_name(table)
        self.folder = folder or (Path(table).parent if is_path(table) else Path())
        tables = [read_table(each, ("x", "y"), ("area", "shape"), (*SIZES, *TIMES)) for each in (table, *more)]
        empty = {name: "" for rows in tables if rows for name in rows[0].cells}
        self.rows = [row._replace(cells=empty | row.cells) for rows in tables for row in rows]
        if not self.rows:
            raise RtgazeError(f"{self.name} has a header but no areas. Add one row for each.")
        self._selectors = [name for name in self.rows[0].cells if name not in OWN_COLUMNS]
        self._in_degrees = any(_unit(row) == "deg" for row in self.rows)
        self._indexes: dict[tuple, dict] = {}
        self._placed: dict[tuple, list[Area]] = {}

    def ignored_columns(self, trials: Sequence[Trial]) -> list[str]:
        """Return the columns that are neither the table's own nor a variable of any of the trials."""
        known = set().union(*(trial.values for trial in trials))
        return [name for name in self._selectors if name not in known]

    def require_one_screen(self, screens: set[str]) -> None:
        """Raise `RtgazeError` if there are several screens, and a row in pixels would apply to them all."""
        for row in self.rows if len(screens) > 1 else ():
            own = any(map(row.cells.get, ("screen", "recording", "participant", "session")))
            if _unit(row) in ("screen", "pix") and not own:
                raise RtgazeError(
                    f"{row.place}: the area is in pixels, and the screens differ ({', '.join(sorted(screens))}). Use "
                    "the units height, norm or deg, or give each screen its own rows in a column named `screen`."
                )

    def for_trials(
        self, trials: Sequence[Trial], screen: Screen | None, pictures: bool = False, of_page: Sequence[list[Area]] = ()
    ) -> list[list[Area]]:
        """Place each trial's areas, and give them the roles that the table or the trial's markers name.

        Args:
            trials: The trials.
            screen: The areas come in its pixels. Without one, they stay in the unit in which they are given.
            pictures: Also return the rows that are only pictures.
            of_page: Each trial's areas from an online study's page. They are added, unless a row has their name.

        Raises:
            RtgazeError: A row cannot be meant as it stands.
        """
        index, placed = self._index(tuple(self.ignored_columns(trials))), []
        # Participants differ in their distance, which only degrees depend on.
        display = screen if self._in_degrees or screen is None else screen.without_distance()
        longest_s = max((trial.stop - trial.start for trial in trials if trial.stop > trial.start), default=math.inf)
        for trial, added in zip(trials, of_page or [[]] * len(trials), strict=True):
            values = trial.values
            found = (rows.get(tuple(comparable(values.get(k, "")) for k in keys), ()) for keys, rows in index.items())
            numbers = tuple(sorted(number for own in found for number in own))
            if (key := (numbers, display, frozenset(_marked_roles(trial).items()), *added)) not in self._placed:
                if key[:2] not in self._placed:
                    own = _areas([self.rows[n] for n in numbers], display, trial, longest_s)
                    self._placed[key[:2]] = [replace(area, folder=self.folder) for area in own]
                names = {area.name.casefold() for area in self._placed[key[:2]]}
                own = self._placed[key[:2]] + [area for area in added if area.name.casefold() not in names]
                self._placed[key] = with_roles(own, trial, self.name)
            placed.append([area for area in self._placed[key] if pictures or area.shape != "picture"])
        return placed

    def _index(self, ignored: tuple[str, ...]) -> dict[tuple[str, ...], dict[tuple, list[int]]]:
        """The rows' numbers by their selecting columns and then values, since there may be rows for each trial."""
        if ignored not in self._indexes:
            index = self._indexes[ignored] = defaultdict(lambda: defaultdict(list))
            for number, row in enumerate(self.rows):
                keys = tuple(name for name in self._selectors if row.cells[name] and name not in ignored)
                index[keys][tuple(comparable(row.cells[key]) for key in keys)].append(number)
        return self._indexes[ignored]


def open_picture(path: Path) -> Image.Image:
    """Return an area's picture as RGBA, turned as a browser shows it. Raises one of the `PICTURE_ERRORS`."""
    with Image.open(path) as stored:
        return ImageOps.exif_transpose(stored).convert("RGBA")


def least_width(accuracy: float, std: float = 0.0) -> float:
    """Return how wide an area must be to hold most samples of a look at its centre, with this accuracy and scatter."""
    return 2 * (accuracy + float(np.nan_to_num(std)))


def ordered_roles(roles: Any) -> list[str]:
    """Return the distinct roles, with the `ROLES` first and `other` last."""
    return sorted(set(roles), key=lambda role: (ROLES.index(role) if role in ROLES else 3 + (role == "other"), role))


def unplaced_roles(trial: Trial, areas: Sequence[Area]) -> list[str]:
    """Return the roles that a trial's markers give to an area that it does not have."""
    names = {area.name.casefold() for area in areas}
    from_table = any(area.role in ROLES and area.name.casefold() not in _named(trial, area.role) for area in areas)
    return [] if from_table else [role for role in ROLES if not _named(trial, role) <= names]


def _named(trial: Trial, role: str) -> set[str]:
    names = {name.strip() for name in trial.variables.get(role, "").casefold().split(",")}
    return names - {"", "none"}


def _marked_roles(trial: Trial) -> dict[str, str]:
    return {name: role for role in reversed(ROLES) for name in _named(trial, role)}


def with_roles(areas: list[Area], trial: Trial, table: str = "The areas") -> list[Area]:
    """Return the areas with the roles that the trial's markers give them.

    An area without a role is `other` or, if none has one, stands for itself.

    Raises:
        RtgazeError: If the markers contradict the roles from the `table` of that name.
    """
    marked = _marked_roles(trial)
    roles = {area.name.casefold(): area.role for area in areas if area.role}
    for name, role in marked.items():
        rivals = [area for area in areas if area.role == role and area.name.casefold() not in marked]
        if any(area.name.casefold() == name for area in areas) and (roles.setdefault(name, role) != role or rivals):
            raise RtgazeError(
                f"{table} and the markers disagree: trial {trial.name} has {role}={trial.variables[role]}, and the "
                "table gives the roles otherwise. Leave out its `role` column if roles change from trial to trial."
            )
    return [replace(a, role=a.role or roles.get(a.name.casefold(), "other" if roles else a.name)) for a in areas]


def _areas(rows: list[Row], screen: Screen | None, trial: Trial, longest_s: float) -> list[Area]:
    """One trial's areas. Rows that differ only in their `time` and place make one that moves."""
    moving: dict[tuple, list[tuple[Row, Area]]] = defaultdict(list)
    for row in rows:
        try:
            area = _area(row, screen, longest_s)
        except RtgazeError as error:
            raise RtgazeError(f"{row.place}: {error}") from error
        moving[(area.name.casefold(), area.start_s, area.stop_s) if area.path else (area,)].append((row, area))
    areas = [(own[0][0], _moving(own) if own[0][1].path else own[0][1]) for own in moving.values()]
    in_turn = sorted(areas, key=lambda each: (each[1].name.casefold(), each[1].since, each[1].start_s))
    for (_, before), (row, area) in pairwise(in_turn):
        if (area.name.casefold(), area.since) == (
            before.name.casefold(),
            before.since,
        ) and area.start_s < before.stop_s:
            raise RtgazeError(
                f"{row.place}: trial {trial.name} already has an area '{area.name}'. Rename it, or tell the rows apart "
                "by their times, or in a column named `trial` or after a variable in the trial's markers."
            )
    return [area for _, area in areas]


def _moving(steps: list[tuple[Row, Area]]) -> Area:
    steps = sorted(steps, key=lambda step: step[1].path[0][0])
    first, path = steps[0][1], tuple(area.path[0] for _, area in steps)
    for (_, before), (row, area) in pairwise(steps):
        form, own_form = (each.box.share(each.outline()) for each in (first, area))
        if area.path[0][0] == before.path[0][0]:
            raise RtgazeError(f"{row.place}: the area '{area.name}' has two places at this time. Keep one.")
        if form.shape != own_form.shape or not np.allclose(form, own_form, atol=0.01):
            raise RtgazeError(
                f"{row.place}: an area may move and grow, but this changes its shape. Use start and stop."
            )
    start_s = path[0][0] if math.isinf(first.start_s) else first.start_s
    stop_s = path[-1][0] if math.isinf(first.stop_s) else first.stop_s
    if start_s >= stop_s:
        raise RtgazeError(f"{steps[0][0].place}: the area is never shown. Add a row with a later time, or a stop.")
    return replace(first, path=path, start_s=start_s, stop_s=stop_s)


def _area(row: Row, screen: Screen | None, longest_s: float) -> Area:
    cells, numbers = row.cells, row.numbers
    name, shape = cells["area"], SHAPES.get(cells["shape"].casefold())
    if not name:
        raise RtgazeError("the area has no name. Give it one.")
    if shape is None:
        raise RtgazeError(f"the shape {cells['shape'][:40]!r} is not known. Use one of {', '.join(SHAPES)}.")
    origin_px, scale = _units(_unit(row), screen)
    centre_px = origin_px + scale * [numbers["x"], numbers["y"]]
    vertices_px = np.empty((0, 2))
    if shape == "polygon":
        vertices_px = centre_px + scale * _vertices(cells.get("vertices", ""))
        centre_px, size_px = (vertices_px.min(axis=0) + vertices_px.max(axis=0)) / 2, np.ptp(vertices_px, axis=0)
    else:
        size_px = np.abs(scale) * _size(row, shape)
    box = Box(*centre_px.tolist(), *size_px.tolist())
    if screen:
        _require_visible(box, screen, row)
    start_s, stop_s = numbers.get("start", -math.inf), numbers.get("stop", math.inf)
    if start_s >= stop_s or max(numbers.get(column, 0) for column in TIMES) > 20 * longest_s:
        raise RtgazeError("the area's times do not fit the trial. Give seconds from its start, and start before stop.")
    return Area(
        *(name, shape, box, cells.get("role", "").casefold()),
        vertices=tuple((x, y) for x, y in vertices_px.tolist()),
        picture=cells.get("picture", ""),
        start_s=start_s,
        stop_s=stop_s,
        since=cells.get("since", ""),
        path=((numbers["time"], box),) if "time" in numbers else (),
        as_given=(name, shape, _unit(row), *numbers.values(), cells.get("vertices")),
    )


def _require_visible(box: Box, screen: Screen, row: Row) -> None:
    corners_px = box.point([(0, 0), (1, 1)]).clip(0, 2 * screen.centre_px)
    visible = np.diff(corners_px, axis=0).prod() / box.size.prod()
    place = f"the area is {box.width:.0f}x{box.height:.0f} px round ({box.x:.0f}, {box.y:.0f})"
    remedy = f"x and y are its centre. Name their unit in a `units` column: {', '.join(UNITS)}."
    moves = "time" in row.numbers  # so it may come in from beyond the edge
    if box.size.min() < SMALLEST_PX or not (visible or (moves and row.cells.get("units"))):
        raise RtgazeError(f"{place}, which cannot be seen on the screen of {screen}. {remedy}")
    if visible < LEAST_VISIBLE and not row.cells.get("units"):
        raise RtgazeError(f"{place}, so {1 - visible:.0%} of it is off the screen of {screen}. {remedy}")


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


def _unit(row: Row) -> str:
    return row.cells.get("units", "").casefold() or "screen"


def _units(name: str, screen: Screen | None) -> tuple[np.ndarray, np.ndarray]:
    """The origin in pixels, and the pixels to a unit on each axis. All but `screen` are PsychoPy's."""
    if name not in UNITS:
        raise RtgazeError(f"the unit {name[:40]!r} is not known. Use one of {', '.join(UNITS)}.")
    if name == "screen":
        return np.zeros(2), np.ones(2)
    if screen is None:
        raise RtgazeError(f"the unit {name} depends on the screen. Give `screen=`.")
    if name in ("cm", "deg") and (screen.width_cm is None or (name == "deg" and screen.distance_cm is None)):
        raise RtgazeError(f"the recording has no screen geometry, so {name} cannot be used. Use pix, height or norm.")
    if name in ("cm", "deg"):
        # As PsychoPy draws them: square pixels, and degrees of equal length all over the screen.
        size = (1.0 if name == "cm" else math.radians(screen.distance_cm or 0)) / screen.cm_per_px[0]
    else:
        size = {"pix": 1, "height": screen.height_px, "norm": screen.centre_px}[name]
    return screen.centre_px, np.array([1.0, -1.0]) * size
