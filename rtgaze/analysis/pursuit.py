"""The step-ramp task: the direction, onset and duration of smooth pursuit."""

import math

import numpy as np
import pandas as pd

from rtgaze.analysis.trials import beside, cut
from rtgaze.events.pursuit import pursuit_change_points, pursuit_onset, smooth
from rtgaze.gaze.quality import data_loss

MEASURES = ("error_deg", "onset_s", "change_point_onset_s", "duration_s")
BEFORE_S, AFTER_S = 0.5, 0.5  # of still target round the ramp
LONGEST_GAP_S = 0.2  # a longer one, such as a blink, could hide the onset
ANTICIPATION_S = 0.1  # so that noise can move an onset both ways
MIN_SAMPLES = 8


def measure_pursuit(gaze: pd.DataFrame, ramps: pd.DataFrame) -> pd.DataFrame:
    """Measure the direction, onset and duration of pursuit in each ramp.

    Args:
        gaze: A table of `time`, `x` and `y`, with one scale on both axes.
        ramps: A table with the `start` and `stop` of the target's motion, and its `angle` in degrees, 0 to the right
            and 90 up. If it has `click`, the time at which the participant was ready, no earlier gaze is used.

    Returns:
        `ramps`, with the gaze's `direction_deg`, its `error_deg` and `data_loss`. `onset_s` is the eye's first
        movement, while `change_point_onset_s` and `duration_s` follow Saxena et al. 2023. Onsets count from `start`.
    """
    first_s = np.fmax(ramps["start"] - BEFORE_S, ramps.get("click", math.nan))
    spans = ramps.assign(start=first_s, stop=ramps["stop"] + AFTER_S)
    rows = []
    for ramp, (time_s, points) in zip(ramps.itertuples(), cut(gaze, spans), strict=True):
        valid = np.isfinite(points).all(axis=1)
        measures = _measures(time_s[valid] - ramp.start, points[valid], ramp.stop - ramp.start, ramp.angle)
        rows.append([*measures, data_loss(time_s, points)])
    return beside(ramps, rows, ("direction_deg", *MEASURES, "data_loss"))


def direction_deg(time_s: np.ndarray, points: np.ndarray) -> float:
    """Return the heading of (n, 2) valid points in degrees, from 0 (right) through 90 (up) to 360.

    Each axis is regressed on time. Regressing y on x, as the paper's analysis does, fails near the vertical.
    """
    right, down = np.polyfit(*smooth(time_s, points, 1 / 2), 1)[0]
    return math.degrees(math.atan2(-down, right)) % 360


def along(points: np.ndarray, angle_deg: float) -> np.ndarray:
    """Return how far each of (n, 2) points lies in the direction `angle_deg`."""
    return points @ [math.cos(math.radians(angle_deg)), -math.sin(math.radians(angle_deg))]


def _measures(time_s: np.ndarray, points: np.ndarray, ramp_s: float, angle_deg: float) -> list[float]:
    started, unfinished = time_s >= 0, time_s <= ramp_s
    if (started & unfinished).sum() < MIN_SAMPLES or not np.ptp(points[started], axis=0).any():
        return [math.nan] * (1 + len(MEASURES))
    heading_deg = direction_deg(time_s[started], points[started])
    onset_s = pursuit_onset(time_s[unfinished], along(points[unfinished], angle_deg), -ANTICIPATION_S)
    if np.diff(np.r_[time_s[unfinished], ramp_s]).max() > LONGEST_GAP_S:
        onset_s = math.nan
    # Asked for two change points, the search finds two in noise as well.
    first_s, last_s = (math.nan,) * 2 if math.isnan(onset_s) else pursuit_change_points(time_s, points)
    return [heading_deg, abs((heading_deg - angle_deg + 180) % 360 - 180), onset_s, first_s, last_s - first_s]
