"""Ordinary inputs that could give a wrong mean without a word."""

import shutil

import numpy as np
import pandas as pd
import pytest

from rtgaze import RtgazeError, Screen, analyze
from rtgaze.analysis.looks import looks_over_time, measure_areas
from rtgaze.analysis.trials import cut_trials
from rtgaze.core.check import Check
from tests.analysis.scripted import SIDES, codes, record, samples_of, shares
from tools.simulate.table_recording import SCREEN, write_recording

MARKERS = {1: "trial 1 condition=A target=left", 3: "trial 2 condition=B target=right", 5: "trial_end"}
LOOKS = {1.4: "left", 3: "centre", 4: "right", 5: "centre"}
RIGHT = {"A": 0.8, "B": 0.5}
IN_PIXELS = SIDES.assign(x=[480, 1440], y=540, width=576, height=648, units="")
WIDER = Screen(2560, 1440, 53, 30, 60)


def noted(analysis, words):
    return any(words in note for note in analysis.notes)


@pytest.mark.parametrize(
    ("markers", "note"),
    [
        (MARKERS | {0.9: "block 1 condition=A", 2.9: "block 2 condition=B"}, ""),
        (
            {
                0.9: "block 1 condition=A",
                1: "trial 1 target=left",
                2.9: "block 2 condition=B",
                3: "trial 2 target=right",
                5: "trial_end",
            },
            "",
        ),
        (MARKERS | {2.9: "click target=right", 4.9: "click target=left"}, "click_target"),
        (MARKERS | {1: "trial 1 condition= A target =left"}, ""),
        (MARKERS | {1: "trial 1, condition=A,target='left'"}, ""),
        (MARKERS | {1.001: MARKERS[1], 1.017: MARKERS[1]}, ""),
        (MARKERS | {2: "trial response", 4: "trial response key=f", 5.5: "trial rating value=3"}, "read as an event"),
        (MARKERS | {2: '{"trial": 9, "condition": "B"}'}, "JSON"),
        (MARKERS | {2: "cross x=960 y=540 duration=0.8"}, ""),
        (MARKERS | {6: "response correct=1"}, "outside any trial"),
        (MARKERS | {5: "trial 2 stop"}, "`stop` was read as the end"),
        (MARKERS | {3.5: "trial 2 stop"}, ""),
        (MARKERS | {5: "trial 2 correct=1 end"}, ""),
        (MARKERS | {5: "goodbye"}, "length of the others"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_markers_are_read_as_they_were_meant(tmp_path, markers, note):
    analysis = analyze(record(tmp_path / "p", markers, LOOKS, validations={0: 1}), areas=SIDES)
    assert shares(analysis) == RIGHT
    assert (analysis.tables["trials"]["stop"] - analysis.tables["trials"]["start"]).tolist() == [2, 2]
    assert noted(analysis, note) if note else analysis.notes == []
    assert "x" not in analysis.tables["trials"]


def test_values_with_spaces_stay_apart_and_odd_conditions_are_named(tmp_path):
    conditions = ["condition=word A", "condition=word B", "", 'condition="Word B"']
    markers = {n: f"trial {n} {text} target=left" for n, text in enumerate(conditions, 1)} | {5: "trial_end"}
    analysis = analyze(record(tmp_path / "p", markers, {1: "left", 2: "right"}), areas=SIDES)
    assert shares(analysis) == {"word A": 1, "word B": 0, "": 0, "Word B": 0}
    assert all(noted(analysis, words) for words in ("with its spaces", "have no condition", "upper and lower case"))


def test_a_trial_without_an_end_is_excluded_where_the_others_differ_in_length(tmp_path):
    markers = {0.5: "trial 1", 1: "trial_end", 1.5: "trial 2", 5: "trial 3", 6.5: "trial_end", 7: "trial 4"}
    analysis = analyze(record(tmp_path / "p", markers, LOOKS), areas=SIDES)
    assert codes(analysis) == ["", "no_end", "", "no_end"]
    assert set(analysis.tables["trial_bins"]["number"]) == {1, 3}


def test_areas_in_pixels_are_refused_on_different_screens_unless_each_has_its_own(tmp_path):
    record(tmp_path / "a", MARKERS, LOOKS)
    record(tmp_path / "b", MARKERS, LOOKS, screen=WIDER)
    with pytest.raises(RtgazeError, match=r"screens differ \(1920x1080, 2560x1440\)"):
        analyze(tmp_path, areas=IN_PIXELS)
    wider = IN_PIXELS.assign(x=[640, 1920], y=720, screen="2560x1440")
    for areas in (SIDES, pd.concat([IN_PIXELS.assign(screen="1920x1080"), wider])):
        assert list(shares(analyze(tmp_path, areas=areas), "participant", "condition").values()) == [0.8, 0.5] * 2


@pytest.mark.parametrize(
    ("areas", "message"),
    [
        (IN_PIXELS.assign(x=[-200, 480], y=0), "off the screen.*`units`"),
        (IN_PIXELS.assign(x=[0, 960], y=0, width=960, height=1080), "x and y are its centre"),
        (SIDES.assign(role=["target", "distractor"]), "disagree: trial 2 has target=right"),
        (SIDES.assign(role=["target", ""]), "disagree: trial 2 has target=right"),
        (SIDES.assign(start=0, stop=1500), "Give seconds"),
    ],
    ids=["PsychoPy's pixels", "corners", "fixed roles", "a second target", "milliseconds"],
)
def test_areas_that_cannot_be_meant_are_refused(tmp_path, areas, message):
    with pytest.raises(RtgazeError, match=message):
        analyze(record(tmp_path / "p", MARKERS, LOOKS), areas=areas)


@pytest.mark.parametrize(
    ("checks", "areas"), [([], SIDES), ([Check(block=1, kind="calibration", refused="too late.")], None)]
)
def test_a_recording_without_gaze_is_excluded_and_counted_so(tmp_path, checks, areas):
    record(tmp_path / "good", MARKERS, LOOKS)
    write_recording(tmp_path / "none", samples_of({0: "nowhere"}), MARKERS.items(), checks=checks)
    analysis = analyze(tmp_path, areas=areas)
    assert (codes(analysis, "recordings"), codes(analysis)) == (["", "no_gaze"], ["", "", "recording", "recording"])
    assert set(analysis.tables["trial_samples"]["participant"]) == {"good"}
    assert "Of the 2 recordings we excluded 1, which had no usable calibration." in analysis.methods()
    assert "This left 2 trials from 1 participant." in analysis.methods()


def test_sessions_are_kept_apart_unless_they_are_to_be_pooled(tmp_path):
    record(tmp_path / "a", MARKERS, LOOKS, participant="p1", session="pre")
    record(tmp_path / "b", MARKERS, {}, participant="p1", session="post")
    apart = {("pre", "A"): 0.8, ("pre", "B"): 0.5, ("post", "A"): 0, ("post", "B"): 0}
    assert shares(analyze(tmp_path, areas=SIDES), "session", "condition") == apart
    assert shares(analyze(tmp_path, areas=SIDES, pool_sessions=True)) == {"A": 0.4, "B": 0.25}


@pytest.mark.parametrize("participant", [None, "p1"])
def test_a_copied_folder_counts_once(tmp_path, participant):
    shutil.copytree(record(tmp_path / "p1", MARKERS, LOOKS, participant=participant), tmp_path / "p1 copy")
    analysis = analyze(tmp_path, areas=SIDES)
    assert codes(analysis, "recordings") == ["", "duplicate"]
    assert analysis.tables["conditions"][["kept_trials", "participants"]].to_numpy().tolist() == [[1, 1]] * 2
    assert noted(analysis, "p1 copy is a copy of p1")


def test_folders_that_may_be_sessions_are_asked_about(tmp_path):
    record(tmp_path / "p1" / "s1", MARKERS, LOOKS)
    record(tmp_path / "p1" / "s2", MARKERS, {})
    with pytest.raises(RtgazeError, match="sessions of one participant, or several participants"):
        analyze(tmp_path, areas=SIDES)
    as_sessions = analyze(tmp_path, areas=SIDES, folders="participant/session", by=[])
    assert shares(as_sessions, "participant", "session") == {("p1", "s1"): 0.65, ("p1", "s2"): 0}
    as_groups = analyze(tmp_path, areas=SIDES, folders="group/participant", by="group")
    assert shares(as_groups, "group", "participant") == {("p1", "s1"): 0.65, ("p1", "s2"): 0}


@pytest.mark.parametrize(
    ("validations", "expected"),
    [
        ({0: 4.6}, ["error", "error"]),
        ({6: 4.6}, ["error", "error"]),
        ({0: 4.6, 0.5: 1}, ["", ""]),
        ({0: 1, 2.9: 3}, ["", "error"]),
        ({0: 1, 6: 4.6}, ["failed_check", "failed_check"]),
        ({0: 1, 6: 3.6}, ["", "failed_check"]),
        ({0: 1, 6: 4.6, 8: 1}, ["", ""]),
    ],
    ids=["before", "only after", "done again", "between", "failed after", "a steady drift", "failed but repeated"],
)
def test_the_validation_that_holds_for_a_trial_decides_on_it(tmp_path, validations, expected):
    folder = record(tmp_path / "p", MARKERS, LOOKS, validations=validations)
    analysis = analyze(folder, areas=SIDES)
    assert (codes(analysis), codes(analysis, "recordings")) == (expected, expected[:1])
    assert shares(analyze(folder, areas=SIDES, max_error_deg=5)) == RIGHT


def test_gaze_that_is_on_the_target_at_the_onset_gives_no_latency():
    gaze = samples_of({0.5: "left", 3: "centre", 4: "right"})
    # The detector has cut the first look in two, with the onset in the gap.
    fixations = pd.DataFrame({"start": [0.5, 1.03, 4], "stop": [0.97, 3, 5], "x": [480, 480, 1440], "y": 540})
    trials = cut_trials(pd.DataFrame(MARKERS.items(), columns=["time", "text"]), 10)
    targets = measure_areas(gaze, fixations, trials, SIDES, SCREEN).query("role == 'target'")
    np.testing.assert_allclose(targets[["looking_at_onset", "first_fixation_s"]], [[1, np.nan], [0, 1]])


def test_the_functions_chain_and_give_a_role_of_two_areas_per_area():
    areas = pd.concat([SIDES, SIDES[:1].assign(area="middle", x=0, width=0.3)])
    trials = cut_trials(pd.DataFrame({"time": [1, 2, 3, 4], "text": ["trial target=left"] * 3 + ["trial_end"]}), 10)
    looks = looks_over_time(
        samples_of({1: "left", 2: "centre", 3: "right"}).eval("x = raw_x"), trials, areas, 0.5, SCREEN
    )
    np.testing.assert_allclose(looks[["per_area", "chance"]], 1 / 3, atol=1e-6)
    assert looks.groupby("role")["proportion"].mean().to_dict() == pytest.approx({"target": 1 / 3, "other": 2 / 3})


def test_short_trials_do_not_change_the_rate(tmp_path):
    markers = {n + 0.01 + late_s: text for n in range(9) for late_s, text in ((0, f"trial {n}"), (0.51, "trial_end"))}
    assert analyze(record(tmp_path / "p", markers, {})).tables["recordings"]["rate_hz"][0] == pytest.approx(30)
