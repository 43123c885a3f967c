"""`rtgaze doctor`."""

import platform
from collections.abc import Callable
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Annotated

from typer import Option

import rtgaze
from rtgaze.cli.options import CameraSize, Exposure, Fps
from rtgaze.core.errors import RtgazeError

if TYPE_CHECKING:
    from rtgaze.capture.source import Source

SLOW = 0.9  # of the rate that the camera declares
# Each group installs one module, so that its wheels overwrite each other.
RIVALS = ("onnxruntime", "opencv-", "pygame")
PLUGINS = ("onnxruntime-extensions", "onnxruntime-genai", "pygame-gui", "pygame-menu")


def clashes(installed: list[str]) -> list[list[str]]:
    names = {name.casefold().replace("_", "-") for name in installed}
    groups = (sorted(n for n in names if n.startswith(start) and not n.startswith(PLUGINS)) for start in RIVALS)
    return [group for group in groups if len(group) > 1]


def doctor(
    source: Annotated[str | None, Option(help="The camera or file to try. By default the first camera.")] = None,
    camera_size: CameraSize = "640x480",
    fps: Fps = 30,
    exposure: Exposure = None,
    flash: Annotated[
        bool, Option("--flash", help="Measure the camera's delay by flashing the screen, and subtract it from now on.")
    ] = False,
    display: Annotated[int, Option(min=0, metavar="N", help="The monitor to flash, from 0.")] = 0,
    forget: Annotated[int | None, Option(min=1, metavar="N", help="Forget the stored delay with this number.")] = None,
) -> None:
    """List versions, cameras and stored delays, and measure a camera's frame rate and latency."""
    for clash in clashes([found.name for found in distributions()]):  # first, as a clash can break the imports
        print(f"Clash: {' and '.join(clash)} overwrite each other. Uninstall them all, and install one again.")
    from rtgaze.capture.delays import forget_delay
    from rtgaze.capture.devices import list_cameras
    from rtgaze.cli.console import plain_console
    from rtgaze.cli.opening import open_or_exit
    from rtgaze.core.screen import size_px

    say = plain_console().print
    if forget is not None:
        if flash:
            raise RtgazeError("--flash replaces a stored delay by itself. Leave out --forget.")
        say(f"Forgotten: {forget_delay(forget)}")
        return
    size, cameras = size_px(camera_size, "--camera-size"), list_cameras()
    wanted = source or (str(cameras[0].number) if cameras else None)
    if flash:
        from rtgaze.cli.flash import measure_delay

        measure_delay(open_or_exit(wanted or "0", size, fps, exposure), display, say)
        return
    _say_installation(say)
    for camera in cameras:
        say(f"Camera {camera.number}: {camera.name}")
    _say_stored_delays(say)
    if wanted is None:
        say("No camera was found. Plug one in and allow camera access, or try a video with --source.")
    else:
        _say_delivery(open_or_exit(wanted, size, fps, exposure), say)


def _say_installation(say: Callable[[str], None]) -> None:
    import av
    import cv2
    import numpy as np
    import pylsl

    from rtgaze.live.lsl_scope import lab_configuration
    from rtgaze.vision import runtime
    from rtgaze.vision.estimator import model_id
    from rtgaze.vision.other_network import models_folder

    say(f"rtgaze {rtgaze.__version__}, networks {model_id()}")
    say(f"Python {platform.python_version()} on {platform.platform()}")
    libraries = (runtime.onnxruntime, cv2, av, np, pylsl)
    say("Libraries: " + ", ".join(f"{library.__name__} {library.__version__}" for library in libraries))
    say("ONNX Runtime providers: " + ", ".join(runtime.onnxruntime.get_available_providers()))
    say(f"Models in {models_folder()}: {', '.join(p.stem for p in models_folder().glob('*.onnx')) or 'none'}")
    say(f"LSL configuration: {lab_configuration() or 'none'}")


def _say_stored_delays(say: Callable[[str], None]) -> None:
    from rtgaze.capture.delays import delays_path, stored_delays

    entries = stored_delays()
    say(f"Delays in {delays_path()}:{' none' * (not entries)}")
    for number, entry in enumerate(entries, 1):
        say(f"  {number}. {entry}")


def _say_delivery(source: "Source", say: Callable[[str], None]) -> None:
    from rtgaze.capture.corrected import with_stored_delay
    from rtgaze.capture.delays import describe_delay
    from rtgaze.live.lsl_scope import isolate_lsl
    from rtgaze.live.probe import probe

    isolate_lsl()
    source = with_stored_delay(source)
    info, delivered = source.info, probe(source)
    say(f"{info.name}: {info.width_px}x{info.height_px} {info.codec}, timestamps by {info.timestamps}")
    say(f"  delivered {delivered.fps:.1f} Hz of {info.fps:g}; longest gap {delivered.longest_gap_ms:.0f} ms")
    say(f"  a face in {delivered.face_share:.0%} of frames; {delivered.dropped} dropped by the tracker")
    say(f"  capture to inlet: median {delivered.latency_ms:.1f} ms, longest {delivered.longest_latency_ms:.1f} ms")
    if delivered.face_share < 0.5:
        say("  Tracking a face takes another time than searching for one. Sit at the camera, and measure again.")
    if info.delay:
        say(f"  flip to inlet: median {info.delay.ms + delivered.latency_ms:.0f} ms")
    if info.kind == "camera":
        say(f"  {describe_delay(info.delay)}")
        if delivered.fps < SLOW * info.fps:
            say("  The camera is slow. Add light or fix --exposure, since dim light lengthens the exposure.")
