"""A camera that fails during a run. A named pipe stands in for it."""

import json
import os
import signal
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import cycle, pairwise
from threading import Event, Thread

import av
import numpy as np
import pandas as pd
import pytest
from pylsl import local_clock

from rtgaze import Calibration, RtgazeError
from rtgaze.capture import camera as camera_module
from rtgaze.capture import connection
from rtgaze.capture.camera import Camera, open_source
from rtgaze.capture.connection import connect_pipe
from rtgaze.client.protocol import Notice
from rtgaze.core.sample import Sample
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.clips import SCREEN, wait_until
from tools.simulate.posed_camera import PosedCamera, save_calibration


class Listening(Tracker):
    def __enter__(self):
        self.heard = []
        self.subscribe(Notice, self.heard.append)
        return super().__enter__()


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    return Calibration.load(save_calibration(tmp_path_factory.mktemp("calibration") / "calibration.npz", SCREEN))


@contextmanager
def recording_from(camera, calibration=None):
    plan = RecordingPlan(camera.path.with_name("out"))
    with Listening(open_source(str(camera.path)), SCREEN, calibration=calibration, recording=plan) as running:
        see_faces(running)
        yield running


def see_faces(running, count=10):
    faces = []
    unsubscribe = running.subscribe(Sample, lambda sample: faces.append(sample.face))
    wait_until(lambda: sum(faces) >= count)
    unsubscribe()


def hear(running, words):
    wait_until(lambda: any(words in notice.text for notice in running.heard))


def marked(recording):
    markers = recording.markers()
    return pd.DataFrame([json.loads(text) for text in markers["text"]]).assign(time=markers["time"])


def assert_gap(recording, cause):
    """It is marked, holds samples without gaze, and no event reaches into it. Returns its start and stop."""
    gaps = marked(recording).query("event == 'gap'").reset_index()
    first = gaps.index[gaps["cause"] == cause][0]
    assert gaps["state"][first : first + 2].tolist() == ["start", "stop"]
    start, stop = gaps["time"][first : first + 2]
    frames, samples, events = recording.frames(), recording.samples(), recording.events()
    assert (frames["time"].diff().dropna() > 0).all()
    assert frames.query("@start < time < @stop")["blank"].all()
    inside = samples.query("@start < time < @stop")
    assert len(inside) > 0
    assert inside[["x", "raw_x", "gaze_yaw", "head_x"]].isna().all(axis=None)
    assert not inside[["face", "confidence", "blink"]].any(axis=None)
    assert len(events.query("onset < @stop and onset + duration > @start + 1e-6")) == 0 < len(events)
    return start, stop


def assert_replays(recording):
    assert clips.process(recording, replay=True).frames_missing == 0
    for name in ("samples.csv", "events.csv"):
        assert (output_folder(recording) / name).read_text() == (recording.folder / name).read_text()


def test_an_unplugged_camera_carries_on_in_the_same_recording_and_stream(camera, calibration, tmp_path):
    with recording_from(camera, calibration) as running:
        inlet, markers = clips.open_inlet(camera.path), clips.open_inlet(camera.path, "-markers")
        camera.plugged.clear()
        hear(running, "The camera is gone")
        assert running.status().camera == "gap"
        wait_until(lambda: running.status().rate_hz == 0)
        camera.plugged.set()
        see_faces(running)
    recording = RecordingFolder(tmp_path / "out")
    start, stop = assert_gap(recording, "unplugged")
    assert recording.samples().query("time >= @stop")["x"].notna().sum() >= 5
    sent = np.array(inlet.pull_chunk()[0])
    np.testing.assert_array_equal(sent, recording.samples().tail(len(sent)))
    assert sent[0, 0] < stop
    assert {start, stop} <= set(markers.pull_chunk()[1])
    assert recording.manifest.summary.fault is None
    assert_replays(recording)


def test_a_recording_of_raw_frames_can_begin_while_the_camera_is_away_and_replays_exactly(camera, tmp_path):
    camera.raw = True
    with Listening(open_source(str(camera.path))) as running:
        camera.plugged.clear()
        hear(running, "The camera is gone")
        running.start_recording(RecordingPlan(tmp_path / "out"))
        wait_until(lambda: clips.rows_in(tmp_path / "out" / "samples.csv") > 2)
        camera.plugged.set()
        see_faces(running)
    recording = RecordingFolder(tmp_path / "out")
    assert (recording.manifest.video, recording.manifest.camera.timestamps) == ("encoded", "arrival")
    assert recording.samples()["face"].iloc[[0, -1]].tolist() == [0, 1]
    assert marked(recording).query("event == 'gap'")["state"].tolist()[:2] == ["start", "stop"]
    assert_replays(recording)


def test_a_camera_that_comes_back_in_another_mode_ends_the_run_whole(camera, tmp_path):
    def swap():
        with recording_from(camera) as running:
            camera.plugged.clear()
            wait_until(lambda: not camera.in_use.is_set())
            camera.size_px = (320, 240)
            camera.plugged.set()
            assert running.wait(30)

    with pytest.raises(RtgazeError, match=r"came back as 320x240 mjpeg at 30 Hz, not 640x480"):
        swap()
    assert "came back as" in RecordingFolder(tmp_path / "out").manifest.summary.fault
    assert_replays(RecordingFolder(tmp_path / "out"))


def test_silence_and_a_frozen_picture_are_gaps_and_no_fixation(camera, calibration, tmp_path):
    with recording_from(camera, calibration) as running:
        camera.silent = True
        hear(running, "sends no frames")
        camera.silent = False
        see_faces(running)
        camera.copies = 10**9
        hear(running, "the same picture")
        camera.copies = 2
        see_faces(running)
        camera.silent = True  # its read is still waiting when the run ends
    recording = RecordingFolder(tmp_path / "out")
    assert_gap(recording, "silent")
    assert_gap(recording, "frozen")
    pictures = [hash(bytes(picture.planes[0])) for row, picture in recording.pictures() if not row.blank]
    assert not any(a == b for a, b in pairwise(pictures))
    assert_replays(recording)


def test_a_covered_lens_is_no_frozen_camera(camera, tmp_path):
    with recording_from(camera) as running:
        camera.pose = "away"
        wait_until(lambda: not running.status().face)
        since = running.status().samples
        wait_until(lambda: running.status().samples > since + 20)
    assert "frozen" not in "".join(RecordingFolder(tmp_path / "out").markers()["text"])


def test_a_halved_rate_is_told_and_noted_though_the_driver_pads_it(camera, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_module, "RATE_OVER_S", 0.6)
    camera.copies = 2
    with recording_from(camera) as running:
        hear(running, "The camera delivers only")
        assert running.status().camera != "ok"
    assert marked(RecordingFolder(tmp_path / "out")).query("event == 'camera rate'")["rate_hz"].iloc[0] < 18


def test_a_driver_whose_stamps_jump_goes_on_with_arrival_times(camera, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "STAMPING_INPUT", "nut")
    camera.clock = local_clock
    with recording_from(camera) as running:
        camera.clock = lambda: local_clock() + 3600
        hear(running, "a wrong time stamp")
        see_faces(running)
        camera.plugged.clear()
        wait_until(lambda: not camera.in_use.is_set())
        camera.plugged.set()  # with its clock still wrong
        hear(running, "Frames are back")
        see_faces(running)
    recording = RecordingFolder(tmp_path / "out")
    assert (recording.manifest.camera.timestamps, recording.manifest.summary.fault) == ("driver", None)
    assert marked(recording)["event"].tolist().count("camera clock") == 1
    assert recording.frames()["time"].max() < local_clock()


def test_a_sleep_that_the_clock_leaves_out_is_marked_and_breaks_the_events(camera, tmp_path, monkeypatch):
    with recording_from(camera) as running:
        slept_s = camera_module.uncounted_sleep_s() + 600
        monkeypatch.setattr(camera_module, "uncounted_sleep_s", lambda: slept_s)
        hear(running, "slept for 600 s")
        hear(running, "Frames are back")
        see_faces(running)
    recording = RecordingFolder(tmp_path / "out")
    assert marked(recording).query("event == 'sleep'")["uncounted_s"].tolist() == [pytest.approx(600, abs=0.1)]
    assert_gap(recording, "paused")


def test_frames_that_queued_while_the_tracker_was_stopped_are_left_out(camera, tmp_path):
    import fcntl

    samples = tmp_path / "out" / "samples.csv"
    with clips.start("record", tmp_path / "out", "--source", camera.path, "--setup", "none") as run:
        try:
            wait_until(lambda: clips.rows_in(samples) > 15)
            pipe = os.open(camera.path, os.O_RDONLY | os.O_NONBLOCK)
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)  # room for a queue like a driver's
            os.close(pipe)
            second = clips.run("stream", "--source", camera.path, "--setup", "none")
            run.send_signal(signal.SIGSTOP)
            time.sleep(1)
            camera.pose = "away"  # so every face that follows is an old one
            time.sleep(0.2)
            woken, rows = local_clock(), clips.rows_in(samples)
            run.send_signal(signal.SIGCONT)
            wait_until(lambda: clips.rows_in(samples) > rows + 20)
            run.terminate()
            output, errors = run.communicate(timeout=30)
        finally:
            run.kill()
    assert "Another tracker reads the pipe" in second.stderr
    assert (run.returncode, errors) == (0, "")
    assert "The tracker was held up" in output
    recording = RecordingFolder(tmp_path / "out")
    assert_gap(recording, "paused")
    assert not recording.samples().set_index("time")["face"].loc[woken:].any()
    assert_replays(recording)


def test_with_nobody_to_tell_a_lost_camera_is_an_error_and_gives_no_blank_frames(camera, monkeypatch):
    monkeypatch.setattr(camera_module, "STUCK_S", 0.8)
    source, frames = open_source(str(camera.path)), []
    camera.plugged.clear()
    with closing(source), pytest.raises(RtgazeError, match="sent no new frame"):
        frames.extend(source.frames(local_clock(), Event(), lambda packet: None))
    assert not any(frame.blank for frame in frames)


def test_a_device_whose_read_never_returns_is_opened_afresh(camera, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_module, "STUCK_S", 0.8)
    with PosedCamera(tmp_path / "again") as again:
        first = connect_pipe(camera.path, Event())
        with Listening(Camera(first, partial(connect_pipe, again.path), "device", restarts=True)) as running:
            see_faces(running, 3)
            camera.silent = True
            hear(running, "sends no frames")
            see_faces(running, 3)
            camera.silent = False
            wait_until(lambda: not camera.in_use.is_set())  # the old opening is closed once its read returns
            see_faces(running, 3)


def test_frames_that_build_on_those_left_out_at_the_start_are_tracked(tmp_path):
    def send():
        with suppress(OSError), av.open(str(pipe), "w", "nut", {"flush_packets": "1"}) as container:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "100000", "sc_threshold": "0"}
            stream = container.add_stream("libx264", 30, options, width=640, height=480)
            for image in cycle(clips.demo_images(frames=30)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
                time.sleep(1 / 30)

    os.mkfifo(pipe := tmp_path / "camera")
    (sender := Thread(target=send, daemon=True)).start()
    with Listening(open_source(str(pipe))) as running:
        see_faces(running, 3)
    sender.join()
