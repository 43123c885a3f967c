"""The ioHub device in real PsychoPy. That is slow to start, so the tests follow one experiment in order."""

import json
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

import rtgaze
from rtgaze.core.markers import parse_tracker_marker
from rtgaze.core.screen import Screen
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips, desk
from tools.simulate.clips import wait_until
from tools.simulate.posed_camera import VALIDATION, PosedCamera, save_calibration
from tools.simulate.virtual_display import SIZE_PX

SCREEN = Screen(*SIZE_PX, 53.0, 29.81, 60.0)
PLACE = VALIDATION[4]  # up and to the right, so that a wrong sign shows


@contextmanager
def obeying(display, folder):
    answers = folder / "answers.jsonl"
    answers.touch()
    with desk.running(display, folder, Path(__file__).with_name("obedient.py"), stdin=-1) as run:

        def do(expression, meanwhile=lambda: None):
            before = answers.read_text().count("\n")
            print(expression, file=run.stdin, flush=True)
            wait_until(lambda: meanwhile() or answers.read_text().count("\n") > before or run.poll() is not None, 120)
            return json.loads(answers.read_text().splitlines()[before])

        yield run, do


@pytest.fixture(scope="module")
def lab(display, tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    (folder / "out").mkdir()  # as after an earlier run
    save_calibration(folder / "calibration.npz", SCREEN)
    settings = {"camera": "camera", "folder": "out", "participant": 7, "options": {"calibration": "calibration.npz"}}
    with PosedCamera(folder / "camera") as camera, obeying(display, folder) as (run, do):
        do(f"open_window('pix'), launch({settings}, 'hub'), reset_clock()")
        yield SimpleNamespace(
            folder=folder, camera=camera, run=run, do=do, part=lambda n="": RecordingFolder(folder / f"out_1{n}")
        )


@pytest.fixture
def do(lab):
    """Within a segment, and with gaze."""
    lab.camera.pose = PLACE
    assert lab.do("tracker.setRecordingState(True)")
    wait_until(lambda: lab.do("tracker.getPosition()"))
    return lab.do


def printed(lab):
    return (lab.folder / "output.txt").read_text()


def test_iohub_listens_on_this_computer_only(lab):
    port = lab.do("hub.udp_client._remote_port")
    sockets = [each for child in psutil.Process(lab.run.pid).children(True) for each in child.net_connections("udp")]
    assert [each.laddr.ip for each in sockets if each.laddr.port == port] == ["127.0.0.1"]


@pytest.mark.parametrize("units", ["height", "norm", "cm", "deg", "pix"])
def test_a_stimulus_at_the_gaze_is_drawn_where_the_tracker_saw_it(lab, do, units):
    def drawn_near_the_place():
        drawn.append(do("drawn_at_gaze_px()"))
        return drawn[-1] and SCREEN.angle_deg(drawn[-1], np.multiply(PLACE, SIZE_PX)) < 4

    drawn = []
    do(f"open_window({units!r}), core.wait(0.05, 0)")
    wait_until(drawn_near_the_place, 10)
    frames = len(lab.part().samples())
    wait_until(lambda: len(lab.part().samples()) > frames)
    error_px = np.linalg.norm(lab.part().samples()[["x", "y"]].tail(60).dropna() - drawn[-1], axis=1).min()
    print(f"{units}: {error_px:.2f} px")
    assert error_px < 1


def test_tracking_runs_in_neither_of_psychopys_processes(lab, do):
    (hub,) = psutil.Process(lab.run.pid).children()
    loaded = [
        any("onnxruntime" in part.path for part in process.memory_maps())
        for process in (psutil.Process(lab.run.pid), hub, *hub.children())
    ]
    assert loaded == [False, False, True]


@pytest.mark.parametrize("pose", ["blink", "away"])
def test_there_is_no_position_without_open_eyes(lab, do, pose):
    lab.camera.pose = pose
    wait_until(lambda: do("tracker.getPosition(), (tracker.getLastSample() or [0])[-1]") == [None, 2])


def test_there_is_no_position_outside_a_segment(do):
    assert do("tracker.setRecordingState(False), tracker.isRecordingEnabled()") == [False, False]
    assert do("tracker.getPosition(), tracker.getLastSample(), core.wait(0.3, 0)") == [None] * 3


def test_a_window_that_does_not_fill_the_screen_gets_no_gaze(lab, do):
    do("open_window('pix', fullscr=False)")
    wait_until(lambda: "Make it full-screen" in do("tracker.getLastInterfaceErrorString()"))
    assert do("tracker.getPosition(), tracker.runSetupProcedure({'procedure': 'drift'})['ok']") == [None, False]
    do("open_window('pix')")


def test_messages_reach_lsl_at_the_time_given(lab, do):
    inlet = clips.open_inlet(lab.camera.path, "-markers")
    lsl_s, hub_s = do("tracker.trackerSec(), core.getTime()")
    do(f"tracker.sendMessage('ünï, \"1\"', time={hub_s}), tracker.sendMessage('before', 0.25, {hub_s})")
    (first, first_s), (second, second_s) = inlet.pull_sample(30), inlet.pull_sample(30)
    assert (first, second) == (['ünï, "1"'], ["before"])
    assert first_s == pytest.approx(lsl_s, abs=0.2)
    assert first_s - second_s == pytest.approx(0.25, abs=1e-3)
    wait_until(lambda: "before" in lab.part().markers()["text"].tolist())
    do("tracker.setRecordingState(False)")
    assert json.loads(inlet.pull_sample(30)[0][0])["state"] == "stop"


def test_a_drift_check_is_drawn_and_scored(lab, do):
    lab.camera.pose = VALIDATION[2]
    check = do("tracker.runSetupProcedure({'procedure': 'drift'})")
    assert (check["ok"], check["kind"]) == (True, "drift")
    off_deg = SCREEN.angle_deg(np.multiply(VALIDATION[2], SIZE_PX), SCREEN.centre_px)
    assert check["error_deg"] == pytest.approx(off_deg, abs=3)


def test_between_trials_the_head_is_guided_back_and_the_monitors_request_is_served(lab, do, monkeypatch):
    def sit_down_when_asked():
        if monitor.link.remote_state().scene == "chin rest":
            lab.camera.pose = PLACE

    assert do("between_trials(window, tracker)") == []
    monkeypatch.setattr("tempfile.tempdir", str(lab.folder))
    with rtgaze.connect() as monitor:
        monitor.link.request("drift", False)
        lab.camera.pose = "away"
        wait_until(lambda: not monitor.status().face)
        done = do("between_trials(window, tracker)", meanwhile=sit_down_when_asked)
    assert [(result["procedure"], result["ok"]) for result in done] == [("chin_rest", True), ("drift", True)]
    assert do("between_trials(window, tracker)") == []


def test_a_tracker_that_dies_gives_no_position_and_says_so_and_comes_back(lab, do):
    (hub,) = psutil.Process(lab.run.pid).children()
    lab.camera.plugged.clear()
    wait_until(lambda: "The camera is gone" in do("tracker.getLastInterfaceErrorString()"))
    assert do("tracker.isConnected(), tracker.getPosition()") == [False, None]
    hub.children()[0].kill()
    wait_until(lambda: "It was killed" in do("tracker.getLastInterfaceErrorString()"))
    assert do("tracker.getPosition(), tracker.getLastSample(), tracker.sendMessage('meanwhile')") == [None, None, 200]
    wait_until(lambda: "There is no gaze unless it returns" in printed(lab))
    lab.camera.plugged.set()
    wait_until(lambda: do("tracker.getPosition()"), 60)
    assert len(hub.children()) == 1
    wait_until(lambda: "meanwhile" in lab.part("-part2").markers()["text"].tolist())


def test_the_set_up_hears_the_keyboard_and_escape_leaves_it(lab, do, display):
    def answer():
        markers = lab.part("-part2").markers()["text"]
        if markers.str.contains('"name": "preview"').any() and "Escape" not in pressed:
            pressed.append("Escape" if markers.str.contains('"text": "letters"').any() else "space")
            display.press(pressed[-1])

    pressed = []
    result = do("tracker.runSetupProcedure()", meanwhile=answer)
    assert result == {"ok": False, "problem": "The calibration was left before its end."}
    assert do("tracker.getPosition()") is None  # the reused calibration was not this participant's


@pytest.mark.parametrize(("answers", "quits"), [(["space", "BackSpace"], False), (["Escape"], True)])
def test_builders_calibration_offers_to_repeat_to_go_on_or_to_quit_once_it_is_left(lab, display, answers, quits):
    def scenes():
        texts = lab.part("-part2").markers()["text"]
        return [fields["name"] for fields in map(parse_tracker_marker, texts) if fields and fields["event"] == "scene"]

    def answer():
        if len(shown := scenes()) > before + len(pressed):
            time.sleep(0.5)  # a key that comes sooner is meant for the scene before
            pressed.append("Escape" if shown[-1] == "preview" else answers[len(pressed) // 2])
            display.press(pressed[-1])

    before, pressed = len(scenes()), []
    result, ended = lab.do("calibrate_as_builder_does()", meanwhile=answer)
    assert scenes()[before:] == ["preview", "not calibrated"] * len(answers)
    assert (result["ok"], ended) == (False, quits)


def test_at_the_end_the_camera_is_off_and_iohubs_file_has_the_segments_samples_and_blinks(lab):
    zero_s = lab.do("hub.quit(), clock_zero_s()")[1]
    wait_until(lambda: not lab.camera.in_use.is_set())
    assert "Traceback" not in printed(lab)
    parts = [lab.part(), lab.part("-part2")]
    assert (parts[1].manifest.labels.participant, parts[1].manifest.summary.fault) == ("7", None)
    assert parts[0].manifest.screen == SCREEN

    recorded, markers = pd.concat([part.samples() for part in parts]), pd.concat([part.markers() for part in parts])
    edges_s = markers[markers["text"].str.contains('"event": "segment"')]["time"].to_numpy()
    within = recorded[np.searchsorted(edges_s, recorded["time"], side="right") % 2 == 1]
    saved = desk.hub_table(lab.folder, "eyetracker/MonocularEyeSampleEvent")
    assert len(recorded) > len(within) > 100
    between_parts = saved["device_time"].between(parts[0].frames()["time"].max(), parts[1].frames()["time"].min())
    assert set(saved["device_time"][~between_parts]) <= set(within["time"])
    before_the_restart = within[within["time"] <= parts[0].samples()["time"].max()]
    assert saved["device_time"].tolist()[: len(before_the_restart)] == before_the_restart["time"].tolist()
    assert len(saved) > len(before_the_restart)
    np.testing.assert_allclose(saved["time"] + zero_s, saved["device_time"], atol=0.002, rtol=0)

    starts, ends = (desk.hub_table(lab.folder, f"eyetracker/Blink{edge}Event") for edge in ("Start", "End"))
    assert starts["device_time"].tolist() == within[within["blink"].diff() == 1]["time"].tolist() != []
    np.testing.assert_allclose(ends["time"] - starts["time"], ends["duration"], atol=0.002)


def test_iohubs_file_has_the_fixations_and_saccades_in_the_windows_units(lab):
    recorded = pd.concat([lab.part().events(), lab.part("-part2").events()]).set_index("onset")
    for kind, place in (("Fixation", "average_gaze"), ("Saccade", "end_gaze")):
        starts, ends = (desk.hub_table(lab.folder, f"eyetracker/{kind}{edge}Event") for edge in ("Start", "End"))
        onsets_s = starts["device_time"].to_numpy()[
            np.abs(
                np.subtract.outer((ends["device_time"] - ends["duration"]).to_numpy(), starts["device_time"].to_numpy())
            ).argmin(axis=1)
        ]
        same = recorded.reindex(onsets_s).reset_index().dropna(subset="kind")  # but for those between the two parts
        assert set(same["kind"]) == {kind.lower()}
        np.testing.assert_allclose(ends["duration"][same.index], same["duration"], atol=1e-4)
        # The window had each of the five units in its time.
        per_px = np.array([1, 1 / 720, 2 / 720, 53 / 1280, 53 / 1280 / np.radians(60)])
        same = same.dropna(subset="y")
        same = same[ends[f"{place}_y"][same.index].notna()]  # there is none while the window is too small
        off_px = np.divide.outer(ends[f"{place}_y"][same.index].to_numpy(), per_px) - np.c_[360 - same["y"]]
        assert (np.abs(off_px).min(axis=1) < 0.1).all()
        assert len(same) or kind == "Saccade"


def test_a_tracker_that_already_runs_is_used_by_name_and_left_running(lab, monkeypatch):
    lab.camera.pose = PLACE
    monkeypatch.setenv("TMPDIR", str(lab.folder))
    monkeypatch.setattr("tempfile.tempdir", str(lab.folder))
    with rtgaze.start(lab.camera.path, calibration=lab.folder / "calibration.npz", name="booth") as running:
        lab.do("launch({'tracker': 'booth', 'folder': 'second', 'video': True}), tracker.setRecordingState(True)")
        wait_until(lambda: lab.do("tracker.getPosition()") and len(RecordingFolder(lab.folder / "second").samples()))
        lab.do("hub.quit()")
        assert (running.status().recording, running.status().screen) == (None, SCREEN)
    assert len(list(RecordingFolder(lab.folder / "second").pictures())) > 0


def test_a_wrong_setting_stops_the_experiment_with_its_name(lab):
    lab.do("launch({'vidoe': True})")
    print("tracker.getPosition()", file=lab.run.stdin, flush=True)
    assert lab.run.wait(60) == 1
    assert "rtgaze: The setting vidoe is True. The settings are camera," in printed(lab)
