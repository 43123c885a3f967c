"""The samples and events that the tracker outputs, declared once for LSL, CSV and the client.

Times are seconds on LSL's clock, taken at capture, less the camera's delay if that was measured.
Positions are screen pixels from the top left, y down. Left and right are the participant's own.
`raw_x` and `raw_y` are the calibrated gaze of one frame, and `x` and `y` are that gaze after the filter.
"""

from math import isnan, nan
from typing import Annotated, NamedTuple, get_type_hints


class Channel(NamedTuple):
    """A field as the XDF convention for gaze describes it."""

    type: str
    unit: str
    eye: str = "both"


class Sample(NamedTuple):
    """The result for one frame. Its fields are the columns of `samples.csv`.

    Screen gaze is NaN before the calibration, and whenever no open eyes can be read.
    """

    time: Annotated[float, Channel("CaptureTime", "seconds")]
    frame: Annotated[int, Channel("FrameNumber", "integer")]
    x: Annotated[float, Channel("ScreenX", "pixels")] = nan
    y: Annotated[float, Channel("ScreenY", "pixels")] = nan
    raw_x: Annotated[float, Channel("RawScreenX", "pixels")] = nan
    raw_y: Annotated[float, Channel("RawScreenY", "pixels")] = nan
    confidence: Annotated[float, Channel("Confidence", "normalized")] = 0.0
    blink: Annotated[int, Channel("Blink", "boolean")] = 0
    face: Annotated[int, Channel("FaceFound", "boolean")] = 0
    closure_right: Annotated[float, Channel("EyeClosure", "normalized", "right")] = nan
    closure_left: Annotated[float, Channel("EyeClosure", "normalized", "left")] = nan
    ear_right: Annotated[float, Channel("EyeAspectRatio", "ratio", "right")] = nan
    ear_left: Annotated[float, Channel("EyeAspectRatio", "ratio", "left")] = nan
    gaze_yaw: Annotated[float, Channel("GazeYaw", "degrees")] = nan
    gaze_pitch: Annotated[float, Channel("GazePitch", "degrees")] = nan
    head_x: Annotated[float, Channel("HeadX", "centimeters")] = nan
    head_y: Annotated[float, Channel("HeadY", "centimeters")] = nan
    head_z: Annotated[float, Channel("HeadZ", "centimeters")] = nan
    head_yaw: Annotated[float, Channel("HeadYaw", "degrees")] = nan
    head_pitch: Annotated[float, Channel("HeadPitch", "degrees")] = nan
    head_roll: Annotated[float, Channel("HeadRoll", "degrees")] = nan
    # How many repeated pictures were left out just before this sample. It is -1 if its own picture is a repeat.
    repeats: Annotated[int, Channel("RepeatedFrames", "integer")] = 0
    # 0 for the participant, 1 if it is unclear whose face this is, and 2 if it is probably someone else's.
    identity_doubt: Annotated[int, Channel("IdentityDoubt", "integer")] = 0
    # How far raw gaze is expected to be from the truth. It stays where gaze is missing because it is too large.
    expected_error_deg: Annotated[float, Channel("ExpectedError", "degrees")] = nan
    # What adds most to that: 0 the calibration, 1 the head's pose, 2 the picture, 3 a failed check, 4 a moved camera.
    error_cause: Annotated[int, Channel("ErrorCause", "integer")] = 0


CHANNELS: dict[str, Channel] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(Sample, include_extras=True).items()
}


class Event(NamedTuple):
    """A fixation, a saccade or a blink. Its fields are the columns of `events.csv`.

    A running tracker sends each event twice: at its start, without a duration, and at its end.
    """

    kind: str  # fixation, saccade or blink
    onset: float
    duration: float
    frame: int  # its first
    x: float = nan  # a fixation's median, or where a saccade landed
    y: float = nan
    from_x: float = nan  # where a saccade set off
    from_y: float = nan
    amplitude_deg: float = nan
    whole: int = 1  # 0 if a gap hid its start or its end

    @property
    def ended(self) -> bool:
        """Whether this is the event's end, and so has a duration."""
        return not isnan(self.duration)
