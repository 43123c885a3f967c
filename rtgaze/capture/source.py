"""What a camera and a video file have in common."""

from collections.abc import Callable, Iterator
from datetime import date
from threading import Event
from typing import Literal, NamedTuple, Protocol

import av
from pydantic import BaseModel, Field

# Codecs whose packets a Matroska file can hold as they came.
KEEPABLE_CODECS = {"mjpeg", "h264", "hevc", "vp8", "vp9", "av1", "mpeg4", "ffv1"}
LONGEST_DELAY_MS = 300  # beyond it, a client would take fresh samples for stale ones


class Delay(BaseModel, frozen=True):
    """From a flip to the time stamp of the frame that shows it: the display's lag and the camera's together."""

    ms: float = Field(ge=0, le=LONGEST_DELAY_MS)
    uncertainty_ms: float = Field(ge=0, le=LONGEST_DELAY_MS)  # half of a 95% interval
    measured: date
    display: str

    def __str__(self) -> str:
        return f"{self.ms:.0f} ± {self.uncertainty_ms:.0f} ms (measured on {self.measured} with {self.display})"


class SourceInfo(BaseModel, frozen=True):
    """The mode that was delivered, which need not be the one requested."""

    kind: Literal["camera", "file"]
    name: str
    width_px: int
    height_px: int
    fps: float
    codec: str
    timestamps: Literal["driver", "arrival", "file"]
    rotation_deg: int = 0  # anticlockwise, to stand the stored frames upright
    mirrored: bool = False  # once upright
    exposure_ms: float | None = None  # None is automatic
    delay: Delay | None = None  # subtracted from every frame's time; None if it was not measured

    @property
    def delay_s(self) -> float:
        """Add it to a frame's time to get the uncorrected one."""
        return self.delay.ms / 1000 if self.delay else 0.0


class Frame(NamedTuple):
    number: int  # from 0, in presentation order
    time: float
    pts_ms: int  # its place in the recorded video
    picture: av.VideoFrame
    blank: bool = False  # black, in place of a frame that the camera failed to deliver


class Source(Protocol):
    info: SourceInfo
    identity: str  # the same for the same camera or file, run after run
    stream: av.VideoStream

    @property
    def keepable(self) -> bool:
        """Whether the packets can be recorded as they came."""

    def frames(self, start_time: float, stop: Event, on_packet: Callable[[av.Packet], None]) -> Iterator[Frame]:
        """Frames as they come due, until `stop` is set. Each packet, timed in ms, precedes its frame."""

    def close(self) -> None: ...
