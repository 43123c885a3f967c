"""Options that several commands share, and their parsing."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from rtgaze.cli.help import option
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import BlinkSignal, Device, FaceChoice, Mapping

CAMERA, SCREEN, SETUP = "The camera", "The screen", "The set-up"
TRACKING, RUN, RECORDING = "Tracking", "The run", "The recording"
BLINKS_HELP = "The signal from which blinks are found. A blink model sets probability by itself."
EVENTS_HELP = "The detector that finds fixations, saccades and blinks."
MAPPING_HELP = "How the calibration maps gaze to the screen."
MODEL_HELP = (
    "The network that reads the eyes: rtgaze, an ONNX file, or a converted mpiigaze, ethxgaze, faze or rt-bene."
)
PATHS_HELP = "Recordings, or folders that hold them."
PICTURES_HELP = "The folder of the areas' pictures, if they are not beside their table."

CameraSize = Annotated[str | None, option(CAMERA, "WxH", "The frame size to ask for. The default is 1280x720.")]
Fps = Annotated[float | None, option(CAMERA, "HZ", "The frame rate to ask for. The default is 30.", min=1, max=240)]
Exposure = Annotated[
    float | None,
    option(CAMERA, "MS", "A fixed exposure in milliseconds. By default the camera chooses.", min=0.1, max=1000),
]
ScreenPx = Annotated[str | None, option(SCREEN, "WxH", "The screen's size in pixels, as in 1920x1080.")]
ScreenCm = Annotated[str | None, option(SCREEN, "WxH", "The size of the screen's picture in cm, as in 53x30.")]
DistanceCm = Annotated[float | None, option(SCREEN, "CM", "The distance from the eyes to the screen's centre.")]
Face = Annotated[
    FaceChoice,
    option(TRACKING, "WHICH", "Which of several faces to follow. Sides are those of the unmirrored picture."),
]
RunsOn = Annotated[Device, option(TRACKING, "NAME", "Where the model runs. Auto picks the faster.")]
Workers = Annotated[
    int | None,
    option(RUN, "N", "How many recordings to take at a time. The default is one for each core.", min=1, max=1024),
]
Participant = Annotated[str | None, option(RECORDING, "LABEL", "The participant's label. No label is sent over LSL.")]
Session = Annotated[str | None, option(RECORDING, "LABEL", "The session's label, if a participant has several.")]
Task = Annotated[str | None, option(RECORDING, "LABEL", "The task's label.")]
Browser = Annotated[bool, option("The page", None, "Whether to open the page in a browser. By default it is opened.")]
Port = Annotated[int, option("The page", "N", "The page's port. By default any free one is taken.", min=0, max=65535)]


@dataclass(frozen=True)
class LiveOptions:
    """What every command that runs the tracker takes."""

    source: Annotated[
        str, option(CAMERA, "SOURCE", "A camera's number or name, or a video file, which is played at its own pace.")
    ] = "0"
    camera_size: CameraSize = None
    fps: Fps = None
    exposure: Exposure = None
    screen: ScreenPx = None
    screen_cm: ScreenCm = None
    distance_cm: DistanceCm = None
    display: Annotated[int, option(SCREEN, "N", "The screen that shows the set-up, counted from 0.", min=0)] = 0
    setup: Annotated[
        Literal["full", "quick", "paced", "none"] | None,
        option(
            SETUP, "KIND", "Which set-up to show, by default the full one. Quick needs no keys; paced is for infants."
        ),
    ] = None
    calibration: Annotated[Path | None, option(SETUP, "FILE", "An earlier calibration of this person to reuse.")] = None
    targets: Annotated[Path | None, option(SETUP, "TABLE", "The targets that were shown during a video file.")] = None
    background: Annotated[str | None, option(SETUP, "RRGGBB", "The background's colour, as in 808080.")] = None
    texts: Annotated[Path | None, option(SETUP, "FILE", "Your own instructions, from `rtgaze texts`.")] = None
    face: Face = "largest"
    blinks: Annotated[BlinkSignal, option(TRACKING, "SIGNAL", BLINKS_HELP)] = "network"
    mapping: Annotated[Mapping, option(TRACKING, "NAME", MAPPING_HELP)] = "geometric"
    model: Annotated[str, option(TRACKING, "NAME", MODEL_HELP)] = "rtgaze"
    device: RunsOn = "auto"
    network: Annotated[bool, option(RUN, None, "Let other computers find and read the LSL streams.", "--network")] = (
        False
    )
    monitor: Annotated[bool, option(RUN, None, "Open the monitor in a browser.", "--monitor")] = False
    name: Annotated[
        str | None,
        option(RUN, "NAME", "The name by which other programs find this tracker. The default is its source."),
    ] = None
    duration: Annotated[float | None, option(RUN, "SECONDS", "Stop after this many seconds.", min=0)] = None


def with_live_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` all the `LiveOptions`, gathered in its first parameter."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = inspect.signature(LiveOptions).parameters

    @wraps(command)
    def expanded(**values: Any) -> None:
        command(LiveOptions(**{name: values.pop(name) for name in shared}), **values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded


def colour(text: str) -> tuple[int, int, int]:
    """Return red, green and blue from a text such as 808080. Raises `RtgazeError` for any other."""
    match = re.fullmatch(r"\s*#?([0-9a-fA-F]{6})\s*", text)
    if not match:
        raise RtgazeError(f"--background is {text!r}. Give red, green and blue in hexadecimal, as in 808080.")
    red, green, blue = bytes.fromhex(match[1])
    return red, green, blue
