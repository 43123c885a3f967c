"""Where a user's networks lie, and what the JSON file beside each says. `docs/models.md` describes it."""

import os
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from rtgaze.errors import RtgazeError

OWN = "rtgaze"
TAKEN = (OWN, "live")


class FewShotHead(BaseModel, frozen=True, allow_inf_nan=False):
    """Two dense layers with SELU between, each as rows of weights with the biases in the last."""

    hidden: list[list[float]]
    output: list[list[float]]


class ModelFile(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    view: Literal["each-eye", "both-eyes", "face", "blink"]
    focal_px: PositiveFloat = 960.0
    equalise: bool = False
    mean: list[float] = Field(default=[0.0], min_length=1, max_length=3)
    std: list[PositiveFloat] = Field(default=[1.0], min_length=1, max_length=3)
    few_shot: FewShotHead | None = None
    licence: str = ""


def models_folder() -> Path:
    return Path(os.environ.get("RTGAZE_MODELS") or user_data_path("rtgaze") / "models")


def find_model(name: str) -> Path:
    """`name` is that of a network in the `models_folder`, or the path of an ONNX file."""
    path = Path(name) if name.casefold().endswith(".onnx") else models_folder() / f"{name.casefold()}.onnx"
    if not path.is_file():
        known = ", ".join([OWN, *sorted(found.stem for found in models_folder().glob("*.onnx"))])
        raise RtgazeError(
            f"There is no model {name}. Use one of {known}, or an ONNX file. The paper's networks must first be "
            "converted from their checkpoints, by `python -m tools.export.reference_network`."
        )
    if path.stem.casefold() in TAKEN:
        raise RtgazeError(f"{path} has a name that rtgaze's own results have. Rename it.")
    return path.absolute()


def read_model_file(network: Path) -> ModelFile:
    path = network.with_suffix(".json")
    try:
        return ModelFile.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise RtgazeError(f'{path} is missing. It says what the network sees, as in {{"view": "face"}}.') from error
    except ValidationError as error:
        first = error.errors()[0]
        raise RtgazeError(f"{path}: {' '.join(map(str, first['loc']))}: {first['msg']}. Correct that.") from error
