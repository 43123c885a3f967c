"""Windows's Python and wheels under Wine, with a DirectShow camera and no microphone. `.ci/wine` builds the rig."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pylsl
import pytest

from tests.two_hosts import check_who_reads, each_scope, exposed_sockets, lab_variables
from tools.simulate.posed_camera import VALIDATION, poses
from tools.simulate.virtual_display import SIZE_PX

WINE = Path(__file__).parents[2] / ".ci" / "wine"
RECORDING = "Étude 视线 1/участник 01"
PATIENCE_S = 200
CLIENT = """
import time
from rtgaze import connect
print("ready", flush=True)
input()
with connect() as tracker:
    tracker.mark("trial 视线")
    time.sleep(1)
    print(sum(sample.x == sample.x for sample in tracker.samples()))
"""


class Lab:
    """A folder in which Windows programs run, with the demo's participant at their camera."""

    def __init__(self, folder, display):
        self.folder, self._camera = folder, folder / "camera"
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "LSL"))}
        self.variables |= {"DISPLAY": display.variables["DISPLAY"], "WINE_CAMERA": str(self._camera)}
        self.variables |= {"SDL_RENDER_DRIVER": "software", "SDL_FRAMEBUFFER_ACCELERATION": "0"}
        self._files = {}
        for number, (place, jpegs) in enumerate(poses().items()):
            if isinstance(place, tuple):
                images = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in jpegs[:6]]
                self._files[place] = folder / f"pose-{number}.bgr"
                np.stack(images).tofile(self._files[place])
        self.look(*np.multiply(VALIDATION[0], SIZE_PX))

    def look(self, x, y):
        nearest = min(self._files, key=lambda place: np.hypot(*(np.multiply(place, SIZE_PX) - (x, y))))
        (link := self.folder / "next").symlink_to(self._files[nearest])
        link.replace(self._camera)

    @contextmanager
    def running(self, *words, host=()):
        """Python's output comes through a pipe in Windows's code page, which lacks most of RECORDING's letters."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "cp1252"}
        with subprocess.Popen([*host, WINE, *words], cwd=self.folder, env=self.variables, **pipes) as run:
            try:
                yield run
            finally:
                run.kill()

    def python(self, *words):
        with self.running(*words) as run:
            return finish(run)


def finish(run):
    output, errors = run.communicate(timeout=PATIENCE_S)
    assert run.returncode == 0, output + errors
    assert "Traceback" not in errors
    return output


def stop_wine():
    subprocess.run([WINE, "--stop"], check=True)


@pytest.fixture(scope="module")
def lab(display, tmp_path_factory):
    yield Lab(tmp_path_factory.mktemp("wine"), display)
    stop_wine()


@pytest.fixture(scope="module")
def session(lab):
    """A quick set-up that the participant follows, then a client's visit, then Ctrl-C."""
    options = ["--setup", "quick", "--screen-cm", "53x30", "--distance-cm", "60"]
    with ExitStack() as programs:
        client = programs.enter_context(lab.running("-c", CLIENT))
        assert client.stdout.readline() == "ready\n"  # its imports would take time from the tracker
        run = programs.enter_context(lab.running("-m", "rtgaze", "record", RECORDING, *options))
        assert "this computer only" in run.stdout.readline(), run.stderr.read()
        inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "rtgaze-markers", timeout=PATIENCE_S)[0])
        marker, deadline = {}, time.monotonic() + PATIENCE_S
        while (marker.get("event"), marker.get("kind")) != ("check", "validation"):
            assert run.poll() is None, run.stderr.read()
            assert time.monotonic() < deadline, "the set-up did not end"
            sample, _ = inlet.pull_sample(timeout=1)
            if sample and (marker := json.loads(sample[0]))["event"] == "target":
                lab.look(marker["x"], marker["y"])
        time.sleep(5)  # the result is shown, and the window closes
        print(file=client.stdin, flush=True)
        # Wine's services inherited the pipes of its first program, so those stay open while the tracker runs.
        assert client.wait(PATIENCE_S) == 0
        client_said = client.stdout.readline()
        window_left = subprocess.run(["xdotool", "search", "--name", "^rtgaze$"], env=lab.variables, stdout=-1).stdout
        run.send_signal(signal.SIGINT)
        finish(run)
    return SimpleNamespace(folder=lab.folder / RECORDING, client_said=client_said, window_left=window_left)


def test_doctor_lists_the_camera(lab):
    said = lab.python("-m", "rtgaze", "doctor")
    assert "on Windows" in said
    assert "Camera 0: Stand-in camera" in said


def test_the_quick_set_up_calibrates_and_its_window_closes_without_a_gap(session):
    assert not session.window_left
    markers = pd.read_csv(session.folder / "markers.csv")["text"]
    assert not markers.str.contains('"event": "gap"').any()
    samples = pd.read_csv(session.folder / "samples.csv")
    assert samples["x"].tail(30).notna().all()


def test_a_client_reads_gaze_and_sends_a_marker(session):
    assert int(session.client_said) > 0
    assert "trial 视线" in pd.read_csv(session.folder / "markers.csv")["text"].tolist()


def test_replay_gives_the_live_gaze(lab, session):
    lab.python("-m", "rtgaze", "process", RECORDING, "--replay")
    (replayed,) = session.folder.glob("processed/*/samples.csv")
    columns = ["frame", "x", "y", "raw_x", "raw_y"]
    live = pd.read_csv(session.folder / "samples.csv")[columns]
    assert live["x"].notna().sum() > 100
    np.testing.assert_allclose(pd.read_csv(replayed)[columns], live, rtol=0, atol=0.01)


def test_the_recording_is_analysed_and_exported(lab, session):
    lab.python("-m", "rtgaze", "analyze", RECORDING)
    assert pd.read_csv(session.folder / "analysis" / "recordings.csv")["accuracy_deg"].notna().all()
    lab.python("-m", "rtgaze", "export", RECORDING, "导出 tables", "--format", "parquet")
    (samples,) = (lab.folder / "导出 tables").rglob("*samples.parquet")
    assert pd.read_parquet(samples)["x"].notna().sum() > 100


@each_scope
def test_streams_reach_the_network_only_when_asked(lab, hosts, tmp_path, options, lab_file, said):
    stop_wine()
    here = [*hosts[0], *lab_variables(tmp_path, lab_file)]
    with lab.running("-m", "rtgaze", "stream", "--setup", "none", *options, host=here) as run:
        try:
            assert said in run.stdout.readline()
            assert bool(exposed_sockets(hosts[0])) == bool(options)
            check_who_reads(hosts, tmp_path, network=bool(options))
        finally:
            stop_wine()
