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
    """`views` (`start, stop`) with `fixations, entropy, data_loss`; and the scanpaths.

    A scanpath's rows are `cluster_fixations`', indexed by their view's label. Each view's first
    fixation is dropped, as it began on the cross. A view without any gaze has no count.

    Gaze and the `frame` in which stimuli appear are in degrees. For the clustering's radius, Saxena et al.
    2023 take half the RMS precision.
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
    """The entropy of (n, 2) degrees over square bins, as a share of the most that the frame allows.

    As in Saxena et al. 2023, bins are a degree wide and only whole ones count. NaN if they are all empty.
    """
    cells = np.floor((fixations - frame.top_left).round(9))
    cells = cells[((cells >= 0) & (cells < np.floor(frame.size))).all(axis=1)]
    if not len(cells):
        return math.nan
    return float(scipy.stats.entropy(np.unique(cells, axis=0, return_counts=True)[1]) / math.log(frame.size.prod()))
