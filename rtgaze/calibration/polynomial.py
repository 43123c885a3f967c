"""The mapping of Saxena et al. (2023), for comparison.

The gaze ray meets a screen with the camera at its top centre, and a second-order polynomial does the rest.
"""

import numpy as np

from rtgaze.calibration.selection import plane_hits_cm
from rtgaze.core.screen import Screen

RIDGE = 1e-4  # keeps six terms solvable on four or five targets


def fit(
    records: np.ndarray, targets_px: np.ndarray, groups: np.ndarray, looks: np.ndarray, screen: Screen
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The parameters, and each row's gaze (n, 2) in pixels had its group been left out."""
    parameters = parameters_for(records, targets_px)
    terms = _terms(parameters, records)
    held_out_px = np.empty_like(targets_px)
    for group in np.unique(groups):
        left_out = groups == group
        held_out_px[left_out] = terms[left_out] @ _least_squares(terms[~left_out], targets_px[~left_out])
    return parameters, held_out_px


def parameters_for(records: np.ndarray, targets_px: np.ndarray) -> dict[str, np.ndarray]:
    hits = plane_hits_cm(records)
    parameters = {"centre_cm": hits.mean(axis=0), "scale_cm": hits.std(axis=0) + 1e-6}
    return {**parameters, "weights": _least_squares(_terms(parameters, records), targets_px)}


def predict(parameters: dict[str, np.ndarray], records: np.ndarray, typical: Screen) -> np.ndarray:
    return _terms(parameters, records) @ parameters["weights"]


def _terms(parameters: dict[str, np.ndarray], records: np.ndarray) -> np.ndarray:
    x, y = ((plane_hits_cm(records) - parameters["centre_cm"]) / parameters["scale_cm"]).T
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def _least_squares(terms: np.ndarray, targets_px: np.ndarray) -> np.ndarray:
    penalty = RIDGE * len(terms) * np.diag([0, 0.01, 0.01, 1, 1, 1])
    return np.linalg.solve(terms.T @ terms + penalty, terms.T @ targets_px)
