"""The cued-blink task: how many blinks a trial had, and their latency and duration."""

import math

import numpy as np
import pandas as pd

from rtgaze.analysis.trials import beside, cut
from rtgaze.events.blink_change_points import find_blinks
from rtgaze.gaze.quality import data_loss

LONGEST_LATENCY_S = 1.2  # the shortest pause between two beeps


def measure_blinks(lids: pd.DataFrame, trials: pd.DataFrame, beeps_s: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Find the blinks of each trial, and match them to the beeps that cued them.

    Args:
        lids: A table of `time` and `openness`, which falls towards 0 as the eyes shut.
        trials: A table of `start` and `stop`.
        beeps_s: The times of the beeps.

    Returns:
        Two tables. The first is `trials` with `count`, `beeps`, `answered` and `data_loss`; a trial in which the eyes
        were never seen has no count. The second has each blink's `start`, `stop` and `duration_s`, with the index of
        its trial. The first blink after a beep also has that `beep`'s number and a `latency_s`.
    """
    rows, tables = [], []
    for trial, (time_s, values) in zip(trials.itertuples(), cut(lids, trials, ["openness"]), strict=True):
        cues_s = np.sort(beeps_s[(beeps_s >= trial.start) & (beeps_s < trial.stop)])
        blinks, loss = _with_cues(find_blinks(time_s, values[:, 0]), cues_s), data_loss(time_s, values)
        count, answered = (len(blinks), blinks["beep"].count()) if loss < 1 else (math.nan, math.nan)
        rows.append([count, len(cues_s), answered, loss])
        tables.append(blinks.set_axis([trial.Index] * len(blinks)))
    none = _with_cues(find_blinks(np.empty(0), np.empty(0)), np.empty(0))
    return beside(trials, rows, ("count", "beeps", "answered", "data_loss")), pd.concat(tables or [none])


def _with_cues(blinks: pd.DataFrame, cues_s: np.ndarray) -> pd.DataFrame:
    beep = pd.Series(np.searchsorted(cues_s, blinks["start"]))
    latency_s = blinks["start"] - np.r_[math.nan, cues_s][beep]
    answers = (latency_s <= LONGEST_LATENCY_S) & ~beep.duplicated()
    return blinks.assign(
        duration_s=blinks["stop"] - blinks["start"], beep=beep.where(answers), latency_s=latency_s.where(answers)
    )
