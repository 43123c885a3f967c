"""Cut samples into spans of time, so that a frame that never came counts as missing."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rtgaze.core.errors import RtgazeError
from rtgaze.gaze.quality import filled, frame_periods_s, known


def cut(
    samples: pd.DataFrame, spans: pd.DataFrame, columns: Sequence[str] = ("x", "y")
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each row of `spans`, the (n,) times from `start` up to `stop`, and the (n, k) `columns`.

    Frames that were dropped, or that lie beyond the samples' ends, are filled in as rows of NaN.
    """
    time_s, values = samples["time"].to_numpy(float), samples[list(columns)].to_numpy(float)
    if len(time_s) < 2 or not (np.diff(time_s) > 0).all():
        raise RtgazeError("The samples' times do not rise from row to row. Give one recording, in order.")
    periods_s = frame_periods_s(time_s, samples["frame"].to_numpy(float) if "frame" in samples else None)
    for start, stop in zip(spans["start"], spans["stop"], strict=True):
        if not start < stop:
            raise RtgazeError(f"A trial runs from {start:g} to {stop:g} s. Give its start before its stop.")
        yield filled(time_s, values, periods_s, start, stop)


def median_place(points: np.ndarray) -> np.ndarray:
    """(2,) the median of each axis of a window; NaN if all of it is missing."""
    points = known(points)
    return np.median(points, axis=0) if len(points) else np.full(2, np.nan)


def beside(spans: pd.DataFrame, rows: Sequence[Sequence[ArrayLike]], columns: Sequence[str]) -> pd.DataFrame:
    """`spans`, with one row of measures added to each of its rows."""
    measures = np.array(rows, float).reshape(len(spans), len(columns))
    return spans.assign(**dict(zip(columns, measures.T, strict=True)))
