"""The files of a recording folder, and the rows of its tables."""

from math import nan
from pathlib import Path
from typing import NamedTuple

MANIFEST = "manifest.json"
VIDEO = "video.mkv"
FRAMES = "frames.csv"
SAMPLES = "samples.csv"
EVENTS = "events.csv"
MARKERS = "markers.csv"
TARGETS = "targets.csv"
CHECKS = "checks.jsonl"
CALIBRATIONS = "calibrations"
PROCESSED = "processed"
LOGS = (FRAMES, SAMPLES, EVENTS, MARKERS, TARGETS, CHECKS)

REUSED = 0  # the block number of a calibration that was made before the recording


class FrameRow(NamedTuple):
    """One captured frame, and what the live run did with it."""

    frame: int
    time: float
    pts_ms: int
    blank: int = 0  # it stands in for one that the camera failed to deliver, or that an imported video had damaged
    followed: int = 0  # the face follower saw it
    new_face: int = 0  # and was told to pick a face afresh
    used: int = 0  # it became a sample
    calibration: int | None = None  # the block whose calibration applied
    drift_x: float = 0.0
    drift_y: float = 0.0
    uncorrected_time: float = nan  # before the camera's delay was subtracted


class MarkerRow(NamedTuple):
    time: float
    stream: str
    text: str


class TargetRow(NamedTuple):
    start: float
    stop: float
    x: float
    y: float
    kind: str
    block: int


def calibration_path(folder: Path, block: int) -> Path:
    return folder / CALIBRATIONS / f"{block:03d}.npz"
