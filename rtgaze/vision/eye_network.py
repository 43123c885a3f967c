"""Read each eye's gaze and closure with our own network. `models_onnx/MODEL_CARD.md` describes it.

Each eye has a virtual camera that looks straight at it. Its x runs through the eye's corners to the right of the image,
y is down and z points away. Arrays hold the person's right eye first.
"""

import math
from typing import NamedTuple

import numpy as np

from rtgaze.vision.eyes import crop_eyes, crop_transforms
from rtgaze.vision.mesh import CHEEKS, FOREHEAD, mean_of
from rtgaze.vision.runtime import Session, session

NETWORK = "eyes"
OUTPUTS = ["angles_deg", "uncertainty_deg", "closure", "aperture", "features"]
INPUT_PX = (56, 40)
SIZE_PX = (48, 32)  # of the middle of each crop, which is all that the event detectors and the calibration get
MIDDLE = np.s_[:, 4:-4, 4:-4]
CORNER_PX = 28
SIDES = (1, -1)  # the network knows only right eyes, so it sees the left one in a mirror

# Mesh points that tell the network how the head is turned. The weights were trained on exactly these.
RIGHT_SIDE = [33, 133, 127, 234, 162, 21, 54, 116, 117, 123, 50, 100]
LEFT_SIDE = [263, 362, 356, 454, 389, 251, 284, 345, 346, 352, 280, 329]
_SPANS = np.array([mean_of(LEFT_SIDE) - mean_of(RIGHT_SIDE), mean_of(CHEEKS) - mean_of(FOREHEAD)])


class EyeReadings(NamedTuple):
    """What the eye network read in one frame."""

    # (2, 3) unit optical axes in the virtual cameras, rolled back upright. (0, 0, -1) looks into the lens; x > 0 looks
    # towards the image's right and y > 0 down. Each eye has a steady offset of a few degrees for calibration to find.
    gaze: np.ndarray
    uncertainty_deg: np.ndarray  # (2, 2) expected absolute error along x and y, beyond that offset
    closure: np.ndarray  # (2,) from 0 for open, wherever the eye looks, to 1 for shut
    aperture: np.ndarray  # (2,) gap between the lids in corner distances; it also narrows on looking down
    features: np.ndarray  # (2, n) for calibration
    crops: np.ndarray  # (2, height, width, 3) BGR, as in the frame


def read_eyes(image: np.ndarray, points: np.ndarray, network: Session | None = None) -> EyeReadings:
    """Read both eyes. The result depends on the arguments alone.

    Args:
        image: A BGR frame, or a part of one that holds both eyes.
        points: The (468, 3) mesh points, in the image's pixels.
        network: A session to use in place of the shipped network on the processor.

    Returns:
        The readings of both eyes.
    """
    to_frame = crop_transforms(points, INPUT_PX, CORNER_PX)
    crops = crop_eyes(image, to_frame, INPUT_PX)
    inputs = {"crops": np.array([crops[0], crops[1, :, ::-1]]), "head": head_in_crops(head_spans(points), to_frame)}
    angles_deg, uncertainty_deg, closure, aperture, features = (network or session(NETWORK)).run(OUTPUTS, inputs)
    gaze = _upright_directions(angles_deg, to_frame)
    return EyeReadings(gaze, uncertainty_deg, closure, aperture, features, crops[MIDDLE].copy())


def _upright_directions(angles_deg: np.ndarray, to_frame: np.ndarray) -> np.ndarray:
    """Unit vectors (2, 3) from angles (2, 2) to the right and down in the crops."""
    rows = []
    for angles, (cos, sin), side in zip(angles_deg.tolist(), to_frame[:, :, 0].tolist(), SIDES, strict=True):
        (right, down), scale = map(math.radians, angles), math.hypot(cos, sin)
        x, y = side * math.sin(right) * math.cos(down) / scale, math.sin(down) / scale
        rows.append((x * cos - y * sin, x * sin + y * cos, -math.cos(right) * math.cos(down)))
    return np.array(rows)


def head_spans(points: np.ndarray) -> np.ndarray:
    """Return (2, 3) vectors across and down the face, in the pixels of its mesh `points`."""
    return _SPANS @ points


def head_in_crops(spans_px: np.ndarray, to_frame: np.ndarray) -> np.ndarray:
    """Express the head's turn as the network takes it.

    Args:
        spans_px: From `head_spans`.
        to_frame: From `crop_transforms`.

    Returns:
        (2, 6) the spans along each crop's axes, in corner distances, and mirrored as the crops are.
    """
    rows = []
    for (cos, sin), side in zip(to_frame[:, :, 0].tolist(), SIDES, strict=True):
        scale = math.hypot(cos, sin)
        unit = scale**2 * CORNER_PX
        (a, b, c), (d, e, f) = (
            ((x * cos + y * sin) / unit, (y * cos - x * sin) / unit, z * scale / unit) for x, y, z in spans_px.tolist()
        )
        rows.append((a, side * b, side * c, side * d, e, f))
    return np.array(rows, np.float32)
