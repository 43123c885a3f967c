"""Run any of the event detectors through one call, which gives a label for each frame."""

import hashlib
import json
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from rtgaze.core.observation import Observation
from rtgaze.core.settings import Detector
from rtgaze.events import network
from rtgaze.events.baselines import FFT_NETWORK, fft_cnn, idt, nslr_hmm
from rtgaze.events.clustering import cluster_labels
from rtgaze.events.labeller import FIX_BLINK, GAP_S, UNSEEN, Labeller, Network
from rtgaze.events.network import EventNetwork
from rtgaze.events.siegfried import FRAME_NETWORK, WINDOW_NETWORK, SiegfriedNetwork
from rtgaze.vision.runtime import MODELS

ON_IMAGES: dict[Detector, Callable[..., Network]] = {"network": EventNetwork, "siegfried": SiegfriedNetwork}
NETWORKS = {"network": network.NETWORKS, "siegfried": (FRAME_NETWORK, WINDOW_NETWORK), "fft-cnn": (FFT_NETWORK,)}
TUNING = "baselines.json"
ANGLES = ["gaze_yaw", "gaze_pitch"]


def label_frames(
    detector: Detector,
    samples: pd.DataFrame,
    observations: Iterable[Observation | None] = (),
    least_radius_px: float = 0.0,
    folder: Path = MODELS,
) -> np.ndarray:
    """Label each frame as fixation, saccade, blink or unseen.

    Args:
        detector: The detector's name. Those in `ON_IMAGES` read the eyes' images. The others read gaze, and take their
            blinks from the samples' `blink` flag.
        samples: The samples, one for each frame.
        observations: One for each sample, if the detector reads images.
        least_radius_px: The smallest radius of the clustering detector.
        folder: Where the networks and the baselines' tuning are.

    Returns:
        A label for each sample, as `labeller` defines them.
    """
    if detector in ON_IMAGES:
        labeller = Labeller(partial(ON_IMAGES[detector], folder))
        frames = zip(observations, (samples["blink"] == 1).tolist(), strict=True)
        return np.array([*(label for frame in frames for label in labeller.push(*frame)), *labeller.flush()], int)
    if detector == "clustering":
        labels = cluster_labels(
            samples[["time", "raw_x", "raw_y"]].set_axis(["time", "x", "y"], axis=1), least_radius_px
        )
    else:
        tuning = json.loads((folder / TUNING).read_bytes())[detector]
        on_trace: dict[str, Callable] = {"idt": idt, "nslr-hmm": nslr_hmm, "fft-cnn": partial(fft_cnn, folder=folder)}
        time_s, gaze_deg = samples["time"].to_numpy(), samples[ANGLES].to_numpy()
        labels = np.full(len(samples), UNSEEN)
        for rows in stretches(time_s, np.isfinite(gaze_deg).all(axis=1)):
            labels[rows] = on_trace[detector](time_s[rows], gaze_deg[rows], **tuning)
    return np.where(samples["blink"] == 1, FIX_BLINK, labels)


@cache
def fingerprint(detector: Detector) -> str:
    """Return a name for `detector` that changes with its weights or tuning."""
    paths = [MODELS / TUNING, *(MODELS / f"{name}.onnx" for name in NETWORKS.get(detector, ()))]
    return f"{detector}-{hashlib.sha256(b''.join(path.read_bytes() for path in paths)).hexdigest()[:12]}"


def stretches(time_s: np.ndarray, seen: np.ndarray) -> list[np.ndarray]:
    """Return the row numbers of each run of frames that were `seen`, with no gap in `time_s`."""
    rows = np.flatnonzero(seen)
    breaks = np.flatnonzero((np.diff(rows) > 1) | (np.diff(time_s[rows]) > GAP_S)) + 1
    return np.split(rows, breaks) if len(rows) else []
