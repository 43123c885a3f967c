"""The eyes' pixels as features, freed of the light's level and slope."""

import cv2
import numpy as np

from rtgaze.vision.blur import blur_matrix

SIZE_PX = (36, 24)
LOG = np.log(np.arange(256, dtype=np.float32) + 1)
SIGMAS_PX = (1, 5)
# These keep every second pixel.
DOWN = np.array([blur_matrix(SIZE_PX[1], sigma)[::2] for sigma in SIGMAS_PX])[:, None]
ACROSS = np.array([blur_matrix(SIZE_PX[0], sigma)[::2].T for sigma in SIGMAS_PX])[:, None]


def pixel_features(crops: np.ndarray) -> np.ndarray:
    """(2, 216) from the middle of two BGR crops: a difference of Gaussians of log grey, at unit variance."""
    height, width = crops.shape[1:3]
    top, left = (height - SIZE_PX[1]) // 2, (width - SIZE_PX[0]) // 2
    grey = cv2.cvtColor(crops.reshape(-1, width, 3), cv2.COLOR_BGR2GRAY).reshape(2, height, width)
    fine, coarse = DOWN @ LOG.take(grey[:, top : top + SIZE_PX[1], left : left + SIZE_PX[0]]) @ ACROSS
    detail = (fine - coarse).reshape(2, -1)
    detail -= detail.sum(axis=1, keepdims=True) / detail.shape[1]
    return detail / np.sqrt((detail * detail).sum(axis=1, keepdims=True) / detail.shape[1] + 1e-9)
