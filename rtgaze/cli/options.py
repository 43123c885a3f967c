"""Options that several commands share, and their parsing."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import BlinkSignal, Device, FaceChoice, Mapping

CameraSize = Annotated[str | None, Option(metavar="WxH", help="The frame size to ask for; by default 1280x720.")]
Fps = Annotated[float | None, Option(min=1, max=240, help="The frame rate to ask for; by default 30.")]
Exposure = Annotated[float | None, Option(min=0.1, max=1000, metavar="MS", help="A fixed exposure.")]
BLINKS_HELP = "Find blinks by the eye network or the eye aspect ratio. A blink model sets probability itself."
EVENTS_HELP = "What finds fixations, saccades and blinks."
MAPPING_HELP = "How gaze is mapped to the screen."
MODEL_HELP = "rtgaze; mpiigaze, ethxgaze, faze or rt-bene, once converted; or an ONNX file."
DEVICE_HELP = "Where the model runs. Auto picks the faster."
Workers = Annotated[int | None, Option(min=1, max=1024, help="Recordings at a time; by default one for each core.")]


@dataclass(frozen=True)
class LiveOptions:
    """What every command that runs the tracker takes."""

    source: Annotated[str, Option(help="A camera's number or name, or a video file, played at its own pace.")] = "0"
    targets: Annotated[
        Path | None, Option(metavar="CSV", help="The targets shown during a file: start,stop,x,y[,kind].")
    ] = None
    calibration: Annotated[Path | None, Option(metavar="FILE", help="Reuse an earlier calibration.")] = None
    screen: Annotated[str | None, Option(metavar="WxH", help="The screen's size in pixels.")] = None
    screen_cm: Annotated[str | None, Option(metavar="WxH", help="The size of the screen's picture in cm.")] = None
    distance_cm: Annotated[float | None, Option(help="From the eyes to the screen's centre.")] = None
    setup: Annotated[
        Literal["full", "quick", "paced", "none"] | None,
        Option(help="The guided set-up of a camera run; by default full. Quick needs no keys; paced is for infants."),
    ] = None
    display: Annotated[int, Option(min=0, metavar="N", help="The monitor for the set-up, from 0.")] = 0
    background: Annotated[str | None, Option(metavar="RRGGBB", help="The set-up's background colour.")] = None
    texts: Annotated[Path | None, Option(metavar="FILE", help="The set-up's words; see `rtgaze texts`.")] = None
    camera_size: CameraSize = None
    fps: Fps = None
    exposure: Exposure = None
    face: Annotated[FaceChoice, Option(help="Whom to follow of several; sides as in the unmirrored image.")] = "largest"
    blinks: Annotated[BlinkSignal, Option(help=BLINKS_HELP)] = "network"
    mapping: Annotated[Mapping, Option(help=MAPPING_HELP)] = "geometric"
    model: Annotated[str, Option(help=MODEL_HELP)] = "rtgaze"
    device: Annotated[Device, Option(help=DEVICE_HELP)] = "auto"
    network: Annotated[bool, Option("--network", help="Let other computers find the LSL streams.")] = False
    monitor: Annotated[bool, Option("--monitor", help="Open the monitor in a browser.")] = False
    name: Annotated[str | None, Option(help="Its name for `rtgaze.connect()`; by default its source.")] = None
    duration: Annotated[float | None, Option(min=0, metavar="S", help="Stop after this many seconds.")] = None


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
