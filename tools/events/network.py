"""The default detector's second network, which labels frames from their movements, and its training."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rtgaze.events.labeller import DELAY, NAMES
from rtgaze.events.network import MOTION_NETWORK, NETWORK, grey_eyes, readings
from rtgaze.vision.runtime import session
from tools.events.fit import fit_labels
from tools.events.motion import OUTPUTS
from tools.events.runs import LONGEST_STEP, Frames
from tools.export.torch_to_onnx import export

STEPS = 14_000
RUNS, RUN_FRAMES = 32, 72
BALANCE = 0.25
EMBEDDING, WIDTH, MEMORY = 32, 128, 48
WINDOW = 2 * DELAY + 1
# Of `readings`: gaze across and down, its uncertainties, closure, aperture and EAR, each of two eyes; then the head.
READINGS = 19
GAZE, UNCERTAINTY, CLOSURE, LIDS, HEAD = slice(0, 4), slice(4, 8), slice(8, 10), slice(10, 14), slice(14, 19)
# For gaze, uncertainty, closure, lids and head: the weights of x, log(floor + x) and log(floor + 1 − x); floor; shift.
LEVELS = ((2, 0, 0, 9, 0), (0, 1, 0, 0.1, -1), (0, 1 / 3, -1 / 3, 1e-3, 1), (8, 0, 0, 9, -2), (2, 0, 0, 9, 0))
LEVELLING = torch.tensor(np.tile(np.repeat(LEVELS, (4, 4, 2, 4, 5), axis=0).T, 2), dtype=torch.float32).unbind()
MIRRORED = np.r_[np.arange(14) ^ 1, 14:READINGS]
MIRROR_SIGNS = np.array([-1, -1, *[1] * 12, -1, 1, -1, -1, 1], np.float32)
FRAME = 2 * READINGS + 2 * OUTPUTS + 2


class EventNetwork(nn.Module):
    """A window of nine frames, and a recurrent memory of the noise, the open lids and the labels before."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(2 * READINGS + 2 * OUTPUTS + 1, 64), nn.SiLU(), nn.Linear(64, EMBEDDING))
        self.direct = nn.Linear(2 * READINGS + 2 * OUTPUTS + 1, EMBEDDING)
        self.window = nn.Sequential(nn.Linear(WINDOW * EMBEDDING, WIDTH), nn.SiLU(), nn.Dropout(0.1))
        self.memory = nn.GRU(WIDTH, MEMORY)
        self.mix = nn.Sequential(nn.Linear(WIDTH + MEMORY, 64), nn.SiLU())
        self.scores = nn.Linear(64, len(NAMES))

    def embedded(self, frames: Tensor) -> Tensor:
        both, motion, step_s, seen = frames.split([2 * READINGS, 2 * OUTPUTS, 1, 1], dim=-1)
        before, now = _levelled(both).split(READINGS, dim=-1)
        changes = (now - before) * torch.tensor([30] * 4 + [3] * 4 + [2] * 2 + [5] * 4 + [60] * 5)
        values = torch.cat([changes, motion * torch.tensor(([2] * 3 + [1] * 3) * 2)], dim=-1)
        # Small movements matter as much as large ones.
        values = torch.cat([values / (1 + values.abs()).sqrt(), now, 30 * step_s - 1], dim=-1)
        return seen * (self.embed(values) + self.direct(values))

    def labelled(self, windows: Tensor, memory: Tensor | None) -> tuple[Tensor, Tensor]:
        features = self.window(windows)
        recalled, memory = self.memory(features, memory)
        return self.scores(self.mix(torch.cat([features, recalled], dim=-1))), memory

    def forward(self, frames: Tensor) -> Tensor:
        """(time, runs, FRAME) to (time − DELAY, runs, classes): the last frames have no label yet."""
        padded = nn.functional.pad(self.embedded(frames), (0, 0, 0, 0, WINDOW - 1, 0))
        return self.labelled(torch.cat([padded[n : n + len(frames)] for n in range(WINDOW)], dim=-1), None)[0][DELAY:]


class OneStep(nn.Module):
    def __init__(self, network: EventNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        window = torch.cat([state[MEMORY:], self.network.embedded(frame[None])[0]])
        scores, memory = self.network.labelled(window.view(1, 1, -1), state[:MEMORY].view(1, 1, -1))
        return scores.flatten(), torch.cat([memory.flatten(), window[EMBEDDING:]])


def _levelled(values: Tensor) -> Tensor:
    """Uncertainty as a logarithm, closure as log odds, and all near unit size. One formula keeps the graph short."""
    linear, rising, falling, floor, shift = LEVELLING
    return (
        linear * values + rising * (values + floor).log() + falling * (floor + 1 - values).clamp(min=1e-3).log() + shift
    )


class Movements:
    """The network's inputs for any run of `frames`."""

    def __init__(self, frames: Frames) -> None:
        self.frames, self._time_s = frames, np.array([o.time for o in frames.observations])
        self._readings = np.array([readings(o) for o in frames.observations], np.float32)
        eyes = np.array([grey_eyes(o) for o in frames.observations])
        self._motion = np.empty((LONGEST_STEP + 1, len(eyes), 2 * OUTPUTS), np.float32)
        for step, motion in enumerate(self._motion):
            for rows in np.array_split(np.arange(len(eyes)), len(eyes) // 8 + 1):
                before, now = (eyes[r.clip(0)].reshape(-1, *eyes.shape[2:]) for r in (rows - step, rows))
                motion[rows] = (
                    session(MOTION_NETWORK).run(None, {"before": before, "now": now})[0].reshape(len(rows), -1)
                )

    def draw(self, rng: np.random.Generator) -> tuple[list[Tensor], Tensor]:
        runs, length = RUNS, RUN_FRAMES
        rows, steps, seen, labels = self.frames.draw(rng, runs, length)
        now, motion = self._readings[rows], self._motion[steps, rows]
        flip = rng.random(runs) < 0.5
        now[flip], motion[flip] = now[flip][..., MIRRORED] * MIRROR_SIGNS, np.roll(motion[flip], OUTPUTS, axis=-1)
        _roughen(now, motion, rng)
        now = np.take_along_axis(now, np.maximum.accumulate(np.arange(length) * (steps > 0), axis=1)[..., None], axis=1)
        before = np.concatenate([now[:, :1], now[:, :-1]], axis=1)
        step_s = np.diff(self._time_s[rows], prepend=self._time_s[rows[:, :1]])
        # A repeated frame takes time too, and real clocks jitter.
        step_s[:, 1:] = np.where(
            steps == 0, 1 / 30, step_s + rng.normal(0, 0.006, step_s.shape) * rng.random((runs, 1))
        )[:, 1:]
        frames = np.concatenate([before, now, motion, step_s[..., None], seen[..., None]], axis=-1, dtype=np.float32)
        return [torch.from_numpy(frames * seen[..., None]).transpose(0, 1)], torch.from_numpy(labels.T[:-DELAY])


def _roughen(now: np.ndarray, motion: np.ndarray, rng: np.random.Generator) -> None:
    """The eye network is less steady on real eyes than on renders, and misjudges each person's lids."""
    runs, length = now.shape[:2]
    # It is least sure of a shut eye, which it may take for an open one for a frame or two.
    fooled = (now[..., CLOSURE].mean(axis=2, keepdims=True) > 0.4) * (rng.random((runs, 1, 1)) < 0.5)
    share = fooled * rng.random((runs, length, 1)) * rng.random((runs, 1, 1))
    for part in (CLOSURE, LIDS):
        now[..., part] += share * (np.median(now[..., part], axis=1, keepdims=True) - now[..., part])
    # A real lid that falls a little is partly taken for a look down.
    by_eye, mistaken = (
        motion.reshape(runs, length, 2, OUTPUTS),
        rng.random((runs, 1, 1)) * (rng.random((runs, 1, 1)) < 0.5),
    )
    by_eye[..., 1] += 0.5 * mistaken * by_eye[..., 2]
    by_eye[..., 2] *= 1 - 0.8 * mistaken
    motion += share * rng.standard_normal(motion.shape, np.float32)
    rough = rng.exponential(1, (runs, 1, 1)) * (rng.random((runs, 1, 1)) < 0.5)
    noise = rough * rng.standard_normal((runs, length, READINGS + 2 * OUTPUTS), np.float32)
    now[..., GAZE] += 0.01 * noise[..., GAZE]
    now[..., HEAD] += 0.001 * noise[..., HEAD]
    now[..., UNCERTAINTY] *= np.exp(0.2 * rough + 0.04 * noise[..., UNCERTAINTY])
    usual = now[..., LIDS].mean(axis=1, keepdims=True)
    now[..., LIDS] = (now[..., LIDS] - usual) * rng.uniform(0.35, 1.2, (runs, 1, 4)) + usual * rng.uniform(
        0.8, 1.2, (runs, 1, 1)
    )
    now[..., LIDS] += 0.004 * noise[..., LIDS]
    closure = now[..., CLOSURE].clip(1e-6, 1 - 1e-6)
    odds = (closure / (1 - closure)) ** rng.uniform(0.6, 1.1, (runs, 1, 1))
    odds *= np.exp(rng.normal(-0.3, 1, (runs, 1, 1)) + 0.15 * noise[..., CLOSURE])
    now[..., CLOSURE] = odds / (1 + odds)
    # Both eyes shake together, as with blur or a rolling shutter.
    motion += 0.04 * noise[..., READINGS:]
    motion[..., [0, 1, OUTPUTS, OUTPUTS + 1]] += (
        0.05 * rough * rng.laplace(size=(runs, length, 2))[..., [0, 1, 0, 1]] * (1, 1, -1, 1)
    )


def train_network(training: Movements, tuning: Movements, steps: int = STEPS) -> EventNetwork:
    torch.manual_seed(0)
    network = EventNetwork()
    fit_labels(network, network.scores, training.draw, tuning.draw, training.frames.labels, steps, 4e-3, BALANCE)
    return network


def export_network(network: EventNetwork, folder: Path) -> None:
    inputs = {"frame": torch.zeros(FRAME), "state": torch.zeros(MEMORY + (WINDOW - 1) * EMBEDDING)}
    export(OneStep(network), inputs, ["scores", "next_state"], folder / f"{NETWORK}.onnx", batched=False)
