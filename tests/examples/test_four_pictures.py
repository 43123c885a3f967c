"""The Builder example in real PsychoPy, with a rendered participant."""

import ast

import numpy as np
import pandas as pd
import pytest

from rtgaze.recording.folder import RecordingFolder
from tools.simulate.desk import hub_table
from tools.simulate.four_pictures import MIDDLE_PX, PLACES_PX, SCREEN, run_four_pictures


def look_at_the_target_only_if_related(camera, time_s, word, trial):
    area = trial["target" if trial["condition"] == "related" else "competitor"]
    camera.look(PLACES_PX[area] if word == "word" else MIDDLE_PX, time_s)


@pytest.fixture(scope="module")
def run(opengl, display, tmp_path_factory):
    folder = tmp_path_factory.mktemp("builder") / "experiment"
    recording, _ = run_four_pictures(display, folder, look_at_the_target_only_if_related, trials=2, live=False)
    trials = pd.read_csv(next(folder.glob("data/*.csv"))).dropna(subset="word")
    return folder, RecordingFolder(recording), trials, float((folder / "clock_zero.txt").read_text())


def test_one_recording_holds_the_calibration_and_both_validations_but_no_video(run):
    _, recording, trials, _ = run
    manifest = recording.manifest
    assert (manifest.screen, manifest.video, manifest.summary.fault) == (SCREEN, "none", None)
    assert (int(manifest.labels.participant), manifest.labels.task) == (trials["participant"].iloc[0], "four_pictures")
    *_, calibration, ours, psychopys = (check for check in recording.checks().values() if check.kind != "cross")
    print(calibration, ours, psychopys, sep="\n")
    assert (calibration.kind, ours.kind, psychopys.kind) == ("calibration", "validation", "validation")
    assert len(psychopys.targets) == 5
    assert max(ours.error_deg, psychopys.error_deg) < 3


def test_each_cross_reaches_the_tracker_in_pixels_and_is_scored(run):
    recording = run[1]
    assert [text for text in recording.markers()["text"] if "cross x" in text] == ["cross x=640 y=360 duration=0.7"] * 2
    crosses = [check for check in recording.checks().values() if check.kind == "cross"]
    assert [check.targets[0].target_px for check in crosses] == [MIDDLE_PX] * 2
    assert crosses[1].error_deg < 3


def test_psychopys_own_validation_passes(run):
    texts = hub_table(run[0], "experiment/MessageEvent")["text"].str.decode("utf-8")
    results = dict(text.split(": ", 1) for text in texts if ": " in text)  # the last of each name is the summary's
    print("PsychoPy's mean error:", results["mean_error"], results["reporting_unit_type"])
    assert results["passed"] == "True"
    assert float(results["mean_error"]) < 0.11  # of the height: 3°


def test_the_region_of_interest_fires_when_it_is_looked_at_and_not_otherwise(run):
    trials = run[2].set_index("condition")
    print(trials[["on_target.numLooks", "on_target.timesOn", "on_target.dwellTime"]])
    assert trials.loc["unrelated", "on_target.numLooks"] == 0
    looked = trials.loc["related"]
    assert looked["on_target.dwellTime"] > 0.5
    assert ast.literal_eval(looked["on_target.timesOn"])[0] > looked["cue.started"] - looked["on_target.started"]


def test_trials_are_marked_at_the_flip(run):
    _, recording, trials, zero_s = run
    markers = recording.markers()
    markers = markers[~markers["text"].str.startswith(("{", "cross"))]
    assert markers["text"].str.split().str[0].tolist() == ["trial", "word", "trial_end"] * 2
    assert f"condition={trials['condition'].iloc[1]} " in markers["text"].iloc[3]
    flips_s = trials[["top_left_picture.started", "cue.started"]].to_numpy().ravel() + zero_s
    late_s = markers[markers["text"] != "trial_end"]["time"] - flips_s
    print("Markers after their flips, in ms:", (1000 * late_s).round(2).tolist())
    assert -0.002 < late_s.min() < 0.005  # the others may have been interrupted, on a busy machine


def test_iohubs_file_has_the_capture_times_on_builders_clock(run):
    folder, recording, trials, zero_s = run
    saved = hub_table(folder, "eyetracker/MonocularEyeSampleEvent")
    saved = saved.merge(recording.samples(), left_on="device_time", right_on="time", suffixes=("", "_captured"))
    error_s = (saved["time"] + zero_s - saved["time_captured"]).abs()
    print(f"{len(saved)} samples; the worst time is off by {1000 * error_s.max():.3f} ms.")
    assert (saved["time"] > trials["trial.started"].iloc[1]).sum() > 5
    assert error_s.max() < 0.002
    np.testing.assert_allclose(saved["gaze_x"], (saved["x"] - MIDDLE_PX[0]) / SCREEN.height_px, atol=1e-5)
