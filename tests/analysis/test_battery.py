"""The real procedure, a simulated eye, and the analysis of its gaze with noise added."""

import numpy as np
import pytest

from rtgaze import analyze
from rtgaze.analysis import battery
from rtgaze.analysis.fixation import measure_fixation
from rtgaze.core.markers import tracker_marker
from rtgaze.procedures.battery import stimuli, tasks
from rtgaze.procedures.battery.tasks import PRACTICE_ITEMS
from tests.batteries import battery_recording, battery_samples, sitting, time_of
from tools.simulate.participant import Participant
from tools.simulate.table_recording import SCREEN, add_model, noisy_samples, write_recording
from tools.simulate.virtual_battery import Sitting


@pytest.mark.parametrize("step", [1, 2], ids=["30 Hz", "15 Hz"])
def test_the_analysers_recover_the_truth(tmp_path, step):
    samples = battery_samples(8, offset_px=30)[::step]
    analysis = analyze([battery_recording(tmp_path / "p1", samples.assign(frame=range(len(samples))))])
    tables, score = analysis.tables, analysis.tables["scores"].iloc[0]
    assert analysis.notes == []
    assert [len(tables[name]) for name in ("fixation", "zones", "viewing", "pursuit")] == [13, 4 * 16, 4, 12]
    degree_px = SCREEN.from_deg([1, 0])[0] - 960
    assert score["fixation_accuracy_deg"] == pytest.approx(30 / degree_px, abs=0.1)
    assert score["fixation_rms_deg"] == pytest.approx(2 * 8 / degree_px, rel=0.1)
    assert score["fixation_filtered_rms_deg"] < 0.5 * score["fixation_rms_deg"] * step
    assert score["fixation_effective_hz"] == pytest.approx(30 / step * (1 - score["fixation_data_loss"]), rel=0.02)
    assert score["zone_accuracy_4x4"] == 1
    assert score["viewing_auc"] > 0.85
    assert tables["saliency"]["cc"].mean() > 0.5
    assert score["pursuit_error_deg"] < 2
    assert (tables["pursuit"]["onset_s"] - sitting().onsets_s[PRACTICE_ITEMS:]).abs().mean() < 0.05
    for signal in ("ear", "network"):
        assert score[f"blink_{signal}_count"] == 7
        assert 0.2 < score[f"blink_{signal}_latency_s"] < 0.38


@pytest.mark.parametrize(
    ("marker", "counts"),
    [
        ("battery fixation trial=0", {}),
        ("battery zones trial=1", {"fixation": 13}),
        ("battery beep trial=1", {"fixation": 13, "zones": 64, "viewing": 4, "pursuit": 12}),
    ],
    ids=["in the practice", "in the first zone", "among the beeps"],
)
def test_a_battery_that_was_cut_short_is_analysed_as_far_as_it_went(tmp_path, marker, counts):
    samples = battery_samples()
    analysis = analyze([battery_recording(tmp_path / "p1", samples[samples["time"] < time_of(marker) + 0.5])])
    tasks = ("fixation", "zones", "viewing", "pursuit", "blink_trials")
    assert {name: len(analysis.tables[name]) for name in tasks if name in analysis.tables} == counts
    assert "cut short" in analysis.notes[0]


def test_processed_samples_are_used_before_live_ones_and_lost_targets_are_listed(tmp_path):
    live = battery_samples()[:1500]
    folder = battery_recording(tmp_path / "p1", live)
    processed = battery_samples(offset_px=200)[:1500]
    first_s = time_of("battery fixation trial=1")
    processed.loc[processed["time"].between(first_s, first_s + 2), ["x", "y", "raw_x", "raw_y"]] = np.nan
    add_model(folder, "other", processed)
    tables = analyze([folder]).tables
    (recording,) = tables["recordings"].itertuples()
    assert (recording.source, recording.accuracy_deg > 4) == ("processed/other/samples.csv", True)
    assert tables["exclusions"].iloc[0][["table", "start"]].tolist() == ["fixation", first_s]
    assert len(tables["fixation_by_target"]) == len(tables["fixation"]) - len(tables["exclusions"])
    assert tables["scores"]["fixation_data_loss"][0] == pytest.approx(tables["fixation"]["data_loss"].mean())


def test_a_stimulus_of_an_online_battery_is_excluded_if_the_page_was_interrupted(tmp_path):
    first_s, samples = time_of("battery fixation trial=1"), battery_samples()[:1500]
    zoom = [
        (first_s + n / 10, tracker_marker("interruption", state=s, cause="zoom"))
        for n, s in enumerate(("start", "stop"), 1)
    ]
    tables = analyze(write_recording(tmp_path / "p1", samples, [*sitting().markers[:60], *zoom])).tables
    assert tables["exclusions"].iloc[0][["table", "start", "code"]].tolist() == ["fixation", first_s, "zoomed"]
    assert (tables["fixation"]["exclusion_code"] == "zoomed").sum() == 1


def test_a_new_task_needs_only_its_two_records(tmp_path, monkeypatch):
    def stare(run):
        yield from tasks.present(run.scene("stare", stimuli.cross(run.stage, run.centre), run.centre), 1.0)

    def measure(run):
        table = measure_fixation(run.tracking.gaze(), battery.presentations(run.log, "stare", "x", "y"), SCREEN)
        return {"stare": run.judge(table)}

    def score(tables):
        return tables["stare"].groupby(battery.PERSON)[["accuracy_deg"]].mean().add_prefix("stare_")

    monkeypatch.setitem(tasks.TASKS, "stare", tasks.Task(stare, "Look at the cross."))
    monkeypatch.setitem(tasks.INSTRUCTIONS, "battery_stare", "Look at the cross.")
    monkeypatch.setattr(battery, "TASKS", (*battery.TASKS, battery.Task("stare", measure, score, {})))
    sat = Sitting(Participant(0, SCREEN)).run(tasks.Plan({"stare": 2}, 1, 0))
    tables = analyze(write_recording(tmp_path / "p1", noisy_samples(sat.truth(), 5), sat.markers)).tables
    assert tables["stare"]["trial"].tolist() == [1, 2]
    assert tables["scores"]["stare_accuracy_deg"][0] < 1
