"""What a webcam does to a sharp image: blur, noise, sharpening and JPEG."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

NOISE_SAMPLES = 1 << 22


@dataclass(frozen=True)
class Webcam:
    blur_px: float
    noise: float  # standard deviation in grey levels
    sharpening: float
    jpeg_quality: int


def lab_webcam(rng: np.random.Generator) -> Webcam:
    return Webcam(rng.uniform(0.5, 0.8), rng.uniform(1, 2.5), rng.uniform(0.1, 0.6), int(rng.integers(82, 95)))


def capture(image: np.ndarray, webcam: Webcam, rng: np.random.Generator) -> np.ndarray:
    """The BGR `image` as this webcam would deliver it."""
    image = cv2.GaussianBlur(image, (0, 0), webcam.blur_px)
    image = cv2.addWeighted(image, 1, _noise(image.shape, rng), webcam.noise, 0, dtype=cv2.CV_8U)
    soft = cv2.GaussianBlur(image, (7, 7), 1.3)
    image = cv2.addWeighted(image, 1 + webcam.sharpening, soft, -webcam.sharpening, 0)
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, webcam.jpeg_quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    # Drawing fresh normal numbers would take longer than rendering the frame.
    size = int(np.prod(shape))
    bank = _noise_bank(max(NOISE_SAMPLES, 2 * size))
    start = rng.integers(len(bank) - size)
    return bank[start : start + size].reshape(shape)


@cache
def _noise_bank(size: int) -> np.ndarray:
    """Unit noise whose neighbours are alike, so that a pixel's colours vary together."""
    white = np.random.default_rng(0).standard_normal(size + 2, dtype=np.float32)
    return (white[2:] + white[1:-1] + white[:-2]) / np.float32(np.sqrt(3))
