"""The real command and its window, with real key presses, and a rendered participant at the camera."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pylsl
import pytest

from rtgaze.cli.options import LiveOptions
from rtgaze.cli.run import run as run_command
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.live.tracker import RecordingPlan
from rtgaze.procedures import measure
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.rendered_camera import PATIENCE_S, RenderedCamera
from tools.simulate.virtual_display import SIZE_PX

# One large step up from the first picture makes the card this screen's true size.
SCREEN = Screen(*SIZE_PX, width_cm=43.3, height_cm=24.36, distance_cm=50)
READING_S = 0.5


@pytest.fixture
def camera(opengl, tmp_path):
    with RenderedCamera(tmp_path / "camera", SCREEN) as camera:
        yield camera


@contextmanager
def recording_run(camera, folder, variables, *options, stdin=subprocess.DEVNULL):
    command = [sys.executable, "-m", "rtgaze", "record", folder, "--source", camera.path, *options]
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    variables = headless | variables | {"XDG_CONFIG_HOME": str(folder.parent / "config")}
    with subprocess.Popen(command, env=variables, stdin=stdin, stdout=-1, stderr=-1, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def sleep_until(time_s):
    time.sleep(max(time_s - pylsl.local_clock(), 0))


def vanishing_s():
    """When a sweep's dot is 13.5° from the square, as the left eye sees them."""
    square_cm = measure.square_place_cm(SCREEN) + 3.15
    dot_cm = SCREEN.distance_cm * math.tan(math.atan(square_cm / SCREEN.distance_cm) - math.radians(13.5))
    return (square_cm - dot_cm - measure.START_GAP_CM) / measure.SWEEP_CM_S


def follow_the_instructions(display, time_s, scene):
    if scene["name"] == "sweep":
        sleep_until(time_s + vanishing_s())
        display.press("space")
    elif scene["name"] == "letter":
        sleep_until(time_s + 0.7)
        wrong = "up" if scene["facing"] == "down" else "down"
        display.press((wrong if scene["trial"] == 3 else scene["facing"]).capitalize())
    elif scene["name"] in ("preview", "instruction", "distance", "result") and scene.get("text") != "drift":
        sleep_until(time_s + (2 if scene["name"] == "preview" else READING_S))
        display.press("space")


def true_errors_deg(samples, truth):
    """Of the samples that show a steady eye. A frame is stamped on arrival, just after it was rendered."""
    states = [truth[i] for i in np.searchsorted([state.time_s for state in truth], samples["time"]) - 1]
    steady = [state.event == "fixation" for state in states]
    return SCREEN.angle_deg(samples[["raw_x", "raw_y"]], [state.gaze_px for state in states])[steady]


def test_a_participant_follows_the_whole_set_up_alone_and_the_drift_is_corrected_later(display, camera, tmp_path):
    keyboard, terminal = os.openpty()
    with recording_run(camera, tmp_path / "out", display.variables, stdin=terminal) as run:
        assert camera.seated.wait(PATIENCE_S)
        display.press("Up", "space")
        for time_s, event in camera.events(lambda: run.poll() is None):
            if event["event"] == "scene":
                assert event["name"] != "refused"
                assert event.get("text") != "distance_unsure"
                follow_the_instructions(display, time_s, event)
                if event["name"] == "result":
                    os.write(keyboard, b"x\n")
            elif event["event"] == "check" and event["kind"] == "drift":
                time.sleep(0.7)
                run.terminate()
        output, errors = run.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert (run.returncode, errors) == (0, "")
    assert "pygame" not in output

    recording = RecordingFolder(tmp_path / "out")
    screen = recording.manifest.screen
    assert (screen.width_px, screen.height_px) == SIZE_PX
    assert screen.width_cm == pytest.approx(SCREEN.width_cm, rel=0.005)
    assert screen.distance_cm == pytest.approx(SCREEN.distance_cm, rel=0.1)
    remembered = json.loads((tmp_path / "config/rtgaze/displays.json").read_text())
    assert list(remembered.values()) == [[screen.width_cm, screen.height_cm]]

    (fitted, validated, _), (fit, validation, drift) = recording.blocks().values(), recording.checks().values()
    assert {target.kind for target in fitted} == {"calibration", "head"}
    assert sum(target.kind == "calibration" for target in fitted) == 16
    assert recording.markers()["text"].str.contains('"name": "letter"').sum() == 16 + 1  # one was repeated
    assert not fit.refused
    assert drift.corrected

    samples = recording.samples()
    assert samples[samples["time"] < fitted[-1].stop]["x"].isna().all()
    during = samples[samples["time"].between(validated[0].start, validated[9].stop)].dropna(subset="raw_x")
    true_error_deg = np.median(true_errors_deg(during, camera.truth))
    assert true_error_deg < 2
    assert validation.error_deg == pytest.approx(true_error_deg, abs=0.5)
    assert validation.moved_head_deg > 5
    assert recording.frames()["drift_x"].iloc[-1] != 0


def test_escape_during_a_calibration_leaves_a_whole_recording_without_it(display, camera, tmp_path):
    with recording_run(camera, tmp_path / "out", display.variables, "--setup", "quick") as run:
        targets = (event for _, event in camera.events(lambda: run.poll() is None) if event["event"] == "target")
        next(targets), next(targets)
        display.press("Escape")
        output, errors = run.communicate(timeout=PATIENCE_S)
    assert (run.returncode, errors) == (0, "")
    assert "left before its end" in output
    recording = RecordingFolder(tmp_path / "out")
    assert recording.manifest.summary.fault is None
    assert recording.manifest.summary.frames == len(recording.frames()) == sum(1 for _ in recording.pictures())
    assert recording.checks()[1].status == "cancelled"
    assert not (tmp_path / "config").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no display for the set-up.*--setup none"),
        ({"background": "grey"}, "--background is 'grey'"),
    ],
)
def test_a_set_up_that_cannot_run_is_refused_before_any_folder_is_made(camera, tmp_path, monkeypatch, options, message):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with pytest.raises(RtgazeError, match=message):
        run_command(LiveOptions(source=str(camera.path), **options), RecordingPlan(tmp_path / "out"))
    assert not (tmp_path / "out").exists()
