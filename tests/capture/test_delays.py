import json
from contextlib import closing
from datetime import date
from itertools import takewhile
from threading import Event
from types import SimpleNamespace

import pandas as pd
import pytest
from pylsl import local_clock
from typer.testing import CliRunner

from rtgaze.capture import delays
from rtgaze.capture.camera import GapStart, open_source
from rtgaze.capture.source import Delay, SourceInfo
from rtgaze.cli.main import app
from rtgaze.core.errors import RtgazeError
from rtgaze.report.methods import describe_timing
from tools.simulate.clips import wait_until
from tools.simulate.posed_camera import PosedCamera

INFO = SourceInfo(kind="camera", name="C920", width_px=640, height_px=480, fps=30, codec="mjpeg", timestamps="driver")
DELAY = Delay(ms=84, uncertainty_ms=2, measured=date(2026, 5, 1), display="display 0")


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("RTGAZE_DELAYS", str(tmp_path / "delays.json"))
    return delays.delays_path()


def camera(identity="/dev/video0", **mode):
    return SimpleNamespace(identity=identity, info=INFO.model_copy(update=mode))


def test_a_delay_holds_for_one_camera_in_one_mode():
    delays.remember_delay(camera(), DELAY)
    assert delays.recall_delay(camera()) == DELAY
    changes = {"identity": "/dev/video2", "name": "Brio", "width_px": 848, "height_px": 360, "fps": 60}
    changes |= {"codec": "rawvideo", "exposure_ms": 10, "timestamps": "arrival"}
    assert [name for name, value in changes.items() if delays.recall_delay(camera(**{name: value}))] == []


def test_measuring_again_replaces_one_delay_and_forgetting_removes_one():
    for source, ms in ((camera(), 84), (camera(fps=60), 50), (camera(), 90)):
        delays.remember_delay(source, DELAY.model_copy(update={"ms": ms}))
    assert [entry.delay.ms for entry in delays.stored_delays()] == [50, 90]
    assert "60 Hz" in CliRunner().invoke(app, ["doctor", "--forget", "1"]).output
    assert (delays.recall_delay(camera(fps=60)), delays.recall_delay(camera()).ms) == (None, 90)
    with pytest.raises(RtgazeError, match="no stored delay 2"):
        delays.forget_delay(2)


@pytest.mark.parametrize(("old", "new"), [("]", ""), ("84.0", "-84"), ("84.0", "NaN"), ("84.0", "8400"), ("fps", "f")])
def test_a_damaged_store_stops_a_camera_but_not_a_file(path, short_clip, old, new):
    delays.remember_delay(camera(), DELAY)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(RtgazeError, match=r"delays\.json are damaged\. Delete that file"):
        delays.recall_delay(camera())
    with closing(open_source(str(short_clip))) as file:
        assert file.info.delay is None


def test_a_gap_is_reported_beside_the_corrected_time_of_its_last_frame(tmp_path):
    with PosedCamera(tmp_path / "camera") as posed:
        with closing(open_source(str(posed.path))) as source:
            delays.remember_delay(source, DELAY)
        wait_until(lambda: not posed.in_use.is_set())
        with closing(open_source(str(posed.path))) as source:
            source.report_to((told := []).append)
            for frame in takewhile(lambda frame: not frame.blank, source.frames(local_clock(), Event())):
                last, age_s, posed.silent = frame, local_clock() - frame.time, True
    assert told[-1] == GapStart(last.time, "silent")
    assert age_s > 0.084


@pytest.mark.parametrize("name", ["HD Webcam", "HD Webcam  [uid:0x1100002ca31020] [serial:6SH12]"])
def test_a_delay_that_the_first_version_stored_on_a_mac_is_found_by_the_cameras_name(path, name):
    mode = {"identity": "1", "name": name, "width_px": 640, "height_px": 480, "fps": 30.0, "codec": "rawvideo"}
    mode |= {"exposure_ms": None, "timestamps": "arrival"}
    delay = {"ms": 84.0, "uncertainty_ms": 2.0, "measured": "2026-05-01", "display": "display 0"}
    path.write_text(json.dumps([{"mode": mode, "delay": delay}]))
    assert delays.recall_delay(camera("HD Webcam", name="HD Webcam", codec="rawvideo", timestamps="arrival")) == DELAY
    assert "6SH12" not in str(delays.stored_delays()[0])


def test_a_file_cannot_be_flashed(short_clip):
    with pytest.raises(RtgazeError, match="needs a camera"):
        CliRunner().invoke(app, ["doctor", "--flash", "--source", str(short_clip)], catch_exceptions=False)


def test_the_methods_say_when_only_some_recordings_were_corrected():
    table = pd.DataFrame({"camera_delay_ms": [80, None, 91], "camera_delay_uncertainty_ms": [2, None, 3]})
    table["camera"] = "a webcam"
    assert "(80 to 91 ms, ± 3 ms" in describe_timing(table)
    assert "In 1 of the 3 recordings it was neither" in describe_timing(table)
    assert "was not measured" in describe_timing(table.iloc[[1]])
