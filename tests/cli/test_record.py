"""The commands, run as a user runs them."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pylsl
import pytest

import rtgaze
from rtgaze.capture.video_file import VideoFile
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def corners(data, tmp_path_factory):
    """A real person's recording, and what a plain inlet received while it was made."""
    video, out = data / "gaze-video" / "corners.mkv", tmp_path_factory.mktemp("corners") / "Grüße 1"
    screen = ["--screen", "2560x1440", "--screen-cm", "59.7x33.6", "--distance-cm", "65"]
    targets = video.with_name("corners-targets.csv")
    with clips.start("record", out, "--source", video, "--targets", targets, *screen, "--participant", "Ann") as run:
        gaze = clips.open_inlet(video)
        markers = clips.open_inlet(video, "-markers")
        events = clips.open_inlet(video, "-events")
        header = gaze.info().as_xml()
        output, errors = run.communicate(timeout=60)
    assert (run.returncode, errors) == (0, "")
    texts = [text for (text,) in markers.pull_chunk()[0]]
    return SimpleNamespace(
        folder=out,
        samples=gaze.pull_chunk()[0],
        events=events.pull_chunk(),
        markers=texts,
        header=header,
        output=output,
    )


def test_all_frames_are_stored_and_an_inlet_receives_their_samples(corners):
    recording = RecordingFolder(corners.folder)
    assert len(recording.frames()) == len(list(recording.pictures())) == 74
    np.testing.assert_array_equal(corners.samples, recording.samples())
    assert len(corners.samples) == 74 - recording.manifest.summary.dropped > 60
    assert [json.loads(text)["event"] for text in corners.markers][-4:] == ["target"] * 3 + ["check"]
    assert "cross-validated error" in corners.output


def test_events_go_out_on_their_own_stream_stamped_when_they_happened(corners):
    sent = pd.DataFrame([json.loads(text) for (text,) in corners.events[0]]).assign(stamp=corners.events[1])
    np.testing.assert_array_equal(sent["stamp"], sent["onset"] + sent["duration"].fillna(0))
    ended, stored = sent[sent["state"] == "end"], RecordingFolder(corners.folder).events()
    assert (ended["kind"] == "saccade").sum() >= 3
    columns = ["kind", "onset", "duration", "frame"]
    assert ended[columns].to_numpy().tolist() == stored[columns].tail(len(ended)).to_numpy().tolist()


def test_the_participants_name_is_in_a_private_folder_and_not_on_lsl(corners):
    assert RecordingFolder(corners.folder).manifest.labels.participant == "Ann"
    assert "Ann" not in corners.header + "".join(corners.markers)
    assert os.name == "nt" or stat.S_IMODE(corners.folder.stat().st_mode) == 0o700


def test_process_names_its_calibrations_and_carries_on_past_a_bad_recording(corners, tmp_path):
    shutil.copytree(corners.folder, tmp_path / "good")
    (shutil.copytree(corners.folder, tmp_path / "bad") / "video.mkv").write_text("not a video")
    done = clips.run("process", tmp_path)
    assert done.returncode == 1
    assert "video.mkv cannot be read" in done.stderr
    assert "74 samples. Calibrations used: 1." in done.stdout


def test_stream_stores_nothing(short_clip, tmp_path):
    home = {name: str(tmp_path) for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "TMPDIR")}
    done = clips.run("stream", "--source", short_clip, *clips.SCREEN_OPTIONS, cwd=tmp_path, env=os.environ | home)
    assert "samples sent" in done.stdout
    assert list(tmp_path.iterdir()) == []


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_cleanly(clip, tmp_path, number):
    targets = ["--targets", clip.with_name("targets.csv"), *clips.SCREEN_OPTIONS]
    with clips.start("record", tmp_path / "out", "--source", clip, *targets) as run:
        clips.wait_until(lambda: clips.rows_in(tmp_path / "out" / "samples.csv") > 10)
        run.send_signal(number)
        _, errors = run.communicate(timeout=30)
    assert (run.returncode, errors) == (0, "")
    recording = RecordingFolder(tmp_path / "out")
    assert 10 < recording.manifest.summary.frames == len(list(recording.pictures())) < 200


@posix_only
def test_after_a_kill_process_works_and_under_a_second_is_lost(clip, tmp_path):
    targets = ["--targets", clip.with_name("targets.csv"), *clips.SCREEN_OPTIONS]
    with clips.start("record", tmp_path / "out", "--source", clip, *targets) as run:
        clips.wait_until(lambda: clips.rows_in(tmp_path / "out" / "samples.csv") > 140)
        killed = pylsl.local_clock()
        run.kill()
    assert clips.run("process", tmp_path / "out").returncode == 0
    samples = pd.read_csv(tmp_path / "out" / "processed" / "rtgaze" / "samples.csv")
    assert killed - samples["time"].iloc[-1] < 1
    assert samples["x"].notna().mean() > 0.5  # from the targets of a calibration that was still under way


MISTAKES = {
    "no camera 99": ["--source", "99", "--setup", "none"],
    "no file or camera named 'missing.mp4'": ["--source", "missing.mp4", "--setup", "none"],
    "cannot be read as a video": ["--source", "notes.mp4"],
    "has no column": ["--source", "face.mkv", "--targets", "notes.mp4", "--screen", "800x600"],
    "Add --screen": ["--source", "face.mkv", "--targets", "notes.mp4"],
    "width first": ["--source", "face.mkv", "--screen", "1920x1080", "--screen-cm", "30x53"],
    "Give centimetres": ["--source", "face.mkv", "--screen", "1920x1080", "--distance-cm", "0.6"],
    "is not a calibration": ["--source", "face.mkv", "--calibration", "notes.mp4"],
    "made for a screen of 2560x1440": ["--source", "face.mkv", "--calibration", "001.npz", "--screen", "1920x1080"],
    "made on frames of 1280x720": ["--source", "face.mkv", "--calibration", "001.npz"],
    "No LSL stream is named 'absent'": ["--source", "face.mkv", "--markers", "absent"],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_one_line_and_leaves_no_folder(corners, short_clip, tmp_path, message):
    shutil.copy(short_clip, tmp_path)
    shutil.copy(corners.folder / "calibrations" / "001.npz", tmp_path)
    (tmp_path / "notes.mp4").write_text("just text\n")
    done = clips.run("record", "out", *MISTAKES[message], cwd=tmp_path)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_a_recording_is_never_overwritten(short_clip, tmp_path):
    (tmp_path / "video.mkv").write_text("precious")
    done = clips.run("record", tmp_path, "--source", short_clip)
    assert "never overwrites" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_full_disk_is_found_before_the_start(short_clip, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**7))
    with pytest.raises(rtgaze.RtgazeError, match=r"0\.01 GB free"):
        Tracker(VideoFile(short_clip), recording=RecordingPlan(tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_doctor_measures_the_delivered_rate(data):
    done = clips.run("doctor", "--source", data / "gaze-video" / "corners.mkv")
    assert done.returncode == 0
    for fact in ("CPUExecutionProvider", "1280x720 h264", "delivered 9.7 Hz", "a face in 100%"):
        assert fact in done.stdout


def test_a_file_that_is_cut_short_says_so(clip, tmp_path):
    (cut := tmp_path / "cut.mkv").write_bytes(clip.read_bytes()[: clip.stat().st_size // 16])
    assert "cut short" in clips.run("stream", "--source", cut).stdout


def test_a_camera_that_never_sends_a_frame_ends_the_command():
    code = (
        "import time; from rtgaze.cli import main, run; run.PATIENCE_S = 0.1;"
        "run.open_source = lambda *_: time.sleep(60); main.main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "stream"], capture_output=True, text=True)
    assert (done.returncode, done.stderr[:30]) == (1, "rtgaze: Camera 0 sent no frame")
