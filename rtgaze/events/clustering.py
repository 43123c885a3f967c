"""Fixations by spatio-temporal DBSCAN, as in Saxena et al. 2023."""

import math

import numpy as np
import pandas as pd
import scipy

from rtgaze.events.labeller import FIXATION, SACCADE, UNSEEN
from rtgaze.gaze.quality import known

WITHIN_S = 0.2  # the paper's six frames at 30 Hz
MEDIAN_S = 0.17
RADIUS_OF_RMS = 2.0  # in white noise, it neither splits fixations nor joins those six SD apart
SHORTEST_S = 0.1


def cluster_fixations(time_s: np.ndarray, points: np.ndarray, radius: float) -> pd.DataFrame:
    """Find fixations as clusters of samples that are near each other in space and time.

    With the paper's minimum of two samples, DBSCAN's clusters are the connected components.

    Args:
        time_s: (n,) rising times.
        points: (n, 2) gaze. Missing samples join no cluster.
        radius: Samples are neighbours within this distance, in the points' unit, and 0.2 s. The paper uses half the RMS
            precision.

    Returns:
        A table of `start, stop, x, y, samples`, in order of start. A fixation lies at the median of its samples, and
        stops one frame after the last.
    """
    period_s = float(np.median(np.diff(time_s))) if len(time_s) > 1 else 0.0
    within_s = WITHIN_S + period_s / 2  # or jitter would decide whether the last frame is in reach
    links = [np.empty((2, 0), int)]
    for lag in range(1, len(time_s)):
        soon = time_s[lag:] - time_s[:-lag] < within_s
        if not soon.any():
            break
        near = np.linalg.norm(points[lag:] - points[:-lag], axis=1) <= radius * (1 + 1e-9)
        links.append(np.flatnonzero(soon & near) + np.array([[0], [lag]]))
    earlier, later = np.hstack(links)
    graph = scipy.sparse.coo_array((np.ones(len(earlier), bool), (earlier, later)), shape=(len(time_s),) * 2)
    labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]

    members = np.flatnonzero(np.bincount(labels)[labels] > 1)
    _, firsts, clusters = np.unique(labels[members], return_index=True, return_inverse=True)
    counts = np.bincount(clusters)
    ends = np.cumsum(counts)
    # Sorting within clusters gives every cluster's last time and medians at once.
    times, x, y = (v[np.lexsort((v, clusters))] for v in (time_s[members], *points[members].T))
    low, high = ends - counts // 2 - 1, ends - (counts + 1) // 2
    table = {
        "start": time_s[members][firsts],
        "stop": times[ends - 1] + period_s,
        "x": (x[low] + x[high]) / 2,
        "y": (y[low] + y[high]) / 2,
        "samples": counts,
    }
    return pd.DataFrame({name: column[np.argsort(firsts)] for name, column in table.items()})


def steady_fixations(gaze: pd.DataFrame, least_radius: float = 0) -> pd.DataFrame:
    """Find fixations of 0.1 s or more, with a radius that follows the noise of the gaze.

    On raw gaze the paper's radius splits fixations, and a larger one joins them through stray samples. So this clusters
    a centred running median, which removes those and does not delay a saccade.

    Args:
        gaze: A table of `time, x, y`.
        least_radius: The smallest radius to use, in the unit of x and y.

    Returns:
        A table like that of `cluster_fixations`.
    """
    time_s, raw = gaze["time"].to_numpy(), gaze[["x", "y"]]
    period_s = np.median(np.diff(time_s))
    size = int(MEDIAN_S / period_s) | 1
    points = raw.rolling(size, min_periods=1, center=True).median().where(raw.notna()).to_numpy()
    radius = np.fmax(RADIUS_OF_RMS * noise_rms(raw.to_numpy()) / math.sqrt(size), least_radius)
    fixations = cluster_fixations(time_s, points, radius)
    within_another = fixations["stop"] < fixations["stop"].cummax()  # and so made of its stray samples
    return fixations[(fixations["samples"] * period_s > 0.9 * SHORTEST_S) & ~within_another].reset_index(drop=True)


def cluster_labels(gaze: pd.DataFrame, least_radius: float = 0) -> np.ndarray:
    """Return a label for each row of `gaze`: FIXATION in `steady_fixations`, SACCADE between them, or UNSEEN."""
    time_s, seen = gaze["time"].to_numpy(), gaze["x"].notna().to_numpy()
    labels = np.full(len(gaze), SACCADE)
    if len(gaze) > 1:
        spans_s = steady_fixations(gaze, least_radius)[["start", "stop"]].to_numpy()
        for first, end in np.searchsorted(time_s, spans_s - np.median(np.diff(time_s)) / 2):
            labels[first:end] = FIXATION
            if first and seen[first - 1]:
                labels[first] = SACCADE  # the frame in which gaze arrived
    return np.where(seen, labels, UNSEEN)


def noise_rms(points: np.ndarray) -> float:
    """Return the RMS precision of (n, 2) gaze `points`, from their median step, which saccades hardly change."""
    steps = known(np.diff(points, axis=0))
    # The median of a normal step's length is sqrt(ln 2) times its RMS.
    return float(np.median(np.hypot(*steps.T)) / math.sqrt(math.log(2))) if len(steps) else math.nan
