"""Move the lids with gaze, blinks and squints, and grow lashes on them."""

import numpy as np

from tools.render.geometry import unit
from tools.render.person import Person
from tools.render.topology import LASH_LINE, LOWER, MARGIN, UPPER, WALL, bust

# The share of the margin's travel that each ring makes.
UPPER_TRAVEL = np.array([1, 1, 1, 1, 0.88, 0.55, 0.3, 0.16, 0.09, 0.04])[:, None]
LOWER_TRAVEL = np.array([1, 1, 1, 1, 0.95, 0.8, 0.6, 0.45, 0.3, 0.12])[:, None]
SMALLEST_OPEN_GAP_CM = 0.25
OVERLAP_CM = 0.08  # shut lids overlap, or a camera below would see between them
LASH_STEPS = np.array([0, 0.5, 1])[:, None, None]
# From the centre of the left eye: its inner and outer corners, the lower lid, the upper lid and the brow.
PLACES_CM = np.array([[-1.4, 0.3], [1.45, 0.2], [0, 0.8], [0, -0.6], [0.3, -2.2]])
DRAG_REACH_CM = np.array([0.6, 0.7, 0.8, 0.7, 1.2])


def move_lids(points_cm: np.ndarray, person: Person, eye: int, axis: np.ndarray, closure: float, squint: float) -> None:
    """Move one eye's lids in `points_cm`, from rest. `axis` is its optical axis in the head frame."""
    rings, eyes = bust().rings[eye], person.eyes
    local_cm = points_cm[rings] - person.eye_centres_cm[eye]
    upper_cm, lower_cm = local_cm[MARGIN, UPPER], local_cm[MARGIN, LOWER]
    upper_gap_cm = (_height_at(upper_cm[:, 0], lower_cm) - upper_cm[:, 1]).clip(0)
    lower_gap_cm = (lower_cm[:, 1] - _height_at(lower_cm[:, 0], upper_cm)).clip(0)
    rest_cm = upper_gap_cm.max()

    iris_drop_cm = eyes.radius_cm * axis[1]
    lower_rest_cm = lower_cm[lower_gap_cm.argmax(), 1]
    upper_drop_cm = eyes.lower_lid_cm - eyes.aperture_cm - (lower_rest_cm - rest_cm)
    upper_drop_cm += eyes.upper_lid_gain * iris_drop_cm + 0.12 * squint * eyes.aperture_cm
    lower_drop_cm = eyes.lower_lid_cm - lower_rest_cm
    lower_drop_cm += eyes.lower_lid_gain * iris_drop_cm - 0.25 * squint * eyes.aperture_cm
    upper_drop_cm = min(upper_drop_cm, rest_cm + lower_drop_cm - SMALLEST_OPEN_GAP_CM)
    travel_cm = closure * (rest_cm + lower_drop_cm - upper_drop_cm + OVERLAP_CM)
    upper_drop_cm += (1 - eyes.lower_lid_share) * travel_cm
    lower_drop_cm -= eyes.lower_lid_share * travel_cm

    drop_cm = np.zeros(rings.shape)
    # The cornea lifts the upper lid where it lies, so the lid's peak follows gaze sideways.
    lift_cm = 0.12 * axis[0] * upper_cm[:, 0] * (1 - closure)
    drop_cm[:, UPPER] = UPPER_TRAVEL * upper_gap_cm / rest_cm * (upper_drop_cm - 2 * lift_cm)
    drop_cm[:, LOWER] = LOWER_TRAVEL * lower_gap_cm / rest_cm * lower_drop_cm
    y_cm, z_cm = local_cm[..., 1], local_cm[..., 2]
    slid_z_cm = -np.sqrt((y_cm**2 + z_cm**2 - (y_cm + drop_cm) ** 2).clip(0.01))
    points_cm[rings, 1] += drop_cm
    points_cm[rings, 2] += slid_z_cm + np.abs(z_cm)
    _drag_skin(points_cm, person, eye, axis)


def _drag_skin(points_cm: np.ndarray, person: Person, eye: int, axis: np.ndarray) -> None:
    gains = person.tissue.skin_gains
    if gains.any():
        side, offsets_cm = 2 * eye - 1, points_cm - person.eye_centres_cm[eye]
        near = np.flatnonzero(np.abs(offsets_cm).max(axis=1) < 4.5)
        apart_cm = offsets_cm[near, None, :2] * (side, 1) - PLACES_CM
        nearness = np.exp(-(apart_cm**2).sum(axis=2) / (2 * DRAG_REACH_CM**2))
        shares = nearness @ gains / np.maximum(nearness.sum(axis=1, keepdims=True), 1)
        drag_cm = shares * person.eyes.radius_cm * axis[:2]
        points_cm[near, :2] += drag_cm
        # At the outer corner the skin lies on the side of the eyeball, so moving outwards takes it back.
        points_cm[near, 2] += 1.5 * side * drag_cm[:, 0] * nearness[:, 1]


def lid_curves(points_cm: np.ndarray, eye: int, centre_cm: np.ndarray) -> np.ndarray:
    """(2, 4) cubics, lowest power first: the upper and lower lids' y at x, in cm from the eye's centre."""
    wall_cm = points_cm[bust().rings[eye, WALL]] - centre_cm
    lids_cm = wall_cm[np.stack([UPPER, LOWER])]
    powers = lids_cm[..., :1] ** np.arange(4)
    return np.linalg.solve(powers.swapaxes(1, 2) @ powers, powers.swapaxes(1, 2) @ lids_cm[..., 1:2])[..., 0]


def lashes(points_cm: np.ndarray, person: Person, eye: int, closure: float) -> np.ndarray:
    """(2, 3, 15, 3) sheets of upper and lower lashes, from root to tip, in the head frame."""
    eyes, sheets = person.eyes, []
    length_cm = eyes.lash_length_cm * np.sin(np.pi * np.linspace(0.02, 0.88, len(UPPER)))[:, None] ** 0.7
    for lid, share, droop, curl in (
        (UPPER, 1, 0.35 + 0.35 * closure, eyes.lash_curl * (1 - 0.6 * closure)),
        (LOWER, person.tissue.lower_lash_share, 0.3, -0.5),
    ):
        roots_cm = points_cm[bust().rings[eye, LASH_LINE, lid]]
        outwards = unit(roots_cm - person.eye_centres_cm[eye]) * (0.6, 1, 1)
        bend = (droop * LASH_STEPS - curl * LASH_STEPS**2) * (0, 1, 0)
        sheets.append(roots_cm + share * length_cm * (LASH_STEPS * outwards + bend))
    return np.array(sheets)


def _height_at(x_cm: np.ndarray, lid_cm: np.ndarray) -> np.ndarray:
    order = np.argsort(lid_cm[:, 0])
    return np.interp(x_cm, lid_cm[order, 0], lid_cm[order, 1])
