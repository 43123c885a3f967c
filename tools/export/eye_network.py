"""Export the trained eye network: `python -m tools.export.eye_network FOLDER/eyes.pt`."""

import argparse
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from rtgaze.vision.eye_network import CORNER_PX, NETWORK, OUTPUTS, SIZE_PX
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


def export(network: EyeNetwork, path: Path) -> None:
    inputs = {"crops": torch.zeros(2, *SIZE_PX[::-1], 3, dtype=torch.uint8), "head": torch.zeros(2, len(TYPICAL_HEAD))}
    torch_to_onnx.export(Shipped(network), inputs, OUTPUTS, path)


def quantise(path: Path, crops: np.ndarray) -> None:
    """Turn the heavy layers to 8 bits, with the ranges that they reach on `crops` (batches, n) of type CROP."""
    from onnxruntime import quantization  # only now, once our runtime has turned its telemetry off

    # The first convolution is no faster in 8 bits, and the last layers are small.
    heavy = [node.name for node in onnx.load(path).graph.node if re.search(r"trunk\.[1-9]|from_image.0", node.name)]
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
    parser.add_argument("checkpoint", type=Path)
    network = EyeNetwork()
    checkpoint, path = parser.parse_args().checkpoint, MODELS / f"{NETWORK}.onnx"
    network.load_state_dict(torch.load(checkpoint, weights_only=True)["network"])
    export(network, path)
    quantise(path, training_crops(checkpoint.parent, PEOPLE_PER_FILE, 1).reshape(-1, 100)[::2])


if __name__ == "__main__":
    main()
