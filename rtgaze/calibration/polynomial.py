"""The mappings of Saxena et al. (2023), for comparison and for other people's networks.

The gaze ray meets a screen with the camera at its top centre, and a second-order polynomial does the rest.
For FAZE (Park et al. 2019), the network's last layers are first adapted to the person.
"""

import numpy as np

from rtgaze.calibration.selection import Rows, plane_hits_cm
from rtgaze.core.screen import Screen
from rtgaze.vision.other_network import Weights, adapt, head_outputs, virtual_axes

Parameters = dict[str, np.ndarray]

RIDGE = 1e-4  # keeps six terms solvable on four or five targets
FOLDS = 4  # FAZE's layers are adapted afresh for each, or held-out targets would have been seen


def fit(rows: Rows) -> tuple[Parameters, np.ndarray]:
    """Return the polynomial's parameters, and each row's gaze (n, 2) in pixels had its group been left out."""
    parameters = _parameters(rows.records, rows.targets_px)
    terms = _terms(parameters, rows.records)
    held_out_px = np.empty_like(rows.targets_px)
    for group in np.unique(rows.groups):
        left_out = rows.groups == group
        held_out_px[left_out] = terms[left_out] @ _least_squares(terms[~left_out], rows.targets_px[~left_out])
    return parameters, held_out_px


def predict(parameters: Parameters, records: np.ndarray, typical: Screen) -> np.ndarray:
    """Return the gaze (n, 2) in pixels."""
    return _terms(parameters, records) @ parameters["weights"]


def fit_few_shot(rows: Rows, screen: Screen, head: Weights) -> tuple[Parameters, np.ndarray]:
    """Adapt FAZE's `head`, and fit the polynomial. Return as `fit` does, with folds of groups left out."""
    records, targets_px, typical = rows.records, rows.targets_px, screen.or_typical()
    across_cm, down_cm = (typical.to_cm(targets_px) - typical.to_cm([screen.width_px / 2, 0])).T
    against = records["head_cm"] - np.column_stack([-across_cm, down_cm, 0 * down_cm])
    wanted = np.einsum("nij,nj->ni", _axes(records), against / np.linalg.norm(against, axis=1, keepdims=True))
    # Not in the order of the targets, or a fold could be one edge of their grid.
    numbers = np.unique(rows.groups, return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % FOLDS
    masks = folds != np.r_[np.unique(folds), -1][:, None]  # the last one leaves nothing out
    held_out_px = np.empty_like(targets_px)
    for used, hidden, output in zip(masks, *adapt(head, records["features"][:, 0], wanted, masks), strict=True):
        parameters = {"hidden": hidden, "output": output}
        parameters |= _parameters(_adapted(parameters, records[used]), targets_px[used])
        held_out_px[~used] = predict_few_shot(parameters, records[~used], typical)
    return parameters | {"first_hidden": head[0], "first_output": head[1]}, held_out_px


def predict_few_shot(parameters: Parameters, records: np.ndarray, typical: Screen) -> np.ndarray:
    """Return the gaze (n, 2) in pixels."""
    return predict(parameters, _adapted(parameters, records), typical)


def _adapted(parameters: Parameters, records: np.ndarray) -> np.ndarray:
    against = head_outputs((parameters["hidden"], parameters["output"]), records["features"][:, 0])
    adapted = records.copy()
    adapted["gaze"] = -np.einsum("ni,nij->nj", against, _axes(records))[:, None]
    return adapted


def _axes(records: np.ndarray) -> np.ndarray:
    return virtual_axes(records["head_cm"], records["head_rotation"])


def _parameters(records: np.ndarray, targets_px: np.ndarray) -> Parameters:
    hits = plane_hits_cm(records)
    parameters = {"centre_cm": hits.mean(axis=0), "scale_cm": hits.std(axis=0) + 1e-6}
    return {**parameters, "weights": _least_squares(_terms(parameters, records), targets_px)}


def _terms(parameters: Parameters, records: np.ndarray) -> np.ndarray:
    x, y = ((plane_hits_cm(records) - parameters["centre_cm"]) / parameters["scale_cm"]).T
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def _least_squares(terms: np.ndarray, targets_px: np.ndarray) -> np.ndarray:
    penalty = RIDGE * len(terms) * np.diag([0, 0.01, 0.01, 1, 1, 1])
    return np.linalg.solve(terms.T @ terms + penalty, terms.T @ targets_px)
