"""How the camera has zoomed, rolled or shifted. A place in the picture is its ray's (x + iy) / z."""

import cmath
import math
from typing import NamedTuple

NOTICEABLE_TURN = 0.025  # a zoom of 2.5%, or a roll of 1.4°
NOTICEABLE_SHIFT_DEG = 1.0
SHIFT_SHARE = 0.2  # of its angle, since a camera that turns at the screen's edge hardly moves the point of gaze
LEFT_BY_UNDOING_DEG = 0.5  # a guess at the error that remains, as the eyes' pictures are not quite the same


class Framing(NamedTuple):
    """What is now at the place p was at `turn * p + shift` in an earlier picture."""

    turn: complex = 1  # its length is the inverse of the zoom
    shift: complex = 0

    def relative_to(self, other: "Framing") -> "Framing":
        """Return the framing that leads to the picture of `other`, if both lead to the same earlier one."""
        return Framing(self.turn / other.turn, (self.shift - other.shift) / other.turn)

    @property
    def is_zoomed_or_rolled(self) -> bool:
        """Whether the zoom or the roll is large enough to correct."""
        return abs(cmath.log(self.turn)) > NOTICEABLE_TURN

    @property
    def shift_deg(self) -> float:
        """How far the middle of the picture has moved, as an angle of the camera's view."""
        return math.degrees(math.atan(abs(self.shift)))

    @property
    def is_noticeable(self) -> bool:
        """Whether the camera has changed enough to tell the user."""
        return self.is_zoomed_or_rolled or self.shift_deg > NOTICEABLE_SHIFT_DEG


UNMOVED = Framing()


class CameraChange(NamedTuple):
    """What to `undo` in one frame's observation, and the error that the camera's movement may still add."""

    undo: Framing = UNMOVED
    error_deg: float = 0.0


def camera_change(now: Framing, calibrated: Framing, checked: Framing) -> CameraChange:
    """Return what follows from a frame's framing, given those of the calibration and of the last check.

    A shift alone is not undone. A laptop's screen moves with its camera, and gaze then stays right, whereas it does
    not if the camera moved alone. The picture is the same in both cases.
    """
    undo, unchecked = now.relative_to(calibrated), now.relative_to(checked)
    error_deg = LEFT_BY_UNDOING_DEG if unchecked.is_zoomed_or_rolled else SHIFT_SHARE * unchecked.shift_deg
    return CameraChange(undo if undo.is_zoomed_or_rolled else UNMOVED, error_deg)
