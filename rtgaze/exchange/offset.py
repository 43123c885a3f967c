"""The offset between a log's clock and its video's, from where gaze follows the targets best."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from rtgaze.calibration.checks import MIRRORED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.targets import Target

STEP_S = 0.01
SLACK_S = 2.0  # by which the targets may reach beyond the video
LEAST_CORRELATION = 0.6
RIVAL = 0.95  # of the best correlation, at another offset
RIVAL_APART_S = 2.0


def estimate_offset_s(samples: pd.DataFrame, targets: Sequence[Target]) -> float:
    """What to add to the targets' times. It includes the eyes' reaction time, which cannot be told from it."""
    seen, first_s = samples.dropna(subset="gaze_yaw"), targets[0].start
    if len(seen) < 2:
        raise RtgazeError("No open eyes were seen, so the offset cannot be estimated. Check the video.")
    video_s = np.arange(-SLACK_S, samples["time"].iloc[-1] + SLACK_S, STEP_S)
    if (span_s := targets[-1].stop - first_s) >= video_s[-1] - video_s[0]:
        raise RtgazeError(f"The targets span {span_s:g} s, which is more than the video. Give times in seconds.")
    places = np.full((round(span_s / STEP_S), 2), np.nan)
    for start, stop, x, y, _ in targets:
        places[round((start - first_s) / STEP_S) : round((stop - first_s) / STEP_S)] = x, -y
    across, up = (
        _correlations(np.interp(video_s, seen["time"], seen[name]), place)
        for name, place in zip(("gaze_yaw", "gaze_pitch"), places.T, strict=True)
    )
    fit = (across + up) / 2
    best = int(fit.argmax())
    if (up - across).max() / 2 > max(fit[best], LEAST_CORRELATION):
        raise RtgazeError(MIRRORED)
    if (across - up).max() / 2 > max(fit[best], LEAST_CORRELATION):
        raise RtgazeError("The eyes went up when the targets went down. Give the targets' y in pixels from the top.")
    rivals = fit[np.abs(np.arange(len(fit)) - best) * STEP_S > RIVAL_APART_S]
    if fit[best] < LEAST_CORRELATION or rivals.max(initial=0) > RIVAL * fit[best]:
        raise RtgazeError("No single offset makes gaze follow the targets. Give it with `offset_s=`.")
    return float(video_s[best] - first_s)


def _correlations(gaze: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Pearson's, at each shift, over the times when a target was up."""
    shown = np.isfinite(place)
    place = np.where(shown, place - place[shown].mean(), 0)
    total, squares = (scipy.signal.correlate(values, shown.astype(float), "valid") for values in (gaze, gaze**2))
    spread = np.maximum(squares - total**2 / shown.sum(), 0) * (place @ place)
    return scipy.signal.correlate(gaze, place, "valid") / np.sqrt(spread + 1e-6)
