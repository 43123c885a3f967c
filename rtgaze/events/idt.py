"""Dispersion-threshold identification (I-DT), after Salvucci and Goldberg (2000)."""

import numpy as np

from rtgaze.events.clustering import noise_rms
from rtgaze.events.labeller import FIXATION, SACCADE


def idt_windows(time_s: np.ndarray, gaze_deg: np.ndarray, dispersion_deg: float, least_s: float) -> list[range]:
    """The samples of each fixation. As in the paper, a window ends with the sample that made it too wide."""
    xs, ys = gaze_deg.T.tolist()
    # The last sample lasts a frame too. Half a frame more keeps jitter from deciding how many are enough.
    slack_s = 1.5 * np.median(np.diff(time_s)) if len(time_s) > 1 else 0
    enough = np.searchsorted(time_s, time_s + least_s - slack_s).tolist()
    windows, first = [], 0
    while first < len(xs) and enough[first] < len(xs):
        left = right = xs[first]
        top = bottom = ys[first]
        for last in range(first, len(xs)):
            left, right, top, bottom = (
                min(left, xs[last]),
                max(right, xs[last]),
                min(top, ys[last]),
                max(bottom, ys[last]),
            )
            if too_wide := right - left + bottom - top > dispersion_deg:
                break
        if last - too_wide >= max(enough[first], first):
            windows.append(range(first, last + 1))
            first = last
        first += 1
    return windows


def idt(time_s: np.ndarray, gaze_deg: np.ndarray, dispersion_deg: float, of_rms: float, least_s: float) -> np.ndarray:
    """A label for each of (n, 2) positions. The threshold rises `of_rms` times with their noise, as webcams differ."""
    dispersion_deg += of_rms * np.nan_to_num(noise_rms(gaze_deg))
    labels = np.full(len(time_s), SACCADE)
    for window in idt_windows(time_s, gaze_deg, dispersion_deg, least_s):
        labels[window.start : window.stop - (window.stop < len(labels))] = FIXATION
    return labels
