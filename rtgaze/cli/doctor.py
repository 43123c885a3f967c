"""`rtgaze doctor`: list the cameras, try one, and write a summary for a bug report."""

import os
import platform
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import rtgaze
from rtgaze.cli.help import option
from rtgaze.cli.options import CAMERA, CameraSize, Exposure, Fps
from rtgaze.core.errors import RtgazeError

if TYPE_CHECKING:
    from rtgaze.capture.devices import Device
    from rtgaze.capture.source import Source

DELAY = "The camera's delay"
SLOW = 0.9  # of the rate that the camera declares
SUMMARY = "For a bug report, paste the lines below. They hold no name, path or serial number."
# Each group installs one module, so that its wheels overwrite each other.
RIVALS = ("onnxruntime", "opencv-", "pygame")
PLUGINS = ("onnxruntime-extensions", "onnxruntime-genai", "pygame-gui", "pygame-menu")


def clashes(installed: list[str]) -> list[list[str]]:
    """Return each group of the installed packages whose wheels overwrite each other."""
    names = {name.casefold().replace("_", "-") for name in installed}
    groups = (sorted(n for n in names if n.startswith(start) and not n.startswith(PLUGINS)) for start in RIVALS)
    return [group for group in groups if len(group) > 1]


def doctor(
    source: Annotated[
        str | None, option(CAMERA, "SOURCE", "The camera or video file to try. The default is the first camera.")
    ] = None,
    camera_size: CameraSize = None,
    fps: Fps = None,
    exposure: Exposure = None,
    flash: Annotated[
        bool, option(DELAY, None, "Measure the delay by flashing the screen, and subtract it from now on.", "--flash")
    ] = False,
    display: Annotated[int, option(DELAY, "N", "The screen to flash, counted from 0.", min=0)] = 0,
    forget: Annotated[int | None, option(DELAY, "N", "Forget the stored delay with this number.", min=1)] = None,
) -> None:
    """List cameras, their modes and stored delays, try a camera, and write a summary for a bug report."""
    clashing = clashes([found.name for found in distributions()])
    for clash in clashing:  # first, as a clash can break the imports
        print(f"Clash: {' and '.join(clash)} overwrite each other. Uninstall them all, and install one again.")
    from rtgaze.capture.delays import forget_delay
    from rtgaze.capture.devices import is_infrared, list_cameras
    from rtgaze.cli.console import plain_console
    from rtgaze.cli.run import open_or_exit

    say = plain_console().print
    if forget is not None:
        if flash:
            raise RtgazeError("--flash replaces a stored delay by itself. Leave out --forget.")
        say(f"Forgotten: {forget_delay(forget)}")
        return
    if flash:
        from rtgaze.cli.flash import measure_delay

        measure_delay(open_or_exit(source or "0", camera_size, fps, exposure), display, say)
        return
    cameras = list_cameras()
    for camera in cameras:
        say(f"Camera {camera.number}: {camera.name}{' (infrared, so not the default)' * is_infrared(camera)}")
    _say_settings(say)
    # A phone that serves as a camera bears its owner's name, so from here on cameras have only numbers.
    say(f"\n{SUMMARY}")
    _say_installation(say)
    say(f"Clashing packages: {', '.join(map(' and '.join, clashing)) or 'none'}")
    for camera in cameras:
        _say_modes(camera, say)
    if source or cameras:
        _say_delivery(open_or_exit(source or "0", camera_size, fps, exposure), cameras, say)
    else:
        say("No camera was found. Plug one in and allow camera access, or try a video with --source.")


def _say_settings(say: Callable[[str], None]) -> None:
    from rtgaze.capture.delays import delays_path, stored_delays
    from rtgaze.live.lsl_scope import lab_configuration
    from rtgaze.vision.other_network import models_folder

    def short(path: Path | str) -> str:
        return str(path).replace(f"{Path.home()}{os.sep}", f"~{os.sep}")

    if configuration := lab_configuration():
        say(f"LSL is configured by {short(configuration)}")
    say(f"Models in {short(models_folder())}: {', '.join(p.stem for p in models_folder().glob('*.onnx')) or 'none'}")
    delays = stored_delays()
    say(f"Delays in {short(delays_path())}:{' none' * (not delays)}")
    for number, stored in enumerate(delays, 1):
        say(f"  {number}. {stored}")


def _say_installation(say: Callable[[str], None]) -> None:
    import av
    import cv2
    import numpy as np
    import pylsl

    from rtgaze.live.lsl_scope import lab_configuration
    from rtgaze.vision import runtime
    from rtgaze.vision.estimator import model_id

    say(f"rtgaze {rtgaze.__version__}, networks {model_id()}")
    say(f"Python {platform.python_version()} on {platform.platform()}")
    libraries = (runtime.onnxruntime, cv2, av, np, pylsl)
    say("Libraries: " + ", ".join(f"{library.__name__} {library.__version__}" for library in libraries))
    say("ONNX Runtime providers: " + ", ".join(runtime.onnxruntime.get_available_providers()))
    say(f"LSL configuration: {'yes' if lab_configuration() else 'none'}")


def _say_modes(camera: "Device", say: Callable[[str], None]) -> None:
    from rtgaze.capture.devices import list_modes

    rates: dict[str, list[str]] = {}
    for mode in sorted(list_modes(camera), reverse=True):
        form = "{}x{} {}".format(*mode.size_px, mode.pixel_format or mode.codec)
        rates.setdefault(form, []).append(f"{mode.fps:.4g}")
    say(f"Modes of camera {camera.number}:{' it lists none' * (not rates)}")
    for form, rates_hz in rates.items():
        say(f"  {form} at {', '.join(rates_hz)} Hz")


def _say_delivery(source: "Source", cameras: list["Device"], say: Callable[[str], None]) -> None:
    from rtgaze.capture.camera import Camera
    from rtgaze.capture.delays import describe_delay
    from rtgaze.live.lsl_scope import isolate_lsl
    from rtgaze.live.probe import probe

    isolate_lsl()
    info = source.info
    tried = next((f"camera {each.number}" for each in cameras if each.identity == source.identity), f"a {info.kind}")
    say(f"Tried {tried}: {info.width_px}x{info.height_px} {info.codec}, timestamps by {info.timestamps}")
    if isinstance(source, Camera) and source.mode_note:
        say(f"  {source.mode_note}")
    delivered = probe(source)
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
