"""Commands that are stopped, run out of room, or meet one another."""

import os
import resource
import shutil
import signal
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from rtgaze import analyze
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.exchange.exporting import export
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import Request, process_recording
from rtgaze.recording.folder import RecordingFolder, find_recordings
from tools.simulate import clips
from tools.simulate.clips import write_looped

ODD_NAME = "a: 100% [ü試] #1"


@pytest.fixture
def recording(short_clip, tmp_path):
    make_recording(Import(short_clip, tmp_path / ODD_NAME))
    process_recording(RecordingFolder(tmp_path / ODD_NAME))
    return tmp_path / ODD_NAME


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def endless(*arguments):
    """A command that reads a long video, and that is over when the block is."""
    # A shell starts its background jobs with Ctrl-C ignored.
    with clips.start(
        *arguments, start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        try:
            yield run
        finally:
            run.kill()


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    write_looped(path := tmp_path_factory.mktemp("long") / "face.mp4", 5)
    return path


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)]
)
def test_workers_end_with_their_command_and_leave_no_video(long_video, tmp_path, send, number):
    (tmp_path / "people.csv").write_text(f"video,participant\n{long_video},1\n{long_video},2\n{long_video},3\n")
    with endless("import", tmp_path / "people.csv", tmp_path / "study", "--workers", 2) as run:
        clips.wait_until(lambda: list(tmp_path.glob("study/*/draft/video.mkv")), 60)
        workers = psutil.Process(run.pid).children()
        send(run.pid, number)
        _, errors = run.communicate(timeout=60)  # which waits for all who share its pipes
    assert len(workers) >= 2
    assert list((tmp_path / "study").iterdir()) == []
    if number != signal.SIGKILL:
        assert (run.returncode, errors.count("\n"), "Stopped" in errors) == (128 + number, 1, True)


def test_a_killed_import_is_in_plain_view_and_named_until_it_is_run_again(long_video, short_clip, tmp_path):
    with endless("import", long_video, tmp_path / "p1"):
        clips.wait_until((tmp_path / "p1.unfinished/draft/video.mkv").exists, 60)
        with pytest.raises(RtgazeError, match="Another rtgaze command"):
            make_recording(Import(short_clip, tmp_path / "p1"))
    with pytest.raises(RtgazeError, match="running or was killed"):
        analyze(find_recordings([tmp_path]))
    make_recording(job := Import(short_clip, tmp_path / "p1"))
    assert list(tmp_path.iterdir()) == [job.out]
    assert "imported before" in make_recording(job)[0]
    with pytest.raises(RtgazeError, match="another video, tables or options"):
        make_recording(Import(short_clip, job.out, mirrored=True))


def test_results_that_are_being_made_are_neither_read_nor_made_twice(recording, tmp_path):
    before, refusals = contents(recording), []

    def meanwhile():
        for command in (lambda: process_recording(RecordingFolder(recording)), lambda: analyze([recording])):
            with pytest.raises(RtgazeError) as refusal:
                command()
            refusals.append(str(refusal.value))
        shutil.copytree(recording, tmp_path / "killed")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        process_recording(RecordingFolder(recording), Request(force=True), meanwhile)
    assert ("Another rtgaze command" in refusals[0], "running or was killed" in refusals[1]) == (True, True)
    assert contents(recording) == before
    process_recording(RecordingFolder(tmp_path / "killed"))
    assert [path.name for path in (tmp_path / "killed/processed").iterdir()] == ["rtgaze"]


def test_a_recording_is_refused_until_it_has_ended(long_video, tmp_path):
    with Tracker(VideoFile(long_video), recording=RecordingPlan(tmp_path / "p1")):
        clips.wait_until(lambda: clips.rows_in(tmp_path / "p1/samples.csv") > 10)
        with pytest.raises(RtgazeError, match="still being recorded"):
            process_recording(RecordingFolder(tmp_path / "p1"))
        with pytest.raises(RtgazeError, match="still being recorded"):
            analyze([tmp_path / "p1"])
    assert analyze([tmp_path / "p1"]).tables["recordings"]["ended"][0] == "cleanly"


def test_a_folder_whose_name_is_not_unicode_is_exported(recording, tmp_path):
    old = recording.rename(tmp_path / os.fsdecode(b"M\xfcller"))
    export([old], out := old / "out", format="parquet")
    assert len(list(out.glob("M*ller/*.parquet"))) == 3


def test_a_full_disk_leaves_everything_as_it_was(recording, short_clip, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # or a late import would leave half a .pyc
    (analysis := analyze([recording])).save(tmp_path / "analysis")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for command in (
        lambda: make_recording(Import(short_clip, tmp_path / "again")),
        lambda: process_recording(RecordingFolder(recording), Request(force=True)),
        lambda: analysis.save(tmp_path / "analysis"),
        lambda: export([recording], tmp_path / "out", format="parquet"),
    ):
        with pytest.raises(OSError, match="too large"), ExitStack() as undo:  # noqa: PT012
            undo.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
            command()
        assert contents(tmp_path) == before
