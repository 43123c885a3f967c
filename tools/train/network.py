"""The eye network: one eye's crop and the head's turn in, gaze and closure out."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rtgaze.vision.eye_network import SIZE_PX
from tools.train.sittings import LANDMARKS

CHANNELS = (3, 32, 32, 64, 64, 64, 96, 96)
STRIDES = (2, 1, 2, 1, 1, 2, 1)
FEATURES = 128
TYPICAL_HEAD = (3.85, -0.2, 0.0, 0.15, 3.15, 0.0)
ANGLE_UNIT_DEG = 15
LANDMARK_UNIT_PX = 4


class Estimates(NamedTuple):
    angles_deg: Tensor
    uncertainty_deg: Tensor
    closure_logit: Tensor
    landmarks_px: Tensor
    features: Tensor


class EyeNetwork(nn.Module):
    def __init__(self, bfloat16: bool = False) -> None:
        """`bfloat16` convolutions halve the training time, but only on a processor that has such arithmetic."""
        super().__init__()
        self.coarse = bfloat16
        layers: list[nn.Module] = []
        for (before, after), stride in zip(pairwise(CHANNELS), STRIDES, strict=True):
            convolution = nn.Conv2d(before, after, 5 if before == 3 else 3, stride, 2 if before == 3 else 1, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
        self.trunk = nn.Sequential(*layers)
        cells = SIZE_PX[0] * SIZE_PX[1] // 64
        self.from_image = nn.Sequential(nn.Linear(cells * CHANNELS[-1], FEATURES), nn.BatchNorm1d(FEATURES))
        self.from_head = nn.Linear(len(TYPICAL_HEAD), FEATURES)
        self.mix = nn.Sequential(
            nn.Linear(FEATURES + len(TYPICAL_HEAD), FEATURES), nn.SiLU(), nn.Linear(FEATURES, FEATURES), nn.SiLU()
        )
        self.outputs = nn.Linear(2 * FEATURES, 5 + 2 * len(LANDMARKS))

    def forward(self, crops: Tensor, head: Tensor) -> Estimates:
        """`crops` (n, height, width, 3) are 8-bit BGR; `head` (n, 6) is from `head_in_crops`."""
        pixels = crops.float().permute(0, 3, 1, 2)
        pixels = pixels - nn.functional.adaptive_avg_pool2d(pixels, 1)  # as `mean` it exports to slower steps
        pixels = pixels / (pixels.abs().mean(dim=(1, 2, 3), keepdim=True) + 1)
        turn = 2 * (head - torch.tensor(TYPICAL_HEAD))
        with torch.autocast("cpu", torch.bfloat16, enabled=self.coarse):
            cells = self.trunk(pixels)
        features = nn.functional.silu(self.from_image(cells.float().flatten(1)) + self.from_head(turn))
        outputs = self.outputs(torch.cat([features, self.mix(torch.cat([features, turn], dim=1))], dim=1))
        return Estimates(
            angles_deg=ANGLE_UNIT_DEG * outputs[:, :2],
            uncertainty_deg=3 * outputs[:, 2:4].exp(),
            closure_logit=2 * outputs[:, 4],
            landmarks_px=LANDMARK_UNIT_PX * outputs[:, 5:].reshape(-1, len(LANDMARKS), 2),
            features=features,
        )
