"""Find when smooth pursuit starts and stops in one trial. Give only valid samples, at their real times."""

import math

import numpy as np
import scipy

from rtgaze.events.change_points import two_change_points

MIN_SEGMENT_S = 0.1  # the paper's three frames
# The eye needs about 0.1 s to reach the target's speed (Lisberger and Westbrook 1985), or longer if a
# saccade interrupts it.
ACCELERATIONS_S = np.arange(0.02, 0.31, 0.02)
ONSET_STEP_S = 0.005
MIN_MOVEMENT_S = 0.2
MIN_T_VALUE = 5.0  # noise alone seldom reaches it, even as the best of all candidate onsets


def smooth(time_s: np.ndarray, points: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Resample gaze evenly, and smooth it with a first-order Savitzky–Golay filter.

    Args:
        time_s: (n,) rising times.
        points: (n, 2) gaze.
        share: The filter's length, as a share of the trial.

    Returns:
        The even times, and the smoothed gaze at them.
    """
    steps = round((time_s[-1] - time_s[0]) / np.median(np.diff(time_s)))
    even_s = np.linspace(time_s[0], time_s[-1], steps + 1)
    even = np.column_stack([np.interp(even_s, time_s, axis) for axis in points.T])
    return even_s, scipy.signal.savgol_filter(even, max(int(share * len(even)) | 1, 3), 1, axis=0, mode="nearest")


def pursuit_change_points(time_s: np.ndarray, points: np.ndarray) -> tuple[float, float]:
    """Find pursuit's onset and offset as Saxena et al. (2023) do, as two change points in the smoothed speed.

    The smoothing blurs them by about 0.1 s: the onset comes early in clean gaze, and late in noisy gaze.

    Args:
        time_s: (n,) rising times.
        points: (n, 2) gaze.

    Returns:
        The two times. Both are NaN unless the part between them is the fastest.
    """
    even_s, smoothed = smooth(time_s, points, 1 / 3)
    speed = np.linalg.norm(np.diff(smoothed, axis=0), axis=1)
    min_size = max(2, round(MIN_SEGMENT_S / (even_s[1] - even_s[0])))
    if len(speed) < 3 * min_size:
        return math.nan, math.nan
    onset, offset = two_change_points(speed, min_size)
    if speed[onset:offset].mean() <= max(speed[:onset].mean(), speed[offset:].mean()):
        return math.nan, math.nan
    return even_s[onset], even_s[offset]


def pursuit_onset(time_s: np.ndarray, along: np.ndarray, earliest_s: float) -> float:
    """Find when gaze starts to follow a target, by fitting rest, constant acceleration and then constant speed.

    Candidate onsets are averaged by their likelihood, which is steadier than taking the best one.

    Args:
        time_s: (n,) rising times, up to where the target stops.
        along: (n,) gaze along the target's path.
        earliest_s: The earliest onset to consider.

    Returns:
        The time of the onset, or NaN if the gaze does not clearly follow.
    """
    grid = np.meshgrid(np.arange(earliest_s, time_s[-1] - MIN_MOVEMENT_S, ONSET_STEP_S), ACCELERATIONS_S)
    onsets_s, rises_s = (axis.reshape(-1, 1) for axis in grid)
    if not len(onsets_s) or not np.ptp(along) or time_s[0] > earliest_s:
        return math.nan
    since_s = np.maximum(time_s - onsets_s, 0)
    paths = np.where(since_s < rises_s, since_s**2 / (2 * rises_s), since_s - rises_s / 2)
    paths, along = paths - paths.mean(axis=1, keepdims=True), along - along.mean()
    fits = np.maximum(paths @ along / np.linalg.norm(paths, axis=1) / np.linalg.norm(along), 0)
    unexplained = np.maximum(1 - fits**2, 1e-12)
    if fits.max() * math.sqrt((len(along) - 2) / unexplained.min()) < MIN_T_VALUE:
        return math.nan
    return float(np.average(onsets_s[:, 0], weights=(unexplained.min() / unexplained) ** (len(along) / 2)))
