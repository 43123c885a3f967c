"""The default event detector. `models_onnx/MODEL_CARD.md` describes its two networks.

One measures how each iris and lid moved against the skin round it, between two frames. The other reads
those movements over time, with the head's and the eye network's own.
"""

from collections import deque
from pathlib import Path

import cv2
import numpy as np

from rtgaze.core.observation import Observation
from rtgaze.events.labeller import DELAY, FIX_BLINK
from rtgaze.vision.estimator import model_hashes
from rtgaze.vision.model import Model
from rtgaze.vision.runtime import MODELS, session

MOTION_NETWORK, NETWORK = "eye_motion", "events"
NETWORKS = (MOTION_NETWORK, NETWORK)
# In log odds of a blink. On real faces the live flag is the surer of the two, and the network the more exact.
FLAG_WEIGHT = 5.0
STAYING_WEIGHT = 1.0


class EventNetwork:
    """The default detector, for one unbroken stretch of frames. `folder` holds its recurrent network."""

    def __init__(self, folder: Path = MODELS) -> None:
        self._motion, self._events = session(MOTION_NETWORK), session(NETWORK, folder)
        frame, state = (np.zeros(needed.shape, np.float32) for needed in self._events.get_inputs())
        self._no_frame, self._state = frame, state
        self._flags, self._blinking = deque([False] * DELAY), False
        self._before: tuple[float, np.ndarray, np.ndarray] | None = None

    def step(self, observation: Observation | None, flagged: bool) -> int:
        """Take a frame and its blink flag, and return the label of the frame `DELAY` steps ago."""
        frame = self._no_frame
        if observation is not None:
            time_s, eyes, now = observation.time, grey_eyes(observation), readings(observation)
            before_s, eyes_before, before = self._before or (time_s, eyes, now)
            (motion,) = self._motion.run(None, {"before": eyes_before, "now": eyes})
            frame = np.concatenate([before, now, motion.ravel(), (time_s - before_s, 1)], dtype=np.float32)
            self._before = time_s, eyes, now
        scores, self._state = self._events.run(None, {"frame": frame, "state": self._state})
        self._flags.append(flagged)
        scores[FIX_BLINK:] += FLAG_WEIGHT * (2 * self._flags.popleft() - 1) + STAYING_WEIGHT * (2 * self._blinking - 1)
        label = int(scores.argmax())
        self._blinking = label >= FIX_BLINK
        return label


def run_hashes(model: Model) -> dict[str, str]:
    """Return the hash of every network that a run with `model` uses. A recording stores them for its replay."""
    return model_hashes(*NETWORKS) | model.hashes


def grey_eyes(observation: Observation) -> np.ndarray:
    """Return an observation's eye crops in grey, (2, height, width), with the left eye mirrored."""
    crops = observation.eye_crops
    assert crops is not None
    grey = cv2.cvtColor(crops.reshape(-1, *crops.shape[2:]), cv2.COLOR_BGR2GRAY).reshape(crops.shape[:3])
    grey[1] = grey[1, :, ::-1]
    return grey


def readings(observation: Observation) -> np.ndarray:
    """Return the 19 numbers of an observation that the network reads: the eyes' readings and the head's pose."""
    o = observation
    eyes = o.gaze[:, 0], o.gaze[:, 1], *o.uncertainty_deg.T, o.closure, o.aperture, o.ear
    return np.concatenate([*eyes, o.head_rotation[:2, 2], o.head_rotation[1, :1], o.head_cm[:2] / o.head_cm[2]])
