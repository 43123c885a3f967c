"""A four-picture experiment, from a recording to its tables."""

import numpy as np
import pandas as pd
import pytest

from rtgaze import analyze
from rtgaze.analysis.areas import Area
from rtgaze.analysis.looks import looks_over_time
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Box
from tools.simulate.table_recording import AREAS_CSV, LOOK_S, four_pictures, noisy_samples, write_recording


@pytest.fixture
def design(tmp_path):
    (tmp_path / "areas.csv").write_text(AREAS_CSV)
    return {"areas": tmp_path / "areas.csv", "onset": "word", "bin_ms": 100}


@pytest.mark.parametrize(("rate_hz", "noise_px"), [(15, 20), (30, 0), (30, 70), (60, 20)])
def test_looks_and_latencies_are_the_true_ones_wherever_the_target_is(tmp_path, design, rate_hz, noise_px):
    truth, markers = four_pictures(12, rate_hz)
    tables = analyze([write_recording(tmp_path / "p1", noisy_samples(truth, noise_px), markers)], **design).tables
    assert tables["trials"]["target"].nunique() == 4
    curves = tables["looks"].set_index(["condition", "role", "time_s"])["proportion"]
    for condition, role, first_s, last_s in [
        ("unrelated", "target", LOOK_S, 2),
        ("related", "competitor", LOOK_S, LOOK_S + 0.5),
        ("related", "target", LOOK_S + 0.5, 2),
    ]:
        curve = curves[condition, role]
        assert (curve - ((curve.index > first_s) & (curve.index < last_s))).abs().mean() < 0.02
        means = tables["area_means"].set_index(["condition", "role"]).loc[condition, role]
        assert means["first_fixation_s"] == pytest.approx(first_s, abs=1 / rate_hz)
        assert means["dwell_s"] == pytest.approx(min(last_s, 1.8) - first_s, abs=1.1 / rate_hz)
        assert (means["fixations"], means["fixated"]) == (1, 6)
    never = tables["area_measures"].query("role == 'other'")
    assert never["first_fixation_s"].isna().all()
    assert (never["fixations"] == 0).all()


def test_each_bin_sums_valid_missing_and_outside_time(tmp_path, design):
    truth, markers = four_pictures(2)  # the second trial's word is at 4.5 s
    truth["blink"] = truth["time"].between(5, 5.1).astype(int)
    samples = noisy_samples(truth, 0)[~truth["time"].between(5.2, 5.25)]
    looks = analyze([write_recording(tmp_path / "p1", samples, markers)], **design).tables["looks"]
    bins = looks.query("condition == 'unrelated' and role == 'target'").set_index("time_s")
    totals_s = bins.loc[[0.05, 0.45, 0.55, 0.75], ["looks_s", "valid_s", "missing_s", "outside_s"]]
    frames = [[0, 3, 0, 3], [2.53, 2.53, 0.47, 0], [0.47, 0.47, 2.53, 0], [1.47, 1.47, 1.53, 0]]
    np.testing.assert_allclose(30 * totals_s, frames, atol=0.01)


@pytest.mark.parametrize("bin_s", [0.01, 0.05, 0.2])
def test_a_trial_at_half_the_frame_rate_weighs_as_much_as_another(bin_s):
    time_s = np.r_[0:90, 90:180:2] / 30
    gaze = pd.DataFrame({"time": time_s, "x": np.where(time_s < 3, 0, 99), "y": 0})
    trials = pd.DataFrame({"start": [1, 4], "onset": [1, 4], "stop": [2, 5], "condition": ""})
    looks = looks_over_time(gaze, trials, [[Area("a", "rectangle", Box(0, 0, 9, 9), "target")]] * 2, bin_s)
    assert looks["proportion"].tolist() == pytest.approx([0.5] * round(1 / bin_s))
    assert set(looks["trials"]) == {2}
    assert (
        looks_over_time(gaze.assign(x=np.nan), trials, [[Area("a", "ellipse", Box(0, 0, 9, 9))]] * 2, bin_s)[
            "proportion"
        ]
        .isna()
        .all()
    )


def test_a_look_at_overlapping_areas_counts_once_for_their_role(tmp_path):
    truth, _ = four_pictures(1)
    (tmp_path / "areas.csv").write_text(
        "area,shape,x,y,radius,role\nface,circle,960,540,300,a\neye,circle,960,540,99,a"
    )
    folder = write_recording(tmp_path / "p1", noisy_samples(truth, 5), [(0.5, "trial 1"), (1.5, "trial_end")])
    (means,) = analyze([folder], areas=tmp_path / "areas.csv").tables["area_means"].itertuples()
    assert (means.dwell_s, means.dwell_share, means.fixations) == pytest.approx((1, 1, 1))


def test_a_look_that_began_before_the_onset_has_no_latency(tmp_path, design):
    truth, markers = four_pictures(2)
    late = [(time_s + 0.5 * (text == "word"), text) for time_s, text in markers]
    measures = analyze([write_recording(tmp_path / "p1", noisy_samples(truth, 5), late)], **design).tables[
        "area_measures"
    ]
    (row,) = measures.query("number == 2 and role == 'target'").itertuples()
    assert (row.fixations, row.looking_at_onset, np.isnan(row.first_fixation_s)) == (1, 1, True)


def test_every_exclusion_is_listed_and_stays_out_of_the_curves(tmp_path, design):
    truth, markers = four_pictures(4)
    samples = noisy_samples(truth, 5)
    lost = samples.copy()
    lost.loc[lost["time"].between(1.5, 3), ["raw_x", "raw_y"]] = np.nan
    odd = [(t, text + " target=middle" * text.startswith("trial 3")) for t, text in markers if t != 4.5]
    folders = [
        write_recording(tmp_path / "trials", lost, odd),
        write_recording(tmp_path / "slow", samples[::3], markers),
        write_recording(tmp_path / "faceless", samples.assign(face=samples["frame"] % 2), markers),
        write_recording(tmp_path / "empty", samples[:0], markers),
    ]
    tables = analyze(folders, **design).tables
    assert tables["exclusions"]["reason"].tolist()[1:] == [
        "10.0 samples a second, under 14",
        "no face in 50% of the frames, over 30%",
        "82% of the samples missing, over 30%",
        "no marker 'word'",
        "target=middle names no area",
    ]
    assert tables["exclusions"]["code"].tolist() == [
        "unreadable",
        "low_rate",
        "no_face",
        "data_loss",
        "no_onset",
        "unknown_area",
    ]
    assert "next to no samples" in tables["exclusions"]["reason"][0]
    assert tables["looks"][["participant", "condition", "trials"]].drop_duplicates().to_numpy().tolist() == [
        ["trials", "unrelated", 1]
    ]


def test_two_recordings_of_one_session_are_pooled(tmp_path, design):
    truth, markers = four_pictures(2)
    folders = [
        write_recording(tmp_path / name / "rec", noisy_samples(truth, 5, ord(name)), markers, "p1") for name in "ab"
    ]
    tables = analyze(folders, **design).tables
    assert tables["recordings"]["recording"].tolist() == ["a/rec", "b/rec"]
    assert set(tables["looks"]["trials"]) == {2}


@pytest.mark.parametrize(("error_deg", "small"), [(1.0, False), (4.5, True)])
def test_an_area_too_small_for_the_accuracy_is_named(tmp_path, design, error_deg, small):
    truth, markers = four_pictures(1)
    check = Check(block=1, kind="validation", error_deg=error_deg, raw_std_deg=1)
    analysis = analyze([write_recording(tmp_path / "p1", noisy_samples(truth, 5), markers, checks=[check])], **design)
    assert set(analysis.tables["areas"]["too_small"]) == {small}
    assert any("Too small" in note and "top_left" in note for note in analysis.notes) == small


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda time_s, text: (time_s, text.replace("word", "sound")), "No trial has the marker 'word'"),
        (lambda time_s, text: (time_s, "hello"), "No marker starts a trial"),
        (lambda time_s, text: (time_s - 1e6, text), "LSL's clock"),
    ],
)
def test_markers_that_cannot_give_looks_are_refused(tmp_path, design, change, message):
    truth, markers = four_pictures(1)
    with pytest.raises(RtgazeError, match=message):
        analyze([write_recording(tmp_path / "p1", noisy_samples(truth, 5), [change(*m) for m in markers])], **design)


def test_a_variable_named_like_a_column_does_not_replace_it(tmp_path, design):
    truth, markers = four_pictures(1)
    markers.append((1.0, "note participant=other start=never"))
    trials = analyze([write_recording(tmp_path / "p1", noisy_samples(truth, 5), markers)], **design).tables["trials"]
    expected = {"participant": "p1", "marker_participant": "other", "start": 0.5, "marker_start": "never"}
    pd.testing.assert_series_equal(trials.loc[0, list(expected)], pd.Series(expected, name=0))
