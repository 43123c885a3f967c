"""Mirrored pictures of the participant, and what in them would spoil tracking."""

import base64

import cv2
import numpy as np

from rtgaze.client.protocol import Glimpse
from rtgaze.procedures.link import Preview, Problem
from rtgaze.procedures.scene import Pixels
from rtgaze.vision.eyes import CORNERS, crop_eyes, crop_transforms

HEIGHT_PX = 360
SHOWN_EYE_PX = (112, 64)
MIN_EYE_PX = 18  # from corner to corner
MAX_FACE = 0.7  # of the picture's height
MAX_OFF_CENTRE = (0.2, 0.25)  # of the picture's width and height
# Grey levels. The face's bright parts are judged, so that dark skin in good light passes.
MIN_FACE_GREY = 55
BRIGHT_ROOM_GREY = 180
BACKLIT_RATIO = 2.1
GLARE_GREY = 200
GLARE_TINT = 30
EYE_CROP_PX = (30, 16)
MAX_GLARE = 0.12  # of the area round an eye: more than a blue iris covers
MIN_RATE_HZ = 20


def make_preview(image: np.ndarray, points: np.ndarray | None, rate_hz: float, stranger: bool) -> Preview:
    """Return the set-up's picture of the BGR frame `image`, whose face mesh is `points`."""
    small = _small_mirrored(image)
    pixels = Pixels(small.shape[1], HEIGHT_PX, cv2.cvtColor(small, cv2.COLOR_BGR2RGB).tobytes())
    return Preview(pixels, _mirrored_box(image, points), _problems(image, points, rate_hz), stranger)


def make_glimpse(image: np.ndarray, points: np.ndarray | None, find_problems: bool) -> Glimpse:
    """Return the monitor's pictures of the BGR frame `image`, whose face mesh is `points`."""
    eyes = None
    if points is not None:
        crops = crop_eyes(image, crop_transforms(points, SHOWN_EYE_PX, 0.6 * SHOWN_EYE_PX[0]), SHOWN_EYE_PX)
        eyes = _jpeg(cv2.flip(np.hstack(list(crops)), 1))
    problems = _problems(image, points, rate_hz=0) if find_problems else ()
    return Glimpse(_jpeg(_small_mirrored(image)), eyes, _mirrored_box(image, points), problems)


def _small_mirrored(image: np.ndarray) -> np.ndarray:
    return cv2.flip(cv2.resize(image, (round(HEIGHT_PX * image.shape[1] / image.shape[0]), HEIGHT_PX)), 1)


def _jpeg(image: np.ndarray) -> str:
    return base64.b64encode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]).decode()


def _corners(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The top left and the bottom right of the face's box, as shares of the frame."""
    return np.clip(np.array([points[:, :2].min(axis=0), points[:, :2].max(axis=0)]) / image.shape[1::-1], 0, 1)


def _mirrored_box(image: np.ndarray, points: np.ndarray | None) -> tuple[float, float, float, float] | None:
    if points is None:
        return None
    (left, top), (right, bottom) = _corners(image, points).tolist()
    return 1 - (left + right) / 2, (top + bottom) / 2, right - left, bottom - top


def _problems(image: np.ndarray, points: np.ndarray | None, rate_hz: float) -> tuple[Problem, ...]:
    slow: list[Problem] = ["slow"] if 0 < rate_hz < MIN_RATE_HZ else []
    if points is None:
        dark: list[Problem] = ["dark"] if _grey_percentile(image[::8, ::8], 90) < MIN_FACE_GREY else []
        return "no_face", *dark, *slow
    low, high = _corners(image, points)
    return *_seat_problems(points, low, high), *_light_problems(image, points, low, high), *slow


def _seat_problems(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[Problem]:
    eye_px = np.linalg.norm(points[CORNERS[:, 1]] - points[CORNERS[:, 0]], axis=1).mean()
    found: dict[Problem, bool] = {
        "too_far": eye_px < MIN_EYE_PX,
        "too_near": high[1] - low[1] > MAX_FACE,
        "off_centre": any(abs((low + high) / 2 - 0.5) > MAX_OFF_CENTRE) or low.min() <= 0 or high.max() >= 1,
    }
    return [problem for problem, present in found.items() if present]


def _light_problems(image: np.ndarray, points: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[Problem]:
    # The middle of the face's box, as its corners show the room.
    (left, top), (right, bottom) = ((low + share * (high - low)) * image.shape[1::-1] for share in (0.15, 0.85))
    face = image[max(int(top) - 1, 0) : int(bottom) + 1 : 2, max(int(left) - 1, 0) : int(right) + 1 : 2]
    face_grey, room_grey = _grey_percentile(face, 80), _grey_percentile(image[::8, ::8], 85)
    backlit = room_grey > max(BRIGHT_ROOM_GREY, BACKLIT_RATIO * face_grey)
    found: dict[Problem, bool] = {
        "backlit": backlit,
        "dark": face_grey < MIN_FACE_GREY and not backlit,
        "glare": _glare(image, points, face, face_grey) > MAX_GLARE,
    }
    return [problem for problem, present in found.items() if present]


def _glare(image: np.ndarray, points: np.ndarray, face: np.ndarray, face_grey: float) -> float:
    """The share of the worse eye that a reflection covers. Coated lenses reflect blue or green, others white."""
    eyes = crop_eyes(image, crop_transforms(points, EYE_CROP_PX, 24), EYE_CROP_PX).astype(int)
    skin = np.median(face, axis=(0, 1))
    tinted = eyes[..., :2].max(axis=3) - eyes[..., 2] > max(skin[:2].max() - skin[2], 0) + GLARE_TINT
    white = eyes.mean(axis=3) > np.clip(face_grey + 60, GLARE_GREY, 250)
    return float((tinted | white).mean(axis=(1, 2)).max())


def _grey_percentile(image: np.ndarray, percent: float) -> float:
    return float(np.percentile(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), percent))
