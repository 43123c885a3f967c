"""Turn the options into a tracker, and run it until it ends or is told to."""

import ctypes
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from threading import Timer
from typing import TYPE_CHECKING, NamedTuple

from pylsl import local_clock

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.camera import open_source
from rtgaze.capture.source import Source
from rtgaze.capture.video_file import VideoFile
from rtgaze.cli.console import handling_stop_signals
from rtgaze.cli.options import LiveOptions
from rtgaze.cli.status import StatusLine
from rtgaze.client.child import monitoring
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import require_unused
from rtgaze.core.screen import Screen, screen_from, size_px
from rtgaze.core.settings import Settings
from rtgaze.core.targets import read_targets
from rtgaze.live.lsl_scope import Scope, configure_lsl
from rtgaze.live.server import serve
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.vision.model import load_model

if TYPE_CHECKING:
    from rtgaze.cli.guided import Guide

ES_CONTINUOUS, ES_SYSTEM_REQUIRED = 0x80000000, 0x1
PATIENCE_S = 60.0  # long enough to answer the system's request for permission


class Inputs(NamedTuple):
    """What a run opens before it makes its tracker."""

    source: Source
    calibration: Calibration | None
    scope: Scope


def run(options: LiveOptions, recording: RecordingPlan | None) -> None:
    """Track until the run is over. Everything that can be wrong is found before a recording's folder is made."""
    inputs = open_inputs(options, recording)
    with ExitStack() as cleanup:
        with ExitStack() as undo:
            undo.callback(inputs.source.close)
            guide = _guide(options, inputs, cleanup)
            undo.pop_all()
        with tracking(options, recording, inputs, guide.screen if guide else None) as (tracker, status, over):
            if guide:
                guide.lead(tracker, status, over)
            else:
                status.follow(over)


@contextmanager
def tracking(
    options: LiveOptions, recording: RecordingPlan | None, inputs: Inputs, screen: Screen | None
) -> Iterator[tuple[Tracker, StatusLine, Callable[[], bool]]]:
    """Yield a running tracker, its status line, and a function to ask again and again whether the run is over."""
    signalled: list[int] = []  # only noted, since a signal may interrupt code that holds a lock
    with handling_stop_signals(signalled.append), staying_awake():
        tracker = make_tracker(options, recording, inputs, screen)
        serve(tracker, options.name or Path(options.source).name)
        monitor = monitoring(tracker.source_id) if options.monitor else nullcontext()
        with StatusLine(tracker, inputs.source, recording) as status, monitor, tracker:
            end = tracker.start_time + (math.inf if options.duration is None else options.duration)

            def over() -> bool:
                status.show_news()  # also while a window is up
                return bool(signalled) or tracker.wait(0) or local_clock() >= end

            yield tracker, status, over


def open_inputs(options: LiveOptions, recording: RecordingPlan | None) -> Inputs:
    """Set up LSL, load the model and any calibration, and open the camera or file."""
    scope = configure_lsl(options.network)
    if recording is not None:
        require_unused(recording.folder)
    load_model(options.model, options.device)  # a wrong one is said before the camera is opened
    calibration = Calibration.load(options.calibration) if options.calibration else None
    calibrated_px = calibration.image_size if calibration else None
    source = open_or_exit(options.source, options.camera_size, options.fps, options.exposure, calibrated_px)
    return Inputs(source, calibration, scope)


def make_tracker(
    options: LiveOptions, recording: RecordingPlan | None, inputs: Inputs, screen: Screen | None = None
) -> Tracker:
    """Return a tracker that has not started. By default the options give the `screen`. An error closes the source."""
    source, calibration, scope = inputs
    targets = []
    with ExitStack() as undo:
        undo.callback(source.close)
        known = calibration.screen if calibration else None
        screen = screen or screen_from(options.screen, options.screen_cm, options.distance_cm, known)
        if options.targets is not None:
            if not isinstance(source, VideoFile):
                raise RtgazeError("--targets lists what was shown during a video file. Give one with --source.")
            if screen is None:
                raise RtgazeError("--targets needs the screen that showed them. Add --screen, as in 1920x1080.")
            targets = read_targets(options.targets, screen, source.duration_s)
        undo.pop_all()
    settings = Settings(options.face, options.blinks, options.mapping, options.model)
    tracker = Tracker(source, screen, settings, calibration, recording, scope, options.device)
    if targets:
        tracker.play_targets(targets)
    return tracker


def _guide(options: LiveOptions, inputs: Inputs, cleanup: ExitStack) -> "Guide | None":
    if inputs.source.info.kind == "file" and options.setup not in (None, "none"):
        raise RtgazeError("--setup needs a camera, as nobody in a video file can follow it. Use --targets.")
    if inputs.source.info.kind == "file" or options.setup == "none" or options.targets is not None:
        return None
    from rtgaze.cli.guided import Guide  # only now, as it loads pygame

    return Guide(options, inputs.calibration.screen if inputs.calibration else None, cleanup)


@contextmanager
def staying_awake() -> Iterator[None]:
    """Keep Windows and macOS from sleeping while a participant only looks. Linux leaves that to each desktop."""
    with ExitStack() as undo:
        if sys.platform == "win32":
            set_state = ctypes.windll.kernel32.SetThreadExecutionState
            set_state(ctypes.c_uint(ES_CONTINUOUS | ES_SYSTEM_REQUIRED))
            undo.callback(set_state, ctypes.c_uint(ES_CONTINUOUS))
        elif sys.platform == "darwin":
            import appnope  # App Nap would also slow the capture, once our window has closed

            activity = appnope.NSActivityUserInitiated | appnope.NSActivityLatencyCritical
            undo.enter_context(appnope.nope_scope(activity, "Tracking gaze"))
        yield


def open_or_exit(
    source: str,
    camera_size: str | None,
    fps: float | None,
    exposure_ms: float | None,
    calibrated_px: tuple[int, int] | None = None,
) -> Source:
    """Call `open_source` with the command's options, and end the process if a camera sends no first frame.

    Not even Ctrl-C interrupts a driver's read, so an error cannot be raised. Nothing has been recorded by then.
    """
    asked_px = None if camera_size is None else size_px(camera_size, "--camera-size")

    def give_up() -> None:
        message = f"Camera {source} sent no frame in {PATIENCE_S:g} s. Allow camera access, or plug it in again."
        print(f"rtgaze: {message}", file=sys.stderr, flush=True)
        os._exit(1)

    timer = Timer(PATIENCE_S, give_up)
    if not Path(source).is_fifo():  # a pipe's sender may come at any time
        timer.start()
    try:
        return open_source(source, asked_px, fps, exposure_ms, calibrated_px)
    finally:
        timer.cancel()
