"""The Psychtoolbox example under Octave, with `rtgaze monitor` between it and the tracker."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rtgaze
from rtgaze.core.markers import parse_tracker_marker
from rtgaze.recording.folder import RecordingFolder
from tests import manual
from tools.simulate import clips, desk
from tools.simulate.clips import wait_until
from tools.simulate.posed_camera import PosedCamera
from tools.simulate.virtual_display import SIZE_PX

# A virtual display has no refresh to synchronise with.
SCRIPT = """
addpath(genpath('{toolbox}'), '{example}'); Screen('Preference', 'SkipSyncTests', 2);
Screen('Preference', 'VisualDebugLevel', 0); Screen('Preference', 'VBLTimestampingMode', -1);
try, rtgaze(fileread('monitor.txt'), 'finish'); catch refused, disp(refused.message); end
look_at_the_box('p01', 2);
flip_time = GetSecs;
{snippet}
assert(isstruct(gaze));
"""
TOOLBOX = Path("/usr/share/psychtoolbox-3")


@pytest.mark.slow
def test_it_calibrates_records_marks_and_follows_the_gaze(display, tmp_path, monkeypatch):
    if not (shutil.which("octave-cli") and TOOLBOX.exists()):
        pytest.skip("no Psychtoolbox (install octave-psychtoolbox-3)")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (snippet,) = manual.taken_by(__file__)
    script = SCRIPT.format(toolbox=TOOLBOX, example=desk.EXAMPLES / "psychtoolbox", snippet=snippet)
    variables = os.environ | display.variables | {"HOME": str(tmp_path), "no_proxy": "127.0.0.1", "LP_NUM_THREADS": "0"}
    with (
        PosedCamera(tmp_path / "camera") as camera,
        clips.start("monitor", "--no-browser", "--address-file", tmp_path / "monitor.txt") as monitor,
        rtgaze.start(camera.path) as tracker,
    ):
        try:
            assert monitor.stdout.readline().split()[-1] == (tmp_path / "monitor.txt").read_text()
            assert (tmp_path / "monitor.txt").stat().st_mode & 0o077 == 0
            inlet = clips.open_inlet(camera.path, "-markers")
            options = {"cwd": tmp_path, "env": variables, "stdout": -1, "stderr": subprocess.STDOUT, "text": True}
            with subprocess.Popen(["octave-cli", "--eval", script], stdin=subprocess.DEVNULL, **options) as octave:

                def take_part():
                    for (text,) in inlet.pull_chunk()[0]:
                        if text.startswith("trial "):
                            camera.look(SIZE_PX[0] * (0.2 if "left" in text else 0.8), 0.4 * SIZE_PX[1], SIZE_PX)
                            tracker.link.request("drift" if text.startswith("trial 1") else None, False)
                        elif '"target"' in text:
                            camera.look(json.loads(text)["x"], json.loads(text)["y"], SIZE_PX)
                    return octave.poll() is not None

                wait_until(take_part, 150)
                output = octave.stdout.read()
            assert octave.returncode == 0, output
            assert tracker.status().recording is None
        finally:
            monitor.terminate()
    assert (monitor.returncode, (tmp_path / "monitor.txt").exists()) == (0, False)
    assert "rtgaze: No block of targets is open" in output
    recording = RecordingFolder(tmp_path / "data" / "p01")
    checks = [check for check in recording.checks().values() if check.kind != "cross"]
    assert [(c.kind, c.status) for c in checks] == [(k, "accepted") for k in ("calibration", "validation", "drift")]
    markers = recording.markers()
    own = markers[markers["text"].map(parse_tracker_marker).isna()]
    trials = ["trial 1 side=right", "trial_end looked=1", "trial 2 side=left", "trial_end looked=1"]
    assert [text for text in own["text"] if not text.startswith("cross")] == trials
    assert recording.samples()["time"].iloc[0] < own["time"].min()
    assert np.diff(own["time"])[[0, 3]].min() >= 0.8  # each cross stayed for as long as it said
