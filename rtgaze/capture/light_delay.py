"""How late a camera sees the screen's light, from the brightness of its frames.

A frame places a change of light only to within a period. But the flips fall anywhere between frames, so the mean of
many, lined up at their flips, is a smooth step. The delay is where that step is half done: the middle of an exposure.
Noise and the flicker of lamps know nothing of the flips, and average out. Automatic exposure answers a few frames
later, so the step's levels are read close to it. Gamma and clipping move a rise as far one way as a fall the other.
"""

import math
from typing import NamedTuple

import numpy as np

from rtgaze.capture.source import LONGEST_DELAY_MS
from rtgaze.core.errors import RtgazeError

LAGS_S = np.arange(-0.3, LONGEST_DELAY_MS / 1000 + 0.3, 0.001)
FEWEST_FLIPS = 12
LEAST_STEP = 1.0  # grey levels, of 255
LEAST_STEP_TO_SCATTER = 2.0
MOST_UNCERTAINTY_MS = 10.0
RESAMPLES = 300
UNSEEN = (
    f"The camera did not see the screen's light change within {LONGEST_DELAY_MS} ms. "
    "Hold white paper or a mirror so that the screen lights the middle of its picture, and keep still."
)


class Estimate(NamedTuple):
    delay_ms: float
    uncertainty_ms: float  # half of a 95% interval


def estimate_delay(times_s: np.ndarray, brightness: np.ndarray, flips_s: np.ndarray) -> Estimate:
    """From frames' times and grey levels (n,), and flips (m,) that turn the screen bright and dark by turns.

    The first flip turns it bright. Raises `RtgazeError` rather than give a doubtful number.
    """
    flips_s = flips_s[: len(flips_s) // 2 * 2].reshape(-1, 2)
    if len(times_s):
        flips_s = flips_s[(flips_s[:, 0] + LAGS_S[0] > times_s[0]) & (flips_s[:, 1] + LAGS_S[-1] < times_s[-1])]
    if not len(times_s) or flips_s.size < FEWEST_FLIPS:
        raise RtgazeError("The camera sent too few frames while the screen flashed. Check its cable.")
    period_s = float(np.median(np.diff(times_s)))
    period = int(np.clip(round(1000 * period_s), 15, 140))  # in lags; a display needs a refresh to change
    # (flash, rise or fall, lag), with each fall turned into a rise
    responses = np.interp(flips_s[..., None] + LAGS_S, times_s, brightness) * [[1], [-1]]

    steps = responses[..., 2 * period :] - responses[..., : -2 * period]
    steepest = int(steps.mean(axis=(0, 1)).argmax())
    sizes = steps[..., steepest]
    if (sizes.mean(axis=0) < np.maximum(LEAST_STEP, LEAST_STEP_TO_SCATTER * sizes.std(axis=0))).any():
        raise RtgazeError(UNSEEN)

    def rise_and_fall_ms(flashes: np.ndarray) -> list[float]:
        return [1000 * _half_way_s(curve, steepest + period, period) for curve in flashes.mean(axis=0)]

    def delay_ms(flashes: np.ndarray) -> float:
        return sum(rise_and_fall_ms(flashes)) / 2

    found_ms, count = delay_ms(responses), len(responses)
    draws = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    # 2.2 and not 1.96, as there are only some twenty flashes to draw from.
    chance_ms = 2.2 * np.std([delay_ms(responses[draw]) for draw in draws], ddof=1)
    drift_ms = abs(delay_ms(responses[: count // 2]) - delay_ms(responses[count // 2 :])) / 2
    lopsided_ms = np.ptp(rise_and_fall_ms(responses)) / 3  # under heavy clipping the two do not quite cancel
    locking_ms = _locking_ms(times_s, flips_s.ravel(), period_s)
    uncertainty_ms = math.hypot(max(chance_ms, drift_ms, 1), lopsided_ms, locking_ms)
    if found_ms > LONGEST_DELAY_MS:
        raise RtgazeError(UNSEEN)
    if uncertainty_ms > MOST_UNCERTAINTY_MS:
        raise RtgazeError(
            f"The delay is too unsure to use (± {uncertainty_ms:.0f} ms). "
            "Close other programs, fix --exposure, and let more of the screen's light reach the camera."
        )
    if found_ms < 0:
        raise RtgazeError("The light seemed to change before the flip, so a clock is wrong. Close other programs.")
    return Estimate(round(found_ms, 1), round(uncertainty_ms, 1))


def _half_way_s(curve: np.ndarray, near: int, period: int) -> float:
    """Where a rising curve passes the middle between its foot and its top, each within two periods of `near`."""
    start = max(near - 2 * period, 0)
    foot = start + int(curve[start:near].argmin())
    top = near + int(curve[near : near + 2 * period].argmax())
    below = curve[foot : top + 1] < (curve[foot] + curve[top]) / 2
    return float(LAGS_S[foot] + (below.sum() - 0.5) / 1000)


def _locking_ms(times_s: np.ndarray, flips_s: np.ndarray, period_s: float) -> float:
    """The error that no averaging removes, if the camera keeps step with the display.

    At 30 and 60 Hz the flips can fall on just two places between frames, and a short exposure sees nothing between.
    """
    phases = (flips_s - times_s[np.searchsorted(times_s, flips_s) - 1]) / period_s
    places = np.arange(1, 7)
    bunching = np.abs(np.exp(2j * np.pi * places[:, None] * phases).mean(axis=1))
    real = len(phases) * bunching**2 > 7  # Rayleigh's test, at 0.001
    return 1000 * float((real * bunching * period_s / (2 * places)).max())
