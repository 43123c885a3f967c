"""A model's folder of results, and the record that says how they were made and what they hold."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rtgaze.core.check import REUSED, Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import FORMAT, UNFINISHED, refuse_newer
from rtgaze.core.settings import Detector, Device, Settings
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder

PROVENANCE = "processing.json"
CALIBRATION = "calibration.npz"


class Processing(BaseModel):
    """How the samples beside this file were made."""

    format: int = FORMAT
    rtgaze: str
    model: str
    model_hashes: dict[str, str]
    device: Device
    settings: Settings
    events: Detector
    replay: bool
    inputs: str  # a hash of everything that the results depend on
    fitted_on: str  # and of the targets, checks, screen and camera alone
    samples: int
    frames_missing: int  # listed in the recording, but lost from its video; their samples are empty
    calibrations_used: list[int]  # block numbers; 0 is one made before the recording
    checks: list[Check]
    notes: list[str] = []  # doubts about the results, for their user
    checksums: dict[str, int]  # the CRC-32 of each result


def read_processing(folder: Path) -> Processing:
    """Read the record in a model's folder of results. Raises `RtgazeError` if it is unfinished or damaged."""
    path, remedy = folder / PROVENANCE, "Run `rtgaze.process` with that model, or remove the folder."
    if folder.name.endswith(UNFINISHED):
        raise RtgazeError(f"{folder} is from a `rtgaze.process` that is running or was killed. Let one run to its end.")
    try:
        refuse_newer(data := path.read_bytes(), path)
        return Processing.model_validate_json(data)
    except OSError as error:
        raise RtgazeError(f"{path} cannot be read ({error.strerror}). {remedy}") from error
    except ValidationError as error:
        raise RtgazeError(f"{path} is damaged. {remedy}") from error


def calibration_inputs(recording: RecordingFolder) -> str:
    """Return a hash of the files and settings from which a recording's calibration is fitted."""
    reused = layout.calibration_path(recording.folder, REUSED)
    contents = [recording.read(layout.TARGETS), recording.read(layout.CHECKS)]
    return digest(
        (recording.manifest.screen, recording.manifest.camera),
        *contents,
        *([reused.read_bytes()] if reused.exists() else []),
    )


def digest(values: object, *contents: bytes) -> str:
    """Return a hash of the `repr` of some values, and of the content of some files. Stored recordings hold these."""
    return hashlib.sha256(repr((values, [hashlib.sha256(data).hexdigest() for data in contents])).encode()).hexdigest()
