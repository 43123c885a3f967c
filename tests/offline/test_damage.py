"""Whatever happens to a recording's files, a command gives the right result, or says what is wrong."""

import json
import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze import Analysis
from rtgaze.analysis.tracking import trackings_of
from rtgaze.capture.delays import stored_delays
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError
from rtgaze.core.targets import Target
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.recording.folder import RecordingFolder, find_recordings
from tools.simulate import clips

LIVE = ["manifest.json", "video.mkv", "frames.csv", "samples.csv", "events.csv", "markers.csv", "targets.csv"]
LIVE += ["checks.jsonl", "calibrations/000.npz"]
RESULTS = ["processing.json", "samples.csv", "events.csv", "calibration.npz", "observations.bin", "observations.npz"]


def overwrite(data, new):
    return data[: len(data) // 2] + new + data[len(data) // 2 + len(new) :]


DAMAGE = {
    "missing": None,
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "last line lost": lambda data: data[: data.rfind(b"\n", 0, -1) + 1],
    "a hole": lambda data: overwrite(data, bytes(40)),
    "a digit": lambda data: data[: len(data) // 2] + data[len(data) // 2 :].replace(b"1", b"2", 1),
}


@pytest.fixture(scope="module")
def recorded(demo_observations, short_clip, tmp_path_factory):
    """A short live run, with a reused calibration and a validation; and a processed copy."""
    seen, truth = demo_observations
    rows = truth.index[truth["event"] == "fixation"][::8]
    calibration = rtgaze.Calibration.fit([seen[row] for row in rows], truth.loc[rows, ["x", "y"]], clips.SCREEN)
    folder = tmp_path_factory.mktemp("damage")
    tracker = Tracker(
        VideoFile(short_clip), clips.SCREEN, calibration=calibration, recording=RecordingPlan(folder / "live")
    )
    tracker.play_targets([Target(0, 0.3, 100, 100, "validation"), Target(0.3, 0.5, 900, 100, "validation")])
    with tracker:
        tracker.wait()
    clips.process(RecordingFolder(shutil.copytree(folder / "live", folder / "processed")))
    return folder


def read(folder):
    """All that `analyze` and `export` get from a recording, and whether they remark on it."""
    (source,) = trackings_of(RecordingFolder(folder), "p1")
    tables = source.samples, source.stored_events, source.markers
    return [*(table.to_csv() for table in tables), source.checks, source.recording.blocks()], source.remarks


def process(folder):
    clips.process(RecordingFolder(folder))
    return read(folder)


def replay(folder):
    clips.process(RecordingFolder(folder), replay=True)
    return read(folder)


@pytest.mark.parametrize(
    ("state", "command"), [("live", read), ("live", process), ("live", replay), ("processed", read)]
)
def test_no_damage_to_any_file_changes_a_result_unannounced(recorded, tmp_path, state, command):
    right, remarks = command(shutil.copytree(recorded / state, tmp_path / "whole"))
    assert remarks == []
    names = LIVE + [f"processed/rtgaze/{name}" for name in RESULTS if state == "processed"]
    for name in names:
        for kind, damage in DAMAGE.items():
            if kind == "a digit" and name.endswith(".json"):  # which no reader can tell from an edit
                continue
            path = shutil.copytree(recorded / state, folder := tmp_path / "study" / "p1") / name
            path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
            assert find_recordings([folder.parent]) == [folder]
            try:
                result, remarks = command(folder)
                assert result == right or remarks, (name, kind)
            except RtgazeError as error:
                assert ("\n" in str(error), "p1" in str(error)) == (False, True)  # noqa: PT017
            shutil.rmtree(folder)


@pytest.mark.parametrize("name", RESULTS)
def test_processing_again_mends_any_of_its_own_files(recorded, tmp_path, name):
    results = shutil.copytree(recorded / "processed", tmp_path / "p1") / "processed/rtgaze"
    (results / name).write_bytes(overwrite((results / name).read_bytes(), bytes(40)))
    if name.startswith("observations"):
        (results / "events.csv").unlink()
    assert process(tmp_path / "p1") == read(recorded / "processed")
    assert rtgaze.Calibration.load(results / "calibration.npz").screen == clips.SCREEN


@pytest.mark.parametrize("name", ["manifest.json", "processed/rtgaze/processing.json"])
def test_a_newer_format_is_named(recorded, tmp_path, name):
    (shutil.copytree(recorded / "processed", tmp_path / "p1") / name).write_text(json.dumps({"format": 99}))
    with pytest.raises(RtgazeError, match=r"newer rtgaze\. Upgrade"):
        read(tmp_path / "p1")


def test_a_newer_calibration_analysis_or_store_of_delays_is_named(tmp_path, monkeypatch):
    newer = json.dumps({"format": 99})
    np.savez(tmp_path / "calibration.npz", header=newer)
    (tmp_path / "analysis.json").write_text(newer)
    monkeypatch.setenv("RTGAZE_DELAYS", str(tmp_path / "analysis.json"))
    for use in (
        lambda: rtgaze.Calibration.load(tmp_path / "calibration.npz"),
        lambda: Analysis(None, {}).save(tmp_path),
        stored_delays,
    ):
        with pytest.raises(RtgazeError, match=r"newer rtgaze\. Upgrade"):
            use()


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx264", {"preset": "veryfast", "x264-params": "keyint=10:open-gop=1"}), ("mjpeg", {"pix_fmt": "yuvj420p"})],
)
def test_damaged_frames_and_those_that_lean_on_them_are_gaps_until_the_video_is_restored(tmp_path, codec, options):
    images = [image[::4, ::4].copy() for image in clips.demo_images()[:40]]
    make_recording(Import(clips.write_video(tmp_path / "face.mkv", images, codec, **options), tmp_path / "p1"))
    recording, video = RecordingFolder(tmp_path / "p1"), tmp_path / "p1/video.mkv"
    right, whole = {row.frame: picture.to_ndarray() for row, picture in recording.pictures()}, video.read_bytes()
    for place in range(len(whole) // 4, len(whole) // 2, len(whole) // 80):
        video.write_bytes(whole[:place] + bytes(255 - byte for byte in whole[place : place + 60]) + whole[place + 60 :])
        found = {row.frame: picture.to_ndarray() for row, picture in recording.pictures()}
        assert 10 < len(found) < len(right) == 40
        assert all(np.array_equal(image, right[frame]) for frame, image in found.items())

    assert clips.process(recording).frames_missing == 40 - len(found)
    samples = pd.read_csv(tmp_path / "p1/processed/rtgaze/samples.csv")
    assert (len(samples), samples.drop(list(found))["face"].sum()) == (40, 0)
    assert "lost from its video" in read(tmp_path / "p1")[1][0]
    video.write_bytes(whole)
    assert clips.process(recording).frames_missing == 0


def test_events_are_not_sought_in_a_video_that_has_lost_frames(recorded, tmp_path):
    video = shutil.copytree(recorded / "processed", tmp_path / "p1") / "video.mkv"
    video.write_bytes(DAMAGE["cut"](video.read_bytes()))
    (source,) = trackings_of(RecordingFolder(tmp_path / "p1"), "p1")
    with pytest.raises(RtgazeError, match="has lost frame"):
        source.events("siegfried")


def test_edited_targets_are_read_to_their_last_line_and_remarked_on(recorded, tmp_path):
    path = shutil.copytree(recorded / "live", tmp_path / "p1") / "targets.csv"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip())
    assert read(tmp_path / "p1") == (
        read(recorded / "live")[0],
        ["The targets of p1 are not as they were recorded. There are now 2."],
    )


def test_a_study_has_its_linked_recordings_once_and_no_hidden_ones(recorded, tmp_path):
    shutil.copytree(recorded / "live", tmp_path / ".Trash" / "old")
    for name, target in (("a", recorded / "live"), ("b", recorded / "live"), ("loop", tmp_path)):
        (tmp_path / name).symlink_to(target)
    assert find_recordings([tmp_path, recorded / "live"]) == [tmp_path / "a"]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx", "libvpx-vp9", "mpeg4", "ffv1", "rawvideo"])
def test_no_frame_of_a_sound_video_is_taken_for_damaged_however_small(tmp_path, codec):
    video = clips.write_video(tmp_path / "still.mkv", [np.zeros((64, 64, 3), np.uint8)] * 12, codec)
    make_recording(Import(video, tmp_path / "p1"))
    assert len(list(RecordingFolder(tmp_path / "p1").pictures())) == 12


def test_nor_is_one_whose_size_reads_like_the_start_of_a_checksum(tmp_path):
    jpeg = cv2.imencode(".jpg", np.zeros((64, 64), np.uint8))[1].tobytes()
    with av.open(str(tmp_path / "padded.mkv"), "w") as container:
        stream = container.add_stream("mjpeg", 30, width=64, height=64, pix_fmt="yuvj420p")
        for number in range(30):
            packet = av.Packet(jpeg.ljust(0xBF84 - number, b"\0"))
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 30), number, number
            container.mux(packet)
    make_recording(Import(tmp_path / "padded.mkv", tmp_path / "p1"))
    assert b"\xbf\x84\xbf\x84" in (tmp_path / "p1/video.mkv").read_bytes()
    assert len(list(RecordingFolder(tmp_path / "p1").pictures())) == 30
