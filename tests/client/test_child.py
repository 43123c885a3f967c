"""A tracker as a child process."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import rtgaze
from rtgaze import RtgazeError
from rtgaze.client.child import Child, command_line
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.clips import SCREEN, wait_until
from tools.simulate.posed_camera import VALIDATION, save_calibration


def trackers_of(pid):
    alive = [child for child in psutil.Process(pid).children(recursive=True) if child.status() != "zombie"]
    return [child for child in alive if "--with-parent" in child.cmdline()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_options_become_the_commands():
    words = command_line(source="-odd name", network=True, fps=15, exposure=None, quiet=False, camera_size="1x2")
    assert words[-4:] == ["--source=-odd name", "--network", "--fps=15", "--camera-size=1x2"]


def test_a_tracker_that_cannot_start_says_why(tmp_path):
    (tmp_path / "notes.txt").write_text("no video")
    with pytest.raises(RtgazeError, match=r"notes\.txt cannot be read as a video"):
        rtgaze.start(tmp_path / "notes.txt")
    with pytest.raises(RtgazeError, match="No such option: --colour"):
        rtgaze.start(tmp_path / "notes.txt", colour="red")
    assert not trackers_of(os.getpid())


def test_a_file_that_ends_is_not_played_again(short_clip):
    with rtgaze.start(short_clip) as tracker:
        wait_until(lambda: tracker.problem and not trackers_of(os.getpid()))
        time.sleep(0.5)
        assert not trackers_of(os.getpid())
        assert "Its run is over" in tracker.problem


def test_the_tracker_ends_with_a_killed_parent_though_a_forked_worker_lives_on(camera, tmp_path):
    code = f"""
import os, sys, rtgaze
tracker = rtgaze.start({str(camera.path)!r})
tracker.start_recording({str(tmp_path / "out")!r}, video=True)
if os.fork() == 0:
    print("ready", flush=True)
sys.stdin.read()
os._exit(0)
"""
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", code], stdin=-1, stdout=-1, text=True) as parent:
        assert parent.stdout.readline() == "ready\n"
        (child,) = trackers_of(parent.pid)
        parent.kill()
        wait_until(lambda: has_ended(child))
    wait_until(lambda: not camera.in_use.is_set())
    assert RecordingFolder(tmp_path / "out").manifest.summary.fault is None
    assert not list(tmp_path.glob("rtgaze-tracker-*"))


def test_a_killed_tracker_comes_back_with_its_calibration_and_records_on(camera, tmp_path, caplog):
    def gaze_px():
        tracker.samples()
        wait_until(lambda: len(samples.extend(tracker.samples()) or samples) > 12)
        median = np.nanmedian([(sample.raw_x, sample.raw_y) for sample in samples], axis=0)
        samples.clear()
        return median

    samples, size_px = [], (SCREEN.width_px, SCREEN.height_px)
    calibration = save_calibration(tmp_path / "calibration.npz", SCREEN)
    with rtgaze.start(camera.path, SCREEN, calibration=calibration) as tracker:
        tracker.start_recording(tmp_path / "out")
        dot_px = np.multiply(VALIDATION[2], size_px) + np.array([0, 100])
        assert tracker.check_drift(camera.look, dot_px, correct=True, duration_s=1).corrected
        before_px = gaze_px()

        (child,) = trackers_of(os.getpid())
        child.send_signal(signal.SIGKILL)
        wait_until(lambda: tracker.problem)
        assert tracker.latest() is None
        wait_until(lambda: not tracker.problem, 60)
        np.testing.assert_allclose(gaze_px(), before_px, atol=30)

        camera.plugged.clear()
        wait_until(lambda: tracker.problem)
        assert "Plug it in again" in tracker.problem
        assert tracker.status().camera == "gap"
        wait_until(lambda: (sample := tracker.latest()) and np.isnan(sample.x))
        camera.size_px = (320, 240)
        camera.plugged.set()
        wait_until(lambda: "came back as 320x240" in tracker.problem)
        camera.plugged.clear()
        tracker.mark("lost")
    assert not trackers_of(os.getpid())
    for news in (
        "It was killed, or it crashed.",
        "The camera is gone",
        "is back. It records to",
        "the tracker was away: 1.",
    ):
        assert news in caplog.text
    assert not list(tmp_path.glob("rtgaze-tracker-*"))
    first, second = RecordingFolder(tmp_path / "out"), RecordingFolder(tmp_path / "out-part2")
    assert first.manifest.summary is None
    assert second.frames()["drift_y"].max() == first.frames()["drift_y"].max() != 0
    assert second.manifest.screen == SCREEN


def test_a_warning_of_macos_is_not_given_as_the_reason_for_a_failure():
    code = "import sys; sys.exit('rtgaze: No camera.\\nobjc[7]: Class AVFFrameReceiver is implemented in both')"
    with pytest.raises(RtgazeError, match=r"^No camera\.$"):
        Child("failing", [sys.executable, "-c", code]).launch()
