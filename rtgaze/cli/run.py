"""Turn the options into a tracker, and run it until it ends or is told to."""

import ctypes
import math
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pylsl import local_clock

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.source import Source
from rtgaze.capture.video_file import VideoFile
from rtgaze.cli.opening import open_or_exit
from rtgaze.cli.options import LiveOptions
from rtgaze.cli.status import StatusLine
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import require_unused
from rtgaze.core.screen import Screen, screen_from
from rtgaze.core.settings import Settings
from rtgaze.core.targets import read_targets
from rtgaze.live.lsl_scope import Scope, configure_lsl
from rtgaze.live.server import serve
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.vision.model import load_model

if TYPE_CHECKING:
    from rtgaze.cli.guided import Guide


class Inputs(NamedTuple):
    source: Source
    calibration: Calibration | None
    scope: Scope


def run(options: LiveOptions, recording: RecordingPlan | None) -> None:
    """Everything that can be wrong is found before the recording's folder is made."""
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
    """The running tracker, its status line, and a function to ask again and again whether the run is over."""
    with stopping_on_signals() as stop_on_signal, staying_awake():
        tracker = make_tracker(options, recording, inputs, screen)
        stop_on_signal(tracker)
        serve(tracker, options.name or Path(options.source).name)
        with StatusLine(tracker, inputs.source, recording) as status, tracker:
            end = tracker.start_time + (math.inf if options.duration is None else options.duration)

            def over() -> bool:
                status.show_news()  # also while a window is up
                return tracker.wait(0) or local_clock() >= end

            yield tracker, status, over


def open_inputs(options: LiveOptions, recording: RecordingPlan | None) -> Inputs:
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
    """The `screen` comes from the options unless it is given. On an error the source is closed."""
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
    if inputs.source.info.kind == "file" and options.setup in ("full", "quick"):
        raise RtgazeError("--setup needs a camera, as nobody in a video file can follow it. Use --targets.")
    if inputs.source.info.kind == "file" or options.setup == "none" or options.targets is not None:
        return None
    from rtgaze.cli.guided import Guide  # only now, as it loads pygame

    return Guide(options, inputs.calibration.screen if inputs.calibration else None, cleanup)


NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@contextmanager
def stopping_on_signals() -> Iterator[Callable[[Tracker], None]]:
    """Yields a function that takes the tracker. A signal that comes while it is being made waits for it."""
    trackers: list[Tracker] = []
    heard: list[int] = []

    def hear(number: int, frame: object) -> None:
        heard.append(number)
        for tracker in trackers:  # from a thread, since this may interrupt code that holds the stop event's lock
            threading.Thread(target=tracker.stop).start()

    def watch(tracker: Tracker) -> None:
        trackers.append(tracker)
        if heard:
            tracker.stop()

    numbers = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
    # A run under nohup is meant to outlive its terminal.
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, hear) for number in numbers}
    try:
        yield watch
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


ES_CONTINUOUS, ES_SYSTEM_REQUIRED = 0x80000000, 0x1


@contextmanager
def staying_awake() -> Iterator[None]:
    """On Windows and macOS. Linux leaves that to its desktops, each in its own way."""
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
