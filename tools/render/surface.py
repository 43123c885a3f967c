"""What each vertex of a person keeps from frame to frame: its colouring, and the horizon that shades it."""

import cv2
import numpy as np

from tools.render.person import Person
from tools.render.topology import INNER_CORNER, LOWER, UPPER, bust

CELL_CM = 0.2
CELLS = 128
AZIMUTHS_RAD = np.arange(8) * np.pi / 4
REACHES_CM = np.array([0.45, 0.8, 1.3, 2.0, 3.0])
WET_COLOUR = np.array([1.0, 0.62, 0.62])  # the inner edge of the lids, relative to skin
LINER_BY_RING = np.array([0.7, 0.85, 1, 1, 0.8, 0.25, 0.05, 0, 0, 0])[:, None]
BARE_LID_BY_RING = np.array([1, 1, 1, 1, 1, 0.9, 0.75, 0.6, 0.4, 0])[:, None]


def paint(person: Person) -> np.ndarray:
    """(vertices, 4): a linear RGB colour, and how far it replaces the skin's texture."""
    x_cm, y_cm, z_cm = person.points_cm.T
    colours = np.tile([*person.skin_colour, 0.0], (len(x_cm), 1))

    # The textures have eyes painted on them, which a closing lid would stretch into view.
    rings = bust().rings
    colours[rings, 3] = BARE_LID_BY_RING
    colours[rings[:, :3], :3] = WET_COLOUR * (0.7 * person.skin_colour + 0.06)
    away_from_nose = np.minimum(np.arange(len(UPPER)) / 4, 1)
    for lid, strength, bands in zip((UPPER[1:], LOWER[1:-1]), (1, 0.55), person.eyes.creases, strict=True):
        darkness = strength * person.eyes.liner * LINER_BY_RING * away_from_nose[1 : len(lid) + 1]
        colours[rings[:, :, lid], :3] *= (bands[:, None] * (1 - darkness))[..., None]
    colours[rings[:, :3, INNER_CORNER], :3] *= WET_COLOUR

    hairline_cm = person.hairline_cm - 0.035 * x_cm**2 - 1.1 * (z_cm - 2.5).clip(0)
    ear = (np.abs(x_cm) > 6.6) & (y_cm > -1.5)
    hair = ((-y_cm - np.maximum(hairline_cm, -7)) / 0.8).clip(0, 1) * ~ear
    shirt = ((y_cm - 16 + 0.45 * (z_cm - 2).clip(0, 12)) / 1.0).clip(0, 1)
    for cover, colour in ((hair, person.hair_colour), (shirt, person.shirt_colour)):
        colours[:, :3] += cover[:, None] * (colour - colours[:, :3])
        colours[:, 3] = np.maximum(colours[:, 3], cover)
    return colours


def horizons(person: Person) -> np.ndarray:
    """(vertices, 5): how high the face rises around each vertex, so that brow and nose cast soft shadows.

    The sine of the horizon's elevation towards -z, as a Fourier series in azimuth: 1, cos, sin, cos 2, sin 2.
    """
    points_cm = person.points_cm.copy()
    depth_cm = _depth_map(points_cm)
    socket = np.unique(bust().quads[bust().in_socket])
    points_cm[socket, 2] = -person.eyes.radius_cm - 0.15

    directions = np.stack([np.cos(AZIMUTHS_RAD), np.sin(AZIMUTHS_RAD)], axis=1)
    steps_cm = (directions[:, None] * REACHES_CM[:, None]).reshape(-1, 2).astype(np.float32)
    cells = (points_cm[:, None, :2] + steps_cm) / CELL_CM + CELLS // 2
    around_cm = cv2.remap(depth_cm, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    rise_cm = (points_cm[:, 2:] - around_cm).reshape(len(points_cm), len(AZIMUTHS_RAD), -1)
    slopes = (rise_cm / REACHES_CM).max(axis=2).clip(0)
    sines = slopes / np.hypot(slopes, 1)
    sines[points_cm[:, 2] > 3] *= 0.4  # the map holds only the front of the head
    waves = [0.5 * np.ones(8), *(wave(k * AZIMUTHS_RAD) for k in (1, 2) for wave in (np.cos, np.sin))]
    return sines @ np.array(waves).T / 4


def _depth_map(points_cm: np.ndarray) -> np.ndarray:
    """The nearest z in each cell of a grid across the face."""
    depth_cm = np.full((CELLS, CELLS), 12, np.float32)
    quads_cm = points_cm[bust().quads]
    quads_cm = quads_cm[(quads_cm[:, 0, 2] < 3) & (np.abs(quads_cm[:, 0, 1]) < 11)]
    u, v = (grid.ravel() for grid in np.meshgrid(*[np.linspace(0.1, 0.9, 5)] * 2))
    blend = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], axis=1).astype(np.float32)
    samples_cm = (blend @ quads_cm).reshape(-1, 3)
    column, row = np.rint(samples_cm[:, :2] / CELL_CM + CELLS // 2).astype(int).clip(0, CELLS - 1).T
    np.minimum.at(depth_cm.ravel(), row * CELLS + column, samples_cm[:, 2])
    return cv2.morphologyEx(depth_cm, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
