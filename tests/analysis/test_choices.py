"""The researcher's choices, the tables by trial, and areas that move."""

import json

import numpy as np
import pandas as pd
import pytest

from rtgaze import RtgazeError, analyze
from rtgaze.analysis.looks import bin_samples
from tests.analysis.scripted import SIDES, codes, record, samples_of, shares
from tools.simulate.table_recording import write_recording

MARKERS = {
    **{1: "trial 1 condition=A item=dog target=left", 1.5: "word", 3: "trial_end"},
    **{4: "trial 2 condition=B item=cat target=right", 4.5: "word", 6: "trial_end"},
    **{7: "trial 3 condition=B item=dog target=left", 7.5: "word", 9: "trial_end"},
}
LOOKS = {2: "left", 3: "centre", 4.5: "left", 5: "nowhere", 5.2: "right", 6: "centre", 7.5: "left", 9: "centre"}
PSYCHOPY = """\ufeffitem,practice.thisN,trials.thisN,thisN,intro.started,key.corr,key.rt,participant,session,date,
,,,,0.1,,,01,001,today,
bird,0,,0,,1,0.9,01,001,today,
dog,,0,0,,1,0.51,01,001,today,
cat,,1,1,,0,,01,001,today,
dog,,2,2,,1,3.2,01,001,today,
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return record(tmp_path_factory.mktemp("choices") / "rec", MARKERS, LOOKS, participant="1", session="1")


def run(folder, **choices):
    return analyze(folder, **{"areas": SIDES, "onset": "word"} | choices)


def test_the_tables_by_trial_agree_with_each_other(folder):
    tables = run(folder, window_ms=(200, 1000), bin_ms=100).tables
    samples, bins = tables["trial_samples"], tables["trial_bins"]
    second = samples[samples["trial"] == "2"]
    assert second.iloc[0][["participant", "session", "item", "marker_target"]].tolist() == ["1", "1", "cat", "right"]
    assert (len(second), second["time_s"].iloc[0]) == (60, pytest.approx(-0.5 + 1 / 60))
    assert second[["track_loss", "target", "other", "in_window"]].sum().tolist() == [6, 24, 15, 24]
    assert second.loc[second["track_loss"] == 1, ["target", "other"]].isna().all(axis=None)
    assert len(bins) == 3 * 2 * 20

    sums = bins.query("in_window == 1 and role == 'target'").groupby("trial_id")[["looks_s", "valid_s"]].sum()
    np.testing.assert_allclose(sums, [[0.5, 0.8], [0.3, 0.6], [0.8, 0.8]])
    np.testing.assert_allclose(tables["role_measures"].query("role == 'target'")[["dwell_s", "valid_s"]], sums)
    np.testing.assert_allclose(tables["trials"]["data_loss"], [0, 0.25, 0])
    counted, _ = bin_samples(samples, ["target"], 0.1, (0.2, 1))
    np.testing.assert_allclose(counted.groupby("trial_id")[["looks_s", "valid_s"]].sum(), sums, atol=1e-4)

    placed = tables["fixations"].query("area in ('left', 'right')")
    assert placed[["trial", "role"]].to_numpy().tolist() == [
        ["1", "target"],
        ["2", "other"],
        ["2", "target"],
        ["3", "target"],
    ]
    np.testing.assert_allclose(placed["time_s"], [0.5, 0, 0.7, 0], atol=0.04)


def test_one_bin_begins_where_the_window_does(folder):
    bins = run(folder, window_ms=(367, 667), bin_ms=100).tables["trial_bins"]
    assert sorted(set(bins.query("in_window == 1")["time_s"])) == [0.417, 0.517, 0.617]


def test_looks_outside_the_areas_may_count_as_lost(folder):
    assert shares(run(folder))["A"] == 0.67
    lost = run(folder, outside_is_lost=True)
    assert (codes(lost), lost.tables["trials"]["data_loss"][0]) == (["data_loss", "", ""], pytest.approx(1 / 3))
    lenient = run(folder, outside_is_lost=True, max_missing=0.5)
    assert (shares(lenient)["A"], set(lenient.tables["looks"]["chance"].dropna())) == (1, {0.5})


def test_a_fixation_has_its_trials_condition_and_exclusion(folder):
    placed = run(folder, where="item=dog").tables["fixations"].query("role == 'target'")
    assert placed[["condition", "exclusion_code"]].to_numpy().tolist() == [["A", ""], ["B", "filter"], ["B", ""]]


def test_without_a_factor_the_roles_are_compared_over_all_trials(tmp_path):
    for name in "abc":
        record(tmp_path / name, MARKERS, LOOKS)
    assert run(tmp_path, by=[]).tables["comparisons"][["a", "b"]].to_numpy().tolist() == [["target", "other"]]


def test_any_variables_are_factors(folder):
    assert shares(run(folder, by=["item", "Condition"]), "item", "condition") == {
        ("dog", "A"): 0.67,
        ("cat", "B"): 0.62,
        ("dog", "B"): 1,
    }


@pytest.mark.parametrize(
    ("where", "kept"),
    [("item=Dog", [1, 3]), ("trial >= 2", [2, 3]), (["item != cat,bird", "condition==B"], [3]), ("trial=01,2", [1, 2])],
)
def test_a_filter_keeps_the_trials_that_meet_it(folder, where, kept):
    analysis = run(folder, where=where)
    assert codes(analysis) == ["" if number in kept else "filter" for number in (1, 2, 3)]
    assert sorted(set(analysis.tables["trial_bins"]["number"])) == kept


@pytest.mark.parametrize(
    "text",
    [PSYCHOPY, "Participant;Trial;key.corr;key.rt\n1;3;1;3,2\n1;1;1;0,51\n1;2;0;\n2;1;0;1 009,5"],
    ids=["PsychoPy's own", "by number"],
)
def test_a_behavioural_table_is_joined(folder, tmp_path, text):
    (tmp_path / "data.csv").write_text(text, encoding="utf-8")
    people = pd.DataFrame({"participant": [1, 2], "group": ["young", "old"]})
    analysis = run(folder, behaviour=[tmp_path, people], where=["key.corr=1", "key.rt<3"], by="group")
    trials = analysis.tables["trials"]
    np.testing.assert_allclose(trials[["key.corr", "key.rt"]], [[1, 0.51], [0, np.nan], [1, 3.2]])
    assert (shares(analysis, "group"), codes(analysis)) == ({"young": 0.67}, ["", "filter", "filter"])
    assert "intro.started" not in trials


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"trial": [0, 1, 2]}, "from 1 to 3, and the behavioural table's from 0 to 2"),
        ({"trial": [1, 1, 2]}, "2 rows for trial 1"),
        ({"trial": [1, 2, 3], "item": ["cat", "dog", "dog"]}, "differ on item in trial 1"),
        ({"trials.thisN": [0, 1]}, "3 trials, and the behavioural table's loops have 2 rows"),
        ({"rt": [1, 2, 3]}, "several values of rt"),
    ],
)
def test_a_behavioural_table_that_does_not_line_up_is_refused(folder, columns, message):
    with pytest.raises(RtgazeError, match=message):
        run(folder, behaviour=pd.DataFrame(columns).assign(participant=1))


def test_exclusions_by_hand(tmp_path):
    for name in "ab":
        record(tmp_path / name, MARKERS, LOOKS)
    table = pd.DataFrame({"participant": ["a", "b"], "trial": [2, None], "reason": ["sneezed", "fell asleep"]})
    analysis = run(tmp_path, exclude=table)
    assert analysis.tables["exclusions"][["recording", "code", "reason"]].to_numpy().tolist() == [
        ["b", "by_hand", "excluded by hand: fell asleep"],
        ["a", "by_hand", "excluded by hand: sneezed"],
    ]
    with pytest.raises(RtgazeError, match="no participant or trial matches"):
        run(tmp_path, exclude=table.rename(columns={"trial": "trail"}))


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"window_ms": (0.2, 1.8)}, "in milliseconds"),
        ({"where": "item is dog"}, "Give one rule at a time"),
        ({"where": "corect=1"}, "No trial has the variable corect"),
        ({"by": "colour"}, "Give `by=` one of condition, item"),
        ({"compare": "A vs C"}, "condition: A, B"),
        ({"max_missing": 30}, "`max_missing=` cannot be 30"),
        ({"onset": "wort"}, r"one of their events \(word\)"),
    ],
)
def test_a_choice_that_cannot_be_meant_is_refused(folder, choices, message):
    with pytest.raises(RtgazeError, match=message):
        run(folder, **choices)


@pytest.mark.slow
def test_the_saved_settings_repeat_the_analysis_without_its_tables(folder, tmp_path):
    SIDES.to_csv(tmp_path / "areas.csv", index=False, sep=";", decimal=",")
    (tmp_path / "data.csv").write_text(PSYCHOPY, encoding="utf-8")
    (tmp_path / "people.csv").write_text("participant,age\n1,30")
    (tmp_path / "exclude.csv").write_text("participant,trial\n1,3")
    settings = {"areas": "areas.csv", "behaviour": ["data.csv", "people.csv"], "exclude": "exclude.csv", "onset": "x"}
    (tmp_path / "mine.json").write_text(json.dumps(settings | {"window_ms": [200, 900], "where": "key.corr=1"}))
    analyze(folder, settings=tmp_path / "mine.json", onset="word").save(tmp_path / "first")
    for path in tmp_path.glob("*.csv"):
        path.unlink()
    again = analyze(folder, settings=tmp_path / "first" / "settings.json")
    again.save(tmp_path / "again")
    assert (codes(again), set(again.tables["trials"]["age"])) == (["", "filter", "by_hand"], {30})
    for path in [
        *(tmp_path / "first").glob("*.csv"),
        *(tmp_path / "first").glob("*/*.svg"),
        tmp_path / "first/settings.json",
    ]:
        assert path.read_bytes() == (tmp_path / "again" / path.relative_to(tmp_path / "first")).read_bytes(), path.name


@pytest.mark.parametrize(
    ("text", "message"), [("{", "cannot be read as JSON"), ("[]", "no names"), ('{"bins": 5}', "no setting 'bins'")]
)
def test_a_wrong_settings_file_is_refused(folder, tmp_path, text, message):
    (tmp_path / "settings.json").write_text(text)
    with pytest.raises(RtgazeError, match=message):
        analyze(folder, settings=tmp_path / "settings.json")


def test_areas_move_and_come_and_go(tmp_path):
    # The ball crosses the screen in the two seconds after `video`, and gaze follows it for the first of them.
    following = {2 + frame / 30: (0.25 + frame / 120, 0.5) for frame in range(30)}
    folder = record(tmp_path / "p", {1: "trial 1", 2: "video", 5: "trial_end"}, following | {3: "left"})
    areas = pd.DataFrame(
        [
            ("ball", 480, np.nan, np.nan, 0, "video"),
            ("ball", 1440, np.nan, np.nan, 2, "video"),
            ("face", 960, 0.5, 0.8, np.nan, ""),
            ("face", 480, 3, np.nan, np.nan, ""),
        ],
        columns=["area", "x", "start", "stop", "time", "since"],
    ).assign(shape="circle", y=540, radius=60)
    tables = analyze(folder, areas=areas).tables
    assert tables["area_measures"].set_index("area")["dwell_s"].to_dict() == pytest.approx({"ball": 1, "face": 1.3})
    shown = tables["looks"].query("role == 'ball' and areas > 0")["time_s"]
    assert (shown.min(), shown.max()) == (1.025, 2.975)


def test_without_a_calibration_the_sides_are_the_areas(tmp_path):
    samples = samples_of({0: "nowhere"}).assign(head_x=0.0, head_y=5.0, head_z=60.0, gaze_pitch=-8.0)
    samples["gaze_yaw"] = np.select(
        [samples["time"] < 2.5, samples["time"] < 5, samples["time"] < 5.5], [-12, 12, 60], -12
    )
    samples.loc[samples["time"].between(7, 9), ["face", "gaze_yaw"]] = 0, np.nan
    analysis = analyze(write_recording(tmp_path / "p", samples, MARKERS.items()), max_missing=0.4)
    assert (shares(analysis), codes(analysis)) == ({"A": 0.75, "B": 0.5}, ["", "", "data_loss"])
    assert analysis.tables["looks"].query("condition == 'B' and role == 'target'")["outside_s"].sum() == pytest.approx(
        0.5
    )
    assert analysis.tables["trial_samples"]["raw_x"].isna().all()
    assert "to the left, to the right or away" in analysis.methods()
