"""Inputs that would fill the memory, or whose damage would pass for gaze."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import rtgaze
from rtgaze import analyze
from rtgaze.core.errors import RtgazeError
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.exchange.exporting import export
from rtgaze.exchange.logs import read_markers, read_trials
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips


def write_black(path, side_px, times_ms):
    data = cv2.imencode(".jpg", np.zeros((side_px, side_px), np.uint8))[1].tobytes()
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mjpeg", 30, width=64, height=64, pix_fmt="yuvj420p")
        for time_ms in times_ms:
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 1000), time_ms, time_ms
            container.mux(packet)
    return path


@pytest.mark.parametrize(
    ("side_px", "times_ms", "message"), [(4200, [0, 33], "4096x4096"), (64, [0, 10**9], "48 hours")]
)
def test_a_video_past_a_limit_is_refused(tmp_path, side_px, times_ms, message):
    with pytest.raises(RtgazeError, match=message):
        make_recording(Import(write_black(tmp_path / "face.mkv", side_px, times_ms), tmp_path / "p1"))


def test_an_endless_gap_is_not_filled(tmp_path):
    video = write_black(tmp_path / "face.mkv", 64, [0, 1, 2, 3, 10**7, 10**7 + 1, 10**7 + 2])
    make_recording(Import(video, tmp_path / "p1", screen=clips.SCREEN))
    clips.process(RecordingFolder(tmp_path / "p1"))
    with pytest.raises(RtgazeError, match="p1: Over 2000000 frames are missing"):
        analyze([tmp_path / "p1"])
    with pytest.raises(RtgazeError, match="p1: The frames are too far apart"):
        export([tmp_path / "p1"], tmp_path / "out", format="bids")


def test_frames_that_the_decoder_paints_over_have_no_gaze(tmp_path):
    video = clips.write_video(tmp_path / "face.mp4", clips.demo_images()[:20], g="8", sc_threshold="0")
    with av.open(str(video)) as container:
        packet = list(container.demux())[10]
    with video.open("r+b") as file:
        file.seek(packet.pos + packet.size // 2)
        file.write(bytes(packet.size // 4))
    assert "6 frames are damaged" in repr(rtgaze.import_video(video, tmp_path / "p1"))
    assert "6 frames are damaged" in " ".join(analyze([tmp_path / "p1"]).notes)
    recording = RecordingFolder(tmp_path / "p1")
    assert recording.samples("processed/rtgaze/samples.csv").query("face == 0")["frame"].tolist() == [*range(10, 16)]
    with pytest.warns(UserWarning, match="6 frames are damaged"):
        assert rtgaze.track(video).query("face == 0")["frame"].tolist() == [*range(10, 16)]
    assert "6 frames are damaged" in clips.run("record", tmp_path / "live", "--source", video).stdout
    assert RecordingFolder(tmp_path / "live").samples().query("face == 0")["frame"].tolist() == [*range(10, 16)]


TABLES = {
    "over 200000 rows": b"time,text\n" + b"1,a\n" * 200_001,
    "over 299 rows": b"time,text" + b"," * 10_000 + b"\n" + b"1,a\n" * 300,
    "over 20 MB": b"time,text\n" + b" " * 20_000_000,
    "time is '1e16'": b"time,text\n1e16,a\n",
    "line 2 cannot be read": b'time,text\n1,"a\n2,b\n3,"c\n',
    "line 2: a letter cannot be read": "time,text\n1,gr\ufffd\ufffde\n".encode(),
    "line 2: this may be a comment or a row": b"text,time\n#1,2\n",
}


@pytest.mark.parametrize("message", TABLES)
def test_a_table_that_is_too_large_or_would_lose_rows_or_letters_is_refused(tmp_path, message):
    (tmp_path / "markers.csv").write_bytes(TABLES[message])
    with pytest.raises(RtgazeError, match=message):
        read_markers(tmp_path / "markers.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [("blinks,0,3,4,,", "Number the trials from 1"), ("pursuit,1,3,4,90,1.5", "one stimulus at a time")],
)
def test_a_stimulus_that_would_be_left_out_or_cut_another_short_is_refused(tmp_path, row, message):
    (tmp_path / "trials.csv").write_text(f"task,trial,start,stop,item,click\nblinks,1,1,2,,\n{row}")
    with pytest.raises(RtgazeError, match=f"line 3: .*{message}"):
        read_trials(tmp_path / "trials.csv")
