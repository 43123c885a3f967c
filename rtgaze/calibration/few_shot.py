"""FAZE's calibration: its last layers are adapted to the person, and the paper's polynomial follows."""

import numpy as np

from rtgaze.calibration import polynomial
from rtgaze.core.screen import Screen
from rtgaze.vision.other_network import Weights, adapt, head_outputs, virtual_axes

FOLDS = 4  # the layers are adapted afresh for each, or held-out targets would have been seen


def fit(
    records: np.ndarray, targets_px: np.ndarray, groups: np.ndarray, looks: np.ndarray, screen: Screen, head: Weights
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The parameters, and each row's gaze (n, 2) in pixels had its fold been left out."""
    typical = screen.or_typical()
    # As in the paper, the camera is at the screen's top centre.
    across_cm, down_cm = (typical.to_cm(targets_px) - typical.to_cm([screen.width_px / 2, 0])).T
    against = records["head_cm"] - np.column_stack([-across_cm, down_cm, 0 * down_cm])
    wanted = np.einsum("nij,nj->ni", _axes(records), against / np.linalg.norm(against, axis=1, keepdims=True))
    # Not in the order of the targets, or a fold could be one edge of their grid.
    numbers = np.unique(groups, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % FOLDS
    used = folds != np.r_[np.unique(folds), -1][:, None]
    held_out_px = np.empty_like(targets_px)
    for rows, hidden, output in zip(used, *adapt(head, records["features"][:, 0], wanted, used), strict=True):
        parameters = {"hidden": hidden, "output": output}
        parameters |= polynomial.parameters_for(_adapted(parameters, records[rows]), targets_px[rows])
        held_out_px[~rows] = predict(parameters, records[~rows], typical)
    return parameters, held_out_px


def predict(parameters: dict[str, np.ndarray], records: np.ndarray, typical: Screen) -> np.ndarray:
    return polynomial.predict(parameters, _adapted(parameters, records), typical)


def _adapted(parameters: dict[str, np.ndarray], records: np.ndarray) -> np.ndarray:
    against = head_outputs((parameters["hidden"], parameters["output"]), records["features"][:, 0])
    adapted = records.copy()
    adapted["gaze"] = -np.einsum("ni,nij->nj", against, _axes(records))[:, None]
    return adapted


def _axes(records: np.ndarray) -> np.ndarray:
    return virtual_axes(records["head_cm"], records["head_rotation"])
