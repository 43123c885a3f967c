"""Cut samples into spans of time, so that a frame that never came counts as missing."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import median_filter

from rtgaze.errors import RtgazeError
from rtgaze.gaze.precision import known

# The frame period is a running median, since auto-exposure changes the rate within a recording.
PERIOD_SAMPLES = 15
# In periods. Above the 1.5 that cameras reach whose frames arrive on a 16 ms grid.
GAP = 1.75
MAX_LOST_FRAMES = 2_000_000  # in one span: 18 hours at 30 Hz


def cut(
    samples: pd.DataFrame, spans: pd.DataFrame, columns: Sequence[str] = ("x", "y")
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each row of `spans`, the (n,) times from `start` up to `stop`, and the (n, k) `columns`.

    Frames that were dropped, or that lie beyond the samples' ends, are filled in as rows of NaN.
    """
    time_s, values = samples["time"].to_numpy(float), samples[list(columns)].to_numpy(float)
    if len(time_s) < 2 or not (np.diff(time_s) > 0).all():
        raise RtgazeError("The samples' times do not rise from row to row. Give one recording, in order.")
    periods_s = median_filter(np.diff(time_s), PERIOD_SAMPLES, mode="mirror")
    for start, stop in zip(spans["start"], spans["stop"], strict=True):
        if not start < stop:
            raise RtgazeError(f"A trial runs from {start:g} to {stop:g} s. Give its start before its stop.")
        first, last = np.searchsorted(time_s, [start, stop])
        period_s = periods_s.take(np.arange(first - 1, last), mode="clip")
        before = max(time_s[first - 1] if first else -np.inf, start - period_s[0])
        after = min(time_s[last] if last < len(time_s) else np.inf, stop + period_s[-1])
        edges_s = np.r_[before, time_s[first:last], after]
        steps = np.diff(edges_s) / period_s
        if steps.sum() - len(steps) > MAX_LOST_FRAMES:
            raise RtgazeError(
                f"Over {MAX_LOST_FRAMES} frames are missing from {start:g} to {stop:g} s. Check the times."
            )
        places = np.r_[0, np.cumsum(np.where(steps > GAP, steps.round(), 1))].astype(int)
        filled_s = np.interp(np.arange(places[-1] + 1), places, edges_s)
        filled = np.full((len(filled_s), len(columns)), np.nan)
        filled[places[1:-1]] = values[first:last]
        inside = (filled_s >= start) & (filled_s < stop)
        yield filled_s[inside], filled[inside]


def data_loss(values: np.ndarray) -> float:
    """The share of a window's (n, k) rows that are missing, from 0 to 1."""
    return 1 - len(known(values)) / len(values) if len(values) else 1.0


def median_place(points: np.ndarray) -> np.ndarray:
    """(2,) the median of each axis of a window; NaN if all of it is missing."""
    points = known(points)
    return np.median(points, axis=0) if len(points) else np.full(2, np.nan)


def beside(spans: pd.DataFrame, rows: Sequence[Sequence[ArrayLike]], columns: Sequence[str]) -> pd.DataFrame:
    """`spans`, with one row of measures added to each of its rows."""
    measures = np.array(rows, float).reshape(len(spans), len(columns))
    return spans.assign(**dict(zip(columns, measures.T, strict=True)))
