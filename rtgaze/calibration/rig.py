"""Where the camera and the eyes are in front of the screen, and where a gaze ray meets it.

The screen's frame is in cm from its centre: x right, y down, z from the participant into the screen.
A rig is eight numbers: the camera's turn from facing the participant squarely (3, radians), the eyes' usual
place (3, cm), and the logarithms of the focal length and the face's size over the typical ones.
Gaze angles are degrees in the head's frame, towards the image's right and down.
"""

import cv2
import numpy as np

from rtgaze.core.observation import view_rotation
from rtgaze.core.screen import Screen

FACING = np.array([-1.0, 1.0, -1.0])  # the camera's axes, seen from the screen
# Where a camera sits, as a direction from the screen's centre, and its prior chance. Other places than the top need
# strong evidence, since a poorly read eye can mimic them.
EDGES = {(0, -1): 0.99, (0, 1): 0.003, (-1, 0): 0.0003, (1, 0): 0.0003}
BEZEL_CM = 1.5
EYES_ABOVE_CM = 5.0  # the screen's centre
# Standard deviations of the eyes' place.
SIDEWAYS_CM = 4.0
HEIGHT_CM = 7.0
# Relative standard deviations.
DISTANCE = 0.1
FOCAL = 0.2
EYES_CM = np.array([[-3.15, 0.0, 0.5], [3.15, 0.0, 0.5]])  # centres of rotation, in the head's frame


def place_eyes(rig: np.ndarray, usual_head_cm: np.ndarray, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eyes (n, 2, 3) and the head's axes (n, 3, 3), in the screen's frame."""
    turn, stretch, size = _parts(rig)
    head_cm = records["head_cm"]
    # Another focal length changes the ray through the face, and what was seen along it turns too.
    seen_along, truly_along = view_rotation(np.array([head_cm, head_cm * stretch]))
    axes = turn @ truly_along @ seen_along.swapaxes(1, 2) @ records["head_rotation"]
    middle_cm = rig[3:6] + ((head_cm - usual_head_cm) * (stretch * size)) @ turn.T
    return middle_cm[:, None] + size * EYES_CM @ axes.swapaxes(1, 2), axes


def camera_cm(rig: np.ndarray, usual_head_cm: np.ndarray) -> np.ndarray:
    """Return the camera's place (3,) in the screen's frame."""
    turn, stretch, size = _parts(rig)
    return rig[3:6] - turn @ (usual_head_cm * stretch * size)


def cm_per_rad(rig: np.ndarray) -> np.ndarray:
    """Return how far gaze moves for a radian (2,), across and down the middle of the screen."""
    x, y, z = rig[3:6]
    return (x * x + y * y + z * z) / np.hypot([y, x], z)


def first_guess(usual_head_cm: np.ndarray, screen: Screen, edge: tuple[int, int]) -> np.ndarray:
    """Return a rig with the usual seat, and a camera at `edge` that would see the head where it was seen."""
    typical = screen.or_typical()
    eyes_cm = np.array([0, -EYES_ABOVE_CM, -(typical.distance_cm or 0)])
    seen_cm, true_cm = usual_head_cm * FACING, eyes_cm - _mount_cm(typical, edge)
    seen, true = np.linalg.norm([seen_cm, true_cm], axis=1)
    return np.array([*np.cross(seen_cm, true_cm) / (seen * true), *eyes_cm, np.log(true / seen), 0])


def implausibility(rig: np.ndarray, usual_head_cm: np.ndarray, screen: Screen, edge: tuple[int, int]) -> np.ndarray:
    """Return the prior's departures from a usual desk with the camera at `edge`, each in standard deviations."""
    typical = screen.or_typical()
    size_cm = typical.cm_per_px * (screen.width_px, screen.height_px)
    camera = camera_cm(rig, usual_head_cm) - _mount_cm(typical, edge)
    departures = np.array(
        [
            *(rig[:3] / np.radians([20, 20, 3])),
            rig[3] / SIDEWAYS_CM,
            (rig[4] + EYES_ABOVE_CM) / HEIGHT_CM,
            (rig[5] / (typical.distance_cm or 0) + 1) / (DISTANCE if screen.distance_cm else 0.5),
            rig[6] / FOCAL,
            rig[7] / (0.05 if screen.width_cm else 0.3),  # an unknown screen size acts like an unknown face size
            *(camera[:2] / np.where(edge, 0.04, 0.1) / size_cm),
            camera[2] / 2,
        ]
    )
    return departures * np.hypot(1, departures / 3)  # steeper than a Gaussian far out, where no desk is


def angles_deg(directions: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the angles (n, 2, 2) of each eye's `directions` (n, 2, 3), given in the same frame as `axes`."""
    local = directions @ axes
    return np.degrees(np.arctan2(local[..., :2], -local[..., 2:]))


def camera_view_deg(records: np.ndarray) -> np.ndarray:
    """Return the camera's direction (n, 2) in the head's frame. Both a turn and a shift of the head change it."""
    return angles_deg(-records["head_cm"][:, None], records["head_rotation"])[:, 0]


def cast_cm(eyes_cm: np.ndarray, axes: np.ndarray, gaze_deg: np.ndarray) -> np.ndarray:
    """Return where each eye's ray meets the screen's plane (n, 2, 2), or NaN if it points away."""
    rays = np.tan(np.radians(gaze_deg)) @ axes[:, :, :2].swapaxes(1, 2) - axes[:, None, :, 2]
    towards = np.where(rays[..., 2:] > 0.05, rays[..., 2:], np.nan)
    return eyes_cm[..., :2] - rays[..., :2] * eyes_cm[..., 2:] / towards


def _mount_cm(typical: Screen, edge: tuple[int, int]) -> np.ndarray:
    return np.append(edge * (typical.cm_per_px * typical.centre_px + BEZEL_CM), 0)


def _parts(rig: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    focal, size = np.exp(rig[6:])
    return cv2.Rodrigues(rig[:3])[0] * FACING, np.array([1.0, 1.0, focal]), size
