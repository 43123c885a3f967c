"""Heatmaps of fixations, and their likeness to a reference map.

Fixations are (n, 2) degrees, as is the image's box. A reference is a grey picture that covers the image.
A score is NaN without a fixation on the image.
"""

import math

import numpy as np
import scipy

from rtgaze.core.screen import Box

SIGMA_DEG = 1.0  # the fovea, as in Judd et al. 2009


def heatmap(fixations: np.ndarray, image: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Return the density of the (n, 2) `fixations` in the `image`'s box, in degrees, with `shape` (rows, columns)."""
    rows, columns = _pixels(fixations, image, shape)
    sigma_x, sigma_y = SIGMA_DEG / image.size * shape[::-1]
    # A sum of separable bells, which is far quicker than blurring a million pixels.
    return _bells(rows, shape[0], sigma_y).T @ _bells(columns, shape[1], sigma_x)


def compare_maps(fixations: np.ndarray, image: Box, reference: np.ndarray) -> dict[str, float]:
    """Score how well fixations match a reference map.

    Args:
        fixations: Their places, as an (n, 2) array of degrees.
        image: Where the picture was, in degrees.
        reference: Grey levels that cover the picture.

    Returns:
        Three scores. `auc` is Judd's area under the curve, `cc` is Pearson's r of the heatmap and the reference, and
        `sim` is their overlap as distributions.
    """
    ours = heatmap(fixations, image, reference.shape)
    if not (np.ptp(ours) and np.ptp(reference)):
        return dict.fromkeys(("auc", "cc", "sim"), math.nan)
    return {
        "auc": auc(fixations, image, reference),
        "cc": float(np.corrcoef(ours.ravel(), reference.ravel())[0, 1]),
        "sim": float(np.minimum(_distribution(ours), _distribution(reference)).sum()),
    }


def auc(fixations: np.ndarray, image: Box, reference: np.ndarray) -> float:
    """Return Judd's area under the ROC curve, with the reference as the score and fixated pixels as positives."""
    fixated = np.zeros(reference.shape, bool)
    fixated[_pixels(fixations, image, reference.shape)] = True
    if not fixated.any():
        return math.nan
    # The chance that a fixated pixel outranks another, with ties as a half.
    others = np.sort(reference[~fixated], kind="stable")  # a radix sort, for grey levels
    return float(
        np.mean([np.searchsorted(others, reference[fixated], side) for side in ("left", "right")]) / len(others)
    )


def _pixels(fixations: np.ndarray, image: Box, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the fixations that lie on the image."""
    shares = image.share(fixations)
    columns, rows = (shares[((shares >= 0) & (shares < 1)).all(axis=1)] * shape[::-1]).astype(int).T
    return rows, columns


def _bells(centres: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """(n, size) Gaussians, mirrored at both edges so that a fixation there keeps its weight."""
    places, centres = np.arange(size), centres[:, None]
    bell = scipy.stats.norm.pdf(np.arange(2 * size), scale=sigma)
    bell = np.where(bell > 1e-12, bell, 0).astype(np.float32)  # denormal numbers are slow
    return bell[abs(places - centres)] + bell[places + centres + 1] + bell[2 * size - 1 - places - centres]


def _distribution(values: np.ndarray) -> np.ndarray:
    raised = values.astype(float) - values.min()
    return raised / raised.sum()
