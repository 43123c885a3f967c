"""Score a blink flag against the labelled real clips."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rtgaze.calibration.selection import runs
from rtgaze.core.observation import Observation
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blinks import BlinkDetector, Lids, Thresholds
from tools.data import DATA

Clips = Mapping[str, Sequence[Observation | None]]


def read_blinks() -> pd.DataFrame:
    return pd.read_csv(DATA / "blinks" / "labels.csv")


def flag(observations: Sequence[Observation | None], signal: BlinkSignal, limits: Thresholds | None) -> np.ndarray:
    detector = BlinkDetector(signal, limits)
    return np.array([detector.update(n / 30, seen) is Lids.BLINK for n, seen in enumerate(observations)])


def flagged(labels: pd.DataFrame, clips: Clips, signal: BlinkSignal, limits: Thresholds | None = None) -> pd.Series:
    flags = {file: flag(clips[file], signal, limits) for file in labels["file"].unique()}
    return pd.Series([flags[file][frame] for file, frame in labels[["file", "frame"]].to_numpy()], labels.index)


def kappa(labels: pd.DataFrame, flags: pd.Series) -> float:
    true = labels["blink_id"] >= 0
    chance = true.mean() * flags.mean() + (1 - true.mean()) * (1 - flags.mean())
    return float(((true == flags).mean() - chance) / (1 - chance))


def event_f1(labels: pd.DataFrame, flags: pd.Series) -> float:
    """A run of flags may match one blink that it overlaps. Of two blinks that touch, finding one is enough."""
    hits = false = missed = 0
    for _, clip in labels.groupby("file"):
        ids, marks = clip["blink_id"].to_numpy(), flags[clip.index].to_numpy()
        found: set[int] = set()
        for run in (run for run in runs(marks) if marks[run[0]]):
            if new := set(ids[run]) - {-1} - found:
                found.add(min(new))
            else:
                false += 1
        hits += len(found)
        missed += sum(ids[run[0]] >= 0 and not found & set(ids[run]) for run in runs(ids >= 0))
    return 2 * hits / (2 * hits + false + missed)


def scores(labels: pd.DataFrame, flags: pd.Series) -> dict[str, float]:
    return {"event F1": event_f1(labels, flags), "kappa": kappa(labels, flags)}
