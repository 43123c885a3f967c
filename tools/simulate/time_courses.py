"""Simulated studies of looks over time, whose true curves are known exactly."""

import numpy as np
import pandas as pd

BIN_S, BINS = 0.05, 40
TIME_S = (np.arange(BINS) + 0.5) * BIN_S
LOOK_S, GAP_S, LOST = 0.3, 0.2, 0.1  # the mean length of a look and of a gap, and the share of the gaps


def simulate_bins(
    effect: np.ndarray | float, seed: int, participants: int = 24, trials: int = 20, between: bool = False
) -> pd.DataFrame:
    """Return each participant's seconds of looks and of valid gaze, by bin and by the conditions `a` and `b`.

    Looks last for several bins, so neighbouring bins go together as they do in real data. Participants differ in how
    much they look, and in the size of their effect.

    Args:
        effect: How much larger the true share of looks is in `a`, in each bin.
        seed: Decides everything else.
        participants: How many there are. With `between`, each has one condition, and otherwise both.
        trials: How many a participant has in a condition.
    """
    rng, shape = np.random.default_rng(seed), (participants, 2, trials, BINS)

    def held(mean_s: float) -> np.ndarray:
        """Uniform draws, each of which stays for a random time."""
        last_change = np.maximum.accumulate(np.arange(BINS) * (rng.random(shape) < BIN_S / mean_s), axis=-1)
        return np.take_along_axis(rng.random(shape), last_change, axis=-1)

    level, gain = rng.uniform(-0.1, 0.1, (participants, 1, 1, 1)), rng.uniform(0.5, 1.5, (participants, 1, 1, 1))
    shares = 0.25 + 0.1 * TIME_S + level + gain * np.array([1, 0])[:, None, None] * effect
    valid = held(GAP_S) > LOST
    counts = {"looks_s": (valid & (held(LOOK_S) < shares)).sum(axis=2), "valid_s": valid.sum(axis=2)}
    index = pd.MultiIndex.from_product(
        [range(participants), ["a", "b"], TIME_S], names=["participant", "condition", "time_s"]
    )
    bins = pd.DataFrame({name: BIN_S * count.ravel() for name, count in counts.items()}, index).reset_index()
    return bins[(bins["participant"] % 2 == 0) == (bins["condition"] == "a")] if between else bins
