"""The client against a real tracker, which for speed runs on threads of this process."""

import json
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path

import numpy as np
import pandas as pd
import pylsl
import pytest

import rtgaze
from rtgaze import RtgazeError
from rtgaze.calibration.history import standing
from rtgaze.capture.camera import open_source
from rtgaze.client import protocol
from rtgaze.core.sample import Sample
from rtgaze.live import tracker as tracker_module
from rtgaze.live.server import serve
from rtgaze.live.tracker import Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.clips import SCREEN, process, wait_until
from tools.simulate.posed_camera import CALIBRATION, VALIDATION, save_calibration

SIZE_PX = (SCREEN.width_px, SCREEN.height_px)


@contextmanager
def serving(source, name="desk", screen=SCREEN):
    tracker = Tracker(open_source(str(source)), screen)
    serve(tracker, name)
    with tracker:
        yield tracker


def wait_for_samples(tracker, count):
    enough = tracker.status().samples + count
    wait_until(lambda: tracker.status().samples >= enough)


def assert_replay_matches(folder):
    recording = RecordingFolder(folder)
    assert process(recording, replay=True).frames_missing == 0
    again = recording.samples(str((output_folder(recording) / "samples.csv").relative_to(folder)))
    pd.testing.assert_frame_equal(again, recording.samples(), atol=1e-9, rtol=0)
    assert (output_folder(recording) / "events.csv").read_bytes() == (folder / "events.csv").read_bytes()
    assert recording.manifest.summary.frames == len(recording.frames())
    return recording


def test_the_client_loads_neither_opencv_nor_onnx_runtime(camera):
    code = "import sys, rtgaze; t = rtgaze.connect(); t.link.preview(); print(t.status().samples, *sys.modules)"
    with serving(camera.path):
        samples, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert int(samples) > 0
    assert not {"cv2", "onnxruntime", "av", "pandas"} & set(modules)


def test_events_reach_the_client_and_a_lost_face_ends_them(camera):
    events = []
    with serving(camera.path) as running, rtgaze.connect() as tracker:
        for pose in (VALIDATION[0], VALIDATION[1], "away"):
            camera.pose, changed_s = pose, pylsl.local_clock()
            wait_for_samples(running, 12)
            events.append((changed_s, tracker.events()))
    (moved_s, moved), (_, lost) = events[1:]
    assert any(event.kind == "saccade" and event.ended and abs(event.onset - moved_s) < 0.3 for event in moved)
    assert (lost[-1].ended, lost[-1].whole) == (True, 0)
    assert np.isnan(lost[-1].x)


def test_each_sample_comes_once_and_exactly_as_sent(camera):
    with serving(camera.path) as running, rtgaze.connect() as tracker:
        sent = []
        running.subscribe(Sample, sent.append)
        received = []
        while len(received) < 20:
            received += tracker.samples()
            time.sleep(0.01)
        wait_until(lambda: (newest := tracker.latest()) and newest.frame >= received[-1].frame)
        camera.pose = "away"
        wait_until(lambda: (newest := tracker.latest()) and not newest.face)
    received = [sample for sample in received if sample.frame >= sent[0].frame]
    np.testing.assert_array_equal(received, sent[: len(received)])
    assert type(received[0].frame) is int


def test_a_tracker_that_falls_silent_gives_no_stale_sample(camera):
    with serving(camera.path) as running, rtgaze.connect() as tracker:
        wait_until(tracker.latest)
        thaw = threading.Event()
        running.subscribe(Sample, lambda sample: thaw.wait(60))
        wait_until(lambda: tracker.latest() is None, 4)
        assert tracker.problem is None
        thaw.set()
        wait_until(tracker.latest)


def test_markers_keep_the_callers_time_on_lsl_and_in_the_recording(camera, tmp_path):
    with serving(camera.path), rtgaze.connect() as tracker:
        inlet = clips.open_inlet(camera.path, "-markers")
        tracker.start_recording(tmp_path / "out", participant=7)
        before = pylsl.local_clock()
        tracker.mark("trial 1, ünï")
        after = pylsl.local_clock()
        tracker.mark("earlier", np.float32(12.5))
        (first, first_s), (second, second_s) = inlet.pull_sample(30), inlet.pull_sample(30)
    assert (first, second, second_s) == (["trial 1, ünï"], ["earlier"], 12.5)
    assert before <= first_s <= after
    recording = RecordingFolder(tmp_path / "out")
    assert recording.markers()[["time", "text"]].to_numpy().tolist() == [[12.5, "earlier"], [first_s, "trial 1, ünï"]]
    assert recording.manifest.labels.participant == "7"
    assert not list(recording.folder.glob("*.mkv"))
    with pytest.raises(RtgazeError, match="recorded without video"):
        process(recording)


def test_the_caller_draws_a_calibration_and_a_later_recording_reuses_and_replays_it(camera, tmp_path):
    with serving(camera.path, screen=None), rtgaze.connect() as tracker:
        with pytest.raises(RtgazeError, match="Call set_screen"):
            tracker.calibrate(camera.look)
        tracker.set_screen(SCREEN)
        fit = tracker.calibrate(camera.look, np.multiply(CALIBRATION, SIZE_PX), duration_s=0.8)
        assert not fit.refused
        validation = tracker.validate(camera.look, np.multiply(VALIDATION[:3], SIZE_PX), duration_s=1)
        assert validation.error_deg < 4

        # The person looks 100 px to the left of the dot, so the correction must move gaze to the right.
        place_px = np.multiply(VALIDATION[2], SIZE_PX)
        drift = tracker.check_drift(camera.look, place_px + np.array([100, 0]), correct=True, duration_s=1)
        assert drift.corrected
        assert tracker.checks() == [fit, validation, drift]
        with pytest.raises(RtgazeError, match="calibrated for a screen of 1920x1080"):
            tracker.set_screen(rtgaze.Screen(1280, 720))

        tracker.start_recording(tmp_path / "out", video=True)
        tracker.samples()
        wait_for_samples(tracker, 15)
        received = tracker.samples()
        tracker.forget()
        wait_for_samples(tracker, 8)
        assert (tracker.status().calibrated, tracker.status().screen) == (False, SCREEN.without_distance())
        tracker.stop_recording()
    assert np.nanmedian([s.x for s in received]) == pytest.approx(place_px[0] + 100, abs=40)
    recording = assert_replay_matches(tmp_path / "out")
    first = recording.frames().query("used == 1").iloc[0]
    assert (first["calibration"], first["frame"] > 100, first["drift_x"] != 0) == (0, True, True)
    assert (recording.checks()[0].status, recording.checks()[0].first_frame) == ("accepted", first["frame"])
    assert recording.manifest.screen == SCREEN
    assert recording.samples().set_index("frame").loc[received[-1].frame, "time"] == received[-1].time

    # The correction was made before the recording began, and holds in a plain `process` too.
    process(recording)
    again = recording.samples("processed/rtgaze/samples.csv")
    assert again["raw_x"].median() == pytest.approx(recording.samples()["raw_x"].median(), abs=5)


def test_the_caller_draws_the_guide_for_a_moving_head(camera):
    guides, kinds = [], []

    def draw_guide(x, y, guide):
        guides.append(guide)

    with serving(camera.path), rtgaze.connect() as tracker:
        tracker.link.show = lambda block, x, y, kind, time, show=tracker.link.show: (
            kinds.append(kind) or show(block, x, y, kind, time)
        )
        tracker.calibrate(camera.look, [(100, 100)], 0.05, draw_guide)
        tracker.validate(camera.look, [(100, 100)], 0.05, draw_guide)
        assert 30 < tracker.link.head_pose().distance_cm < 100
    assert kinds == ["calibration"] + ["head"] * 22 + ["validation"] + ["moved"] * 4
    assert [len(guide.missing) for guide in guides if guide.instruction] == [8, 4, 1]
    assert max(np.hypot(*guide.pointer) for guide in guides if not guide.instruction) < 0.5  # the head is still


def test_each_calibration_holds_for_the_frames_of_its_own_participant(camera, tmp_path):
    def calibrate(shift_px):
        places_px = np.multiply(CALIBRATION[::2] + CALIBRATION[-1:], SIZE_PX) + shift_px
        return tracker.calibrate(lambda x, y: camera.look(x - shift_px[0], y), places_px, duration_s=0.5)

    def look_for_a_while():
        camera.pose = VALIDATION[2]
        wait_for_samples(tracker, 12)

    with serving(camera.path), rtgaze.connect() as tracker:
        tracker.start_recording(tmp_path / "out", video=True)
        first = calibrate((-90, 0))
        validation = tracker.validate(camera.look, np.multiply(VALIDATION[2:3], SIZE_PX), duration_s=0.8)
        look_for_a_while()
        tracker.forget()
        second = calibrate((90, 0))
        for block, message in ((first.block, "of this participant"), (validation.block, "not a finished calibration")):
            with pytest.raises(RtgazeError, match=message):
                tracker.link.discard(block)
        look_for_a_while()
        tracker.forget()
        look_for_a_while()
        tracker.stop_recording()
    recording = RecordingFolder(tmp_path / "out")
    assert [(c.status, c.participant) for c in recording.checks().values()] == [("accepted", n) for n in (1, 1, 2)]
    assert standing(recording.checks().values(), "validation") == [validation]

    result, frames = process(recording), recording.frames()
    assert result.calibrations_used == [first.block, second.block]
    own = frames.groupby("participant")["frame"].agg(["min", "max"])
    assert [[c.first_frame, c.last_frame] for c in result.checks[::2]] == own.loc[[1, 2]].to_numpy().tolist()
    gaze_x = recording.samples("processed/rtgaze/samples.csv")["raw_x"].groupby(frames["participant"])
    one, two, three = (x.tail(6).median() if x.count() else None for _, x in gaze_x)
    # Under one calibration for both, the difference would be 0. Each of these short ones is up to 40 px off.
    assert (two - one, three) == (pytest.approx(180, abs=90), None)
    assert "holds 2 people" in recording.remarks("out")[0]


@pytest.mark.parametrize(
    "options", [{"g": "1000"}, {"g": "12", "preset": "veryfast", "bf": "3"}], ids=["one keyframe", "reordered frames"]
)
def test_recordings_that_start_between_keyframes_replay(tmp_path, monkeypatch, options):
    monkeypatch.setattr(tracker_module, "INLET_WAIT_S", 0)
    images = [image[::2, ::2] for image in clips.demo_images()]
    video = clips.write_video(tmp_path / "face.mkv", images, **options)
    with serving(video), rtgaze.connect() as tracker:
        for name in ("a", "b"):
            wait_for_samples(tracker, 3)
            tracker.start_recording(tmp_path / name, video=True)
            wait_for_samples(tracker, 16)
            tracker.stop_recording()
    first, second = (assert_replay_matches(tmp_path / name).samples() for name in ("a", "b"))
    assert 0 < first["frame"].min() < first["frame"].max() < second["frame"].min()
    assert min(first["face"].sum(), second["face"].sum()) > 5


def test_mistakes_are_answered_and_the_tracker_goes_on(camera, tmp_path):
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").write_text("mine")
    with serving(camera.path), rtgaze.connect() as tracker:
        mistakes = {
            "never overwrites": lambda: tracker.start_recording(tmp_path / "used"),
            "cannot be made": lambda: tracker.start_recording(tmp_path / "used/notes.txt/out"),
            "not recording": tracker.stop_recording,
            "off the screen": lambda: tracker.calibrate(print, [(-0.4, 0.4)]),
            "No target was shown": lambda: tracker.validate(print, []),
            "Block 9 is not open": lambda: tracker.link.show(9, 1, 1, "drift", 0),
            "cannot take nan": lambda: tracker.link.show(9, float("nan"), 1, "drift", 0),
            "marker's time is inf": lambda: tracker.mark("x", float("inf")),
        }
        for message, mistake in mistakes.items():
            with pytest.raises(RtgazeError, match=message):
                mistake()
        with pytest.raises(ZeroDivisionError):
            tracker.calibrate(lambda x, y: 1 / 0)
        block = tracker.link.begin()
        with pytest.raises(RtgazeError, match="under way"):
            tracker.start_recording(tmp_path / "out")
        tracker.link.cancel(block)
        tracker.start_recording(tmp_path / "out")
        with pytest.raises(RtgazeError, match="already recording"):
            tracker.start_recording(tmp_path / "other")
        wait_for_samples(tracker, 2)
    assert [path.name for path in (tmp_path / "used").iterdir()] == ["notes.txt"]
    with pytest.raises(RtgazeError, match="closed"):
        tracker.mark("late")


def test_a_client_that_is_killed_leaves_no_recording_running_and_no_half_calibration(camera, tmp_path):
    code = (
        f"import os, rtgaze; t = rtgaze.connect(); t.start_recording({str(tmp_path / 'out')!r}, video=True);"
        "t.calibrate(lambda x, y: x == 2 and os._exit(1), [(1, 1), (2, 2)], 0.3)"
    )
    with serving(camera.path) as running:
        subprocess.run([sys.executable, "-c", code], timeout=60)
        wait_until(lambda: RecordingFolder(tmp_path / "out").manifest.summary)
        assert not running.wait(0)
    assert RecordingFolder(tmp_path / "out").checks()[1].status == "cancelled"


def test_trackers_are_told_apart_by_name(camera, clip, tmp_path):
    with pytest.raises(RtgazeError, match="No tracker is running"):
        rtgaze.connect(timeout_s=0)
    with serving(camera.path, "left") as left, serving(clip, "right") as right:
        wait_until(lambda: len(protocol.running()) == 2)
        with pytest.raises(RtgazeError, match=r"2 trackers are running: 'left' .*, 'right'"):
            rtgaze.connect()
        with pytest.raises(RtgazeError, match=r"No tracker is named 'middle'\. Running: 'left'"):
            rtgaze.connect("middle", timeout_s=0)
        with rtgaze.connect("right") as one, rtgaze.connect(left.source_id) as other:
            assert (one.source_id, other.name) == (right.source_id, "left")
    assert not list(tmp_path.glob("rtgaze-tracker-*"))


def test_only_the_same_user_can_reach_the_channel_and_only_with_its_key(camera, monkeypatch):
    with serving(camera.path), rtgaze.connect() as tracker:
        (entry,) = protocol.running()
        folder = Path(entry.address).parent
        assert (stat.S_IMODE(folder.stat().st_mode), (folder / protocol.ENTRY).exists()) == (0o700, True)
        monkeypatch.setattr("os.getuid", lambda: folder.stat().st_uid + 1)
        assert protocol.running() == []
        with pytest.raises(AuthenticationError):
            Client(entry.address, authkey=b"guess")
        wait_for_samples(tracker, 2)


def test_a_restarted_tracker_is_picked_up_and_no_other_is(camera, clip, tmp_path, caplog):
    with serving(camera.path, screen=None):
        tracker = rtgaze.connect()
        tracker.set_screen(SCREEN)
        tracker.start_recording(tmp_path / "out")
    with tracker:
        wait_until(lambda: "'desk' has stopped. Its run is over." in caplog.text)
        assert tracker.latest() is None
        tracker.mark("meanwhile", 5.0)
        with pytest.raises(RtgazeError, match="has stopped"):
            tracker.status()
        with serving(clip):  # the same name, on another source
            wait_until(protocol.running)
            time.sleep(0.5)
            assert tracker.problem
        with serving(camera.path, screen=None):
            wait_until(tracker.latest)
            assert tracker.problem is None
            assert tracker.status().screen == SCREEN
    texts = RecordingFolder(tmp_path / "out-part2").markers()["text"].tolist()
    assert (texts[0], json.loads(texts[1])) == ("meanwhile", {"event": "tracker restarted"})


def test_targets_that_the_caller_draws_are_refused_once_the_camera_stops(camera):
    with serving(camera.path), rtgaze.connect() as tracker:
        drawn = []

        def unplug(x, y):
            drawn.append((x, y))
            camera.plugged.clear()
            wait_until(lambda: tracker.problem)

        assert "no frames" in tracker.calibrate(unplug, duration_s=0.05).refused
        assert len(drawn) == 1
        wait_until(tracker.checks)
        assert tracker.checks()[0].status == "cancelled"


def test_crosses_correct_later_trials_live_in_a_replay_and_in_process(camera, tmp_path, caplog):
    calibration = rtgaze.Calibration.load(save_calibration(tmp_path / "calibration.npz", SCREEN))
    running = Tracker(open_source(str(camera.path)), SCREEN, calibration=calibration)
    serve(running, "desk")
    camera.pose, cross_px = VALIDATION[2], np.multiply(VALIDATION[2], SIZE_PX) + np.array([0, 55])
    with running, rtgaze.connect() as tracker:
        tracker.start_recording(tmp_path / "out", video=True)
        tracker.mark("cross x=0 y=0 duration=1")
        wait_for_samples(tracker, 10)
        for done in range(1, 8):
            tracker.cross(*cross_px, 0.8)
            wait_until(lambda: len(tracker.checks()) == done)  # noqa: B023
        wait_for_samples(tracker, 10)
        first, *_, last = tracker.checks()
        tracker.stop_recording()
    assert "Give pixels from the top left" in caplog.text
    assert (first.kind, last.corrected, last.error_px < first.error_px / 2) == ("cross", True, True)
    recording = assert_replay_matches(tmp_path / "out")
    assert recording.samples()["raw_y"].tail(10).median() == pytest.approx(cross_px[1], abs=30)
    assert process(recording).checks[1].error_px < first.error_px / 2  # the later crosses teach the first one
