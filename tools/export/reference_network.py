"""Convert your own copy of one of the paper's networks: `python -m tools.export.reference_network NAME CHECKPOINT`.

FAZE needs two checkpoints: the encoder's, and then a meta-learned head's.
"""

import argparse
import pickle
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import replacing
from rtgaze.vision.other_network import FewShotHead, ModelFile, models_folder
from tools.export import architectures
from tools.export.torch_to_onnx import export

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]  # ImageNet's
SHARE_ALIKE = "CC BY-NC-SA 4.0, so for non-commercial use only."


class Reference(NamedTuple):
    forward: Callable[..., Tensor]
    key: str  # under which the checkpoint holds its tensors
    shape: tuple[int, int, int]
    file: ModelFile


REFERENCES = {
    "mpiigaze": Reference(
        architectures.mpiigaze,
        "model",
        (1, 36, 60),
        ModelFile(view="each-eye", equalise=True, licence=f"It was trained on MPIIGaze: {SHARE_ALIKE}"),
    ),
    "ethxgaze": Reference(
        architectures.ethxgaze,
        "model_state",
        (3, 224, 224),
        ModelFile(view="face", mean=MEAN, std=STD, licence=f"ETH-XGaze: {SHARE_ALIKE} Its authors add conditions."),
    ),
    "faze": Reference(
        architectures.faze,
        "",
        (3, 64, 256),
        ModelFile(
            view="both-eyes",
            focal_px=1300,
            equalise=True,
            mean=[0.5],
            std=[0.5],
            licence="NVIDIA Source Code License (1-Way Commercial), so for non-commercial use only.",
        ),
    ),
    "rt-bene": Reference(
        architectures.rt_bene,
        "",
        (3, 36, 60),
        ModelFile(view="blink", mean=MEAN, std=STD, licence=f"RT-BENE: {SHARE_ALIKE}"),
    ),
}


class Network(nn.Module):
    def __init__(self, forward: Callable[..., Tensor], weights: dict[str, Tensor]) -> None:
        super().__init__()
        self._forward, self._weights = forward, weights

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._forward(self._weights, *inputs)


def read_tensors(path: Path, key: str = "") -> dict[str, Tensor]:
    """Tensors alone are read, so no code in the file can run."""
    try:
        stored = torch.load(path, "cpu", weights_only=True)
        # Training on several GPUs adds `module.` to the names.
        return {
            name.replace("module.", ""): tensor.detach().float() for name, tensor in stored.get(key, stored).items()
        }
    except OSError as error:
        raise RtgazeError(f"{path} cannot be read ({error.strerror}).") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError) as error:
        raise RtgazeError(
            f"{path} is no checkpoint of plain tensors in the released layout. It was not run."
        ) from error


def convert(name: str, checkpoints: Sequence[Path], folder: Path) -> Path:
    forward, key, shape, file = REFERENCES[name]
    if len(checkpoints) != 1 + (name == "faze"):
        raise RtgazeError("Give one checkpoint or, for FAZE, the encoder's and then the meta-learned head's.")
    network = Network(forward, read_tensors(checkpoints[0], key))
    inputs = {"image": torch.zeros(2, *shape)} | ({"head": torch.zeros(2, 2)} if name == "mpiigaze" else {})
    try:
        network(*inputs.values())
        if name == "faze":
            head = read_tensors(checkpoints[1])
            hidden, output = (torch.vstack([head[f"layer0{n}.weights"].T, head[f"layer0{n}.bias"]]) for n in (1, 2))
            file = file.model_copy(update={"few_shot": FewShotHead(hidden=hidden.tolist(), output=output.tolist())})
    except (KeyError, RuntimeError) as error:
        raise RtgazeError(f"This is not a released checkpoint of {name}: it lacks or misshapes {error}.") from error
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path := folder / f"{name}.onnx") as scratch:
        export(network, inputs, ["output"], scratch)
        path.with_suffix(".json").write_text(file.model_dump_json(exclude_none=True) + "\n", encoding="utf-8")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=list(REFERENCES))
    parser.add_argument("checkpoints", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=models_folder(), help="by default, where --model looks for names")
    arguments = parser.parse_args()
    print(f"Licence: {REFERENCES[arguments.name].file.licence} Read the terms at its source before you share it.")
    try:
        print(f"Wrote {convert(arguments.name, arguments.checkpoints, arguments.out)}.")
    except RtgazeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
