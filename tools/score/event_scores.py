"""Scores of frame labels: the four tasks of Siegfried et al. (2019), and whole events."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rtgaze.core.settings import Detector
from rtgaze.events.detectors import ON_IMAGES, label_frames
from rtgaze.events.labeller import FIX_BLINK, SACCADE, UNSEEN
from rtgaze.vision.runtime import MODELS
from tools.events.clips import Clip
from tools.events.kappa import TASKS, task_kappa
from tools.events.runs import merged_labels

DETECTORS: tuple[Detector, ...] = ("network", "siegfried", "fft-cnn", "nslr-hmm", "idt")
BLINK_BLIND: tuple[Detector, ...] = ("nslr-hmm", "idt")
KINDS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "saccade": lambda labels: labels == SACCADE,
    "blink": lambda labels: labels >= FIX_BLINK,
}


def label_clips(
    clips: Sequence[Clip], detectors: Sequence[Detector] = DETECTORS, folder: Path = MODELS
) -> dict[str, list[np.ndarray]]:
    """As in the paper, the baselines get gaze and nothing else."""
    return {
        name: [
            label_frames(name, c.samples if name in ON_IMAGES else c.samples.assign(blink=0), c.observations, 0, folder)
            for c in clips
        ]
        for name in detectors
    }


def score(clips: Sequence[Clip], found: Mapping[str, Sequence[np.ndarray]]) -> pd.DataFrame:
    """For each detector, the mean of the people's kappas in each task, and each kind of event's F1."""
    person = np.concatenate([[clip.person] * len(clip.labels) for clip in clips])
    true = np.concatenate([clip.labels for clip in clips])
    rows = {}
    for name, labels in found.items():
        kappas = by_person(person, true, np.concatenate(labels), ["fix-sac"] if name in BLINK_BLIND else list(TASKS))
        rows[name] = {**kappas.mean(), "fix-sac SD": kappas["fix-sac"].std()}
        for kind in list(KINDS)[: 1 if name in BLINK_BLIND else None]:
            counts = [event_counts(clip.labels, own, kind) for clip, own in zip(clips, labels, strict=True)]
            hits, missed, false = np.sum(counts, axis=0)
            rows[name][f"{kind} F1"] = 2 * hits / (2 * hits + missed + false) if hits + missed else np.nan
    return pd.DataFrame(rows).T.dropna(axis=1, how="all")


def by_person(person: np.ndarray, true: np.ndarray, found: np.ndarray, tasks: Sequence[str]) -> pd.DataFrame:
    own = {name: person == name for name in np.unique(person)}
    return pd.DataFrame({task: {n: task_kappa(task, true[r], found[r]) for n, r in own.items()} for task in tasks})


def spans(flags: np.ndarray) -> np.ndarray:
    """(n, 2) the first frame of each run, and the one after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def matches(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """For each true span, the number of the first found one that overlaps it and is free; -1 if none."""
    numbers = np.full(len(true), -1)
    for number, (first, end) in enumerate(true):
        free = np.setdiff1d(np.flatnonzero((found[:, 0] < end) & (found[:, 1] > first)), numbers)
        numbers[number] = free[0] if len(free) else -1
    return numbers


def event_counts(true: np.ndarray, found: np.ndarray, kind: str) -> tuple[int, int, int]:
    """Hits, misses and false events. As in fix-sac, saccades are not scored in true blinks."""
    scored = (true != UNSEEN) & ((true < FIX_BLINK) | (kind == "blink"))
    real, claimed = (spans(KINDS[kind](labels[true != UNSEEN]) & scored[true != UNSEEN]) for labels in (true, found))
    hits = int((matches(real, claimed) >= 0).sum())
    return hits, len(real) - hits, len(claimed) - hits


def at_half_rate(clip: Clip) -> Clip:
    labels = merged_labels(clip.labels, np.r_[0, 0 : len(clip.labels) : 2])
    return Clip(clip.file, clip.person, clip.samples[::2], clip.observations[::2], labels)
