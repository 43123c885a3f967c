"""Verdicts that cover the whole recording, on samples whose expected error is given."""

import numpy as np
import pytest

from rtgaze import analyze
from rtgaze.calibration.expected_error import Cause
from rtgaze.core.check import Check
from rtgaze.recording.layout import TargetRow
from rtgaze.report.methods import verdicts
from tests.analysis.scripted import SIDES, codes, samples_of
from tools.simulate.table_recording import write_recording

TRIALS = {2 + n: f"trial {n + 1} condition={'AB'[n // 4]} target=left" for n in range(8)} | {10: "trial_end"}


def record(folder, late_deg=0.9, drift_deg=None, markers=TRIALS, validated_deg=0.7):
    """From 6 s on, which is condition B, the expected error is `late_deg`. A refused drift check may follow."""
    samples = samples_of({0: "left"}, 12)
    late = samples["time"] > 6
    samples = samples.assign(expected_error_deg=np.where(late, late_deg, 0.9), error_cause=late * int(Cause.PICTURE))
    checks = [Check(block=1, kind="validation", error_deg=validated_deg, raw_std_deg=0.3)]
    targets = [TargetRow(0, 1, 0, 0, "validation", 1)]
    if drift_deg:
        checks.append(Check(block=2, kind="drift", error_deg=drift_deg, refused="too far"))
        targets.append(TargetRow(10.5, 11.5, 0, 0, "drift", 2))
    return write_recording(folder, samples, markers.items(), checks=checks, targets=targets)


@pytest.mark.parametrize(
    ("late_deg", "validated_deg", "excluded"), [(1.9, 0.7, False), (2.4, 0.7, True), (2.4, 2, False), (3.2, 2, True)]
)
def test_trials_with_too_high_an_expected_error_are_excluded_with_the_cause(
    tmp_path, late_deg, validated_deg, excluded
):
    analysis = analyze(record(tmp_path / "p", late_deg, validated_deg=validated_deg), areas=SIDES)
    assert codes(analysis) == [""] * 4 + ["expected_error" * excluded] * 4
    assert analysis.tables["conditions"]["excluded_share"].tolist() == [0, excluded]
    assert any("share of excluded trials differs by condition" in note for note in analysis.notes) == excluded
    (verdict,) = verdicts(analysis)
    assert (verdict.grade == "poor") == ("other light" in verdict.text) == excluded


def test_the_advice_on_areas_and_the_figure_follow_the_expected_error(tmp_path):
    steady, risen = (analyze(record(tmp_path / str(deg), deg), areas=SIDES) for deg in (0.9, 1.9))
    assert "at least 2.3°" in verdicts(steady)[0].text
    assert "at least 3.3°" in verdicts(risen)[0].text
    assert (verdicts(steady)[0].grade, steady.notes) == ("good", [])
    assert risen.tables["quality_over_time"]["expected_error_deg"].iloc[[0, -1]].tolist() == [0.9, 1.9]
    assert "quality-over-time" in risen.figures()


def test_a_refused_drift_check_decides_the_verdict_with_trials_and_without(tmp_path):
    with_trials = analyze(record(tmp_path / "a", drift_deg=5.26), areas=SIDES)
    assert set(codes(with_trials)) == {"failed_check"}
    without = analyze(record(tmp_path / "b", drift_deg=5.26, markers={}))
    for analysis, grade in ((with_trials, "excluded"), (without, "poor")):
        assert verdicts(analysis)[0].grade == grade
        assert "drift check was 5.3° off" in verdicts(analysis)[0].text
