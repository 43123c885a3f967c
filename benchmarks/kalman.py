"""Score the gaze filter on real eye movements with added noise: `python -m benchmarks.kalman`.

The traces are Lund2013's, thinned to a webcam's rate by taking the nearest sample. Labels are
coder MN's; blinks and undefined samples are gaps. Errors are distances from the clean trace.
"""

import time
from collections.abc import Sequence

import numpy as np

from tools.data import DATA
from tools.score.kalman import (
    Scores,
    Trace,
    filter_trace,
    load_traces,
    score,
)
from tools.score.kalman_reference import filter_with_filterpy

SEEDS = range(10)


def _print_row(name: str, traces: Sequence[Trace], noise_deg: float, seeds: range) -> None:
    scores = np.array([score(traces, noise_deg, seed) for seed in seeds])
    cells = [f"{each.mean():.3f} ({each.min():.3f}-{each.max():.3f})" for each in scores.T]
    saccades = sum(len(trace.saccades) for trace in traces)
    print(f"{name:<24}{saccades:>9}", *(f"{cell:>21}" for cell in cells))


def _print_timing() -> None:
    time_s = np.arange(2000) / 30
    gaze_deg = np.random.default_rng(0).normal(size=(len(time_s), 2))
    for name, run in [("rtgaze", filter_trace), ("filterpy", filter_with_filterpy)]:
        runs_s = []
        for _ in range(3):
            start = time.process_time()
            run(time_s, gaze_deg, (1.0, 1.0))
            runs_s.append(time.process_time() - start)
        print(f"{name}: {np.median(runs_s) / len(time_s) * 1e3:.3f} ms of CPU per update")


def main() -> None:
    """Print the figures at 30 Hz and 1 degree, then at other rates and noise levels."""
    traces = load_traces(DATA)
    fitted_on = sorted({trace.person for trace in traces})[::2]
    print(f"Mean (range) over {len(SEEDS)} noise seeds; 3 seeds for other rates and noise levels")
    print(f"{'':<24}{'saccades':>9}", *(f"{name:>21}" for name in Scores._fields))
    print(f"{'goal':<33}", *(f"{goal:>21}" for goal in (">= 3.5", ">= 0.97", "<= 0.68", "<= 0.6")))
    _print_row("30 Hz, 1 deg, everyone", traces, 1.0, SEEDS)
    _print_row("  people fitted on", [t for t in traces if t.person in fitted_on], 1.0, SEEDS)
    _print_row("  people held out", [t for t in traces if t.person not in fitted_on], 1.0, SEEDS)
    for rate_hz, noise_deg in [(30, 0.1), (30, 0.3), (30, 2), (30, 3), (10, 1), (15, 1), (60, 1)]:
        _print_row(f"{rate_hz} Hz, {noise_deg} deg", load_traces(DATA, rate_hz), noise_deg, SEEDS[:3])
    _print_timing()


if __name__ == "__main__":
    main()
