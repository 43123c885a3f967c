"""The live blink flag on real clips, beside a causal EAR detector tuned here: `python -m benchmarks.blinks`."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.cohort import observe
from benchmarks.contenders import Rtgaze
from benchmarks.data import DATA
from benchmarks.protocols import observe_stills, read_labels
from rtgaze.events.blinks import THRESHOLDS, BlinkDetector, Lids, Thresholds
from rtgaze.gaze.selection import runs
from rtgaze.observation import Observation
from rtgaze.settings import BlinkSignal

Clips = Mapping[str, Sequence[Observation | None]]

STILL_FRAMES = 3
# Every mix of start, restless, end and hold_s.
TRIED: dict[BlinkSignal, list[tuple[float, ...]]] = {
    "network": [(0.15, 0.25, 0.35), (4, 7, 10), (0.1, 0.2, 0.3), (0.05, 0.08)],
    "ear": [(0.06, 0.09, 0.12, 0.15), (0, 4), (0.0, 0.1, 0.2, 0.35), (0.02, 0.05, 0.08)],
}
GRIDS = {
    signal: [Thresholds._make((*mix, *THRESHOLDS[signal][4:])) for mix in product(*values)]
    for signal, values in TRIED.items()
}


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


def bottom_row_flags(
    stills: pd.DataFrame,
    observations: Sequence[Observation | None],
    limits: Thresholds | None = None,
    first: bool = False,
) -> list[bool]:
    """For each still of the bottom row, whether it is flagged in a video that shows the rest of its sitting first.

    With `first` the rest of the bottom row is left out, so that this is the person's first look so far down.
    """
    flags = []
    for _, sitting in stills.groupby("sitting"):
        bottom = sitting.index[sitting["y"] > 0.8 * sitting["screen_h"]]
        for last in bottom:
            video = [
                observations[i]
                for i in (*sitting.index.drop(bottom if first else last), last)
                for _ in range(STILL_FRAMES)
            ]
            flags.append(flag(video, "network", limits)[-1])
    return flags


def scores(labels: pd.DataFrame, flags: pd.Series) -> dict[str, float]:
    return {"event F1": event_f1(labels, flags), "kappa": kappa(labels, flags)}


def report(labels: pd.DataFrame, clips: Clips) -> None:
    rows = {}
    for signal, grid in GRIDS.items():
        rows[f"{signal}, as shipped"] = scores(labels, flagged(labels, clips, signal))
        tried = [flagged(labels, clips, signal, limits) for limits in grid]
        rows[f"{signal}, tuned on all"] = scores(labels, max(tried, key=lambda flags: kappa(labels, flags)))
        held_out = []
        for _, person in labels.groupby("person"):
            others = labels.drop(person.index)
            held_out.append(tried[np.argmax([kappa(others, flags[others.index]) for flags in tried])][person.index])
        rows[f"{signal}, tuned on the other people"] = scores(labels, pd.concat(held_out).sort_index())
    print(pd.DataFrame(rows).T.round(3))


def main() -> None:
    labels, stills = read_blinks(), read_labels()
    report(labels, {file: observe(DATA / "blinks" / file) for file in labels["file"].unique()})
    observations = observe_stills(Rtgaze(stills=True), stills)
    for first, before in ((False, "the rest of their sitting"), (True, "the other rows alone")):
        flags = bottom_row_flags(stills, observations, first=first)
        print(f"Bottom-row stills flagged after {before}: {sum(flags)} of {len(flags)} ({np.mean(flags):.1%}).")


if __name__ == "__main__":
    main()
