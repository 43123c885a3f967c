import random
from contextlib import closing

import pytest

from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.seeking import FrameReader
from tools.simulate.numbered_video import number_in, write_numbered_recording


@pytest.mark.parametrize("codec", ["mjpeg", "libx264"])
@pytest.mark.parametrize("fault", ["none", "killed", "damaged"])
def test_a_frame_is_its_own_or_none_in_any_order(tmp_path, codec, fault):
    write_numbered_recording(tmp_path / "p01", codec, seconds=6, never_came=range(40, 47))
    data = bytearray((video := tmp_path / "p01" / "video.mkv").read_bytes())
    if fault == "damaged":
        data[len(data) // 2 : len(data) // 2 + 20] = bytes(20)
    video.write_bytes(data[: len(data) * 2 // 3] if fault == "killed" else data)
    recording = RecordingFolder(tmp_path / "p01")
    intact, rows = {row.frame for row, _ in recording.pictures()}, list(recording.frame_rows())
    assert 80 < len(intact) < len(rows) or fault == "none"
    with closing(FrameReader(video)) as reader:
        for row in [*random.Random(0).sample(rows, len(rows)), *rows[::-1], *rows]:
            picture = reader.picture(row.pts_ms)
            shown = picture and number_in(picture.to_ndarray(format="gray")[0])
            assert shown == (row.frame if row.frame in intact else None)
