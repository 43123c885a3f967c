"""What a recording is of, and how it was made."""

from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

import rtgaze
from rtgaze.atomic import replacing
from rtgaze.capture.source import SourceInfo
from rtgaze.file_format import FORMAT
from rtgaze.recording import layout
from rtgaze.screen import Screen
from rtgaze.settings import Settings


class Labels(BaseModel, frozen=True):
    """Stored here and never sent over LSL."""

    participant: str | None = None
    session: str | None = None
    task: str | None = None


class Summary(BaseModel, frozen=True):
    frames: int
    dropped: int  # recorded, but not tracked live
    delivered_fps: float | None
    fault: str | None
    checksums: dict[str, int]  # the CRC-32 of each of `layout.LOGS`


class Imported(BaseModel, frozen=True):
    offset_s: float  # added to the log's times to give the video's
    offset_estimated: bool  # then it holds the eyes' reaction time too
    inputs: str  # a hash of the video, tables and options, by which a second run knows that it is done


class Manifest(BaseModel):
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
        return self.imported is not None and self.imported.offset_estimated

    def save(self, folder: Path) -> None:
        with replacing(folder / layout.MANIFEST) as scratch:
            scratch.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
