"""The event detector of Siegfried, Yu and Odobez (2019): nine images of one frontalized eye, and the head's angles."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np

from rtgaze.core.observation import Observation, view_rotation
from rtgaze.events.labeller import DELAY
from rtgaze.vision import eye_network
from rtgaze.vision.runtime import MODELS, session

FRAME_NETWORK, WINDOW_NETWORK = "siegfried_frame", "siegfried_window"
SIZE_PX = (60, 36)
CORNER_PX = 38
WINDOW = 2 * DELAY + 1


class SiegfriedNetwork:
    """That detector, for one unbroken stretch of frames. `folder` holds its two networks."""

    def __init__(self, folder: Path = MODELS) -> None:
        self._frame, self._window = session(FRAME_NETWORK, folder), session(WINDOW_NETWORK, folder)
        self._recent: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=WINDOW)

    def step(self, observation: Observation | None, flagged: bool) -> int:
        """Take a frame, and return the label of the frame `DELAY` steps ago. The blink flag is not used."""
        if observation is None:
            self._recent.append(self._recent[-1])
        else:
            # Of both eyes, since a change of eye within a window would look like a saccade.
            eyes, head_deg = frontalized(observation)
            (features,) = self._frame.run(None, {"eyes": eyes})
            self._recent.extend([(features, head_deg)] * (1 if self._recent else WINDOW))
        eye = nearer_eye(self._recent[DELAY][1])
        features, head_deg = (np.array([both[eye] for both in part]) for part in zip(*self._recent, strict=True))
        return int(self._window.run(None, {"features": features[None], "head_deg": head_deg[None]})[0].argmax())


def frontalized(observation: Observation) -> tuple[np.ndarray, np.ndarray]:
    """Warp an observation's eyes to look as they would from straight ahead.

    Without a depth camera, the eye is taken to lie in the plane of the face.

    Returns:
        Both eyes (2, 36, 60, 3), and the head's angles (2, 3) in degrees. Both are mirrored for the left eye.
    """
    assert observation.eye_crops is not None
    axes = view_rotation(observation.head_cm).T @ observation.head_rotation
    (a, b), (c, d) = axes[:2, :2].T
    # The crop has already been levelled and scaled along the face's width. That leaves its height.
    down = np.array([a * c + b * d, a * d - b * c]) / (a * a + b * b)
    linear = np.column_stack([(1, 0), down]) * eye_network.CORNER_PX / CORNER_PX
    shift = (np.array(eye_network.SIZE_PX) - 1) / 2 - linear @ (np.array(SIZE_PX) - 1) / 2
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    right, left = (
        cv2.warpAffine(crop, np.column_stack([linear, shift]), SIZE_PX, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for crop in observation.eye_crops
    )
    head_deg = np.degrees(np.arcsin([axes[2, 0], axes[2, 1], axes[1, 0]]))
    return np.array([right, left[:, ::-1]]), np.array([head_deg, head_deg * (-1, 1, -1)], np.float32)


def nearer_eye(head_deg: np.ndarray) -> int:
    """Return which eye is nearer the camera, 0 for the right one, given the angles from `frontalized`."""
    return int(head_deg[0, 0] < 0)
