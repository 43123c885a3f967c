"""The files of a recording folder: their names, the rows of its tables, and its manifest."""

from datetime import datetime, timezone
from math import isnan, nan
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

import rtgaze
from rtgaze.capture.source import SourceInfo
from rtgaze.core.check import Check
from rtgaze.core.files import FORMAT, replacing
from rtgaze.core.framing import CameraChange, Framing
from rtgaze.core.sample import Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings

MANIFEST = "manifest.json"
VIDEO = "video.mkv"
FRAMES = "frames.csv"
SAMPLES = "samples.csv"
EVENTS = "events.csv"
MARKERS = "markers.csv"
TARGETS = "targets.csv"
CHECKS = "checks.jsonl"
PAGE_AREAS = "page-areas.csv"
RESPONSES = "responses.csv"
CALIBRATIONS = "calibrations"
PROCESSED = "processed"
LOGS = (FRAMES, SAMPLES, EVENTS, MARKERS, TARGETS, CHECKS)
SIMULATED = "simulated"  # the name of the camera in a recording whose gaze was invented


class FrameRow(NamedTuple):
    """One captured frame, and what the live run did with it."""

    frame: int
    time: float
    pts_ms: int
    blank: int = 0  # it stands in for one that the camera failed to deliver, or that an imported video had damaged
    followed: int = 0  # the face follower saw it
    new_face: int = 0  # and was told to pick a face afresh
    used: int = 0  # it went through every stage, and became a sample unless its picture was a repeat
    calibration: int | None = None  # the block whose calibration applied
    drift_x: float = 0.0
    drift_y: float = 0.0
    uncorrected_time: float = nan  # before the camera's delay was subtracted
    participant: int = 1  # counts the people before the camera, and rises with each `forget()`
    pick_x: float = nan  # where the experimenter pointed for that pick, as shares of the frame's width
    pick_y: float = nan  # and height
    repeats: int = 0  # how many repeated pictures the camera left out just before it
    identity_doubt: int = 0  # as in its sample
    error_factor: float = 1.0  # the `Lesson` of the checks so far
    unforeseen_error_deg: float = 0.0
    undo_cos: float = 1.0  # these five are its `CameraChange`
    undo_sin: float = 0.0
    undo_x: float = 0.0
    undo_y: float = 0.0
    camera_error_deg: float = 0.0

    @property
    def camera_change(self) -> CameraChange:
        """How the camera had changed since the calibration."""
        undo = Framing(complex(self.undo_cos, self.undo_sin), complex(self.undo_x, self.undo_y))
        return CameraChange(undo, self.camera_error_deg)

    def with_camera_change(self, change: CameraChange) -> "FrameRow":
        """Return a copy that logs this change."""
        (turn, shift), error_deg = change
        return self._replace(
            undo_cos=turn.real, undo_sin=turn.imag, undo_x=shift.real, undo_y=shift.imag, camera_error_deg=error_deg
        )

    @property
    def pick_near(self) -> tuple[float, float] | None:
        """The place near which a face was picked afresh, if the experimenter gave one."""
        return None if isnan(self.pick_x) else (self.pick_x, self.pick_y)


class MarkerRow(NamedTuple):
    """One marker, with the name of the LSL stream that it came from."""

    time: float
    stream: str
    text: str


class TargetRow(NamedTuple):
    """One target that was shown, with the number of its block."""

    start: float
    stop: float
    x: float
    y: float
    kind: str
    block: int


class AreaRow(NamedTuple):
    """One element of an online study's page: when it was there, its centre and size, and its picture's name."""

    start: float
    stop: float
    area: str
    x: float
    y: float
    width: float
    height: float
    picture: str


def added_since(format: int, row: type) -> list[str]:
    """Return the columns that a table of this format may lack. They are read with their defaults."""
    added: dict[type, list[str]] = {
        FrameRow: list(FrameRow._fields[FrameRow._fields.index("participant") :]),
        Sample: list(Sample._fields[Sample._fields.index("repeats") :]),
    }
    return added[row] if format < 2 and row in added else []


def calibration_path(folder: Path, block: int) -> Path:
    """Return where a recording keeps the calibration that was in force after a block."""
    return folder / CALIBRATIONS / f"{block:03d}.npz"


class Labels(BaseModel, frozen=True):
    """What the experimenter calls a recording. Labels are stored, and never sent over LSL."""

    participant: str | None = None
    session: str | None = None
    task: str | None = None


class Summary(BaseModel, frozen=True):
    """How a run ended. `fault` says why it ended early, if it did."""

    frames: int
    dropped: int  # recorded, but not tracked live
    delivered_fps: float | None
    fault: str | None
    checksums: dict[str, int]  # the CRC-32 of each of `LOGS`


class Visit(BaseModel, frozen=True):
    """The visit to an online study's page from which a recording was imported."""

    upload: str
    user_agent: str = ""
    date: str = ""  # by the participant's computer
    link: dict[str, str] = {}  # the query parameters of the link that they followed


class Imported(BaseModel, frozen=True):
    """How a recording was made from a video and tables that came from elsewhere."""

    offset_s: float  # added to the log's times to give the video's
    offset_estimated: bool  # then it holds the eyes' reaction time too
    inputs: str  # a hash of the video, tables and options, by which a second run knows that it is done
    notes: tuple[str, ...] = ()  # what was wrong with the video or the tables
    visit: Visit | None = None


class Manifest(BaseModel):
    """What a recording is of, and how it was made."""

    format: int = FORMAT
    rtgaze: str = Field(default_factory=lambda: rtgaze.__version__)
    created: datetime = Field(default_factory=lambda: datetime.now(timezone.utc))
    labels: Labels = Labels()
    screen: Screen | None
    camera: SourceInfo
    video: Literal["kept", "encoded", "none"]
    settings: Settings
    marker_streams: tuple[str, ...] = ()
    model: str
    model_hashes: dict[str, str]
    imported: Imported | None = None
    other_faces_seen: bool = False
    summary: Summary | None = None  # missing if the run was killed

    @property
    def offset_estimated(self) -> bool:
        """Whether the markers were aligned with the video by the gaze itself, so that no latency can be measured."""
        return self.imported is not None and self.imported.offset_estimated

    @property
    def is_online(self) -> bool:
        """Whether rtgaze's page recorded it, in a participant's browser."""
        return self.imported is not None and self.imported.visit is not None

    def save(self, folder: Path) -> None:
        """Write the manifest into a recording's folder, in one step."""
        with replacing(folder / MANIFEST) as scratch:
            scratch.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def describe_check(check: Check, manifest: Manifest) -> str:
    """Return a recording's check in words. Advice on repeating it is no use once an online participant has gone."""
    if check.refused and manifest.is_online:
        advice = " If this was your pilot, take part again. Otherwise you need another participant."
        return str(check.changed(refused=f"{check.cause}.")) + advice * (check.kind == "calibration")
    return str(check)
