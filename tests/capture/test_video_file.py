"""Videos as people really have them, through tracking, recording and replay."""

from contextlib import closing

import av
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.capture.video_file import VideoFile
from rtgaze.live import tracker
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.clips import DEMO, demo_images, process, write_video

B_FRAMES = {"preset": "veryfast", "bf": "3"}
FILES = {
    "reordered.mp4": (B_FRAMES, "kept"),
    "reordered.mkv": (B_FRAMES, "kept"),
    "reordered.ts": (B_FRAMES, "kept"),
    "reordered.avi": (B_FRAMES, "encoded"),
    "jpeg.avi": ({"codec": "mjpeg", "pix_fmt": "yuvj422p"}, "kept"),
    "browser.webm": ({"codec": "libvpx", "deadline": "realtime"}, "kept"),
    "raw ü.avi": ({"codec": "rawvideo", "pix_fmt": "bgr24"}, "encoded"),
}


def record_and_replay(video, folder, monkeypatch):
    monkeypatch.setattr(tracker, "INLET_WAIT_S", 0)
    with Tracker(VideoFile(video), recording=RecordingPlan(folder)) as running:
        running.wait()
    recording = RecordingFolder(folder)
    assert process(recording, replay=True).frames_missing == 0
    return recording, pd.read_csv(output_folder(recording) / "samples.csv")


@pytest.mark.parametrize("name", FILES)
def test_every_frame_is_recorded_in_order_and_replays(tmp_path, monkeypatch, name):
    options, how = FILES[name]
    video = write_video(tmp_path / name, demo_images()[:14], **options)
    recording, replayed = record_and_replay(video, tmp_path / "out", monkeypatch)
    assert recording.manifest.video == how
    np.testing.assert_allclose(np.diff(recording.frames()["time"]), np.full(13, 1 / 30), atol=1e-3)
    np.testing.assert_allclose(replayed["gaze_yaw"], recording.samples()["gaze_yaw"], atol=1e-9)


def remux(source, path, shift_ticks=0, rotation_deg=0):
    with av.open(str(source)) as read, av.open(str(path), "w") as written:
        stream = written.add_stream_from_template(read.streams.video[0])
        stream.set_display_rotation(rotation_deg)
        for packet in read.demux():
            if packet.size:
                packet.pts, packet.dts, packet.stream = packet.pts + shift_ticks, packet.dts + shift_ticks, stream
                written.mux(packet)
    return path


def test_frames_that_an_edit_list_hides_stay_hidden(tmp_path, monkeypatch):
    whole = write_video(tmp_path / "whole.mp4", demo_images()[:14], **B_FRAMES)
    trimmed = remux(whole, tmp_path / "trimmed.mp4", shift_ticks=-5 * 512)
    recording, replayed = record_and_replay(trimmed, tmp_path / "out", monkeypatch)
    assert len(recording.frames()) == 9
    np.testing.assert_allclose(replayed["gaze_yaw"], recording.samples()["gaze_yaw"], atol=1e-9)


def test_a_phones_sideways_video_is_stood_upright(tmp_path, monkeypatch):
    sideways = [np.ascontiguousarray(np.rot90(image, -1)) for image in demo_images()[:5]]
    video = remux(write_video(tmp_path / "sideways.mp4", sideways), tmp_path / "phone.mp4", rotation_deg=90)
    recording, replayed = record_and_replay(video, tmp_path / "out", monkeypatch)
    assert recording.manifest.camera.width_px == 640
    assert (replayed["head_roll"].abs() < 10).all()


def test_times_come_from_the_timestamps_not_from_the_declared_rate(tmp_path):
    times_ms = [5500, 5530, 5700, 5710, 6400]
    samples = rtgaze.track(write_video(tmp_path / "uneven.mkv", demo_images()[:5], times_ms=times_ms))
    np.testing.assert_allclose(samples["time"], [0, 0.03, 0.2, 0.21, 0.9])


def test_a_truncated_video_is_read_as_far_as_it_goes_with_a_warning(tmp_path, clip):
    cut = tmp_path / "cut.mkv"
    cut.write_bytes(clip.read_bytes()[: clip.stat().st_size // 8])
    with pytest.warns(UserWarning, match="cut short"):
        assert 10 < len(rtgaze.track(cut)) < 60


def test_a_video_without_timestamps_is_refused_rather_than_given_made_up_ones(tmp_path):
    with pytest.raises(rtgaze.RtgazeError, match="no timestamps"):
        rtgaze.track(write_video(tmp_path / "bare.h264", demo_images()[:5]))


def test_the_rate_is_exact_where_packets_come_out_of_order():
    with closing(VideoFile(DEMO / "participant.mp4")) as source:
        assert (source.stream.codec_context.has_b_frames, source.info.fps) == (True, 30)
