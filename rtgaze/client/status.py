"""How a running tracker is doing."""

from pathlib import Path
from typing import Literal, NamedTuple

from rtgaze.core.screen import Screen

CameraState = Literal["ok", "slow", "gap"]


class Notice(NamedTuple):
    """News of the camera, for the user."""

    text: str
    camera: CameraState


class Status(NamedTuple):
    samples: int
    dropped: int
    rate_hz: float
    latency_ms: float  # from capture to the outlet, without the camera's delay
    delay_ms: float | None  # subtracted from every time; None if it was not measured
    face: bool
    stranger: bool  # a face is in view, but not the participant's
    calibrated: bool
    screen: Screen | None
    recording: Path | None
    camera: CameraState
