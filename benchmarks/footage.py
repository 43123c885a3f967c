"""The moving video that speed is measured on. The peers' environment imports this too."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tools.data import DATA

Size = tuple[int, int]
Films = Iterator[list[np.ndarray]]
DEMO = Path(__file__).parents[1] / "rtgaze" / "demo" / "participant.mp4"
NOISE = 12  # grey levels, as in a dim room


class Footage(NamedTuple):
    size_px: Size
    rate_hz: float
    films: Callable[[Size], Films]


def images_of(path: Path, size_px: Size) -> list[np.ndarray]:
    capture, images = cv2.VideoCapture(str(path)), []
    while (image := capture.read()[1]) is not None:
        images.append(fitted(image, size_px))
    return images


def fitted(image: np.ndarray, size_px: Size) -> np.ndarray:
    """Scaled to the height, and widened by mirroring its sides."""
    width_px = round(image.shape[1] * size_px[1] / image.shape[0] / 2) * 2
    image, side_px = (
        cv2.resize(image, (width_px, size_px[1]), interpolation=cv2.INTER_CUBIC),
        (size_px[0] - width_px) // 2,
    )
    return cv2.copyMakeBorder(image, 0, 0, side_px, side_px, cv2.BORDER_REFLECT)


def noisy(image: np.ndarray, grey_levels: float) -> np.ndarray:
    noise = cv2.randn(np.empty(image.shape[:2], np.int8), 0, grey_levels)
    return cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def real_clips(size_px: Size) -> Films:
    """Eight people who sit and blink, two in each of the set's conditions."""
    return (images_of(path, size_px) for path in sorted((DATA / "blinks").glob("*.mp4"))[::7])


def free_head(size_px: Size) -> Films:
    """The seven sittings of `gaze-free`, whose head has moved between any two frames."""
    sittings = sorted(filter(Path.is_dir, (DATA / "gaze-free").iterdir()))
    return ([fitted(cv2.imread(str(path)), size_px) for path in sorted(folder.glob("*.jpg"))] for folder in sittings)


USUAL = "640x480"
FOOTAGE = {
    USUAL: Footage((640, 480), 30, real_clips),
    "1280x720": Footage((1280, 720), 30, real_clips),
    "gaze-free": Footage((640, 480), 4, free_head),
    "320x240": Footage((320, 240), 30, real_clips),
    "1920x1080": Footage((1920, 1080), 30, real_clips),
    "15 Hz": Footage((640, 480), 15, lambda size: (images[::2] for images in real_clips(size))),
    "noisy": Footage((640, 480), 30, lambda size: ([noisy(i, NOISE) for i in images] for images in real_clips(size))),
    "10 Hz corners": Footage((1280, 720), 10, lambda size: iter([images_of(DATA / "gaze-video/corners.mkv", size)])),
    "rendered calibration": Footage((640, 480), 30, lambda size: iter([images_of(DEMO, size)])),
    "no face": Footage((640, 480), 30, lambda size: iter([[fitted(i[:, :100], size) for i in images_of(DEMO, size)]])),
}
