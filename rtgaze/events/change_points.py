"""Cut a signal into level segments by kernel change-point detection (Arlot, Celisse and Harchaoui 2019).

The results are those of `KernelCPD("rbf")` in ruptures, which Saxena et al. 2023 used. That package needs a compiler
on some of our systems. Time and memory grow with the square of the signal's length.
"""

import numpy as np

EXPONENT_RANGE = (0.01, 100)  # ruptures clips the kernel so, which shifts its costs a little


def segment_ends(signal: np.ndarray, min_length: int, width: float, penalty: float) -> np.ndarray:
    """Find the cuts that give the least cost, where each cut costs `penalty`.

    Args:
        signal: (n,) values, without NaN.
        min_length: The fewest samples in a segment.
        width: The kernel's width, in the signal's unit. Much smaller differences count as noise.
        penalty: Larger values give fewer segments.

    Returns:
        The index after each segment's last sample, in order. The last is n.
    """
    costs = _segment_costs(signal, min_length, width)
    least, last_start = np.zeros(len(costs)), np.zeros(len(costs), int)
    for end in range(1, len(costs)):
        totals = least[:end] + costs[end, :end]
        last_start[end] = totals.argmin()
        least[end] = totals[last_start[end]] + penalty
    ends = [len(signal)]
    while last_start[ends[-1]]:
        ends.append(last_start[ends[-1]])
    return np.array(ends[::-1])


def two_change_points(signal: np.ndarray, min_length: int) -> tuple[int, int]:
    """Find the best cut into three segments. The kernel's width is the median difference between samples.

    Args:
        signal: (n,) values, without NaN.
        min_length: The fewest samples in a segment, at most a third of n.

    Returns:
        The first indices of the second and the third segment.
    """
    squares = np.subtract.outer(signal, signal)[np.triu_indices(len(signal), 1)] ** 2
    costs = _segment_costs(signal, min_length, np.sqrt(np.median(squares)) or 1)
    totals = costs[:, 0] + costs + costs[-1, :, None]
    second, first = divmod(int(totals.argmin()), len(costs))
    return first, second


def _segment_costs(signal: np.ndarray, min_length: int, width: float) -> np.ndarray:
    """The scatter of `signal[start:end]` at `[end, start]`, less a constant for each sample. Infinite if too short."""
    kernel = np.exp(-np.clip((np.subtract.outer(signal, signal) / width) ** 2, *EXPONENT_RANGE))
    sums = np.pad(kernel.cumsum(0).cumsum(1), (1, 0))
    within = np.add.outer(sums.diagonal(), sums.diagonal()) - 2 * sums
    lengths = np.subtract.outer(np.arange(len(sums)), np.arange(len(sums)))
    return np.where(lengths >= min_length, -within / np.maximum(lengths, 1), np.inf)
