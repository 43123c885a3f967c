"""Statistics of looks over time: means in a window, a cluster permutation test, and the first detectable difference.

Each function takes a table of `bins` from any tracker, such as `trial_bins`, `looks` or the result of `bin_samples`.
It has `participant`, the bin's centre in `time_s`, and either `looks_s` and `valid_s` or a `proportion`. Rows of a
participant that share a bin are pooled. A window is a pair of seconds. Without one, all bins are used or, if the table
has that column, those that are `in_window`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from rtgaze.core.errors import RtgazeError

MIN_PARTICIPANTS = 3
ALPHA = 0.05
BATCH = 250  # resamples at a time, which bounds the memory
LARGEST_T = 100.0  # where every participant has the same value, t would be infinite
CLUSTER_COLUMNS = ["start_s", "stop_s", "summed_t", "p"]
Window = tuple[float, float]


class _Curves(NamedTuple):
    """Two sets of curves: a row of `values` for each participant, and a column for each bin.

    Within participants, the rows are differences and `first` is None. Between them, the `first` rows are one group.
    """

    values: np.ndarray
    first: int | None
    edges_s: np.ndarray

    @property
    def groups(self) -> list[np.ndarray]:
        rows = np.arange(len(self.values))
        return [rows] if self.first is None else [rows[: self.first], rows[self.first :]]

    @property
    def critical_t(self) -> float:
        return float(scipy.stats.t.ppf(1 - ALPHA / 2, len(self.values) - len(self.groups)))


def window_means(
    bins: pd.DataFrame, by: Sequence[str] = ("condition", "role"), window_s: Window | None = None
) -> pd.DataFrame:
    """Average the share of looks in a window: within each trial, then over trials, then over participants.

    Args:
        bins: The table of bins. Its trials are told apart by `trial_id` or `trial`.
        by: The columns that make the groups. With `time_s` among them, the result is a time course.
        window_s: The first and the last second of the time to use.

    Returns:
        A row for each group, with the `mean`, its 95% interval over participants from `ci_low` to `ci_high` (Student's
        t), and the number of `participants`.

    Raises:
        RtgazeError: A column is missing, or the window holds no bin.
    """
    people = ["participant", *by]
    bins = _within(bins, window_s, by)
    trial = [name for name in ("trial_id", "trial") if name in bins and name not in by][:1]
    shares = _shares(bins, [*people, *trial]).groupby(people, observed=True).mean()
    groups = shares.groupby(list(by), observed=True)
    mean, count = groups.mean(), groups.count()
    margin = groups.sem() * scipy.stats.t.ppf(1 - ALPHA / 2, count - 1)
    columns = {"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "participants": count}
    return pd.DataFrame(columns).reset_index()


def cluster_test(
    bins: pd.DataFrame,
    compare: str = "condition",
    levels: Sequence[Any] | None = None,
    *,
    role: str | None = None,
    window_s: Window | None = None,
    threshold: float | None = None,
    permutations: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Test whether two curves differ anywhere in the window, by cluster permutation (Maris and Oostenveld 2007).

    Each bin gets a t value: paired if participants have both levels, and Welch's if they have one each. A cluster is a
    run of bins beyond the threshold on the same side. Its summed t is compared with the largest that chance gives.
    A small p says that the curves differ. It does not say that the effect begins or ends at the cluster's edges.

    Args:
        bins: The table of bins.
        compare: The column whose levels are compared. With `role`, shares are per area.
        levels: The two levels. A positive t means that the first has more looks. By default they are the column's only
            two, in sorted order.
        role: The role whose looks are compared, if the table has several.
        window_s: The first and the last second of the time to use.
        threshold: The t beyond which a bin joins a cluster. By default that is a two-sided p of 0.05.
        permutations: How many to draw. If fewer exist, all are used.
        seed: The same seed gives the same result.

    Returns:
        A row for each cluster, with `start_s`, `stop_s`, `summed_t` and a two-sided `p`. It is empty if there is none.

    Raises:
        RtgazeError: The table has not got two such curves from at least three participants each.
    """
    curves = _curves(bins, compare, levels, role, window_s)
    limit = curves.critical_t if threshold is None else threshold
    observed = _t(*(curves.values[rows] for rows in curves.groups))
    clusters = [
        (curves.edges_s[run.start], curves.edges_s[run.stop], observed[run].sum())
        for sign in (1, -1)
        for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(sign * observed > limit)[0])
    ]
    if not clusters:
        return pd.DataFrame(columns=CLUSTER_COLUMNS, dtype=float)

    def largest_sum(*drawn: np.ndarray, axis: int) -> np.ndarray:
        if curves.first is None:  # each participant's difference keeps or changes its sign
            t = _t(drawn[0][..., None] * curves.values)
        else:
            t = _t(*(curves.values[rows.astype(int)] for rows in drawn))
        return np.maximum(*(_running_sums(side * (side > limit)).max(axis=-1) for side in (t, -t)))

    null = scipy.stats.permutation_test(
        [np.ones(len(curves.values))] if curves.first is None else curves.groups,
        largest_sum,
        permutation_type="samples" if curves.first is None else "independent",
        vectorized=True,
        n_resamples=permutations,
        batch=BATCH,
        random_state=np.random.default_rng(seed),
    ).null_distribution
    own = int(len(null) == permutations)  # a random draw lacks the observed arrangement, which counts too
    rows = [(*c, ((null >= abs(c[2]) * (1 - 1e-9)).sum() + own) / (len(null) + own)) for c in sorted(clusters)]
    return pd.DataFrame(rows, columns=CLUSTER_COLUMNS, dtype=float)


def first_difference(
    bins: pd.DataFrame,
    compare: str = "condition",
    levels: Sequence[Any] | None = None,
    *,
    role: str | None = None,
    window_s: Window | None = None,
    min_duration_s: float = 0.2,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Any]:
    """Find when a difference between two curves can first be detected, with a bootstrap over participants.

    That is the start of the first run of bins in which t tests give p under 0.05 on the same side. It comes later than
    a gradual effect begins, and later still with fewer data. Ask for it only where `cluster_test` finds a difference,
    since such a run also arises by chance.

    `bins`, `compare`, `levels`, `role`, `window_s` and `seed` are as for `cluster_test`.

    Args:
        min_duration_s: How long the run must last.
        resamples: How many times the participants are drawn again.

    Returns:
        `first_difference_s`, its 95% percentile interval from `ci_low_s` to `ci_high_s`, the share of the resamples
        in which one was `found`, the `design` (`within` or `between`) and the number of `participants`. A time is NaN
        if it does not lie in the window.

    Raises:
        RtgazeError: As `cluster_test` does.
    """
    curves = _curves(bins, compare, levels, role, window_s)
    starts_s = np.r_[curves.edges_s[:-1], math.nan]
    length, never = max(math.ceil(round(min_duration_s / np.diff(curves.edges_s)[0], 6)), 1), len(starts_s) - 1

    def first_bin(drawn: Sequence[np.ndarray], sign: int) -> np.ndarray:
        t = _t(*(curves.values[rows.astype(int)] for rows in drawn))
        long_enough = _running_sums(sign * t > curves.critical_t) >= length
        return np.where(long_enough.any(axis=-1), long_enough.argmax(axis=-1) - length + 1, never)

    first, sign = min((int(first_bin(curves.groups, sign)), sign) for sign in (1, -1))
    rng = np.random.default_rng(seed)
    draws = [
        first_bin([rng.choice(rows, (min(BATCH, resamples - done), len(rows))) for rows in curves.groups], sign)
        for done in range(0, resamples, BATCH)
    ]
    ends = np.quantile(found := np.concatenate(draws), [ALPHA / 2, 1 - ALPHA / 2], method="inverted_cdf")
    low_s, high_s = starts_s[ends.astype(int) if first < never else [never, never]].tolist()
    return {
        "first_difference_s": float(starts_s[first]),
        "ci_low_s": low_s,
        "ci_high_s": high_s,
        "found": float((found < never).mean()),
        "design": "within" if curves.first is None else "between",
        "participants": len(curves.values),
    }


def _within(bins: pd.DataFrame, window_s: Window | None, columns: Sequence[str]) -> pd.DataFrame:
    measures = ["looks_s", "valid_s"] if "looks_s" in bins else ["proportion"]
    if missing := [c for c in ("participant", *columns, *measures, *["time_s"] * bool(window_s)) if c not in bins]:
        raise RtgazeError(f"The table has no column {missing[0]}. Add it, or rename the one that holds it.")
    if "model" in bins and "model" not in columns and bins["model"].nunique() > 1:
        raise RtgazeError("The table holds the results of several models. Select the rows of one.")
    if window_s:
        bins = bins[bins["time_s"].between(*window_s, inclusive="left")]
    elif "in_window" in bins:
        bins = bins[bins["in_window"] == 1]
    if bins.empty:
        raise RtgazeError("No bin lies in the window. Give `window_s=` in seconds, on the scale of time_s.")
    return bins


def _shares(bins: pd.DataFrame, keys: list[str], per_area: bool = False) -> pd.Series:
    """The share of looks in each group of `keys`, weighed by valid time where the table has that."""
    valid = bins["valid_s"] if "looks_s" in bins else bins["proportion"].notna()
    parts = {"looks": bins["looks_s" if "looks_s" in bins else "proportion"], "valid": valid}
    if per_area and "areas" in bins:
        parts["valid"] = valid * bins["areas"]
    # Read from a file, an empty condition is NaN, and pandas would drop its rows.
    groups = [bins[key].astype(object).fillna("") if bins[key].hasnans else bins[key] for key in keys]
    sums = pd.DataFrame(parts).groupby(groups, observed=True).sum()
    return sums["looks"] / sums["valid"].where(sums["valid"] > 0)


def _curves(
    bins: pd.DataFrame, compare: str, levels: Sequence[Any] | None, role: str | None, window_s: Window | None
) -> _Curves:
    bins = _within(bins, window_s, [compare, *["role"] * (role is not None), "time_s"])
    roles = bins["role"].unique().tolist() if "role" in bins and compare != "role" else [role]
    if role not in roles and (role is not None or len(roles) > 1):
        raise RtgazeError(f"Say whose looks to compare: give `role=` one of {', '.join(map(str, roles))}.")
    if len(roles) > 1:
        bins = bins[bins["role"] == role]
    present = sorted(bins[compare].dropna().unique().tolist())
    levels = present if levels is None else list(levels)
    if len(set(levels)) != 2 or len(levels) != 2 or not set(levels) <= set(present):
        raise RtgazeError(f"Give `levels=` two of the values of {compare}: {', '.join(map(repr, present[:12]))}.")
    shares = _shares(bins[bins[compare].isin(levels)], [compare, "participant", "time_s"], compare == "role")
    table = shares.unstack("time_s").sort_index(axis=1)
    centres_s = table.columns.to_numpy(float)
    steps_s = np.diff(centres_s)
    if not len(steps_s) or np.ptp(steps_s) > 0.1 * steps_s.min():
        raise RtgazeError("The test needs two or more bins at even steps of time_s. Make them with `bin_samples`.")
    edges_s = (np.r_[centres_s, centres_s[-1] + steps_s[-1]] - steps_s.mean() / 2).round(6)
    a, b = (table.loc[level].dropna(how="all") for level in levels)
    both = a.index.intersection(b.index)
    if (len(both) or min(len(a), len(b))) < MIN_PARTICIPANTS:
        counts = f"{len(both)} have both" if len(both) else f"they have {len(a)} and {len(b)}"
        raise RtgazeError(
            f"To compare {levels[0]} with {levels[1]} takes at least {MIN_PARTICIPANTS} participants, and {counts}."
        )
    if len(both):
        return _Curves((a.loc[both] - b.loc[both]).to_numpy(float), None, edges_s)
    return _Curves(np.vstack([a, b]), len(a), edges_s)


def _t(*groups: np.ndarray) -> np.ndarray:
    """The t of one group against zero, or Welch's of two, over the participants of (..., participants, bins) arrays.

    It is 0 in a bin with too few. SciPy's own tests take a hundred times as long once a value is missing.
    """
    difference, variance, enough = 0.0, 0.0, True
    for sign, values in zip((1, -1), groups, strict=False):
        count = np.isfinite(values).sum(axis=-2)
        mean = np.nansum(values, axis=-2) / np.maximum(count, 1)
        squares = np.nansum((values - mean[..., None, :]) ** 2, axis=-2)
        difference, variance = difference + sign * mean, variance + squares / np.maximum(count * (count - 1), 1)
        enough = enough & (count >= MIN_PARTICIPANTS)
    return enough * np.clip(difference / np.maximum(np.sqrt(variance), 1e-9), -LARGEST_T, LARGEST_T)


def _running_sums(values: np.ndarray) -> np.ndarray:
    """Cumulative sums of values that are not negative, along the last axis. Each zero starts them again."""
    sums = values.cumsum(axis=-1)
    return sums - np.maximum.accumulate(sums * (values == 0), axis=-1)
