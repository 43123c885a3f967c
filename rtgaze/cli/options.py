"""Options that several commands share, and their parsing."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import BlinkSignal, Device, FaceChoice, Mapping

if TYPE_CHECKING:
    from rtgaze.core.screen import Screen

CameraSize = Annotated[str, Option(metavar="WxH", help="The frame size to ask the camera for.")]
Fps = Annotated[float, Option(min=1, max=240, help="The frame rate to ask the camera for.")]
Exposure = Annotated[float | None, Option(min=0.1, max=1000, metavar="MS", help="A fixed exposure.")]
BLINKS_HELP = "Find blinks by the eye network or the eye aspect ratio. A blink model sets probability itself."
EVENTS_HELP = "What finds fixations, saccades and blinks."
MAPPING_HELP = "How gaze is mapped to the screen."
MODEL_HELP = "rtgaze; mpiigaze, ethxgaze, faze or rt-bene, once converted; or an ONNX file."
DEVICE_HELP = "Where the model runs. Auto picks the faster."
Workers = Annotated[int | None, Option(min=1, max=1024, help="Recordings at a time; by default one for each core.")]
SCREEN_CM = (5, 1000)
DISTANCE_CM = (15, 500)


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
        Literal["full", "quick", "none"] | None,
        Option(help="The guided set-up of a camera run; by default full. Quick needs no keys."),
    ] = None
    display: Annotated[int, Option(min=0, metavar="N", help="The monitor for the set-up, from 0.")] = 0
    background: Annotated[str | None, Option(metavar="RRGGBB", help="The set-up's background colour.")] = None
    texts: Annotated[Path | None, Option(metavar="FILE", help="The set-up's words; see `rtgaze texts`.")] = None
    camera_size: CameraSize = "640x480"
    fps: Fps = 30
    exposure: Exposure = None
    face: Annotated[FaceChoice, Option(help="Whom to follow of several; sides as in the unmirrored image.")] = "largest"
    blinks: Annotated[BlinkSignal, Option(help=BLINKS_HELP)] = "network"
    mapping: Annotated[Mapping, Option(help=MAPPING_HELP)] = "geometric"
    model: Annotated[str, Option(help=MODEL_HELP)] = "rtgaze"
    device: Annotated[Device, Option(help=DEVICE_HELP)] = "auto"
    network: Annotated[bool, Option("--network", help="Let other computers find the LSL streams.")] = False
    name: Annotated[str | None, Option(help="What `rtgaze.connect()` calls this tracker; by default its source.")] = (
        None
    )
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


def size_px(text: str, option: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([1-9]\d{1,4})\s*[xX×]\s*([1-9]\d{1,4})\s*", text)
    if not match:
        raise RtgazeError(f"{option} is {text!r}. Give the width and height in pixels, as in 1920x1080.")
    return int(match[1]), int(match[2])


def size_cm(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*[xX×]\s*(\d+\.?\d*)\s*", text.replace(",", "."))
    if not match or not all(SCREEN_CM[0] <= float(side) <= SCREEN_CM[1] for side in match.groups()):
        raise RtgazeError(f"--screen-cm is {text!r}. Give the picture's width and height in cm, as in 53.1x29.9.")
    return float(match[1]), float(match[2])


def colour(text: str) -> tuple[int, int, int]:
    match = re.fullmatch(r"\s*#?([0-9a-fA-F]{6})\s*", text)
    if not match:
        raise RtgazeError(f"--background is {text!r}. Give red, green and blue in hexadecimal, as in 808080.")
    red, green, blue = bytes.fromhex(match[1])
    return red, green, blue


def screen_from(
    pixels: str | None, centimetres: str | None, distance_cm: float | None, known: "Screen | None" = None
) -> "Screen | None":
    """The three screen options. What they leave out comes from the `known` display, except the distance."""
    from rtgaze.core.screen import Screen

    if distance_cm is not None and not DISTANCE_CM[0] <= distance_cm <= DISTANCE_CM[1]:
        raise RtgazeError(
            f"--distance-cm is {distance_cm:g}. Give centimetres, from {DISTANCE_CM[0]} to {DISTANCE_CM[1]}."
        )
    if pixels is not None:
        width_px, height_px = size_px(pixels, "--screen")
    elif known is not None:
        width_px, height_px = known.width_px, known.height_px
    elif centimetres is None and distance_cm is None:
        return None
    else:
        raise RtgazeError("--screen-cm and --distance-cm need the screen's pixels too. Add --screen, as in 1920x1080.")
    if centimetres is None:
        same = known is not None and (known.width_px, known.height_px) == (width_px, height_px)
        return Screen(
            width_px,
            height_px,
            *((known.width_cm, known.height_cm) if known and same else (None, None)),
            distance_cm,
        )
    width_cm, height_cm = size_cm(centimetres)
    if not 0.7 < (width_cm / height_cm) / (width_px / height_px) < 1.4:
        raise RtgazeError(
            f"--screen-cm {centimetres} is not the shape of {width_px}x{height_px} pixels. Give the width first."
        )
    return Screen(width_px, height_px, width_cm, height_cm, distance_cm)
