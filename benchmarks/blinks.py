"""The live blink flag on real clips, beside a causal EAR detector tuned here: `python -m benchmarks.blinks`."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from rtgaze.core.observation import Observation
from rtgaze.core.settings import BlinkSignal
from rtgaze.events.blinks import THRESHOLDS, Thresholds
from tools.data import DATA
from tools.score.blinks import Clips, flag, flagged, kappa, read_blinks, scores
from tools.score.contenders import Rtgaze
from tools.score.protocols import observe_stills, read_labels
from tools.simulate.people import observe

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
