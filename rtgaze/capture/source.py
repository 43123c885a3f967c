"""What a camera and a video file have in common."""

from collections.abc import Callable, Iterator
from datetime import date
from threading import Event
from typing import Literal, NamedTuple, Protocol

import av
from pydantic import BaseModel, Field

LONGEST_DELAY_MS = 300  # beyond it, a client would take fresh samples for stale ones

OnPacket = Callable[[av.Packet], None]


class Delay(BaseModel, frozen=True):
    """From a flip to the time stamp of the frame that shows it: the display's lag and the camera's together."""

    ms: float = Field(ge=0, le=LONGEST_DELAY_MS)
    uncertainty_ms: float = Field(ge=0, le=LONGEST_DELAY_MS)  # half of a 95% interval
    measured: date
    display: str

    def __str__(self) -> str:
        return f"{self.ms:.0f} ± {self.uncertainty_ms:.0f} ms (measured on {self.measured} with {self.display})"


class SourceInfo(BaseModel, frozen=True):
    """The mode that a source delivers, which need not be the one that was asked for."""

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
        """The delay that was subtracted. Add it to a frame's time to get the uncorrected one."""
        return self.delay.ms / 1000 if self.delay else 0.0


class Frame(NamedTuple):
    """A decoded picture, with its time on LSL's clock."""

    number: int  # from 0, in presentation order
    time: float
    pts_ms: int  # its place in the recorded video
    picture: av.VideoFrame
    blank: bool = False  # black, in place of a frame that the camera failed to deliver
    repeats: int = 0  # how many repeats of the picture before were left out


class Source(Protocol):
    """A camera or a video file.

    Attributes:
        info: The mode that it delivers.
        identity: The same for the same camera or file in every run.
        keepable: Whether its own packets can be recorded. If not, `frames` makes a JPEG of each picture.
    """

    info: SourceInfo
    identity: str
    keepable: bool

    def frames(self, start_time: float, stop: Event, on_packet: OnPacket | None = None) -> Iterator[Frame]:
        """Yield frames as they come due, until `stop` is set or a file ends.

        Args:
            start_time: The time, on LSL's clock, at which the recorded video begins.
            stop: Set it to end.
            on_packet: Is given each packet to be recorded, timed in ms, before its frame. The frames are then exactly
                what these packets decode to, so that a replay sees the very pixels that were tracked.
        """

    def close(self) -> None:
        """Free the camera or the file."""
