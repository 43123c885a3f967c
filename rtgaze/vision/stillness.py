"""Carry the mesh over to a frame in which the face, or its lids, have moved by a fraction of a pixel.

The eyes and nose are compared with their picture when the mesh ran, by one step of Lucas and Kanade's method.
A blink, a turn, a hand or a noisy camera leaves a difference that no shift explains.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rtgaze.vision.eyes import UPPER_LIDS, blur_matrix
from rtgaze.vision.mesh import OUTER_CORNERS

# In pixels of the compared patch.
WIDTH_PX, HEIGHT_PX = 56, 36
CORNERS_PX = 40  # between the eyes' outer corners, roughly
ABOVE_EYES_PX = 13
LARGEST_SHIFT_PX = 0.15  # a slow turn looks like a shift; at 0.6, gaze was 3% worse
LARGEST_LID_PX = 0.25

LARGEST_GAIN = 0.1
UNEXPLAINED = 0.25  # at any one pixel, as a share of the patch's contrast
MESH_LID_GAIN = 0.5  # the mesh's lids move less than the real ones

DOWN, ACROSS = blur_matrix(HEIGHT_PX, 1), blur_matrix(WIDTH_PX, 1).T.copy()
# The blurred patch, and how it changes with a shift to the right and with one down.
CAUSES_DOWN = np.array([DOWN, DOWN, -np.gradient(DOWN, axis=0)])
CAUSES_ACROSS = np.array([ACROSS, -np.gradient(ACROSS, axis=1), ACROSS])
_Y, _X = np.ogrid[:HEIGHT_PX, :WIDTH_PX]
ON_LIDS = np.exp(-(((abs(_X - (WIDTH_PX - 1) / 2) - 14) / 6) ** 2) - ((_Y - ABOVE_EYES_PX + 1.5) / 3) ** 2).ravel()


class Snapshot(NamedTuple):
    points: np.ndarray
    place: tuple[int, int, int]  # left, top, and the frame's pixels to one of the patch's
    patch: np.ndarray
    causes: np.ndarray  # (5, pixels) the effect of more gain, a shift right, a shift down, lower lids, and more light
    solver: np.ndarray  # (5, 5) for their amounts, by least squares
    contrast: float


def take_snapshot(image: np.ndarray, points: np.ndarray) -> Snapshot | None:
    """Of the face whose mesh `points` lie in the BGR `image`; None where the frame's edge cuts it."""
    (right_x, right_y, _), (left_x, left_y, _) = (points[corner].tolist() for corner in OUTER_CORNERS)
    step = max(round(math.hypot(left_x - right_x, left_y - right_y) / CORNERS_PX), 1)
    place = round((right_x + left_x - step * WIDTH_PX) / 2), round((right_y + left_y) / 2 - step * ABOVE_EYES_PX), step
    if (patch := _patch(image, *place)) is None:
        return None
    causes = np.ones((5, patch.size), np.float32)
    causes[:3] = (CAUSES_DOWN @ patch @ CAUSES_ACROSS).reshape(3, -1)
    causes[3] = causes[2] * ON_LIDS
    products = cv2.mulTransposed(causes, False, dtype=cv2.CV_64F)
    mean_square, *_, mean = (products[0] / patch.size).tolist()
    solver = cv2.invert(products)[1].astype(np.float32)
    return Snapshot(points, place, patch, causes, solver, math.sqrt(max(mean_square - mean * mean, 0)))


def carried_points(snapshot: Snapshot, image: np.ndarray) -> np.ndarray | None:
    """The mesh in a later `image`; None if too much has changed."""
    if (patch := _patch(image, *snapshot.place)) is None:
        return None
    change = (DOWN @ (patch - snapshot.patch) @ ACROSS).ravel()
    amounts = snapshot.solver @ (snapshot.causes @ change)
    gain, x, y, lids, _ = amounts.tolist()
    if math.hypot(x, y) > LARGEST_SHIFT_PX or abs(lids) > LARGEST_LID_PX or abs(gain) > LARGEST_GAIN:
        return None
    if cv2.norm(change, amounts @ snapshot.causes, cv2.NORM_INF) >= UNEXPLAINED * snapshot.contrast:
        return None
    step = snapshot.place[2]
    points = snapshot.points + np.array((x * step, y * step, 0))
    points[UPPER_LIDS, 1] += MESH_LID_GAIN * lids * step
    return points


def _patch(image: np.ndarray, left: int, top: int, step: int) -> np.ndarray | None:
    bottom, right = top + step * HEIGHT_PX, left + step * WIDTH_PX
    if min(left, top) < 0 or bottom > image.shape[0] or right > image.shape[1]:
        return None
    grey = cv2.cvtColor(image[top:bottom, left:right], cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_AREA).astype(np.float32)
