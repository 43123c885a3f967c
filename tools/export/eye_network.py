"""Export the trained eye network: `python -m tools.export.eye_network FOLDER/eyes-*.pt`."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from rtgaze.vision.eye_network import CORNER_PX, INPUT_PX, NETWORK, OUTPUTS
from rtgaze.vision.runtime import MODELS
from tools.export import torch_to_onnx
from tools.train.dataset import PEOPLE_PER_FILE, training_crops
from tools.train.network import TYPICAL_HEAD, EyeNetwork
from tools.train.sittings import LANDMARKS

UPPER_LID, LOWER_LID = LANDMARKS.index("upper lid"), LANDMARKS.index("lower lid")


class Shipped(nn.Module):
    """The outputs that the tracker reads. The landmarks themselves only guide training."""

    def __init__(self, network: EyeNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor, head: Tensor) -> tuple[Tensor, ...]:
        angles_deg, uncertainty_deg, closure_logit, landmarks_px, features = self.network(crops, head)
        aperture = (landmarks_px[:, LOWER_LID, 1] - landmarks_px[:, UPPER_LID, 1]) / CORNER_PX
        return angles_deg, uncertainty_deg, closure_logit.sigmoid(), aperture, features


def averaged(checkpoints: Sequence[Path]) -> EyeNetwork:
    """Return a network with the mean weights of `checkpoints`, which must have been trained from the same start."""
    states, network = [torch.load(path, weights_only=True)["network"] for path in checkpoints], EyeNetwork()
    network.load_state_dict({name: torch.stack([state[name] for state in states]).mean(dim=0) for name in states[0]})
    return network


def export(network: EyeNetwork, path: Path) -> None:
    inputs = {"crops": torch.zeros(2, *INPUT_PX[::-1], 3, dtype=torch.uint8), "head": torch.zeros(2, len(TYPICAL_HEAD))}
    torch_to_onnx.export(Shipped(network), inputs, OUTPUTS, path)


def quantise(path: Path, crops: np.ndarray) -> None:
    """Turn the heavy layers to 8 bits, with the ranges that they reach on `crops` (batches, n) of type CROP."""
    from onnxruntime import quantization  # only now, once our runtime has turned its telemetry off

    # The first convolution is no faster in 8 bits, and the last layers are small.
    heavy = [node.name for node in onnx.load(path).graph.node if re.search(r"trunk\.[1-9]|from_image", node.name)]
    batches = ({"crops": batch["image"].copy(), "head": batch["head"].copy()} for batch in crops)
    quantization.quantize_static(
        path,
        path,
        SimpleNamespace(get_next=lambda: next(batches, None)),
        nodes_to_quantize=heavy,
        per_channel=True,
        reduce_range=True,  # or sums overflow on a processor without VNNI
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod.Percentile,
        extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    checkpoints, path = parser.parse_args().checkpoints, MODELS / f"{NETWORK}.onnx"
    export(averaged(checkpoints), path)
    quantise(path, training_crops(checkpoints[0].parent, PEOPLE_PER_FILE, 1)[:, 0])


if __name__ == "__main__":
    main()
