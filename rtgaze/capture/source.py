"""What a camera and a video file have in common."""

from collections.abc import Callable, Iterator
from threading import Event
from typing import Literal, NamedTuple, Protocol

import av
from pydantic import BaseModel

# Codecs whose packets a Matroska file can hold as they came.
KEEPABLE_CODECS = {"mjpeg", "h264", "hevc", "vp8", "vp9", "av1", "mpeg4", "ffv1"}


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
    camera_delay: Literal["not measured"] = "not measured"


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
