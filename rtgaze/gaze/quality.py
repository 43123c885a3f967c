"""Precision and data loss. A frame that never came counts as missing, as one without gaze does."""

import math

import numpy as np

from rtgaze.core.errors import RtgazeError

# The frame period is a running median, since auto-exposure changes the rate within a recording.
PERIOD_SAMPLES = 15
LONGEST_PERIOD_S = 1 / 7  # a camera in the dark goes down to 7.5 Hz; one that is slower is stalling
# In periods. Above the 1.5 that cameras reach whose frames arrive on a 16 ms grid.
GAP = 1.75
MAX_LOST_FRAMES = 2_000_000  # in one span: 18 hours at 30 Hz


def frame_periods_s(
    time_s: np.ndarray, frames: np.ndarray | None = None, repeats: np.ndarray | None = None
) -> np.ndarray:
    """Return how long each step from one sample to the next may take without any loss.

    Args:
        time_s: The samples' times.
        frames: Their frame numbers. Only these tell steady drops from a slow camera.
        repeats: Their `repeats`. A step lasts a period longer for each repeated picture that was left out of it.
    """
    if len(time_s) < 2:
        return np.array([LONGEST_PERIOD_S])
    pictures = 1 if repeats is None else 1 + np.maximum(repeats[1:], 0)
    steps_s = np.diff(time_s) / np.maximum(1 if frames is None else np.diff(frames), pictures)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps_s, PERIOD_SAMPLES // 2, "reflect"), PERIOD_SAMPLES)
    return np.minimum(np.median(around, axis=1), LONGEST_PERIOD_S) * pictures


def filled(
    time_s: np.ndarray, values: np.ndarray, periods_s: np.ndarray, start: float, stop: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (n,) times from `start` up to `stop` and their (n, k) values, with a NaN row for each missing frame."""
    first, last = np.searchsorted(time_s, [start, stop])
    period_s = periods_s.take(np.arange(first - 1, last), mode="clip")
    before = max(time_s[first - 1] if first else -np.inf, start - period_s[0])
    after = min(time_s[last] if last < len(time_s) else np.inf, stop + period_s[-1])
    edges_s = np.r_[before, time_s[first:last], after]
    steps = np.diff(edges_s) / period_s
    if steps.sum() - len(steps) > MAX_LOST_FRAMES:
        raise RtgazeError(f"Over {MAX_LOST_FRAMES} frames are missing from {start:g} to {stop:g} s. Check the times.")
    places = np.r_[0, np.cumsum(np.where(steps > GAP, steps.round(), 1))].astype(int)
    filled_s = np.interp(np.arange(places[-1] + 1), places, edges_s)
    rows = np.full((len(filled_s), values.shape[1]), np.nan)
    rows[places[1:-1]] = values[first:last]
    inside = (filled_s >= start) & (filled_s < stop)
    return filled_s[inside], rows[inside]


def row_durations_s(time_s: np.ndarray) -> np.ndarray:
    """The time that each row of a filled window stands for."""
    return np.gradient(time_s) if len(time_s) > 1 else np.full(len(time_s), LONGEST_PERIOD_S)


def data_loss(time_s: np.ndarray, values: np.ndarray) -> float:
    """The share of a filled window's time that has no value, from 0 to 1."""
    missing = ~np.isfinite(values).all(axis=1)
    return float(np.average(missing, weights=row_durations_s(time_s))) if len(values) else 1.0


BCEA_SHARE = 0.68  # as in ETDQualitizer


def rms_deg(trace_deg: np.ndarray) -> float:
    """Root mean square of the steps from sample to sample. A step across a gap does not count."""
    steps = known(np.diff(trace_deg, axis=0))
    return math.sqrt((steps**2).sum(axis=1).mean()) if len(steps) else math.nan


def std_deg(trace_deg: np.ndarray) -> float:
    """Root mean square distance from the mean."""
    points = known(trace_deg)
    return math.sqrt(points.var(axis=0).sum()) if len(points) > 1 else math.nan


def bcea_deg2(trace_deg: np.ndarray) -> float:
    """Area of the ellipse that holds 68% of a normal distribution fitted to the trace."""
    points = known(trace_deg)
    if len(points) < 3:
        return math.nan
    return -2 * math.pi * math.log(1 - BCEA_SHARE) * math.sqrt(max(np.linalg.det(np.cov(points.T)), 0))


def known(rows: np.ndarray) -> np.ndarray:
    """The rows of an (n, k) array that have no missing value."""
    return rows[np.isfinite(rows).all(axis=1)]
