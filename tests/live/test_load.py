"""A listener that has stopped listening, and a computer with no time to spare."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pylsl

from rtgaze.capture.camera import open_source
from rtgaze.core.sample import Sample
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.clips import wait_until

LISTEN = """
import pylsl, sys
inlet = pylsl.StreamInlet(pylsl.resolve_byprop("source_id", sys.argv[1], timeout=30)[0])
inlet.open_stream(30)
print(flush=True)
sys.stdin.read()
"""


def child(cleanup, code, *arguments):
    process = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", code, *arguments], stdin=-1, stdout=-1))
    cleanup.callback(process.kill)
    return process


def see_samples(running, count):
    enough = running.status().samples + count
    wait_until(lambda: running.status().samples >= enough)


def test_an_inlet_that_stalls_holds_up_neither_the_tracker_nor_another_inlet_nor_the_end(camera):
    with ExitStack() as cleanup, Tracker(open_source(str(camera.path))) as running:
        stalled = child(cleanup, LISTEN, running.source_id)
        stalled.stdout.readline()
        stalled.send_signal(signal.SIGSTOP)
        for _ in range(100_000):  # an hour's, which overfills its socket
            running._outlets.push_sample(Sample(1.0, -1))
        inlet, since = clips.open_inlet(camera.path), pylsl.local_clock()
        see_samples(running, 10)
        assert max(inlet.pull_sample(30)[1] for _ in range(10)) > since


def test_on_a_busy_computer_every_frame_is_accounted_for_and_replays(camera, tmp_path):
    with ExitStack() as cleanup:
        for _ in range(4):
            child(cleanup, "while True: pass")
        with Tracker(open_source(str(camera.path)), recording=RecordingPlan(tmp_path / "out")) as running:
            see_samples(running, 40)
    recording = RecordingFolder(tmp_path / "out")
    frames, summary = recording.frames(), recording.manifest.summary
    np.testing.assert_array_equal(frames["frame"], np.arange(summary.frames))
    assert recording.samples()["frame"].tolist() == frames.query("used == 1")["frame"].tolist()
    assert clips.process(recording, replay=True).frames_missing == 0
    for name in ("samples.csv", "events.csv"):
        assert (output_folder(recording) / name).read_text() == (recording.folder / name).read_text()
