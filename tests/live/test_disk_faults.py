"""A disk that fills, fails or stalls during a run, and a run that is ended at a bad moment."""

import signal
import subprocess
import threading
from pathlib import Path

import pytest

from rtgaze import RtgazeError
from rtgaze.capture.video_file import VideoFile
from rtgaze.cli import run as cli_run
from rtgaze.cli.options import LiveOptions
from rtgaze.live import tracker
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording import recorder
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.video import VideoWriter
from tools.simulate import clips

FILL = """
mount -t tmpfs -o size=150m tmpfs disk
"$@" & run=$!
until [ "$(cat disk/out/samples.csv 2>/dev/null | wc -l)" -gt 10 ]; do sleep 0.05; done
fallocate -l 120M disk/other
wait $run; status=$?
cp -r disk/out out
exit $status
"""


@pytest.fixture(autouse=True)
def _no_wait_for_inlets(monkeypatch):
    monkeypatch.setattr(tracker, "INLET_WAIT_S", 0)


def replayed_and_live(recording):
    clips.process(recording, replay=True)
    return [(folder / "samples.csv").read_text() for folder in (output_folder(recording), recording.folder)]


def test_a_disk_that_fills_ends_the_run_while_the_recording_can_be_completed(clip, tmp_path):
    if subprocess.run(["sh", "-c", "unshare -m true"]).returncode:
        pytest.skip("a small disk needs Linux and root")
    (tmp_path / "disk").mkdir()
    command = ["unshare", "-m", "sh", "-c", FILL, "-", *clips.RTGAZE, "record", "disk/out", "--source", clip]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    recording = RecordingFolder(tmp_path / "out")
    assert "nearly full" in recording.manifest.summary.fault in done.stderr
    again, live = replayed_and_live(recording)
    assert again == live


def test_a_write_that_fails_is_named_in_a_recording_that_replays_up_to_there(clip, tmp_path):
    resource = pytest.importorskip("resource")
    size = clip.stat().st_size // 8
    with clips.start("record", tmp_path / "out", "--source", clip) as run:
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (size, size))
        _, errors = run.communicate(timeout=60)
    recording = RecordingFolder(tmp_path / "out")
    assert run.returncode == 1
    assert "File too large" in recording.manifest.summary.fault in errors
    again, live = replayed_and_live(recording)
    lines = len(list(recording.pictures())) - recording.manifest.summary.dropped
    assert again.splitlines()[:lines] == live.splitlines()[:lines] != []


@pytest.fixture
def disk(monkeypatch):
    """Stalled until it is set."""
    working, write = threading.Event(), VideoWriter.write_packet
    monkeypatch.setattr(VideoWriter, "write_packet", lambda *arguments: working.wait() and write(*arguments))
    yield working
    working.set()


def test_a_stalled_disk_holds_up_no_sample_and_loses_none(disk, short_clip, tmp_path):
    with Tracker(VideoFile(short_clip), recording=RecordingPlan(tmp_path / "out")) as running:
        clips.wait_until(lambda: running.latest and running.latest.frame == 19)
        disk.set()
    again, live = replayed_and_live(RecordingFolder(tmp_path / "out"))
    assert again == live
    assert len(list(RecordingFolder(tmp_path / "out").pictures())) == 20


def test_a_hung_disk_ends_the_run_before_memory_does(disk, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "BACKLOG", 10)
    monkeypatch.setattr(recorder, "HUNG_S", 0.1)
    running = Tracker(VideoFile(clip), recording=RecordingPlan(tmp_path / "out"))
    with pytest.raises(RtgazeError, match="too slow"), running:
        running.wait()
    assert RecordingFolder(tmp_path / "out").manifest.summary is None
    disk.set()
    clips.wait_until(lambda: RecordingFolder(tmp_path / "out").manifest.summary)


def test_a_manifest_that_another_program_holds_for_a_moment_ends_no_run(short_clip, tmp_path, monkeypatch):
    def replace_as_windows(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 3
    with Tracker(VideoFile(short_clip), recording=RecordingPlan(tmp_path / "out")) as running:
        monkeypatch.setattr(Path, "replace", replace_as_windows)
        running.set_screen(clips.SCREEN)
    manifest = RecordingFolder(tmp_path / "out").manifest
    assert (manifest.screen, manifest.summary.fault, refusals) == (clips.SCREEN, None, [])


def test_of_two_runs_that_start_together_in_one_folder_the_second_is_refused(short_clip, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "require_unused", lambda folder: None)  # both have found it unused
    with Tracker(VideoFile(short_clip), recording=RecordingPlan(tmp_path / "out")) as first:
        with pytest.raises(RtgazeError, match="never overwrites"):
            Tracker(VideoFile(short_clip), recording=RecordingPlan(tmp_path / "out"))
        first.wait()
    assert len(list(RecordingFolder(tmp_path / "out").pictures())) == 20


def test_ctrl_c_while_the_folder_is_being_made_leaves_a_whole_recording(clip, tmp_path, monkeypatch):
    def interrupted(*arguments):
        made = recorder.Recorder(*arguments)
        signal.raise_signal(signal.SIGINT)
        return made

    monkeypatch.setattr(tracker, "Recorder", interrupted)
    cli_run.run(LiveOptions(source=str(clip)), RecordingPlan(tmp_path / "out"))
    summary = RecordingFolder(tmp_path / "out").manifest.summary
    assert (summary.frames, summary.fault) == (0, None)
    with pytest.raises(RtgazeError, match="ended before its first frame"):
        clips.process(RecordingFolder(tmp_path / "out"))
