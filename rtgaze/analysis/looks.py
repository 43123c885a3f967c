"""Looks at areas of interest: for each sample, for each trial, and over time.

Each sample counts from halfway since the one before it until halfway to the next, so results do not depend on the
frame rate. A window is a pair of seconds from each trial's onset. Without one, it runs from the onset to the stop.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rtgaze.analysis.areas import Area, AreaTable, ordered_roles
from rtgaze.analysis.statistics import Window
from rtgaze.analysis.trials import OWN_COLUMNS, TIMING, Trial, cut
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.core.tables import Table

AREA_MEASURES = ("dwell_s", "valid_s", "dwell_share", "fixations", "first_fixation_s", "looking_at_onset")
SECONDS = ["looks_s", "valid_s", "missing_s", "outside_s"]
MAX_BINS = 20_000_000  # rows for one recording
MAX_ROLE_COLUMNS = 50
SIDES = ("left", "right", "away", "blink", "no_face")
MARGIN_DEG = 8.0  # round the screen. Uncalibrated gaze is off by several degrees, and more so up and down.
VERTICAL_MARGIN_DEG = 15.0
# Without a calibration, each side is a place on a line, and two of the places lie in areas.
SIDE_PLACES = {"left": -1.0, "right": 1.0, "away": 9.0}
SIDE_AREAS = pd.DataFrame(
    {"area": ["left", "right"], "shape": "rectangle", "x": [-1, 1], "y": 0, "width": 1, "height": 1}
)


class _Hits(NamedTuple):
    """For each point and each slot of its trial: whether it is inside, and how many areas of the slot are shown."""

    inside: np.ndarray
    shown: np.ndarray


class Looks:
    """Where gaze was at each sample of some trials. Each method returns a table that has the `number` of its trials.

    The samples of all trials lie end to end in flat arrays, so that a study of 20,000 trials takes seconds. A trial's
    areas take its slots 0, 1, 2 and so on in those arrays, and so do its roles.

    Args:
        gaze: A table of `time`, `x` and `y`.
        trials: The trials. Those without an onset or an end are left out.
        areas: Each trial's areas, in the gaze's unit.
        onset: The event from which trials are measured, or None for their start.
        window_s: From when to when after the onset to measure. By default it is up to the trial's stop.
        outside_is_lost: Whether a look at none of the areas counts as missing.
    """

    def __init__(
        self,
        gaze: pd.DataFrame,
        trials: Sequence[Trial],
        areas: Sequence[Sequence[Area]],
        onset: str | None = None,
        window_s: Window | None = None,
        outside_is_lost: bool = False,
    ) -> None:
        start, stop, zero = np.reshape([(t.start, t.stop, t.onset(onset)) for t in trials], (-1, 3)).astype(float).T
        self._window_s = window_s or (0.0, math.inf)
        from_s, to_s = np.maximum(zero + self._window_s[0], start), np.minimum(zero + self._window_s[1], stop)
        (timed,) = np.nonzero(from_s < to_s)
        self._numbers, self._start, self._stop, self._onset = timed + 1, start[timed], stop[timed], zero[timed]
        self._from, self._to = from_s[timed], to_s[timed]
        self._cut_samples(gaze)
        self._assign_slots([trials[n] for n in timed.tolist()], [areas[n] for n in timed.tolist()])
        self._hits = self._locate(self._first, self._time, self._points)
        self._seen: np.ndarray = np.isfinite(self._points.sum(axis=1))
        self._outside = self._seen & ~self._hits["area"].inside.any(axis=1)
        self._valid = self._seen
        if outside_is_lost:
            self._valid, self._outside = self._seen & ~self._outside, np.zeros_like(self._outside)

    def data_loss(self) -> pd.Series:
        """Return the share of each trial's window that has no valid gaze, indexed by the trial's number."""
        lost_s = self._seconds(~self._valid[:, None], np.arange(len(self._from)), self._from, self._to)[:, 0]
        return pd.Series((lost_s / (self._to - self._from)).clip(0, 1).round(9), self._numbers)

    def samples(self) -> pd.DataFrame:
        """Return a row for each sample or lost frame, with its `area` and a column of 1, 0 or NaN for each role."""
        trial, time_s = self._trial, (self._time - self._onset[self._trial]).round(6)
        table = {"number": self._numbers[trial], "time_s": time_s, "in_window": self._in_window(time_s)}
        table |= {"raw_x": self._points[:, 0], "raw_y": self._points[:, 1], "track_loss": (~self._valid).astype("int8")}
        table["area"] = self._names(trial, self._hits["area"].inside)["area"]
        roles = ordered_roles(self._slots["role"]["role"])
        for role in roles if len(roles) <= MAX_ROLE_COLUMNS else ():
            own = self._slots["role"][self._slots["role"]["role"] == role]
            slots = np.full(len(self._start), -1)
            slots[own["trial"]] = own["slot"]
            inside = self._hits["role"].inside[np.arange(len(trial)), slots[trial]]
            table[role_column(role)] = np.where(self._valid & (slots[trial] >= 0), inside, np.nan).astype("float32")
        return pd.DataFrame(table)

    def bins(self, bin_s: float) -> pd.DataFrame:
        """Return a row for each trial, role and bin. One bin begins where the window does.

        It has the `SECONDS`, how many `areas` of the role were shown, and `chance_s`: the seconds that one area would
        get if looks were spread evenly over all that were shown.
        """
        zero = self._onset + self._window_s[0]
        first, last = np.floor(((self._start - zero) / bin_s).round(6)), np.ceil(((self._stop - zero) / bin_s).round(6))
        counts, roles = (last - first).astype(int), self._slots["role"]
        if counts[roles["trial"]].sum() > MAX_BINS:
            raise RtgazeError(f"The trials make over {MAX_BINS} bins. Give a larger `bin_ms=`, or end the trials.")
        trial, steps = np.repeat(np.arange(len(counts)), counts), _ranges(first.astype(int), counts)
        span = trial, zero[trial] + steps * bin_s, zero[trial] + (steps + 1) * bin_s
        inside, shown = self._hits["role"]
        chance = (self._valid & ~self._outside) / np.maximum(shown.sum(axis=1), 1)
        shared = self._seconds(np.column_stack([self._valid, ~self._valid, self._outside, chance]), *span)
        own = roles["trial"].to_numpy()
        rows, slots = (
            _ranges((counts.cumsum() - counts)[own], counts[own]),
            np.repeat(roles["slot"].to_numpy(), counts[own]),
        )
        valid_s, missing_s, outside_s, chance_s = shared[rows].T
        time_s = (self._window_s[0] + (steps[rows] + 0.5) * bin_s).round(6)
        table = {"number": self._numbers[trial[rows]], "role": pd.Categorical(roles["role"]).repeat(counts[own])}
        table |= {"time_s": time_s, "in_window": self._in_window(time_s)}
        table |= {"looks_s": self._seconds(inside, *span)[rows, slots], "valid_s": valid_s, "missing_s": missing_s}
        areas = share(self._seconds(shown, *span)[rows, slots], valid_s + missing_s).round(3)
        return pd.DataFrame(table | {"outside_s": outside_s, "areas": areas, "chance_s": chance_s})

    def measures(self, fixations: pd.DataFrame, kind: str) -> pd.DataFrame:
        """Return the measures that `measure_areas` describes, for each trial and `kind`: `area` or `role`."""
        trials, (inside, shown) = np.arange(len(self._from)), self._hits[kind]
        span = trials, self._from, self._to
        valid_s, dwell_s = self._seconds(self._valid[:, None], *span), self._seconds(inside, *span)
        areas = share(self._seconds(shown, *span), self._seconds(shown > 0, *span)).round(3)

        fixations = fixations.sort_values("start")
        starts, stops = fixations["start"].to_numpy(float), fixations["stop"].to_numpy(float)
        first = np.searchsorted(np.maximum.accumulate(stops), np.minimum(self._from, self._onset), "right")
        counts = np.maximum(np.searchsorted(starts, self._to) - first, 0)
        trial, rows = np.repeat(trials, counts), _ranges(first, counts)
        middle_s = ((starts + stops)[rows] / 2).clip(self._start[trial], np.nextafter(self._stop[trial], -np.inf))
        on = self._locate(np.r_[0, counts.cumsum()], middle_s, fixations[["x", "y"]].to_numpy(float)[rows])[kind].inside
        waits_s = np.where(
            on & (stops[rows] > self._onset[trial])[:, None], (starts[rows] - self._onset[trial])[:, None], np.inf
        )
        count, first_s = np.zeros(dwell_s.shape), np.full(dwell_s.shape, np.inf)
        np.add.at(count, trial, on & (stops[rows] > self._from[trial])[:, None])
        np.minimum.at(first_s, trial, waits_s)
        # A detector may cut a look in two at the onset, so the first sample after it is asked as well.
        (later,) = np.nonzero(self._seen & (self._time >= self._onset[self._trial]))
        own, firsts = np.unique(self._trial[later], return_index=True)
        looking = first_s <= 0
        looking[own] |= inside[later[firsts]]

        first_s[looking | np.isinf(first_s)] = np.nan
        values = np.stack(np.broadcast_arrays(dwell_s, valid_s, share(dwell_s, valid_s), count, first_s, looking), -1)
        values[valid_s[:, 0] == 0] = [math.nan, 0, *[math.nan] * 4]
        slots = self._slots[kind]
        at = slots["trial"].to_numpy(), slots["slot"].to_numpy()
        table = pd.DataFrame({"number": self._numbers[at[0]], **slots.filter(["area", "role"])})
        table = table.join(pd.DataFrame(values[at], columns=AREA_MEASURES))
        return table.assign(areas=areas[at]) if kind == "role" else table

    def place_fixations(self, fixations: pd.DataFrame) -> pd.DataFrame:
        """Return, for the fixations whose middle lies in a trial, their start in `time_s`, their `area` and `role`."""
        middle_s = ((fixations["start"] + fixations["stop"]) / 2).sort_values()
        first = np.searchsorted(middle_s, self._start)
        counts = np.searchsorted(middle_s, self._stop) - first
        trial, rows = np.repeat(np.arange(len(counts)), counts), _ranges(first, counts)
        own = fixations.loc[middle_s.index[rows]]
        hits = self._locate(np.r_[0, counts.cumsum()], middle_s.to_numpy()[rows], own[["x", "y"]].to_numpy(float))
        table = {"number": self._numbers[trial], "time_s": own["start"].to_numpy() - self._onset[trial]}
        return pd.DataFrame(table | self._names(trial, hits["area"].inside), own.index)

    def _cut_samples(self, gaze: pd.DataFrame) -> None:
        spans = pd.DataFrame({"start": self._start, "stop": self._stop})
        times, points, edges = [np.empty(0)], [np.empty((0, 2))], [np.zeros(1)]
        # The trials' times are laid end to end, on one scale that starts at 0.
        self._shift = np.cumsum(self._stop - self._start) - self._stop
        for start, stop, shift, (time_s, own) in zip(
            self._start, self._stop, self._shift, cut(gaze, spans), strict=True
        ):
            if not len(time_s):  # shorter than a frame
                time_s, own = np.array([start]), np.full((1, 2), np.nan)
            times.append(time_s)
            points.append(own)
            edges.append(np.append((time_s[:-1] + time_s[1:]) / 2, stop) + shift)
        self._time, self._points, self._edges = np.concatenate(times), np.concatenate(points), np.concatenate(edges)
        self._first = np.cumsum([len(own) for own in times])
        self._trial = np.repeat(np.arange(len(spans)), np.diff(self._first))

    def _assign_slots(self, trials: Sequence[Trial], areas: Sequence[Sequence[Area]]) -> None:
        named, roles = [], []
        uses: dict[int, tuple[Area, list]] = {}
        for number, (trial, own) in enumerate(zip(trials, areas, strict=True)):
            slots: dict[str, dict[str, int]] = {"area": {}, "role": {}}
            for area in own:
                if area.name not in slots["area"]:
                    named.append((number, len(slots["area"]), area.name, area.role, area.box.width * area.box.height))
                use = [
                    slots[kind].setdefault(key, len(slots[kind]))
                    for kind, key in (("area", area.name), ("role", area.role))
                ]
                uses.setdefault(id(area), (area, []))[1].append((number, *use, trial.onset(area.since)))
            roles += [(number, slot, role) for role, slot in slots["role"].items()]
        self._uses = [(area, np.array(own)) for area, own in uses.values()]
        self._slots = {
            "area": pd.DataFrame(named, columns=["trial", "slot", "area", "role", "size"]).astype(
                {"trial": int, "slot": int}
            ),
            "role": pd.DataFrame(roles, columns=["trial", "slot", "role"]).astype({"trial": int, "slot": int}),
        }

    def _locate(self, first: np.ndarray, time_s: np.ndarray, points: np.ndarray) -> dict[str, _Hits]:
        """The hits by `area` and by `role`. The points of trial n are those from `first[n]` up to `first[n + 1]`."""
        shapes = {
            kind: (len(points), slots["slot"].to_numpy().max(initial=0) + 1) for kind, slots in self._slots.items()
        }
        hits = {kind: _Hits(np.zeros(shape, bool), np.zeros(shape, "int16")) for kind, shape in shapes.items()}
        for area, uses in self._uses:
            trial, *slots = uses[:, :3].astype(int).T
            counts = first[trial + 1] - first[trial]
            rows = _ranges(first[trial], counts)
            own_s = (time_s[rows] - np.repeat(uses[:, 3], counts)).round(6)
            inside, shown = area.contains(points[rows], own_s), area.shown(own_s)
            for own, slot in zip(hits.values(), slots, strict=True):
                own.inside[rows, np.repeat(slot, counts)] |= inside
                own.shown[rows, np.repeat(slot, counts)] += shown
        return hits

    def _names(self, trial: np.ndarray, inside: np.ndarray) -> dict[str, Any]:
        """The `area` and `role` of each point. Where areas overlap, they are those of the smallest."""
        slots = self._slots["area"]
        at = slots["trial"].to_numpy(), slots["slot"].to_numpy()
        sizes, rows = np.zeros((2, len(self._start), inside.shape[1]))
        sizes[at], rows[at] = slots["size"], slots.index
        smallest = np.where(inside, sizes[trial], np.inf).argmin(axis=1)
        found = np.where(inside.any(axis=1), rows[trial, smallest], -1).astype(int)
        return {name: pd.Categorical([*slots[name], ""]).take(found) for name in ("area", "role")}

    def _seconds(self, weights: np.ndarray, trial: np.ndarray, from_s: np.ndarray, to_s: np.ndarray) -> np.ndarray:
        """(m, k) integrals over m spans of time in those trials, of (n, k) weights, one row for each sample."""
        totals = np.vstack([np.zeros(weights.shape[1]), np.cumsum(weights * np.diff(self._edges)[:, None], axis=0)])
        ends = np.clip([from_s, to_s], self._start[trial], self._stop[trial]) + self._shift[trial]
        return (
            np.column_stack([np.diff(np.interp(ends, self._edges, total), axis=0)[0] for total in totals.T])
            .round(9)
            .clip(0)
        )

    def _in_window(self, time_s: np.ndarray) -> np.ndarray:
        return ((time_s >= self._window_s[0]) & (time_s < self._window_s[1])).astype("int8")


def measure_areas(
    gaze: pd.DataFrame,
    fixations: pd.DataFrame,
    trials: pd.DataFrame,
    areas: Table | Sequence[Sequence[Area]],
    screen: Screen | None = None,
    window_s: Window | None = None,
) -> pd.DataFrame:
    """Measure the looks at each area in each trial.

    Args:
        gaze: A table of `time`, `x` and `y`.
        fixations: A table of `start`, `stop`, `x` and `y`.
        trials: A table of `start`, `stop`, and optionally `onset` and variables, such as `cut_trials` returns.
        areas: A table of areas, or each trial's list of them.
        screen: Needed for areas that are not in the gaze's own unit.
        window_s: From when to when after the onset to measure. By default it is up to the trial's stop.

    Returns:
        A row for each trial and `area`, with the trial's index and the area's `role`. `dwell_s` is the time of the
        samples inside, and `dwell_share` is its part of `valid_s`. The count of `fixations` includes one that was under
        way when the window began. `first_fixation_s` is the wait from the onset to the first one. It is NaN if there
        was none, or if the participant was already `looking_at_onset`. A trial without any gaze has no measures.

    Raises:
        RtgazeError: A table cannot be meant as it stands.
    """
    table = _looks(gaze, trials, areas, screen, window_s).measures(fixations, "area")
    return table.set_axis(trials.index[table.pop("number") - 1])


def looks_over_time(
    gaze: pd.DataFrame,
    trials: pd.DataFrame,
    areas: Table | Sequence[Sequence[Area]],
    bin_s: float = 0.05,
    screen: Screen | None = None,
) -> pd.DataFrame:
    """Sum the looks at each role over trials, in bins of `bin_s` seconds.

    `gaze`, `trials`, `areas` and `screen` are as for `measure_areas`.

    Returns:
        A row for each `condition`, `role` and `time_s`, which is a bin's centre after the onset. Its other columns
        are those of `looks.csv`.
    """
    bins = _looks(gaze, trials, areas, screen, None).bins(bin_s)
    conditions = trials.reindex(columns=["condition"])["condition"].astype(object).fillna("").to_numpy()
    return pool_bins(bins.assign(condition=conditions[bins["number"] - 1]), ["condition"])


def pool_bins(bins: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Sum the bins of single trials, for each group of the columns `by`, each `role` and each `time_s`.

    Returns:
        The seconds: `looks_s` lay in an area of the role and `outside_s` in no area, both are part of `valid_s`, and
        `missing_s` is the rest. `trials` says how many reached the bin and had the role. `proportion` is `looks_s` over
        `valid_s`, and `per_area` is that divided by the role's `areas`. `chance` is what one area would get if the
        looks at areas were spread evenly.
    """
    keys = [*by, "role", "time_s", "in_window"]
    groups = bins.assign(areas=bins["areas"] * bins["valid_s"]).groupby(keys, observed=True)
    sums = groups[[*SECONDS, "areas", "chance_s"]].sum()
    table = sums[SECONDS].assign(trials=groups.size(), proportion=share(sums["looks_s"], sums["valid_s"]))
    table = table.assign(areas=share(sums["areas"], sums["valid_s"]), per_area=share(sums["looks_s"], sums["areas"]))
    table = table.assign(chance=share(sums["chance_s"], sums["valid_s"])).reset_index()
    return table.astype(dict.fromkeys(table.select_dtypes("category"), str))


def bin_samples(
    samples: pd.DataFrame,
    roles: Sequence[str],
    bin_s: float = 0.05,
    window_s: Window | None = None,
    outside_is_lost: bool = False,
    max_missing: float = 0.3,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Bin samples that are already sorted into areas, as eyetrackingR takes them, and exclude trials with too few.

    Args:
        samples: A table of `participant`, `trial` or `trial_id`, `time_s` from the onset, optionally `track_loss`, and
            the `roles`. Samples come at an even rate, and lost ones have rows too.
        roles: The columns that say by 1 or 0 whether a sample is in an area.
        bin_s: The width of the bins. One begins where the window does.
        window_s: Only these samples are used. By default all are.
        outside_is_lost: Whether a look at none of the roles counts as missing.
        max_missing: A trial that has lost more than this share of its samples is excluded.

    Returns:
        Two tables. The first has a row for each kept trial, `role` and bin, with `time_s`, `looks_s`, `valid_s` and
        `proportion`. The second has every trial, with its `data_loss` and whether it is `kept`. Both have the columns
        that never change within a trial.

    Raises:
        RtgazeError: A column is missing, the window is empty, or a trial has two samples at one time.
    """
    keys = ["participant", "trial_id" if "trial_id" in samples else "trial"]
    if missing := [name for name in (*keys, "time_s", *roles) if name not in samples]:
        raise RtgazeError(f"The samples have no column {missing[0]}. Add it, or rename the one that holds it.")
    if samples.duplicated([*keys, "time_s"]).any():
        raise RtgazeError("A trial has two samples at one time. Give each trial of a participant its own name.")
    samples = samples[samples["time_s"].round(6).between(*window_s, inclusive="left")] if window_s else samples
    if samples.empty:
        raise RtgazeError("No sample lies in the window. Give `window_s=` in seconds, on the scale of time_s.")
    samples = samples.sort_values([*keys, "time_s"], ignore_index=True)
    flags = samples[list(roles)].astype(float)
    valid = flags.notna().any(axis=1) & (samples.reindex(columns=["track_loss"])["track_loss"].astype(float) != 1)
    valid &= (flags == 1).any(axis=1) | (not outside_is_lost)
    groups = samples.groupby(keys, observed=True)
    steady = [
        name
        for name, most in groups.nunique().max().items()
        if most <= 1 and name not in (*roles, "track_loss", "time_s")
    ]
    number = groups.ngroup().rename("row")
    trials = groups[steady].first().reset_index().assign(data_loss=(~valid).groupby(number).mean())
    trials["kept"] = trials["data_loss"].round(9) <= max_missing

    zero_s, period_s = window_s[0] if window_s else 0.0, groups["time_s"].diff().median()
    time_s = (zero_s + bin_s * (((samples["time_s"] - zero_s) / bin_s).round(6) // 1 + 0.5)).round(6)
    parts = {r: pd.DataFrame({"looks_s": valid & (flags[r] == 1), "valid_s": valid & flags[r].notna()}) for r in roles}
    sums = pd.concat({r: part.groupby([number, time_s]).sum() * period_s for r, part in parts.items()}, names=["role"])
    bins = trials.loc[trials["kept"], [*keys, *steady]].join(sums.reset_index(["role", "time_s"]), how="inner")
    return bins.assign(proportion=share(bins["looks_s"], bins["valid_s"])).reset_index(drop=True), trials


def share(part: Any, whole: Any) -> Any:
    """Return `part` over `whole`, and NaN where the whole is nothing."""
    return part / np.where(whole > 0, whole, np.nan)


def role_column(role: str) -> str:
    """Return the name of a role's column in the table of samples."""
    return f"role_{role}" if role in (*OWN_COLUMNS, "session", "condition") or not role[:1].isalpha() else role


def sides(samples: pd.DataFrame, screen: Screen | None = None) -> np.ndarray:
    """Return one of `SIDES` for each uncalibrated sample. The camera must be above the screen's middle."""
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
        [samples["blink"] == 1, np.isnan(yaw), away, right_cm > 0], ["blink", "no_face", "away", "right"], "left"
    )


def side_tables(samples: pd.DataFrame, screen: Screen | None, spans: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each unbroken look to a side, and the seconds of each of `SIDES` in each of `spans` (`start`, `stop`).

    Left and right are the participant's own. A frame that never came counts as one without a face.
    """
    numbered = samples.filter(TIMING).assign(side=pd.Categorical(sides(samples, screen), SIDES).codes)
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


def _looks(
    gaze: pd.DataFrame, table: pd.DataFrame, areas: Any, screen: Screen | None, window_s: Window | None
) -> Looks:
    trials = []
    for number, row in enumerate(table.rename(columns=lambda name: str(name).casefold()).to_dict("records"), 1):
        variables = {key: "" if pd.isna(value) else str(value) for key, value in row.items()}
        events = {"onset": row["start"]} | {key: value for key, value in row.items() if isinstance(value, int | float)}
        trials.append(Trial(variables.get("trial", str(number)), row["start"], row["stop"], variables, events))
    placed = areas if isinstance(areas, list | tuple) else AreaTable(areas).for_trials(trials, screen)
    return Looks(gaze, trials, placed, "onset", window_s)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of those starts and lengths, end to end."""
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
