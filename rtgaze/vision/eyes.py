"""Cut the eyes out of a frame, and measure them without a network.

Arrays hold the person's right eye first, then the left. That is left to right in the unmirrored image.
"""

import math

import cv2
import numpy as np

from rtgaze.core.observation import EyeRegion

CORNERS = np.array([[33, 133], [362, 263]])  # per eye, left to right in the image
# Along and across the line between the outer corners, in its length. It leaves room for larger crops than today's.
BAND = np.array([[-0.22, -0.27], [1.22, -0.27], [1.22, 0.27], [-0.22, 0.27]])
UPPER_LIDS = np.array([[160, 159, 158], [385, 386, 387]])
LOWER_LIDS = np.array([[144, 145, 153], [380, 374, 373]])
_OUTLINES = np.hstack([CORNERS, UPPER_LIDS, LOWER_LIDS])


PIXEL_WINDOW_PX = (36, 24)
LOG_GREY = np.log(np.arange(256, dtype=np.float32) + 1)
SIGMAS_PX = (1, 5)


def crop_transforms(points: np.ndarray, size_px: tuple[int, int], corner_px: float) -> np.ndarray:
    """Place a crop on each eye, centred between its corners and with the corners level.

    Args:
        points: The (468, 3) mesh points, in the frame's pixels.
        size_px: The crop's width and height.
        corner_px: How far apart the corners are in the crop.

    Returns:
        (2, 2, 3) affine maps from the crops' pixels to the frame's.
    """
    middle_x, middle_y = (size_px[0] - 1) / 2, (size_px[1] - 1) / 2
    transforms = []
    for (x0, y0, _), (x1, y1, _) in points.take(CORNERS, axis=0).tolist():
        cos, sin = (x1 - x0) / corner_px, (y1 - y0) / corner_px
        x, y = (
            (x0 + x1) / 2 - middle_x * cos + middle_y * sin,
            (y0 + y1) / 2 - middle_x * sin - middle_y * cos,
        )
        transforms.append([[cos, -sin, x], [sin, cos, y]])
    return np.array(transforms)


def crop_eyes(image: np.ndarray, transforms: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Return the (2, height, width, 3) crops of `size_px` that the maps from `crop_transforms` cut from `image`."""
    return np.array([_crop(image, transform, size_px) for transform in transforms])


def aspect_ratios(points: np.ndarray) -> np.ndarray:
    """Return each eye's aspect ratio (EAR): the gap between the mesh's lids over its width, about 0.3 when open."""
    eyes = points.take(_OUTLINES, axis=0).tolist()
    return np.array([sum(map(math.dist, eye[2:5], eye[5:])) / (3 * math.dist(*eye[:2])) for eye in eyes])


def eyes_in_frame(points: np.ndarray, size_px: tuple[int, int]) -> bool:
    """Return whether both eyes of this mesh lie wholly inside a frame of this width and height."""
    across, down, _ = points.take(_OUTLINES.ravel(), axis=0).T.tolist()
    spare_px = (max(across) - min(across)) / 20  # at the upper edge, the mesh keeps eyes that have left just inside
    return min(across) >= 0 and max(across) < size_px[0] and min(down) >= spare_px and max(down) < size_px[1]


def _crop(image: np.ndarray, to_frame: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    # A close or high-resolution eye is sampled densely and averaged down; skipping pixels would add noise.
    factor = max(round(math.hypot(to_frame[0, 0], to_frame[1, 0])), 1)
    if factor > 1:
        shift = (1 / factor - 1) / 2
        to_frame = to_frame @ np.array([[1 / factor, 0, shift], [0, 1 / factor, shift], [0, 0, 1]])
    flags = (cv2.INTER_CUBIC if factor == 1 else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
    dense_px = (size_px[0] * factor, size_px[1] * factor)
    crop = cv2.warpAffine(image, to_frame, dense_px, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return crop if factor == 1 else cv2.resize(crop, size_px, interpolation=cv2.INTER_AREA)


def blur_matrix(length: int, sigma_px: float) -> np.ndarray:
    """Return a Gaussian blur as a matrix, which is faster than a filter on a few thousand pixels.

    `matrix @ image` blurs down columns of this `length`, and `image @ matrix.T` blurs along rows.
    """
    return cv2.GaussianBlur(np.eye(length, dtype=np.float32), (1, 0), 0, sigmaY=sigma_px)


# These keep every second pixel.
BLURS_DOWN = np.array([blur_matrix(PIXEL_WINDOW_PX[1], sigma)[::2] for sigma in SIGMAS_PX])[:, None]
BLURS_ACROSS = np.array([blur_matrix(PIXEL_WINDOW_PX[0], sigma)[::2].T for sigma in SIGMAS_PX])[:, None]


def pixel_features(crops: np.ndarray) -> np.ndarray:
    """Turn the middle of each crop into features that do not depend on the light's level and slope.

    Args:
        crops: (2, height, width, 3) BGR crops.

    Returns:
        (2, 216) values at unit variance: a difference of Gaussians of the logarithm of grey.
    """
    height, width = crops.shape[1:3]
    top, left = (height - PIXEL_WINDOW_PX[1]) // 2, (width - PIXEL_WINDOW_PX[0]) // 2
    grey = cv2.cvtColor(crops.reshape(-1, width, 3), cv2.COLOR_BGR2GRAY).reshape(2, height, width)
    fine, coarse = (
        BLURS_DOWN
        @ LOG_GREY.take(grey[:, top : top + PIXEL_WINDOW_PX[1], left : left + PIXEL_WINDOW_PX[0]])
        @ BLURS_ACROSS
    )
    detail = (fine - coarse).reshape(2, -1)
    detail -= detail.sum(axis=1, keepdims=True) / detail.shape[1]
    return detail / np.sqrt((detail * detail).sum(axis=1, keepdims=True) / detail.shape[1] + 1e-9)


def mirrored_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return the `pixel_features` (n, 216) of crops, as they would be for the crops' mirror images."""
    return pixels.reshape(len(pixels), -1, PIXEL_WINDOW_PX[0] // 2)[..., ::-1].reshape(pixels.shape)


def eye_band(points: np.ndarray) -> np.ndarray:
    """Return the four corners (4, 2) of the band that holds both eyes and their brows, from the face's mesh."""
    (x0, y0, _), (x1, y1, _) = points[CORNERS[0, 0]].tolist(), points[CORNERS[1, 1]].tolist()
    return BAND @ np.array([[x1 - x0, y1 - y0], [y0 - y1, x1 - x0]]) + (x0, y0)


def cut_eye_region(image: np.ndarray, points: np.ndarray) -> EyeRegion:
    """Return a copy of the part of a BGR frame that the `eye_band` of these mesh points lies in."""
    across, down = eye_band(points).T.tolist()
    left, top = max(int(min(across)), 0), max(int(min(down)), 0)
    return EyeRegion(image[top : max(int(max(down)), 0), left : max(int(max(across)), 0)].copy(), (left, top), points)


def sharpness(pixels: np.ndarray) -> float:
    """Return the root mean square step between neighbouring `pixel_features`, which falls with blur."""
    grid = pixels.reshape(2, -1, PIXEL_WINDOW_PX[0] // 2)
    down, across = (grid[:, 1:] - grid[:, :-1]).ravel(), (grid[..., 1:] - grid[..., :-1]).ravel()
    return float(down @ down / down.size + across @ across / across.size) ** 0.5
