"""Blurs as matrices: on a few thousand pixels, two products beat a filter."""

import cv2
import numpy as np


def blur_matrix(length: int, sigma_px: float) -> np.ndarray:
    """`matrix @ image` blurs down the columns, and `image @ matrix.T` along the rows."""
    return cv2.GaussianBlur(np.eye(length, dtype=np.float32), (1, 0), 0, sigmaY=sigma_px)
