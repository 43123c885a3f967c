"""Tune the three detectors that read gaze alone, each for its highest kappa."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rtgaze.events import baselines
from rtgaze.events.baselines import idt
from rtgaze.events.detectors import ANGLES, TUNING, stretches
from rtgaze.events.labeller import FIXATION, NAMES, SACCADE
from tools.events.clips import Clip
from tools.events.fit import fit_labels
from tools.events.kappa import mean_kappa, task_kappa
from tools.export.torch_to_onnx import export

STEPS = 8000
BATCH = 256
WINDOWS = (5, 9, 15, 31)
IDT_GRID = {
    "dispersion_deg": (0.3, 0.6, 1, 1.5, 2, 3, 4.5),
    "noise_factor": (0, 1.5, 3, 4.5, 6, 8),
    "min_duration_s": (0.033, 0.067, 0.1, 0.167),
}
NSLR_GRID = {"penalty": (1.0, 2.0, 4.0, 8.0), "floor_deg": (0.05, 0.15, 0.3)}
SACCADE_BIASES = (-2, -1, 0, 1, 2)
SEARCHED_FRAMES = 30_000


class Trace(NamedTuple):
    time_s: np.ndarray
    gaze_deg: np.ndarray
    labels: np.ndarray


def traces_of(clips: Sequence[Clip]) -> list[Trace]:
    wholes = [Trace(c.samples["time"].to_numpy(), c.samples[ANGLES].to_numpy(), c.labels) for c in clips]
    return [
        Trace(*(values[rows] for values in whole))
        for whole in wholes
        for rows in stretches(whole.time_s, np.isfinite(whole.gaze_deg[:, 0]))
    ]


def tune_baselines(most: Sequence[Clip], few: Sequence[Clip], folder: Path, steps: int = STEPS) -> None:
    training, tuning = traces_of(most), traces_of(few)
    searched = [*tuning, *training]
    searched = searched[: np.searchsorted(np.cumsum([len(t.labels) for t in searched]), SEARCHED_FRAMES) + 1]
    window, network = train_fft_cnn(training, tuning, steps)
    inputs = {"spectra": torch.zeros(2, 6, window // 2)}
    export(network, inputs, ["scores"], folder / f"{baselines.FFT_NETWORK}.onnx")
    tuned = {"idt": tune_idt(searched), "nslr-hmm": tune_nslr(searched), "fft-cnn": {"window": window}}
    (folder / TUNING).write_text(json.dumps(tuned, indent=1) + "\n", encoding="utf-8")


def tune_idt(traces: Sequence[Trace]) -> dict[str, Any]:
    return max(_mixes(IDT_GRID), key=lambda mix: _fix_sac(traces, [idt(*trace[:2], **mix) for trace in traces]))


def tune_nslr(traces: Sequence[Trace]) -> dict[str, Any]:
    tried = []
    for mix in _mixes(NSLR_GRID):
        lines = [baselines.segments(*trace[:2], **mix) for trace in traces]
        hmm = _estimate_hmm(traces, lines)
        for bias in SACCADE_BIASES:
            biased = hmm | {"log_transitions": np.add(hmm["log_transitions"], (0, bias)).round(3).tolist()}
            labels = [baselines.frame_labels(knots, baselines.decode(features, **biased)) for knots, features in lines]
            tried.append((_fix_sac(traces, labels), mix | {"hmm": biased}))
    return max(tried, key=lambda pair: pair[0])[1]


def _estimate_hmm(traces: Sequence[Trace], lines: Sequence[tuple[np.ndarray, np.ndarray]]) -> dict[str, Any]:
    """A segment's state is the label of most of its frames. Those that have neither label are left out."""
    parts = []
    for trace, (knots, _) in zip(traces, lines, strict=True):
        votes = [np.diff(np.cumsum(trace.labels == label)[knots]) for label in (FIXATION, SACCADE)]
        parts.append(np.where(sum(votes) > 0, votes[1] >= votes[0], -1))
    states, features = np.concatenate(parts), np.vstack([features for _, features in lines])
    moves = np.array([[np.sum((states[:-1] == a) & (states[1:] == b)) + 1 for b in (0, 1)] for a in (0, 1)])
    return {
        "means": [features[states == state].mean(axis=0).round(3).tolist() for state in (0, 1)],
        "spreads": [(features[states == state].std(axis=0) + 0.01).round(3).tolist() for state in (0, 1)],
        "log_transitions": np.log(moves / moves.sum(axis=1, keepdims=True)),
    }


def train_fft_cnn(training: Sequence[Trace], tuning: Sequence[Trace], steps: int) -> tuple[int, nn.Module]:
    """One convolution along the frequencies, pooling and a dense layer, at the best length of window."""
    tried = []
    for window in WINDOWS:
        torch.manual_seed(0)
        last = nn.Linear(128 * -(-(window // 2) // 2), len(NAMES))
        convolution = nn.BatchNorm1d(6), nn.Conv1d(6, 128, 7, padding=3), nn.ReLU()
        network = nn.Sequential(*convolution, nn.MaxPool1d(2, ceil_mode=True), nn.Flatten(), last)
        fitted, (spectra, true) = (_examples(traces, window) for traces in (training, tuning))
        fit_labels(network, last, partial(_draw, *fitted), partial(_draw, spectra, true), fitted[1], steps, 1e-2, 0.25)
        tried.append((mean_kappa(true, network(torch.from_numpy(spectra)).argmax(dim=1).numpy()), window, network))
    return max(tried, key=lambda result: result[0])[1:]


def _examples(traces: Sequence[Trace], window: int) -> tuple[np.ndarray, np.ndarray]:
    spectra = [baselines.spectra(*trace[:2], window) for trace in traces]
    return np.concatenate(spectra), np.concatenate([trace.labels for trace in traces])


def _draw(spectra: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[list[Tensor], Tensor]:
    rows = rng.integers(len(labels), size=BATCH)
    return [torch.from_numpy(spectra[rows])], torch.from_numpy(labels[rows])


def _fix_sac(traces: Sequence[Trace], found: Sequence[np.ndarray]) -> float:
    return task_kappa("fix-sac", np.concatenate([trace.labels for trace in traces]), np.concatenate(found))


def _mixes(grid: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
