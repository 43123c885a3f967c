"""Where the stimuli of Saxena et al. 2023 lie. Degrees are from the screen's centre, y down."""

import math

import numpy as np

from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box, Screen

FRAME_DEG = Box(0, 0, 29.6, 16.65)
# As shares of the frame, in the paper's numbering. They are the places in its released data.
_LEFT, _RIGHT, _TOP, _BOTTOM = 16 / 1600, 1584 / 1600, 16 / 900, 884 / 900
TARGET_SHARES = (
    *((_LEFT, down) for down in (_TOP, 0.5, _BOTTOM)),
    *((539 / 1600, down / 900) for down in (305, 595)),
    *((0.5, down) for down in (_TOP, _BOTTOM)),
    *((1061 / 1600, down / 900) for down in (305, 595)),
    *((_RIGHT, down) for down in (_TOP, 0.5, _BOTTOM)),
    (0.5, 0.5),
)
ZONES_ACROSS = 4
ANGLES_DEG = range(0, 360, 30)
SPEED_DEG_S = 15.0
STEP_S = 0.2  # the target steps back by as far as it moves in this time
REACH_DEG = 8.3
RAMP_S = STEP_S + REACH_DEG / SPEED_DEG_S


def frame_px(screen: Screen) -> Box:
    """The frame in which all stimuli appear, at its true angles for the screen's viewing distance."""
    return Box(*screen.centre_px.tolist(), *(2 * (screen.from_deg(FRAME_DEG.size / 2) - screen.centre_px)).tolist())


def require_room(screen: Screen) -> None:
    if not screen.has_geometry:
        raise RtgazeError("The battery is laid out in degrees. Give --screen-cm and --distance-cm, or measure them.")
    size_px = frame_px(screen).size
    if (excess := (size_px / (2 * screen.centre_px)).max()) > 1:
        width_cm, height_cm = size_px * screen.cm_per_px
        nearest_cm = int((screen.distance_cm or 0) / excess)
        raise RtgazeError(
            f"The screen ({screen}) is too small for the battery, which needs {width_cm:.1f}x{height_cm:.1f} cm at "
            f"{screen.distance_cm:g} cm. Sit within {nearest_cm} cm, or use a larger one."
        )


def zone_box(frame: Box, zone: int) -> Box:
    """Zones are numbered from 1 in reading order."""
    row, column = divmod(zone - 1, ZONES_ACROSS)
    return Box(*frame.point((np.array([column, row]) + 0.5) / ZONES_ACROSS), *frame.size / ZONES_ACROSS)


def ramp_px(screen: Screen, angle_deg: float, since_s: float) -> tuple[float, float]:
    """The pursuit target's place. An angle of 0 is to the right, and 90 is up."""
    along_deg = SPEED_DEG_S * (min(since_s, RAMP_S) - STEP_S)
    heading = np.array([math.cos(math.radians(angle_deg)), -math.sin(math.radians(angle_deg))])
    x, y = screen.from_deg(along_deg * heading).round().tolist()
    return x, y
