"""The eye network: one eye's crop and the head's turn in, gaze and closure out."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from tools.train.sittings import LANDMARKS

FEATURES = 128
CHANNELS = (3, 32, 32, 64, 64, 64, 96, 96)
STRIDES = (2, 1, 2, 1, 1, 2, 1)
PADDINGS = (2, 1, 1, 1, 1, 0, 1)
CELLS = 6 * 4  # of the last convolution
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
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for (before, after), stride, padding in zip(pairwise(CHANNELS), STRIDES, PADDINGS, strict=True):
            convolution = nn.Conv2d(before, after, 5 if before == 3 else 3, stride, padding)
            nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, nn.ReLU(inplace=True)]
        self.trunk = nn.Sequential(*layers)
        self.from_image = nn.Linear(CELLS * CHANNELS[-1], FEATURES)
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
        features = nn.functional.silu(self.from_image(self.trunk(pixels).flatten(1)) + self.from_head(turn))
        outputs = self.outputs(torch.cat([features, self.mix(torch.cat([features, turn], dim=1))], dim=1))
        return Estimates(
            angles_deg=ANGLE_UNIT_DEG * outputs[:, :2],
            uncertainty_deg=3 * outputs[:, 2:4].exp(),
            closure_logit=2 * outputs[:, 4],
            landmarks_px=LANDMARK_UNIT_PX * outputs[:, 5:].reshape(-1, len(LANDMARKS), 2),
            features=features,
        )


def load_exported(network: EyeNetwork, path: Path) -> None:
    """Give `network` the weights of the exported eye network at `path`, so that training can go on from them."""
    graph = onnx.load(path).graph
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers: dict[str, list[np.ndarray]] = {}
    for node in graph.node:
        inputs = [values[name] for name in node.input if name in values]
        if node.op_type == "DequantizeLinear" and node.input[0] in values:
            values[node.output[0]] = (inputs[0].T * inputs[1]).T  # weights are symmetric about zero
        elif node.op_type in ("Conv", "Gemm"):
            layers[node.name] = last = inputs
        elif node.op_type == "BatchNormalization":  # the first release had one, after a dense layer
            gain, offset, mean, variance = inputs
            gain = gain / np.sqrt(variance + 1e-5)
            last[:] = last[0] * gain[:, None], (last[1] - mean) * gain + offset
    for name, part in network.named_children():
        ours = [layer for layer in part.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
        theirs = [arrays for place, arrays in layers.items() if f"/{name}/" in place]
        for layer, (weight, bias) in zip(ours, theirs, strict=True):
            layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
