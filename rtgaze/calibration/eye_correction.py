"""What one person's eyes add to the network's gaze, as a Gaussian process in the head's frame.

The correction along each axis is the sum of three parts:

- *Geometry* is linear in gaze, the camera's direction and the lids, and holds everywhere.
- *Pose* is a smooth function of the head's pose, which fades away from the calibrated poses.
- *Appearance* compares the eye with its calibration frames. It fades for an eye that looks unlike them, as in
  other light, so that geometry alone remains.

Both eyes are fitted together, since their errors are partly the same and each is nearly the other's mirror image.
Arrays with a row for each eye hold the two eyes of one frame, then those of the next.
"""

from typing import NamedTuple

import numpy as np

from rtgaze.calibration.rig import angles_deg, camera_view_deg
from rtgaze.vision.eyes import mirrored_pixels

# The priors. Pairs are for the axes across and down. `docs/benchmarks.md` says on which data they were tuned.
OFFSET_DEG = 12.0  # the visual axis, and the network's bias for this face
# The mean and the standard deviation of each geometric term's weight, in the order of `_geometry`.
WEIGHT_MEANS = np.array([[0.16, 0, 0.03, 0, 0, 0, 0.09, 0, 0.07, 0], [0, 0.19, 0, -0.12, 0.22, 0, 0.22, 0, -0.26, 0]])
WEIGHT_SPREADS = np.array(
    [
        [0.07, 0.04, 0.06, 0.03, 0.02, 0.02, 0.01, 0.85, 0.17, 0],
        [0.04, 0.07, 0.03, 0.06, 0.23, 0.24, 0.02, 1.7, 0.11, 0],
    ]
)
# How far the two eyes agree in each part. For appearance, one eye is compared with the other's mirror image.
EYES_AGREE = {"geometry": (0.31, 0.68), "pose": (0.15, 0.44), "appearance": (-0.87, 0.89), "noise": (0.07, 0.16)}
# The distances over which a part fades: the camera's direction (2), the head's place (3) and its roll, in degrees.
POSE_REACH_DEG = np.array([14, 16, 6, 2.6, 10, 15])
APPEARANCE_REACH_DEG = np.array([130, 29, 52, 34, 53, 100, 92, 29])  # and gaze (2)
# For the network's features and the crop's pixels. Distances are in units of the calibration's own spread.
SMOOTH_SHARES, SMOOTH_REACH = (0.5, 1.2), (1.2, 3.3)
LINEAR_SHARES, LINEAR_REACH = (0.61, 0.31), 7
VARIANCE_FLOOR = 0.2  # of the features' mean variance, added to each one's before it is scaled
# The sizes of appearance, pose and noise differ widely between cameras, so the data decide. These are first guesses.
SIZES_DEG = np.array([[2, 1.2, 0.61], [7.4, 0.96, 1.8]])
SHARED_NOISE = 0.3  # of the noise's variance, common to the frames of one look at a target
# How much of each part still holds after the camera has moved.
SEATS_AGREE = {"geometry": 0.7, "appearance": 0.7, "pose": 0.0, "noise": 0.0}

PARTS = ("geometry", "appearance", "pose")
_SQUARED_REACH = np.square([1, 1, *SMOOTH_REACH]).reshape(4, 1, 1, 1)
MIRROR = np.array([[1] * 8, [-1, 1, -1, 1, 1, -1, -1, 1]])  # of the pose and gaze, for each eye


class Inputs(NamedTuple):
    """What the pose and appearance parts depend on, for (n, 2) eyes, centred on the calibration and scaled."""

    pose: np.ndarray
    near: np.ndarray  # the pose and gaze, mirrored for the left eye
    features: np.ndarray
    pixels: np.ndarray
    squares: np.ndarray  # (4, n, eye) the squared length of each of those four


class Usual(NamedTuple):
    """The means and spreads of a calibration's frames, against which others are measured."""

    uncertainty_deg: np.ndarray  # (eye, axis)
    state: np.ndarray  # (eye, 10) see `_state`
    features: np.ndarray
    pixels: np.ndarray
    feature_scales: np.ndarray  # (eye, features)
    pixel_scales: np.ndarray  # (eye, 1)


def network_gaze_deg(records: np.ndarray) -> np.ndarray:
    """Return the uncorrected gaze (n, eye, axis) in the head's frame."""
    return angles_deg(records["gaze"], records["head_rotation"])


def usual_of(records: np.ndarray) -> Usual:
    """Return the means and spreads of a calibration's frames."""
    # Weak features count almost as much as strong ones, and all together have a variance of 1.
    variances = records["features"].var(axis=0)
    evened = variances.mean(axis=0) + VARIANCE_FLOOR * variances.mean() + 1e-9
    return Usual(
        np.median(records["uncertainty_deg"], axis=0),
        _state(records, network_gaze_deg(records)).mean(axis=0),
        records["features"].mean(axis=0),
        records["pixels"].mean(axis=0),
        np.sqrt(evened * (variances / evened).sum(axis=1, keepdims=True) + 1e-9),
        np.sqrt(records["pixels"].var(axis=0).sum(axis=1, keepdims=True) + 1e-9),
    )


def inputs_of(records: np.ndarray, usual: Usual, readable: np.ndarray) -> tuple[np.ndarray, np.ndarray, Inputs]:
    """Prepare frames for a fit or a prediction.

    Args:
        records: The frames.
        usual: What the calibration's frames were like.
        readable: (n, eye) whether each eye tells anything.

    Returns:
        The network's gaze (n, eye, axis), the geometric terms (n, axis, eye, 10), and the other parts' inputs.
    """
    gaze_deg = network_gaze_deg(records)
    state = _state(records, gaze_deg) - usual.state
    terms = _geometry(state, gaze_deg, np.log(records["uncertainty_deg"] / usual.uncertainty_deg), readable)
    pixels = (records["pixels"] - usual.pixels) / usual.pixel_scales
    pixels[:, 1] = mirrored_pixels(pixels[:, 1])
    vectors = (
        state[..., :6] / POSE_REACH_DEG,
        state[..., :8] * MIRROR / APPEARANCE_REACH_DEG,
        (records["features"] - usual.features) / usual.feature_scales,
        pixels,
    )
    return gaze_deg, terms, Inputs(*vectors, np.array([(vector * vector).sum(axis=2) for vector in vectors]))


def similarities(new: Inputs, rows: Inputs) -> np.ndarray:
    """Return how alike the eyes of n `new` frames and m `rows` are in appearance and pose, as (2, n, eye, 2m)."""
    # One product for each eye, so that a frame gives the same result alone and in a batch.
    pairs = zip(new[:4], rows[:4], strict=True)
    products = np.array([theirs.reshape(-1, theirs.shape[2]) @ ours[..., None] for ours, theirs in pairs])[..., 0]
    squares, row_squares = new.squares[..., None], rows.squares.reshape(4, 1, 1, -1)
    pose, near, *smooth = np.exp((products - squares / 2 - row_squares / 2) / _SQUARED_REACH)
    # The linear part fades too, or an eye in new light would be sent far off the screen.
    linear = products[2:] / (1 + squares[2:] / LINEAR_REACH**2) / (1 + row_squares[2:] / LINEAR_REACH**2)
    appearance = sum(SMOOTH_SHARES[i] * smooth[i] + LINEAR_SHARES[i] * linear[i] for i in range(2))
    return np.array([appearance * near, pose])


def covariances(terms: np.ndarray, rows: Inputs, seats: np.ndarray) -> list[np.ndarray]:
    """Return the prior covariances (axis, 2m, 2m) of geometry, appearance and pose, the last two for a size of 1°.

    `seats` (2m,) has the same number for eyes that the camera saw from the same place.
    """
    eyes, same_seat = np.arange(len(seats)) % 2, seats[:, None] == seats
    scaled = (terms * WEIGHT_SPREADS[:, None]).swapaxes(0, 1).reshape(2, len(seats), -1)
    geometry = scaled[..., :-1] @ scaled[..., :-1].swapaxes(1, 2)
    parts = dict(zip(PARTS, (geometry, *similarities(rows, rows).reshape(2, len(seats), -1)), strict=True))
    geometry, appearance, pose = (part * _shared(name, same_seat, eyes) for name, part in parts.items())
    return [geometry + OFFSET_DEG**2 * (same_seat & (eyes[:, None] == eyes)), appearance, pose]


def weights_for_seat(
    terms: np.ndarray, dual: np.ndarray, variances: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights (axis, eye, 10) of the terms, and those (2, axis, eye, 2m) of the `similarities`.

    Args:
        terms: The geometric terms of the m rows.
        dual: (axis, 2m) the residuals, multiplied by the inverse of their covariance.
        variances: (axis, part) of appearance and pose.
        own: (2m,) which eyes were seen from the seat that the weights are for.
    """
    geometry, *others = (dual[:, None] * _shared(name, own, np.arange(2)) for name in PARTS)
    weights = WEIGHT_SPREADS[:, None] ** 2 * (geometry @ terms.swapaxes(0, 1).reshape(2, len(own), -1))
    weights[..., -1] = OFFSET_DEG**2 * (dual * own).reshape(2, -1, 2).sum(axis=1)
    return WEIGHT_MEANS[:, None] + weights, np.array(others) * variances.T[:2, :, None, None]


def noise_covariance(looks: np.ndarray) -> np.ndarray:
    """Return the noise's covariance (axis, 2n, 2n) for a size of 1°, given the look that each frame belongs to."""
    frames = SHARED_NOISE * (looks[:, None] == looks) + (1 - SHARED_NOISE) * np.eye(len(looks))
    return np.array([np.kron(frames, eyes) for eyes in _shared("noise", np.ones(2, bool), np.arange(2))])


def likelier_variances(
    variances: np.ndarray, parts: list[np.ndarray], precision: np.ndarray, residual_deg: np.ndarray
) -> np.ndarray:
    """Take one of MacKay's steps towards the variances (axis, part) that explain the data best.

    The first guesses count as one more observation each, since a few targets alone would give erratic sizes.

    Args:
        variances: Those of appearance, pose and noise so far.
        parts: Their covariances (axis, 2n, 2n) for a size of 1°.
        precision: The inverse of the whole covariance.
        residual_deg: (axis, 2n) what the correction has to explain.
    """
    dual = precision @ residual_deg[..., None]
    explained = np.transpose([(dual * (part @ dual)).sum(axis=(1, 2)) for part in parts])
    expected = np.transpose([np.einsum("amn,amn->a", precision, part) for part in parts])
    return (variances**2 * explained + SIZES_DEG**2) / (variances * expected + 1)


def _state(records: np.ndarray, gaze_deg: np.ndarray) -> np.ndarray:
    """(n, eye, 10): the camera's direction (2), the head's place (3) and roll, gaze (2), and the lids' gap (2)."""
    head_cm, rotation = records["head_cm"], records["head_rotation"]
    state = np.empty((len(records), 2, 10))
    state[..., :2] = camera_view_deg(records)[:, None]
    state[..., 2:4] = np.degrees(head_cm[:, None, :2] / head_cm[:, None, 2:])
    state[..., 4] = np.degrees(np.log(head_cm[:, 2:]))
    state[..., 5] = np.degrees(np.arctan2(-rotation[:, 1, :1], rotation[:, 1, 1:2]))
    state[..., 6:8] = gaze_deg
    state[..., 8], state[..., 9] = 100 * records["aperture"], 100 * records["ear"]
    return state


def _geometry(state: np.ndarray, gaze_deg: np.ndarray, doubt: np.ndarray, readable: np.ndarray) -> np.ndarray:
    """(n, axis, eye, 10) terms, the last being the offset. `doubt` is the log of the relative uncertainty."""
    terms = np.ones((len(state), 2, 2, 10))
    terms[..., :2] = state[:, None, :, :2]  # the camera's direction
    terms[..., 2:6] = state[:, None, :, 6:]  # gaze, aperture and eye aspect ratio
    terms[..., 6] = ((state[:, ::-1, 6:8] - state[..., 6:8]) * readable[:, ::-1, None]).swapaxes(1, 2)  # the other eye
    terms[..., 7] = doubt.swapaxes(1, 2)
    terms[..., 8] = (doubt * gaze_deg).swapaxes(1, 2)  # an unsure network reads less of a movement
    return terms


def _shared(part: str, same_seat: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """(axis, len(eyes), 2m) how far a part is shared between each of these eyes and each of the rows' eyes."""
    same_eye = eyes[:, None] == np.arange(same_seat.shape[-1]) % 2
    return np.where(same_eye, 1, np.reshape(EYES_AGREE[part], (2, 1, 1))) * np.where(same_seat, 1, SEATS_AGREE[part])
