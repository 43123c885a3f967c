"""Find blinks by change points, after Saxena et al. (2023). This needs the whole trace, so it is for offline use."""

import numpy as np
import pandas as pd
from scipy.ndimage import label, maximum

from rtgaze.core.settings import BlinkSignal
from rtgaze.events.change_points import segment_ends

PENALTY_AT_30_HZ = 0.8  # the paper's
MIN_SEGMENT_S = 2 / 30  # likewise
# Shares of the way from the person's open eye to a shut one, chosen on the clips of `benchmarks.blink_change_points`.
PEAK = 0.1
EDGE = 0.03
EDGE_OF_PEAK = 0.15
OPEN_QUANTILE = 0.6
LONGEST_S = 1.5  # lids that stay down longer are looking down, or asleep
# The search is quadratic in memory, so a long trace is taken in parts that overlap.
PART_S = 15.0
OVERLAP_S = 2.0


def openness(samples: pd.DataFrame, signal: BlinkSignal) -> pd.Series:
    """Return how open both eyes are in each of `samples`: the aspect ratio if `signal` is "ear", else 1 − closure."""
    if signal != "ear":
        return 1 - (samples["closure_left"] + samples["closure_right"]) / 2
    return (samples["ear_left"] + samples["ear_right"]) / 2


def find_blinks(time_s: np.ndarray, openness: np.ndarray) -> pd.DataFrame:
    """Find the blinks in a trace of how open the eyes are.

    PELT with an rbf cost cuts the trace into level segments, as in the paper. A blink is a run of lowered segments
    round a peak. That replaces the paper's pairing by Ward clustering, which merges blinks that come within a second,
    and its percentile rule, which finds some in every trace.

    Args:
        time_s: (n,) rising times.
        openness: (n,) values that fall towards 0 as the eyes shut. NaN is missing.

    Returns:
        A table with the `start` and `stop` of each blink.
    """
    time_s, openness = time_s[np.isfinite(openness)], openness[np.isfinite(openness)]
    blinks = []
    for start_s in np.arange(time_s[0], time_s[-1], PART_S) if len(time_s) else ():
        part = slice(*np.searchsorted(time_s, [start_s - OVERLAP_S, start_s + PART_S + OVERLAP_S]))
        blinks += [b for b in _in_part(time_s[part], openness[part]) if 0 <= b[0] - start_s < PART_S]
    return pd.DataFrame(blinks, columns=["start", "stop"], dtype=float)


def _in_part(time_s: np.ndarray, openness: np.ndarray) -> list[tuple[float, float]]:
    if len(time_s) < 10 or (open_level := np.quantile(openness, OPEN_QUANTILE)) <= 0:
        return []
    closure = 1 - openness / open_level
    period_s = float(np.median(np.diff(time_s)))
    min_size = int(np.clip(round(MIN_SEGMENT_S / period_s), 1, len(time_s) // 2))
    # The kernel's width is the least lowering that counts. Left to the data, it would follow the noise.
    ends = segment_ends(closure, min_size, EDGE, PENALTY_AT_30_HZ / (30 * period_s))
    sizes = np.diff(ends, prepend=0)
    levels = np.repeat(np.add.reduceat(closure, ends - sizes) / sizes, sizes)

    runs, count = label(levels > EDGE)
    peaks = np.r_[0, maximum(closure, runs, np.arange(1, count + 1))][runs]
    runs, count = label((runs > 0) & (levels > EDGE_OF_PEAK * peaks))
    blinks = []
    for members in (np.flatnonzero(runs == number) for number in range(1, count + 1)):
        start_s, stop_s = time_s[members[0]], time_s[members[-1]] + period_s
        if closure[members].max() > PEAK and stop_s - start_s <= LONGEST_S:
            blinks.append((start_s, stop_s))
    return blinks
