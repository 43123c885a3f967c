"""The fixation task: accuracy, precision and data loss on each target."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rtgaze.analysis.trials import beside, cut, median_place
from rtgaze.core.screen import Screen
from rtgaze.gaze.quality import bcea_deg2, data_loss, known, rms_deg, std_deg

MEASURES = ("accuracy_deg", "rms_deg", "std_deg", "bcea_deg2", "data_loss", "effective_hz")


def measure_fixation(gaze: pd.DataFrame, targets: pd.DataFrame, screen: Screen | None = None) -> pd.DataFrame:
    """Measure accuracy, precision and data loss on each target.

    Args:
        gaze: A table of `time`, `x` and `y`.
        targets: A table of `start`, `stop`, `x` and `y`.
        screen: With a screen, positions are its pixels. Without one, they are degrees from the centre.

    Returns:
        `targets`, with the median gaze in `gaze_x` and `gaze_y`, and with `accuracy_deg`, `rms_deg`, `std_deg`,
        `bcea_deg2`, `data_loss` and `effective_hz`. Accuracy is that of the median, as in Saxena et al. 2023.
        `eccentricity_deg` is the target's angle from the centre, and `region` is centre, inner, edge or corner.

    Raises:
        RtgazeError: The times do not rise, or a target stops before it starts.
    """
    places = targets[["x", "y"]].to_numpy(float)
    durations_s = targets["stop"] - targets["start"]
    rows = []
    for place, duration_s, (time_s, points) in zip(places, durations_s, cut(gaze, targets), strict=True):
        median = median_place(points)
        trace_deg = _offset_deg(points, place, screen)
        precision = rms_deg(trace_deg), std_deg(trace_deg), bcea_deg2(trace_deg)
        coverage = data_loss(time_s, points), len(known(points)) / duration_s
        rows.append([*median, accuracy_deg(median, place, screen), *precision, *coverage])
    centre = np.zeros(2) if screen is None else screen.centre_px
    return beside(targets, rows, ("gaze_x", "gaze_y", *MEASURES)).assign(
        eccentricity_deg=accuracy_deg(places, centre, screen), region=_regions(places - centre)
    )


def accuracy_deg(gaze: ArrayLike, targets: ArrayLike, screen: Screen | None = None) -> np.ndarray:
    """Return the angle between `gaze` and `targets`, which are (..., 2) degrees or, with a `screen`, its pixels."""
    return np.linalg.norm(_offset_deg(gaze, targets, screen), axis=-1)


def _offset_deg(points: ArrayLike, origin: ArrayLike, screen: Screen | None) -> np.ndarray:
    return np.subtract(points, origin) if screen is None else screen.offset_deg(points, origin)


def _regions(offsets: np.ndarray) -> np.ndarray:
    reach = np.abs(offsets)
    furthest = reach.max(axis=0, initial=0)
    outermost_axes = (reach > 0.9 * furthest).sum(axis=1)
    central = (reach <= 0.1 * furthest).all(axis=1)
    return np.where(central, "centre", np.array(["inner", "edge", "corner"])[outermost_axes])
