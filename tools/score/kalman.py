"""Score the gaze filter on real eye movements with added noise."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rtgaze.gaze.kalman import GazeFilter

LARGE_SACCADE_DEG = 5.0


class Trace(NamedTuple):
    """One trial at a webcam's rate."""

    person: str
    time_s: np.ndarray  # (n,)
    clean_deg: np.ndarray  # (n, 2), NaN in gaps
    label: np.ndarray  # (n,)
    saccades: list[tuple[int, int]]  # The frames just before and just after each large one.


class Scores(NamedTuple):
    """The four figures. Error ratios are of root-mean-square errors, filtered over raw."""

    smoothing: float  # How many times the sample-to-sample RMS in fixations falls.
    on_time: float  # Share of large saccades that cross their midpoint at most a frame late.
    error_ratio: float
    pursuit_error_ratio: float


def load_traces(data: Path, rate_hz: float = 30.0) -> list[Trace]:
    """Read every trial under the data folder, thinned to `rate_hz`."""
    table = pd.read_csv(data / "eye-movement-traces" / "lund2013.csv.gz")
    return [_thin(trial, rate_hz) for _, trial in table.groupby("trial")]


def _thin(trial: pd.DataFrame, rate_hz: float) -> Trace:
    source_s, label = trial["time"].to_numpy(), trial["coder_mn"].to_numpy(dtype=str)
    time_s = np.arange(source_s[0], source_s[-1], 1 / rate_hz)
    nearest = np.searchsorted((source_s[:-1] + source_s[1:]) / 2, time_s)
    clean = trial[["x_deg", "y_deg"]].to_numpy()[nearest]
    clean[np.isin(label[nearest], ["blink", "undefined"]) | np.isnan(clean).any(axis=1)] = np.nan

    # Saccades are found at the full rate: many fall between two frames.
    edges = np.flatnonzero(np.diff(label == "saccade", prepend=False, append=False))
    saccades = []
    for start, stop in np.searchsorted(nearest, edges).reshape(-1, 2):
        if start == 0 or stop + 1 >= len(clean) or np.isnan(clean[start - 1 : stop + 2]).any():
            continue
        if np.linalg.norm(clean[stop] - clean[start - 1]) > LARGE_SACCADE_DEG:
            saccades.append((int(start) - 1, int(stop)))
    return Trace(trial["person"].iloc[0], time_s, clean, label[nearest], saccades)


def filter_trace(time_s: np.ndarray, gaze_deg: np.ndarray, noise_deg: tuple[float, float]) -> np.ndarray:
    """Run a new filter over times (n,) and positions (n, 2); return (n, 2) degrees."""
    gaze_filter = GazeFilter(noise_deg)
    return np.array([gaze_filter.update(*row) for row in np.c_[time_s, gaze_deg].tolist()])


def score(traces: Sequence[Trace], noise_deg: float, seed: int) -> Scores:
    """Add white noise of `noise_deg` per axis, filter, and pool the figures over the traces."""
    rng = np.random.default_rng(seed)
    squares = np.zeros((2, 3))  # Raw and filtered; fixation steps, all errors, pursuit errors.
    on_time = []
    for trace in traces:
        raw = trace.clean_deg + rng.normal(0, noise_deg, trace.clean_deg.shape)
        filtered = filter_trace(trace.time_s, raw, (noise_deg, noise_deg))
        squares += [_squares(trace, raw), _squares(trace, filtered)]
        on_time += [_is_on_time(trace.clean_deg, filtered, *ends) for ends in trace.saccades]
    steps, error, pursuit_error = np.sqrt(squares[1] / squares[0])
    return Scores(1 / steps, float(np.mean(on_time)), error, pursuit_error)


def _squares(trace: Trace, gaze_deg: np.ndarray) -> tuple[float, float, float]:
    fixation = trace.label == "fixation"
    steps = np.diff(gaze_deg, axis=0)[fixation[1:] & fixation[:-1]]
    errors = gaze_deg - trace.clean_deg
    return np.nansum(steps**2), np.nansum(errors**2), np.nansum(errors[trace.label == "pursuit"] ** 2)


def _is_on_time(clean: np.ndarray, filtered: np.ndarray, before: int, after: int) -> bool:
    direction, midpoint = clean[after] - clean[before], (clean[after] + clean[before]) / 2
    crossing = before + int(np.argmax((clean[before : after + 1] - midpoint) @ direction >= 0))
    return bool(((filtered[crossing : crossing + 2] - midpoint) @ direction >= 0).any())
