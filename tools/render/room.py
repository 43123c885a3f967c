"""Random rooms: the light on the face, the wall behind it, and the webcam."""

from dataclasses import dataclass

import cv2
import numpy as np

from tools.render.geometry import rotation
from tools.render.webcam import Webcam, lab_webcam


@dataclass(frozen=True)
class Light:
    """Linear RGB, scaled so that a face that looks at the camera receives about 1."""

    ambient: np.ndarray
    directions: np.ndarray  # (3, 3) towards two lamps and the screen, in the camera frame
    colours: np.ndarray  # (3, 3) of the same
    sizes: np.ndarray  # (3, 2) their half widths and heights as tangents, which shape the reflections
    exposure: float


@dataclass(frozen=True)
class Room:
    light: Light
    wall: np.ndarray  # BGR, stretched to fill the frame
    webcam: Webcam


def random_room(seed: int) -> Room:
    """A lab or an office, with an ordinary webcam."""
    rng = np.random.default_rng([seed, 2])
    return Room(random_light(rng, harshness=0.5), random_wall(rng), lab_webcam(rng))


def random_light(rng: np.random.Generator, harshness: float) -> Light:
    """From even light at `harshness` 0, to a dark room with one lamp or only the screen at 1."""
    angles_deg = [
        (rng.uniform(-70, 70), rng.uniform(15, 75)),
        (rng.uniform(-95, 95), rng.uniform(-10, 40)),
        (rng.normal(0, 6), rng.normal(-10, 6)),
    ]
    directions = np.array([-rotation(*angles)[:, 2] for angles in angles_deg])
    powers = np.array([0.45, 0.8, 0.3, 0.15]) * np.exp(rng.normal(0, 1.1 * harshness, 4))
    powers /= powers @ [1, *(0.2 + 0.8 * (-directions[:, 2]).clip(0))]
    warmth = rng.normal((0, 0.02, 0, -0.12), 0.05 + 0.1 * harshness)
    colours = powers[:, None] * np.exp(warmth[:, None] * (1, 0, -1.3))
    sizes = np.array([*rng.uniform(0.06, 0.3, (2, 2)), rng.uniform(0.25, 0.5) * np.array([1, 0.6])])
    return Light(colours[0], directions, colours[1:], sizes, float(np.exp(rng.normal(0, 0.4 * harshness))))


def random_wall(rng: np.random.Generator) -> np.ndarray:
    wall = np.empty((240, 320, 3), np.uint8)
    wall[:] = rng.uniform(90, 210) * rng.uniform(0.9, 1.1, 3)
    for _ in range(7):
        x, y, width, height = rng.integers((-40, 20, 15, 15), (320, 240, 110, 160)).tolist()
        colour = rng.uniform(40, 210) * rng.uniform(0.8, 1.2, 3)
        cv2.rectangle(wall, (x, y), (x + width, y + height), colour.tolist(), cv2.FILLED)
    return cv2.GaussianBlur(wall, (0, 0), 1)
