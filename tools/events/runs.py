"""Runs of frames for training, as a camera that drops or repeats frames would deliver them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtgaze.core.observation import Observation
from rtgaze.events.detectors import stretches
from rtgaze.events.labeller import FIX_BLINK, LEAST_STEP_S, SACCADE, UNSEEN
from tools.events.clips import Clip

# The chances of stepping on by 0 to 3 frames, and how often a camera is like that.
CAMERAS = {
    (0, 1, 0, 0): 0.62,
    (0.2, 0.65, 0.15, 0): 0.12,
    (0, 0.8, 0.15, 0.05): 0.1,
    (0, 0, 1, 0): 0.1,
    (0, 0, 0.3, 0.7): 0.06,
}
LONGEST_STEP = 3


class Runs(NamedTuple):
    """Each is (runs, frames)."""

    rows: np.ndarray
    steps: np.ndarray  # since the frame before; 0 for the first
    seen: np.ndarray  # False past the end of a stretch, where its last row repeats
    labels: np.ndarray


class Frames:
    """Every frame with a face, thinned as the `Labeller` thins them, in one list."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.observations: list[Observation] = []
        labels, lasts = [], []
        for clip in clips:
            time_s = clip.samples["time"].to_numpy()
            for rows in stretches(time_s, np.array([o is not None for o in clip.observations])):
                kept = [rows[0]]
                for row in rows:
                    kept += [row] if time_s[row] - time_s[kept[-1]] >= LEAST_STEP_S else []
                self.observations += filter(None, (clip.observations[row] for row in kept))
                labels.append(merged_labels(clip.labels, np.array([rows[0] - 1, *kept])))
                lasts += [len(self.observations) - 1] * len(kept)
        self.labels, self._lasts = np.concatenate(labels), np.array(lasts)
        self._saccades = _saccades(self.labels)

    def draw(self, rng: np.random.Generator, runs: int, frames: int) -> Runs:
        cameras = rng.choice(list(CAMERAS), runs, p=list(CAMERAS.values()))
        steps = (rng.random((runs, frames, 1)) > cameras.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
        steps[:, 0] = 0
        firsts = rng.integers(len(self.labels), size=(runs, 1))
        wanted = firsts + steps.cumsum(axis=1)
        rows, seen = np.minimum(wanted, self._lasts[firsts]), wanted <= self._lasts[firsts]
        labels = _merged(self.labels, self._saccades, np.hstack([firsts, rows]))
        return Runs(rows, steps * seen, seen, np.where(seen, labels, UNSEEN))


def merged_labels(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For all `rows` but the first. A saccade in a frame that was passed over shows in the next."""
    return _merged(labels, _saccades(labels), rows)


def _saccades(labels: np.ndarray) -> np.ndarray:
    """How many saccade frames lie before each row, and before the end."""
    return np.r_[0, np.cumsum(labels.clip(0) & SACCADE)]


def _merged(labels: np.ndarray, saccades: np.ndarray, rows: np.ndarray) -> np.ndarray:
    own = labels[rows[..., 1:]]
    return np.where(own == UNSEEN, UNSEEN, own & FIX_BLINK | (np.diff(saccades[rows + 1]) > 0))
