"""Free viewing: the scanpath on each image, its fixation count and its entropy."""

import math

import numpy as np
import pandas as pd
import scipy

from rtgaze.analysis.trials import beside, cut
from rtgaze.core.screen import Box
from rtgaze.events.clustering import cluster_fixations
from rtgaze.gaze.quality import data_loss


def measure_viewing(
    gaze: pd.DataFrame, views: pd.DataFrame, frame: Box, radius_deg: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Find the fixations on each picture. The first of each view is dropped, as it began on the cross.

    Args:
        gaze: A table of `time`, `x` and `y`, in degrees.
        views: A table of `start` and `stop`.
        frame: The box in which pictures appear, in degrees.
        radius_deg: Samples this close together belong to one fixation. Saxena et al. 2023 take half the RMS precision.

    Returns:
        Two tables. The first is `views` with `fixations`, `entropy` and `data_loss`; a view without any gaze has no
        count. The second has each fixation's `start`, `stop`, `x`, `y` and `samples`, with the index of its view.
    """
    rows, scanpaths = [], []
    for label, (time_s, points) in zip(views.index, cut(gaze, views), strict=True):
        path, loss = cluster_fixations(time_s, points, radius_deg).iloc[1:], data_loss(time_s, points)
        count = len(path) if loss < 1 else math.nan
        rows.append([count, gaze_entropy(path[["x", "y"]].to_numpy(), frame), loss])
        scanpaths.append(path.set_axis([label] * len(path)))
    none = cluster_fixations(np.empty(0), np.empty((0, 2)), radius_deg)
    return beside(views, rows, ("fixations", "entropy", "data_loss")), pd.concat(scanpaths or [none])


def gaze_entropy(fixations: np.ndarray, frame: Box) -> float:
    """Return the entropy of (n, 2) `fixations` in degrees, as a share of the most that the `frame` allows.

    As in Saxena et al. 2023, bins are a degree wide and only whole ones count. It is NaN if they are all empty.
    """
    cells = np.floor((fixations - frame.top_left).round(9))
    cells = cells[((cells >= 0) & (cells < np.floor(frame.size))).all(axis=1)]
    if not len(cells):
        return math.nan
    return float(scipy.stats.entropy(np.unique(cells, axis=0, return_counts=True)[1]) / math.log(frame.size.prod()))
