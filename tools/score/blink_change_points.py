"""Score the change-point blink analyser against labelled clips."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

import rtgaze
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blink_change_points import find_blinks, openness
from tools.data import DATA

Finder = Callable[[pd.DataFrame, BlinkSignal], list[tuple[int, int]]]  # first and last frames


def tracked(files: list[str] | None = None) -> pd.DataFrame:
    """Each frame's sample with its label, for all clips or some."""
    labels = pd.read_csv(DATA / "blinks" / "labels.csv")
    clips = [rtgaze.track(DATA / "blinks" / name).assign(file=name) for name in files or labels["file"].unique()]
    return pd.concat(clips).merge(labels[["file", "frame", "blink_id"]], how="left")


def ours(clip: pd.DataFrame, signal: BlinkSignal) -> list[tuple[int, int]]:
    time_s = clip["time"].to_numpy()
    spans = np.searchsorted(time_s, find_blinks(time_s, openness(clip, signal).to_numpy()).to_numpy() - 0.005)
    return [(first, end - 1) for first, end in spans]


def score(frames: pd.DataFrame, signal: BlinkSignal, find: Finder = ours) -> dict[str, float]:
    found = missed = false = 0
    errors, flags = [], []
    for _, clip in frames.groupby("file", sort=False):
        ids, flagged = clip["blink_id"].fillna(-1).to_numpy(), np.zeros(len(clip), bool)
        spans = {n: np.flatnonzero(ids == n)[[0, -1]] for n in np.unique(ids[ids >= 0])}
        matched = set()
        for first, last in find(clip, signal):
            flagged[first : last + 1] = True
            if free := [n for n in spans if n in ids[first : last + 1] and n not in matched]:
                matched.add(free[0])
                errors.append((first, last) - spans[free[0]])
            false += not free and clip["blink_id"].iloc[first : last + 1].notna().mean() > 0.5
        found += len(matched)
        touching = {n for n, (first, last) in spans.items() if matched & {*ids[max(first - 1, 0) : last + 2]}}
        missed += len(set(spans) - touching)
        flags.append(np.c_[ids >= 0, flagged][clip["blink_id"].notna()])
    onset_ms, end_ms = 1000 / 30 * np.median(errors, axis=0)
    return {
        "found": found,
        "missed": missed,
        "false": false,
        "F1": 2 * found / (2 * found + missed + false),
        "kappa": cohen_kappa_score(*np.vstack(flags).T),
        "median onset error, ms": onset_ms,
        "median end error, ms": end_ms,
    }
