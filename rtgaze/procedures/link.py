"""All that a procedure may ask of a tracker, which may be in another process."""

from dataclasses import dataclass
from typing import Literal, Protocol

from rtgaze.core.check import Check
from rtgaze.core.screen import Screen
from rtgaze.procedures.scene import Pixels

Problem = Literal["no_face", "too_far", "too_near", "off_centre", "dark", "backlit", "glare", "slow"]


@dataclass(frozen=True)
class Preview:
    """The camera's newest frame, small and mirrored, and what is wrong with it."""

    pixels: Pixels
    face: tuple[float, float, float, float] | None  # centre x, y, width, height, as shares of the picture
    problems: tuple[Problem, ...]  # the most pressing first
    stranger: bool  # a face is in view, but not the one being followed


class Link(Protocol):
    """No call waits for a fit. Arguments and results are plain data, and times are on LSL's clock."""

    def begin(self) -> int:
        """Open a block of targets, and return its number."""

    def show(self, block: int, x: float, y: float, kind: str, time: float) -> None:
        """A target appeared, in place of any that was up. `rtgaze.targets` lists the kinds."""

    def hide(self, block: int, time: float, keep: bool = True) -> None:
        """The target is gone. `keep=False` leaves it out, as after a wrong answer."""

    def finish(self, block: int, correct: bool = False) -> None:
        """Start to fit or score the block. With `correct`, a drift check also moves later gaze."""

    def result(self, block: int) -> Check | None:
        """The outcome of a finished block; None until it is ready."""

    def cancel(self, block: int) -> None:
        """Give up a block that was not finished."""

    def discard(self, block: int) -> None:
        """Take back the newest calibration."""

    def preview(self) -> Preview | None:
        """None before the first frame."""

    def camera_away(self) -> bool:
        """Whether the camera is in a gap. It is asked at every refresh."""

    def pick_face(self) -> None:
        """Forget who was being followed."""

    def set_screen(self, screen: Screen) -> None:
        """Geometry that was measured before the first calibration."""

    def mark(self, text: str, time: float) -> None:
        """To the marker stream and the recording."""
