"""The zone task: whether gaze falls in the cell of a grid that a pattern filled."""

import numpy as np
import pandas as pd

from rtgaze.analysis.trials import beside, cut, median_place
from rtgaze.core.screen import Box
from rtgaze.gaze.quality import data_loss

GRIDS = {"4x4": (4, 4), "2x2": (2, 2), "2x1": (2, 1), "1x2": (1, 2)}  # columns, rows


def measure_zones(gaze: pd.DataFrame, patterns: pd.DataFrame) -> pd.DataFrame:
    """Find where gaze rested while each pattern was shown.

    Args:
        gaze: A table of `time`, `x` and `y`.
        patterns: A table of `start`, `stop`, and the pattern's centre in `x` and `y`.

    Returns:
        `patterns`, with the median gaze in `gaze_x` and `gaze_y`, and with `data_loss`.
    """
    rows = [[*median_place(points), data_loss(time_s, points)] for time_s, points in cut(gaze, patterns)]
    return beside(patterns, rows, ("gaze_x", "gaze_y", "data_loss"))


def classify_zones(medians: pd.DataFrame, frame: Box) -> pd.DataFrame:
    """Decide which zone of each grid was shown, and which was looked at.

    Args:
        medians: What `measure_zones` returns.
        frame: The box that the grids divide, in the unit of the positions.

    Returns:
        A row for each pattern and `grid`, with the zone `shown`, the zone `seen` and whether that is `correct`. Zones
        are numbered from 1 in reading order. Gaze beyond the frame counts for the nearest zone, as in Saxena et al.
        2023. Missing gaze stays NaN.
    """
    tables = []
    for name, grid in GRIDS.items():
        shown, seen = (_zone(medians[axes], frame, grid) for axes in (["x", "y"], ["gaze_x", "gaze_y"]))
        correct = np.where(np.isnan(seen), np.nan, shown == seen)
        tables.append(medians.assign(grid=name, shown=shown.astype(int), seen=seen, correct=correct))
    return pd.concat(tables, ignore_index=True)


def score_zones(classified: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Score the `classified` rows of `classify_zones`, for each `grid` and each group of the columns `by`.

    Returns:
        `accuracy` and `precision`, from 0 to 1. Precision is the share of the looks at a zone that were meant for it,
        averaged over zones. As in Saxena et al. 2023, a zone that was shown but never seen scores 0.
    """
    keys = [*by, "grid"]
    rows = classified.dropna(subset="seen")
    accuracy = classified.groupby(keys)["correct"].mean()
    zones = rows[[*keys, "shown", "seen"]].melt(keys).groupby(keys)["value"].nunique()
    precision = rows.groupby([*keys, "seen"])["correct"].mean().groupby(keys).sum() / zones
    return pd.DataFrame({"accuracy": accuracy, "precision": precision}).reset_index()


def confusion_matrix(classified: pd.DataFrame, grid: str) -> pd.DataFrame:
    """Count the `classified` patterns of one `grid`, with a row for each zone shown and a column for each seen."""
    rows = classified[classified["grid"] == grid].dropna(subset="seen")
    zones = range(1, np.prod(GRIDS[grid]) + 1)
    counts = pd.crosstab(rows["shown"], rows["seen"].astype(int))
    return counts.reindex(index=zones, columns=zones, fill_value=0)


def _zone(points: pd.DataFrame, frame: Box, grid: tuple[int, int]) -> np.ndarray:
    # Rounded first, so that a point on a border falls on the same side in any unit.
    cells = np.clip(np.floor((frame.share(points) * grid).round(9)), 0, np.subtract(grid, 1))
    return cells[:, 1] * grid[0] + cells[:, 0] + 1
