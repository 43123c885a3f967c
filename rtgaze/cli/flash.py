"""`rtgaze doctor --flash`: measure the delay from a flip to the camera's time stamp, and store it."""

import random
import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date

import numpy as np

from rtgaze.capture.delays import LightMeter, delays_path, describe_delay, estimate_delay, remember_delay
from rtgaze.capture.source import Delay, Source
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.display.window import Window
from rtgaze.procedures.flash import WARNING, flash
from rtgaze.procedures.scene import Interrupted, play
from rtgaze.procedures.stage import Stage

SLOW = 0.75  # of the declared rate: automatic exposure has then changed the mode


def measure_delay(source: Source, display: int, say: Callable[[str], None]) -> None:
    """Flash the monitor with the number `display`, store the camera's delay, and close the camera.

    Raises:
        RtgazeError: The source is a file, the user left, or the result is doubtful. Nothing is stored then.
    """
    info = source.info
    sys.setswitchinterval(0.0005)  # as in the tracker, so that frames are stamped as promptly
    with ExitStack() as cleanup:
        with ExitStack() as undo:
            undo.callback(source.close)
            if info.kind != "camera":
                raise RtgazeError("--flash needs a camera, as a video file cannot see the screen. Change --source.")
            say(WARNING)
            window = cleanup.enter_context(Window(display))
            undo.pop_all()
        meter, screen = cleanup.enter_context(LightMeter(source)), Screen(*window.size_px)
        try:
            flips_s = play(flash(Stage(screen), random.Random()), window.show, lambda *_: None, meter.stopped.is_set)
        except Interrupted:
            raise RtgazeError("The measurement was left before its end, so nothing was stored. Run it again.") from None
    try:
        times_s, brightness = meter.readings()
        _require_rate(times_s, info.fps)
        ms, uncertainty_ms = estimate_delay(times_s, brightness, np.array(flips_s))
    except RtgazeError as error:
        raise RtgazeError(f"{error} Nothing was stored.") from None
    delay = Delay(ms=ms, uncertainty_ms=uncertainty_ms, measured=date.today(), display=f"display {display}, {screen}")
    remember_delay(source, delay)
    say(f"{info.name}: {info.width_px}x{info.height_px}, {info.fps:g} Hz, {info.codec}. {describe_delay(delay)}")
    say(f"It is kept in {delays_path()}{f', in place of {info.delay}' if info.delay else ''}.")
    say("It holds the display's lag too: gaze is now timed right against flips, and early by that lag against EEG.")
    if info.exposure_ms is None:
        say("The exposure is automatic, so the delay will vary with the light. A fixed --exposure prevents that.")


def _require_rate(times_s: np.ndarray, fps: float) -> None:
    if len(times_s) > 1 and (delivered := 1 / np.median(np.diff(times_s))) < SLOW * fps:
        raise RtgazeError(
            f"The camera slowed to {delivered:.0f} of {fps:g} Hz, which changes its delay. Add light or fix --exposure."
        )
