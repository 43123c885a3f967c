"""The stimuli of Saxena et al. 2023: where they lie, how they look, and the pictures for free viewing.

Degrees are from the screen's centre, y down. A picture `NAME.jpg` may have a reference map, `NAME-map.jpg`.
"""

import math
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box, Screen
from rtgaze.procedures.scene import Disc, Pixels, Point, Rectangle, Shape
from rtgaze.procedures.stage import BLACK, WHITE, Stage

FRAME_DEG = Box(0, 0, 29.6, 16.65)
# As shares of the frame, in the paper's numbering. They are the places in its released data.
_LEFT, _RIGHT, _TOP, _BOTTOM = 16 / 1600, 1584 / 1600, 16 / 900, 884 / 900
TARGET_SHARES = (
    *((_LEFT, down) for down in (_TOP, 0.5, _BOTTOM)),
    *((539 / 1600, down / 900) for down in (305, 595)),
    *((0.5, down) for down in (_TOP, _BOTTOM)),
    *((1061 / 1600, down / 900) for down in (305, 595)),
    *((_RIGHT, down) for down in (_TOP, 0.5, _BOTTOM)),
    (0.5, 0.5),
)
ZONES_ACROSS = 4
ANGLES_DEG = range(0, 360, 30)
SPEED_DEG_S = 15.0
STEP_S = 0.2  # the target steps back by as far as it moves in this time
REACH_DEG = 8.3
RAMP_S = STEP_S + REACH_DEG / SPEED_DEG_S
TARGET_DEG = 0.6
PURSUIT_TARGET_DEG = 0.5
STIMULI = "stimuli"  # the recording's own copy
SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAP = "-map"


def frame_px(screen: Screen) -> Box:
    """Return the frame in which all stimuli appear, at its true angles for the screen's viewing distance."""
    return Box(*screen.centre_px.tolist(), *(2 * (screen.from_deg(FRAME_DEG.size / 2) - screen.centre_px)).tolist())


def require_room(screen: Screen) -> None:
    """Raise `RtgazeError` unless the screen's geometry is known and the frame fits on it."""
    if not screen.has_geometry:
        raise RtgazeError("The battery is laid out in degrees. Give --screen-cm and --distance-cm, or measure them.")
    size_px = frame_px(screen).size
    if (excess := (size_px / (2 * screen.centre_px)).max()) > 1:
        width_cm, height_cm = size_px * screen.cm_per_px
        nearest_cm = int((screen.distance_cm or 0) / excess)
        raise RtgazeError(
            f"The screen ({screen}) is too small for the battery, which needs {width_cm:.1f}x{height_cm:.1f} cm at "
            f"{screen.distance_cm:g} cm. Sit within {nearest_cm} cm, or use a larger one."
        )


def zone_box(frame: Box, zone: int) -> Box:
    """Return a zone of the frame. Zones are numbered from 1 in reading order."""
    row, column = divmod(zone - 1, ZONES_ACROSS)
    return Box(*frame.point((np.array([column, row]) + 0.5) / ZONES_ACROSS), *frame.size / ZONES_ACROSS)


def ramp_px(screen: Screen, angle_deg: float, since_s: float) -> tuple[float, float]:
    """Return the pursuit target's place, so long after its start. An angle of 0 is to the right, and 90 is up."""
    along_deg = SPEED_DEG_S * (min(since_s, RAMP_S) - STEP_S)
    heading = np.array([math.cos(math.radians(angle_deg)), -math.sin(math.radians(angle_deg))])
    x, y = screen.from_deg(along_deg * heading).round().tolist()
    return x, y


def fixation_target(stage: Stage, place: Point) -> list[Shape]:
    """Return the shapes of a bullseye with a cross-hair."""
    size_px = stage.size_px(TARGET_DEG)
    bars = [
        Rectangle(place, size, stage.background) for size in ((size_px + 2, size_px / 4), (size_px / 4, size_px + 2))
    ]
    return [Disc(place, size_px / 2, stage.ink), *bars, Disc(place, size_px / 8, stage.ink)]


def pursuit_target(stage: Stage, place: Point) -> list[Shape]:
    """Return the shapes of a dot: black round white as in the paper, or the reverse on a dark screen."""
    radius_px = stage.size_px(PURSUIT_TARGET_DEG / 2)
    return [Disc(place, radius_px, stage.ink), Disc(place, radius_px / 2, WHITE if stage.ink == BLACK else BLACK)]


def cross(stage: Stage, place: Point) -> list[Shape]:
    """Return the shapes of a fixation cross."""
    size_px = stage.size_px(TARGET_DEG)
    return [Rectangle(place, size, stage.ink) for size in ((size_px, size_px / 7), (size_px / 7, size_px))]


def rangoli(stage: Stage, zone: Box) -> list[Shape]:
    """Return the shapes of five rosettes within a zone, so that there is more than one centre to look at."""
    line_px = max(zone.height / 90, 1)
    shapes: list[Shape] = []
    corners = [(across, down, 0.17) for across in (0.19, 0.81) for down in (0.29, 0.71)]
    for across, down, share in [(0.5, 0.5, 0.38), *corners]:
        (x, y), radius_px = zone.point((across, down)).tolist(), share * zone.height
        for turn in (math.tau * petal / 8 for petal in range(8)):
            centre = x + 0.6 * radius_px * math.cos(turn), y + 0.6 * radius_px * math.sin(turn)
            shapes.append(Disc(centre, 0.4 * radius_px, stage.ink, line_px))
        shapes.append(Disc((x, y), 0.12 * radius_px, stage.ink))
    return shapes


def list_pictures(folder: Path) -> list[Path]:
    """Return a folder's pictures without their maps. Raises `RtgazeError` if it has none that can be used."""
    paths = [path for path in _image_files(folder) if not path.stem.casefold().endswith(MAP)]
    if not paths:
        raise RtgazeError(f"There is no picture in {folder}. Give a folder of {', '.join(SUFFIXES)} files.")
    if odd := [path for path in paths if '"' in path.name or re.search(r"[\x00-\x1f\ud800-\udfff]", path.name)]:
        raise RtgazeError(f"{str(odd[0])!r} has a character in its name that a marker cannot hold. Rename it.")
    return paths


def reference_map(picture: Path) -> Path | None:
    """Return the path of a picture's reference map, or None if it has none."""
    wanted = (picture.stem + MAP).casefold()
    return next((path for path in _image_files(picture.parent) if path.stem.casefold() == wanted), None)


def read_picture(path: Path, height_px: int, grey: bool = False) -> np.ndarray:
    """Return a picture as RGB or grey, no taller than `height_px`. Raises `RtgazeError` if it is damaged."""
    data = np.fromfile(path, np.uint8)  # OpenCV cannot open every name on Windows
    image = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR) if data.size else None
    if image is None:
        raise RtgazeError(f"{path} cannot be read as a picture. Save it again, or take it out of the folder.")
    if (scale := height_px / len(image)) < 1:
        image = cv2.resize(image, (max(round(scale * image.shape[1]), 1), height_px), interpolation=cv2.INTER_AREA)
    return image if grey else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def read_pictures(paths: Sequence[Path], height_px: int) -> dict[str, Pixels]:
    """Return the pictures by file name. Their maps are read too, to find a damaged one before the battery."""
    for path in filter(None, map(reference_map, paths)):
        read_picture(path, height_px)
    return {path.name: read_pixels(path, height_px) for path in paths}


def read_pixels(path: Path, height_px: int) -> Pixels:
    """Return a picture in the form that a scene shows."""
    image = read_picture(path, height_px)
    return Pixels(image.shape[1], image.shape[0], image.tobytes())


def copy_pictures(paths: Sequence[Path], recording: Path) -> None:
    """Copy the pictures and their maps into a recording's folder."""
    for path in (*paths, *filter(None, map(reference_map, paths))):
        (recording / STIMULI).mkdir(exist_ok=True)
        shutil.copyfile(path, recording / STIMULI / path.name)


def _image_files(folder: Path) -> list[Path]:
    return sorted(p for p in folder.glob("*") if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
