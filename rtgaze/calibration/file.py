"""A calibration on disk: a NumPy archive of plain arrays, with a JSON header. Nothing is pickled."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, PositiveInt

from rtgaze.calibration import eye_regions
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import MAX_BYTES, read_archive, replacing
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Mapping

FittedMapping = Mapping | Literal["few-shot"]

FORMAT = 2  # stored parameters are only right under the priors of `eye_correction.py` that they were fitted with
ARRAYS = ("records", "targets_px", "held_out", "noise_px")
PARAMETER = "parameter_"


class _Header(BaseModel):
    screen: Screen
    model: str
    image_size: tuple[PositiveInt, PositiveInt]
    mapping: FittedMapping


def save(path: Path, fields: dict[str, Any]) -> None:
    """Write a calibration's fields, so that only this user can read them."""
    header = {name: fields[name] for name in ("model", "image_size", "mapping")}
    arrays: dict[str, Any] = {name: fields[name] for name in ARRAYS} | eye_regions.to_arrays(fields["regions"])
    arrays |= {PARAMETER + name: array for name, array in fields["parameters"].items()}
    with (
        replacing(path) as scratch,
        open(scratch, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
    ):
        np.savez(
            file,
            header=json.dumps({"format": FORMAT, "screen": asdict(fields["screen"]), **header}),
            **arrays,
        )


def load(path: Path) -> tuple[int, dict[str, Any]]:
    """Return a file's format and the calibration's fields. Raises `RtgazeError` if it holds no calibration."""
    remedy = "Give a .npz file from a recording's calibrations folder."
    try:
        arrays = read_archive(path)
        header = json.loads(arrays["header"].item())
        if header["format"] <= FORMAT:
            return header["format"], _fields(header, arrays)
    except OSError as error:
        raise RtgazeError(f"{path} cannot be read ({error.strerror}). {remedy}") from error
    except (ValueError, KeyError, TypeError, RecursionError, RtgazeError) as error:
        limit = f"over {MAX_BYTES // 10**6} MB"
        raise RtgazeError(f"{path} is not a calibration, or is damaged or {limit}. {remedy}") from error
    raise RtgazeError(f"{path} was made by a newer rtgaze. Upgrade to use it.")


def _fields(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    records, targets_px, held_out, noise_px = (arrays[name] for name in ARRAYS)
    shapes = targets_px.shape, held_out.shape[1:], noise_px.shape
    parameters = {name.removeprefix(PARAMETER): array for name, array in arrays.items() if name.startswith(PARAMETER)}
    if shapes != ((len(records), 2), (5,), (2,)) or not (records.dtype.names and parameters):
        raise ValueError("other arrays")
    fields = {"parameters": parameters, "regions": eye_regions.from_arrays(arrays)}
    return dict(_Header.model_validate(header)) | fields | {name: arrays[name] for name in ARRAYS}
