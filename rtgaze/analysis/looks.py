"""Looks at areas of interest: totals for each trial, and their course over time.

`trials` has `start, stop` and `onset`, the time from which a trial is measured. `areas` holds each
trial's areas, in the gaze's unit. A sample stands for the time that is nearer to it than to any other, so that
results do not depend on the frame rate.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rtgaze.analysis.areas import Area, RoleAreas, by_role
from rtgaze.analysis.windows import cut

AREA_MEASURES = ("dwell_s", "valid_s", "dwell_share", "fixations", "first_fixation_s", "looking_at_onset")
TOTALS = ("looks_s", "valid_s", "missing_s", "outside_s", "trials")


def measure_areas(
    gaze: pd.DataFrame, fixations: pd.DataFrame, trials: pd.DataFrame, areas: Sequence[Sequence[Area | RoleAreas]]
) -> pd.DataFrame:
    """One row for each trial and area, from the onset to the trial's stop, indexed by the trial's label.

    `dwell_s` is the time of the samples inside, and `dwell_share` its part of `valid_s`. Of the `fixations`
    (`start, stop, x, y`, by start), the count includes one under way at the onset, which sets
    `looking_at_onset`; `first_fixation_s` is the wait for the first to begin after it, NaN if none did.
    A trial without any gaze has no measures.
    """
    starts, stops, places = (
        fixations["start"].to_numpy(),
        fixations["stop"].to_numpy(),
        fixations[["x", "y"]].to_numpy(),
    )
    latest_stops = np.maximum.accumulate(stops)
    windows = cut(gaze, trials.assign(start=trials["onset"]))
    labels, rows = [], []
    for trial, own_areas, (time_s, points) in zip(trials.itertuples(), areas, windows, strict=True):
        durations_s = np.diff(_edges_s(time_s, trial.onset, trial.stop))
        valid_s = durations_s[np.isfinite(points).all(axis=1)].sum()
        during = np.arange(np.searchsorted(latest_stops, trial.onset), np.searchsorted(starts, trial.stop))
        during = during[stops[during] > trial.onset]
        for area in own_areas:
            dwell_s = durations_s[area.contains(points)].sum()
            waits_s = starts[during][area.contains(places[during])] - trial.onset
            first_s = min(waits_s[waits_s > 0], default=math.nan)
            measures = [math.nan, 0.0, *[math.nan] * 4]
            if valid_s:
                measures = [dwell_s, valid_s, dwell_s / valid_s, len(waits_s), first_s, float((waits_s <= 0).any())]
            labels.append(trial.Index)
            rows.append([area.name, area.role, *measures])
    table = pd.DataFrame(rows, labels, ["area", "role", *AREA_MEASURES])
    return table.astype(dict.fromkeys(AREA_MEASURES, float))


def looks_over_time(
    gaze: pd.DataFrame, trials: pd.DataFrame, areas: Sequence[Sequence[Area]], bin_s: float
) -> pd.DataFrame:
    """Seconds summed by the trials' `condition`, the areas' `role` and `time_s`, a bin's centre after the onset.

    `looks_s` lay in an area of the role, and `outside_s` in no area; both are part of `valid_s`, and `missing_s`
    is the rest. Only trials with that role count, and `trials` says how many reached the bin.
    """
    parts = defaultdict(list)
    for trial, own_areas, (time_s, points) in zip(trials.itertuples(), areas, cut(gaze, trials), strict=True):
        edges = ((_edges_s(time_s, trial.start, trial.stop) - trial.onset) / bin_s).round(6)  # in bins
        borders = np.arange(math.floor(edges[0]), math.ceil(edges[-1]) + 1)
        valid = np.isfinite(points).all(axis=1)
        inside = {role.name: role.contains(points) for role in by_role(own_areas)}
        outside = valid & ~np.any([*inside.values()], axis=0)
        for role, looks in inside.items():
            seconds = [bin_s * _binned(flags, edges, borders) for flags in (looks, valid, ~valid, outside)]
            parts[trial.condition, role].append(np.column_stack([borders[:-1], *seconds]))
    rows = []
    for (condition, role), blocks in parts.items():
        bins = pd.DataFrame(np.vstack(blocks)).groupby(0)
        totals = bins.sum().assign(trials=bins.size())
        rows += [(condition, role, round((number + 0.5) * bin_s, 6), *n) for number, *n in totals.itertuples()]
    return with_proportion(pd.DataFrame(rows, columns=["condition", "role", "time_s", *TOTALS]))


def with_proportion(totals: pd.DataFrame) -> pd.DataFrame:
    """`proportion` is `looks_s` over `valid_s`, and NaN for a bin with nothing valid."""
    return totals.assign(proportion=totals["looks_s"] / totals["valid_s"].where(totals["valid_s"] > 0))


def _edges_s(time_s: np.ndarray, start: float, stop: float) -> np.ndarray:
    """(n + 1,) the limits of the times that n samples stand for."""
    return np.r_[start, (time_s[:-1] + time_s[1:]) / 2, stop][: len(time_s) + 1]


def _binned(flags: np.ndarray, edges: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """How much of each bin the flagged samples cover."""
    return np.diff(np.interp(borders, edges, np.r_[0, np.cumsum(flags * np.diff(edges))])).round(9)
