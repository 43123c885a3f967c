"""The free-viewing task's pictures: `NAME.jpg`, each with an optional reference map `NAME-map.jpg`."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from rtgaze.core.errors import RtgazeError
from rtgaze.procedures.scene import Pixels

STIMULI = "stimuli"  # the recording's own copy
SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAP = "-map"


def list_pictures(folder: Path) -> list[Path]:
    paths = [path for path in _image_files(folder) if not path.stem.casefold().endswith(MAP)]
    if not paths:
        raise RtgazeError(f"There is no picture in {folder}. Give a folder of {', '.join(SUFFIXES)} files.")
    if odd := [path for path in paths if '"' in path.name or re.search(r"[\x00-\x1f\ud800-\udfff]", path.name)]:
        raise RtgazeError(f"{str(odd[0])!r} has a character in its name that a marker cannot hold. Rename it.")
    return paths


def reference_map(picture: Path) -> Path | None:
    wanted = (picture.stem + MAP).casefold()
    return next((path for path in _image_files(picture.parent) if path.stem.casefold() == wanted), None)


def read_picture(path: Path, height_px: int, grey: bool = False) -> np.ndarray:
    """RGB or grey, shrunk to that height if it is taller."""
    data = np.fromfile(path, np.uint8)  # OpenCV cannot open every name on Windows
    image = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR) if data.size else None
    if image is None:
        raise RtgazeError(f"{path} cannot be read as a picture. Save it again, or take it out of the folder.")
    if (scale := height_px / len(image)) < 1:
        image = cv2.resize(image, (max(round(scale * image.shape[1]), 1), height_px), interpolation=cv2.INTER_AREA)
    return image if grey else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def read_pictures(paths: Sequence[Path], height_px: int) -> dict[str, Pixels]:
    """By file name. Their maps are read too, so that a damaged one is found before the battery."""
    for path in filter(None, map(reference_map, paths)):
        read_picture(path, height_px)
    return {path.name: read_pixels(path, height_px) for path in paths}


def read_pixels(path: Path, height_px: int) -> Pixels:
    image = read_picture(path, height_px)
    return Pixels(image.shape[1], image.shape[0], image.tobytes())


def copy_pictures(paths: Sequence[Path], recording: Path) -> None:
    for path in (*paths, *filter(None, map(reference_map, paths))):
        (recording / STIMULI).mkdir(exist_ok=True)
        shutil.copyfile(path, recording / STIMULI / path.name)


def _image_files(folder: Path) -> list[Path]:
    return sorted(p for p in folder.glob("*") if p.suffix.lower() in SUFFIXES and not p.name.startswith("."))
