"""All that a procedure may ask of a tracker, which may be in another process."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from rtgaze.core.check import Check
from rtgaze.core.screen import Screen
from rtgaze.procedures.scene import Pixels

Problem = Literal["no_face", "too_far", "too_near", "off_centre", "dark", "backlit", "glare", "slow"]
Request = Literal["calibration", "drift"]
RemoteKey = Literal["space", "backspace"]


@dataclass(frozen=True)
class Preview:
    """The camera's newest frame, small and mirrored, and what is wrong with it."""

    pixels: Pixels
    face: tuple[float, float, float, float] | None  # centre x, y, width, height, as shares of the picture
    problems: tuple[Problem, ...]  # the most pressing first
    stranger: bool  # a face is in view, but not the one being followed


class HeadPose(NamedTuple):
    """How the head is turned and where it is, as the camera sees it. Right is the participant's own."""

    yaw_deg: float  # to the right
    pitch_deg: float  # up
    right_cm: float
    distance_cm: float


class HeadAxis(NamedTuple):
    """The head's place or turn along one axis, and the range that the calibration saw. `now` is None without a face."""

    name: str  # right_cm, up_cm, distance_cm, yaw_deg or pitch_deg
    now: float | None
    low: float
    rest: float
    high: float

    @property
    def share(self) -> float:
        """How far the head is from rest: -1 at the low end of the range, and 1 at the high end."""
        away = 0.0 if self.now is None else self.now - self.rest
        return away / (self.high - self.rest if away > 0 else self.rest - self.low)


class Link(Protocol):
    """The tracker's commands for showing targets. Arguments and results are plain data, and times are on LSL's clock.

    A tracker in this process offers them as `Tracker.link`, and one in another process as `Client.link`.
    """

    def begin(self) -> int:
        """Open a block of targets, and return its number."""

    def show(self, block: int, x: float, y: float, kind: str, time: float) -> None:
        """Say that a target has appeared, in place of any that was up.

        Args:
            block: The number that `begin` returned.
            x: The target's place in pixels from the left.
            y: Its place in pixels from the top.
            kind: Its kind, as in a table of targets.
            time: The time of the flip that showed it.
        """

    def hide(self, block: int, time: float, keep: bool = True) -> None:
        """Say that the `block`'s target went at `time`. If `keep` is false it is not used, as after a wrong answer."""

    def finish(self, block: int, correct: bool = False) -> None:
        """Start to fit or score the `block`. With `correct`, a drift check also moves later gaze."""

    def result(self, block: int) -> Check | None:
        """Return the `Check` of a finished `block`, or None until it is ready."""

    def cancel(self, block: int) -> None:
        """Give up a `block` that was not finished."""

    def discard(self, block: int) -> None:
        """Take back the newest calibration, once it is fitted. Any other `block` is an error."""

    def preview(self) -> Preview | None:
        """Return the newest picture, or None before the first frame."""

    def head_pose(self) -> HeadPose | None:
        """Return the head's pose in the newest frame, or None without a face."""

    def head_range(self) -> list[HeadAxis]:
        """Return the head against its calibrated range on each axis, or nothing without a calibration."""

    def take_request(self) -> Request | None:
        """Return what the experimenter has asked for in the monitor, and withdraw it."""

    def pressed(self) -> list[str]:
        """Return the keys that were pressed in the monitor since the last call. It is asked at every refresh."""

    def camera_away(self) -> bool:
        """Return whether the camera is in a gap. It is asked at every refresh."""

    def pick_face(self) -> None:
        """Forget who was being followed."""

    def set_screen(self, screen: Screen) -> None:
        """Give the geometry that was measured before the first calibration."""

    def mark(self, text: str, time: float) -> None:
        """Send a marker to LSL and the recording."""
