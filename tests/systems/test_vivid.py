"""rtgaze with a real V4L2 driver: `python -m pytest tests/systems/test_vivid.py`, on Debian.

`vivid_guest.py` does the work in an emulated computer, and these tests read what that left behind.
"""

import re
from pathlib import Path

import numpy as np
import pytest

from rtgaze.capture.decode import ImageMaker
from rtgaze.core.markers import parse_tracker_marker
from rtgaze.recording.folder import RecordingFolder
from tests.systems import vivid_guest
from tests.systems.vivid_machine import run_in_guest

TIMEOUT_S = 600
pytestmark = pytest.mark.timeout(TIMEOUT_S + 120)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    console = run_in_guest(Path(vivid_guest.__file__), out, tmp_path_factory.mktemp("machine"), TIMEOUT_S)
    assert (out / "finished").exists(), [console, *(log.read_text() for log in out.glob("*.txt"))]
    return out


def test_doctor_lists_the_webcam_alone_with_its_modes_and_tries_it(out):
    said = (out / "doctor.txt").read_text()
    assert re.findall(r"^Camera \d.*", said, re.MULTILINE) == ["Camera 0: vivid"]
    assert "  640x480 yuyv422 at 25, 15, 12.5, 10, 5, 4, 2, 1 Hz\n" in said
    assert re.search(r"delivered \S+ Hz of 5;", said)


def test_a_mode_that_it_lacks_gives_the_nearest_one_and_never_a_slower(out):
    taken = ["640x360 at 30 Hz", "1280x720 at 10 Hz", "640x480 at 25 Hz", "320x180 at 60 Hz", "640x480 at 25 Hz"]
    assert (out / "modes.txt").read_text().splitlines() == taken
    assert "runs in 320x180 at 5 Hz and not 300x200 at 4.5 Hz" in (out / "record.txt").read_text()
    camera = RecordingFolder(out / "p1").manifest.camera
    assert (camera.width_px, camera.height_px, camera.fps, camera.codec) == (320, 180, 5, "rawvideo")


def test_a_busy_camera_is_refused_with_its_modes(out):
    assert re.search(r"busy.*Close any program.*640x480 at 25 Hz, 1280x720 at 12.5 Hz", (out / "busy.txt").read_text())


def test_a_recording_holds_its_frames_though_the_drivers_stamps_lie_in_the_future(out):
    recording, to_image = RecordingFolder(out / "p1"), ImageMaker()
    assert (recording.manifest.summary.fault, recording.manifest.camera.timestamps) == (None, "arrival")
    pictures = list(recording.pictures())
    assert [row.frame for row, _ in pictures] == recording.frames()["frame"].tolist()
    images = [to_image(picture) for row, picture in pictures if not row.blank]
    assert len(images) >= max(15, len(pictures) / 2)
    assert min(image.std() for image in images) > 50  # colour bars
    assert len({image.tobytes() for image in images}) == len(images)  # with a running clock on them
    assert np.median(np.diff([row.time for row, _ in pictures if not row.blank])) == pytest.approx(0.2, rel=0.2)


def test_a_disconnection_gives_a_marked_gap_and_the_recording_goes_on(out):
    recording = RecordingFolder(out / "p1")
    marks = [(time, parse_tracker_marker(text)) for time, text in recording.markers()[["time", "text"]].to_numpy()]
    gaps = [(time, mark.get("cause")) for time, mark in marks if mark["event"] == "gap"]
    first = [cause for _, cause in gaps].index("unplugged")
    (start, _), (stop, _) = gaps[first : first + 2]
    frames = recording.frames()
    assert set(frames["blank"][frames["time"].between(start, stop, "neither")]) == {1}
    assert (frames["blank"][frames["time"] >= stop] == 0).sum() >= 8
