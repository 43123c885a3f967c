"""Looks at areas of interest: totals for each trial, and their course over time.

`trials` has `start, stop` and `onset`, the time from which a trial is measured. `areas` holds each
trial's areas, in the gaze's unit. A sample stands for the time that is nearer to it than to any other, so that
results do not depend on the frame rate.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.analysis.areas import Area, AreaTable, RoleAreas, by_role, unplaced_roles
from rtgaze.analysis.choices import Choices, Exclusion, kept, with_exclusions
from rtgaze.analysis.source import Source
from rtgaze.analysis.trials import Trial, cut, trial_table
from rtgaze.core.screen import Screen
from rtgaze.gaze.quality import data_loss

AREA_MEASURES = ("dwell_s", "valid_s", "dwell_share", "fixations", "first_fixation_s", "looking_at_onset")
TOTALS = ("looks_s", "valid_s", "missing_s", "outside_s", "trials")
SIDES = ("left", "right", "away", "blink", "no_face")
MARGIN_DEG = 8.0  # round the screen. Uncalibrated gaze is off by several degrees, and more so up and down.
VERTICAL_MARGIN_DEG = 15.0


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


def sides(samples: pd.DataFrame, screen: Screen | None = None) -> np.ndarray:
    """One of `SIDES` for each sample. Left and right are the participant's own."""
    typical = (screen or Screen(1920, 1080)).or_typical()
    width_cm, height_cm = 2 * typical.centre_px * typical.cm_per_px
    yaw, pitch = np.radians(samples[["gaze_yaw", "gaze_pitch"]].to_numpy().T)
    x, y, z = samples[["head_x", "head_y", "head_z"]].to_numpy().T
    right_cm, down_cm = z * np.tan(yaw) - x, y - z * np.tan(pitch) / np.cos(yaw)
    # A camera is aimed at the face and not level, so its own plane would say little about height. Angles do.
    down_deg = np.degrees(np.arctan2(down_cm - y, z) + np.arctan2(y, z))
    distance_cm = (screen and screen.distance_cm) or z
    beside_deg = np.degrees(np.arctan2(np.abs(right_cm), z) - np.arctan2(width_cm / 2, distance_cm))
    below_deg = down_deg - np.degrees(np.arctan2(height_cm, distance_cm))
    away = (beside_deg > MARGIN_DEG) | (np.maximum(-down_deg, below_deg) > VERTICAL_MARGIN_DEG)
    return np.select(
        [samples["face"] == 0, np.isnan(yaw), away, right_cm > 0], ["no_face", "blink", "away", "right"], "left"
    )


def side_tables(samples: pd.DataFrame, screen: Screen | None, spans: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each unbroken look, and the seconds of each of `SIDES` in each of `spans` (`start, stop`).

    A frame that never came counts as one without a face.
    """
    numbered = samples.filter(["time", "frame"]).assign(side=pd.Categorical(sides(samples, screen), SIDES).codes)
    last_s = samples["time"].iloc[-1] + np.median(np.diff(samples["time"]))
    whole = pd.DataFrame({"start": [samples["time"].iloc[0]], "stop": last_s})
    ((time_s, numbers),) = cut(numbered, whole, ["side"])
    numbers = np.nan_to_num(numbers[:, 0], nan=SIDES.index("no_face")).astype(int)
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    starts_s, stops_s = time_s[firsts], np.r_[time_s[firsts[1:]], last_s]
    looks = pd.DataFrame({"start": starts_s, "stop": stops_s, "side": np.take(SIDES, numbers[firsts])})
    spans = whole if spans.empty else spans
    seconds = [
        np.bincount(numbers[firsts], (stops_s.clip(start, stop) - starts_s.clip(start, stop)), len(SIDES))
        for start, stop in zip(spans["start"], spans["stop"], strict=True)
    ]
    totals = spans.join(pd.DataFrame(seconds, spans.index, [f"{side}_s" for side in SIDES]))
    return {"uncalibrated_looks": looks, "uncalibrated_totals": totals}


def experiment_tables(
    source: Source, trials: Sequence[Trial], fixations: pd.DataFrame, area_table: AreaTable | None, choices: Choices
) -> dict[str, pd.DataFrame]:
    gaze = source.gaze()
    table = trial_table(trials, choices.onset)
    timed = table[table["onset"] < table["stop"]]
    losses = [data_loss(time_s, points) for time_s, points in cut(gaze, timed.assign(start=timed["onset"]))]
    table = table.assign(data_loss=pd.Series(losses, timed.index, float))
    areas: list = area_table.for_trials(trials, source.screen) if area_table else [None] * len(trials)
    table = with_exclusions(
        table, [_judge(*each, choices) for each in zip(table.itertuples(), trials, areas, strict=True)]
    )
    if area_table is None:
        return {"trials": table}

    measures = measure_areas(gaze, fixations, timed, [areas[label] for label in timed.index])
    roles = measure_areas(gaze, fixations, timed, [by_role(areas[label]) for label in timed.index])
    labels = table.drop(columns=["start", "stop", "onset", "data_loss"])
    return {
        "trials": table,
        "area_measures": labels.join(measures, how="inner").reset_index(drop=True),
        "role_measures": labels.join(roles.drop(columns="area"), how="inner").reset_index(drop=True),
        "looks": looks_over_time(
            gaze, kept(table), [areas[label] for label in kept(table).index], choices.bin_ms / 1000
        ),
        "areas": _sizes(areas, source),
    }


def _judge(row: Any, trial: Trial, areas: list[Area] | None, choices: Choices) -> Exclusion:
    if areas == []:
        return Exclusion("no_areas", "no row of the areas table applies to it")
    if areas and (roles := unplaced_roles(trial, areas)):
        return Exclusion("unknown_area", "; ".join(f"{role}={trial.variables[role]} names no area" for role in roles))
    if math.isnan(row.onset):
        return Exclusion("no_onset", f"no marker '{choices.onset}'")
    if row.onset >= row.stop:
        return Exclusion("no_time", "no time between its onset and its end")
    return choices.judge_loss(row.data_loss)


def _sizes(areas: list[list[Area]], source: Source) -> pd.DataFrame:
    """Each distinct area, in pixels."""
    distinct = {(area.name, area.shape, area.box): area for own in areas for area in own}.values()
    rows = [
        (area.name, area.shape, *area.box, area.narrowest_deg(source.screen) if source.has_degrees else math.nan)
        for area in distinct
    ]
    return pd.DataFrame(rows, columns=["area", "shape", "x", "y", "width", "height", "narrowest_deg"])
