"""The network of Siegfried et al. (2019), and its training. The layers' sizes are our own choice."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rtgaze.events.labeller import DELAY, NAMES
from rtgaze.events.siegfried import FRAME_NETWORK, SIZE_PX, WINDOW, WINDOW_NETWORK, frontalized, nearer_eye
from tools.events.fit import fit_labels
from tools.events.runs import Frames
from tools.export.torch_to_onnx import export

STEPS = 5000
RUNS, RUN_FRAMES = 8, 28
CHANNELS = (3, 16, 32, 32, 16)
STRIDES = (2, 1, 2, 1)
FEATURES = (CHANNELS[-1], SIZE_PX[1] // 4, SIZE_PX[0] // 4)
CELLS = 3 * 4  # after two more halvings
DEPTH = 32
WIDTH = 96


class FrameNetwork(nn.Module):
    def __init__(self, bfloat16: bool) -> None:
        super().__init__()
        self.coarse = bfloat16
        layers = [
            (
                nn.Conv2d(before, after, 5 if before == 3 else 3, stride, 2 if before == 3 else 1),
                nn.BatchNorm2d(after),
                nn.ReLU(),
            )
            for (before, after), stride in zip(pairwise(CHANNELS), STRIDES, strict=True)
        ]
        self.layers = nn.Sequential(*(part for layer in layers for part in layer))

    def forward(self, eyes: Tensor) -> Tensor:
        pixels = eyes.permute(0, 3, 1, 2).float()
        pixels = pixels - pixels.mean(dim=(2, 3), keepdim=True)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.coarse and self.training):
            return self.layers(pixels / (pixels.abs().mean(dim=(1, 2, 3), keepdim=True) + 1)).float()


class WindowNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second = (
            nn.Conv3d(before, DEPTH, (frames, 3, 3), (1, 2, 2), (0, 1, 1))
            for before, frames in ((FEATURES[0], 2), (DEPTH, 3))
        )
        first.weight.data[:, :, 0] = -first.weight.data[:, :, 1]  # it learns far sooner if it starts on differences
        self.in_time = nn.Sequential(first, nn.BatchNorm3d(DEPTH), nn.ReLU(), second, nn.BatchNorm3d(DEPTH), nn.ReLU())
        self.dense = nn.Sequential(nn.Linear((WINDOW - 3) * DEPTH * CELLS + 3 * WINDOW, WIDTH), nn.ReLU())
        self.scores = nn.Linear(WIDTH, len(NAMES))

    def forward(self, features: Tensor, head_deg: Tensor) -> Tensor:
        """(runs, time, ...) to (runs, time − 8, classes): a score for the middle of each window."""
        steps, count = self.in_time(features.transpose(1, 2)).transpose(1, 2).flatten(2), features.shape[1] - WINDOW + 1
        middle_deg = head_deg[:, DELAY : DELAY + count]
        angles = [
            middle_deg / 20 if n == DELAY else (head_deg[:, n : n + count] - middle_deg) / 2 for n in range(WINDOW)
        ]
        windows = torch.cat([*(steps[:, n : n + count] for n in range(WINDOW - 3)), *angles], dim=2)
        return self.scores(self.dense(windows))


class SiegfriedNetwork(nn.Module):
    def __init__(self, bfloat16: bool = False) -> None:
        super().__init__()
        self.frame, self.window = FrameNetwork(bfloat16), WindowNetwork()

    def forward(self, eyes: Tensor, head_deg: Tensor) -> Tensor:
        return self.window(self.frame(eyes.flatten(0, 1)).unflatten(0, eyes.shape[:2]), head_deg)


class Eyes:
    """The network's inputs for any run of `frames`."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames
        self._eyes, self._head_deg = map(np.array, zip(*map(frontalized, frames.observations), strict=True))

    def draw(self, rng: np.random.Generator) -> tuple[list[Tensor], Tensor]:
        rows, _, _, labels = self.frames.draw(rng, RUNS, RUN_FRAMES)
        # The further eye stands in now and then, which doubles the faces.
        eye = np.array([[nearer_eye(self._head_deg[row]) ^ (rng.random() < 0.3)] for row in rows[:, RUN_FRAMES // 2]])
        inputs = [torch.from_numpy(values[rows, eye]) for values in (self._eyes, self._head_deg)]
        return inputs, torch.from_numpy(labels[:, DELAY:-DELAY])


def train_siegfried(training: Frames, tuning: Frames, steps: int = STEPS, bfloat16: bool = False) -> SiegfriedNetwork:
    torch.manual_seed(0)
    network = SiegfriedNetwork(bfloat16)
    fit_labels(network, network.window.scores, Eyes(training).draw, Eyes(tuning).draw, training.labels, steps, 2e-3)
    return network


def export_siegfried(network: SiegfriedNetwork, folder: Path) -> None:
    eyes = torch.zeros(2, *SIZE_PX[::-1], 3, dtype=torch.uint8)
    export(network.frame, {"eyes": eyes}, ["features"], folder / f"{FRAME_NETWORK}.onnx")
    inputs = {"features": torch.zeros(1, WINDOW, *FEATURES), "head_deg": torch.zeros(1, WINDOW, 3)}
    export(network.window, inputs, ["scores"], folder / f"{WINDOW_NETWORK}.onnx", batched=False)
