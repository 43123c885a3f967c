"""An experiment that evaluates each line of its input, and appends the value to answers.jsonl."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from psychopy import core, logging, monitors, visual
from psychopy.iohub import launchHubServer

from rtgaze.psychopy import between_trials  # noqa: F401
from tools.simulate.run_script import clock_zero_s  # noqa: F401

window = hub = tracker = None


def open_window(units, width_cm=53.0, size_px=(1280, 720), fullscr=True):
    """Its monitor is never saved, so ioHub's own idea of it is wrong."""
    global window
    if window is not None:
        window.close()
    monitor = monitors.Monitor("unsaved", width=width_cm, distance=60)
    monitor.setSizePix(size_px)
    window = visual.Window((400, 300), fullscr=fullscr, units=units, monitor=monitor, color="black", checkTiming=False)


def launch(settings, file=None):
    global hub, tracker
    device = {"eyetracker.rtgaze.EyeTracker": {"name": "tracker", "runtime_settings": settings}}
    store = (
        {"experiment_code": "test", "session_code": "one", "datastore_name": str(Path(file).resolve())} if file else {}
    )
    hub = launchHubServer(window=window, **store, **device)
    tracker = hub.getDevice("tracker")


def reset_clock():
    """As Builder does."""
    clock = core.Clock()
    hub.syncClock(clock)
    logging.setDefaultClock(clock)


def calibrate_as_builder_does():
    """Its result, and whether it ended the experiment."""
    from psychopy.hardware.eyetracker import EyetrackerCalibration

    routine, quits = EyetrackerCalibration(window, tracker, visual.TargetStim(window)), []
    with patch.object(core, "quit", lambda: quits.append(True)):
        routine.run()
    return routine.last, bool(quits)


def drawn_at_gaze_px():
    """Where on the screen PsychoPy draws a stimulus that is put at the gaze."""
    if (position := tracker.getPosition()) is None:
        return None
    size = {"pix": 20, "height": 0.03, "norm": 0.05, "cm": 1, "deg": 1}[window.units]
    visual.Rect(window, pos=position, size=size, color="white").draw()
    lit = np.argwhere(np.array(window.getMovieFrame("back").convert("L")).T > 128)
    window.flip()
    return (lit.mean(axis=0) + 0.5).tolist()


for line in sys.stdin:
    answer = json.dumps(eval(line))
    with Path("answers.jsonl").open("a") as answers:
        answers.write(answer + "\n")
core.quit()
