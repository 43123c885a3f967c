"""Three published event detectors that read only a trace of gaze: I-DT, NSLR-HMM and FFT-CNN."""

from pathlib import Path
from typing import Any

import numpy as np

from rtgaze.events.clustering import noise_rms
from rtgaze.events.labeller import FIXATION, SACCADE
from rtgaze.vision.runtime import MODELS, session

NSLR_MAX_SEGMENT = 60  # samples in a segment. It takes the place of the paper's pruning.


FFT_NETWORK = "fft_cnn"
FFT_RATE_HZ = 30
FFT_BATCH = 4096


def idt_windows(time_s: np.ndarray, gaze_deg: np.ndarray, dispersion_deg: float, min_duration_s: float) -> list[range]:
    """Find fixations by their dispersion, as Salvucci and Goldberg (2000) do.

    Args:
        time_s: (n,) rising times.
        gaze_deg: (n, 2) gaze, with none missing.
        dispersion_deg: The largest width plus height of a fixation.
        min_duration_s: The shortest fixation.

    Returns:
        The samples of each fixation. As in the paper, each ends with the sample that made it too wide.
    """
    xs, ys = gaze_deg.T.tolist()
    # The last sample lasts a frame too. Half a frame more keeps jitter from deciding how many are enough.
    slack_s = 1.5 * np.median(np.diff(time_s)) if len(time_s) > 1 else 0
    enough = np.searchsorted(time_s, time_s + min_duration_s - slack_s).tolist()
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


def idt(
    time_s: np.ndarray, gaze_deg: np.ndarray, dispersion_deg: float, noise_factor: float, min_duration_s: float
) -> np.ndarray:
    """Label each sample by dispersion-threshold identification (I-DT).

    Args:
        time_s: (n,) rising times.
        gaze_deg: (n, 2) gaze, with none missing.
        dispersion_deg: The threshold for gaze without noise.
        noise_factor: The threshold rises by this many times the trace's RMS noise, since webcams differ.
        min_duration_s: The shortest fixation.

    Returns:
        (n,) labels, each FIXATION or SACCADE.
    """
    dispersion_deg += noise_factor * np.nan_to_num(noise_rms(gaze_deg))
    labels = np.full(len(time_s), SACCADE)
    for window in idt_windows(time_s, gaze_deg, dispersion_deg, min_duration_s):
        labels[window.start : window.stop - (window.stop < len(labels))] = FIXATION
    return labels


def nslr_hmm(time_s: np.ndarray, gaze_deg: np.ndarray, penalty: float, floor_deg: float, hmm: Any) -> np.ndarray:
    """Label each sample by naive segmented linear regression and a hidden Markov model (Pekkanen and Lappi 2017).

    Args:
        time_s: (n,) rising times.
        gaze_deg: (n, 2) gaze, with none missing.
        penalty: The cost of each segment, in log likelihood.
        floor_deg: Noise that is assumed on top of the trace's own.
        hmm: The `means`, `spreads` and `log_transitions` for `decode`.

    Returns:
        (n,) labels, each FIXATION or SACCADE.
    """
    knots, features = segments(time_s, gaze_deg, penalty, floor_deg)
    return frame_labels(knots, decode(features, **hmm))


def frame_labels(knots: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return a label for each sample, from the `states` of the segments between `knots`."""
    return np.r_[0, np.repeat(states, np.diff(knots))]


def segments(
    time_s: np.ndarray, gaze_deg: np.ndarray, penalty: float, floor_deg: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a broken line to gaze. The arguments are those of `nslr_hmm`.

    Each segment sets off from the end of the best line up to there, which is what is naive about the method.

    Returns:
        The samples at which the line bends, and each segment's log speed and turn.
    """
    count = len(time_s)
    variance = np.nan_to_num(noise_rms(gaze_deg) / 2) ** 2 + floor_deg**2
    cost, parent, ends_deg = np.zeros(count), np.zeros(count, int), gaze_deg.copy()
    squares, moments, spreads = np.zeros(count), np.zeros((count, 2)), np.zeros(count)
    for now in range(1, count):
        starts = slice(max(now - NSLR_MAX_SEGMENT, 0), now)
        age_s, away_deg = time_s[now] - time_s[starts], gaze_deg[now] - ends_deg[starts]
        squares[starts] += (away_deg * away_deg).sum(axis=1)
        moments[starts] += age_s[:, None] * away_deg
        spreads[starts] += age_s * age_s
        slopes = moments[starts] / spreads[starts, None]
        costs = cost[starts] + (squares[starts] - (slopes * moments[starts]).sum(axis=1)) / (2 * variance)
        best = int(costs.argmin())
        cost[now], parent[now] = costs[best] + penalty, starts.start + best
        ends_deg[now] = ends_deg[parent[now]] + slopes[best] * age_s[best]
    path = [count - 1]
    while path[-1]:
        path.append(parent[path[-1]])
    knots = np.array(path[::-1])
    velocities = np.diff(ends_deg[knots], axis=0) / np.diff(time_s[knots])[:, None]
    speeds = np.hypot(*velocities.T) + 0.01
    headings = velocities / speeds[:, None]
    cosines = (headings * np.roll(headings, 1, axis=0)).sum(axis=1)
    return knots, np.column_stack([np.log10(speeds), np.arctanh(0.999 * cosines)])


def decode(features: np.ndarray, means: Any, spreads: Any, log_transitions: Any) -> np.ndarray:
    """Return the likeliest state for each of (n, 2) `features`, by Viterbi's algorithm.

    In each state the features are independent and normal, with these `means` and `spreads`.
    """
    scores, came_from = np.zeros(len(means)), []
    for evidence in -(((features[:, None] - means) / spreads) ** 2 / 2 + np.log(spreads)).sum(axis=2):
        moves = scores[:, None] + log_transitions
        came_from.append(moves.argmax(axis=0))
        scores = moves.max(axis=0) + evidence
    states = [scores.argmax()]
    for sources in came_from[::-1]:
        states.append(sources[states[-1]])
    return np.array(states[-2::-1] if came_from else [], int)


def fft_cnn(time_s: np.ndarray, gaze_deg: np.ndarray, window: int, folder: Path = MODELS) -> np.ndarray:
    """Label each sample with a convolutional network on the spectrum of gaze round it (Hoppe and Bulling 2016).

    Args:
        time_s: (n,) rising times.
        gaze_deg: (n, 2) gaze, with none missing.
        window: The number of samples, at 30 Hz, in each spectrum.
        folder: Where the network is.

    Returns:
        (n,) labels.
    """
    network, inputs = session(FFT_NETWORK, folder), spectra(time_s, gaze_deg, window)
    batches = np.split(inputs, range(FFT_BATCH, len(inputs), FFT_BATCH))
    return np.concatenate([network.run(None, {"spectra": batch})[0].argmax(axis=1) for batch in batches])


def spectra(time_s: np.ndarray, gaze_deg: np.ndarray, window: int) -> np.ndarray:
    """Return the (n, 6, bins) inputs of `fft_cnn`: each axis's real part, imaginary part and magnitude.

    The phase is kept, as magnitudes alone cannot tell where in the window a saccade is.
    """
    around_s = time_s[:, None] + (np.arange(window) - window // 2) / FFT_RATE_HZ
    traces = np.stack([np.interp(around_s, time_s, axis) for axis in gaze_deg.T], axis=1)
    spectrum = np.fft.rfft(traces - traces.mean(axis=2, keepdims=True), norm="ortho")[..., 1:]
    return np.concatenate([spectrum.real, spectrum.imag, np.abs(spectrum)], axis=1, dtype=np.float32)
