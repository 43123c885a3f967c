import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pylsl
import pytest

from rtgaze.demo import SCREEN, TRUTH, VIDEO
from rtgaze.demo.view import score
from rtgaze.live.outlets import source_id_of
from rtgaze.recording.folder import RecordingFolder
from tests import manual


@pytest.mark.slow
def test_the_demo_publishes_records_scores_itself_and_reports_without_a_display(tmp_path):
    (tmp_path / "rtgaze-demo").mkdir()
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    variables = headless | {"SDL_VIDEODRIVER": "dummy", "PYTHONUTF8": "1"}
    (written,) = manual.taken_by(__file__)
    command = [sys.executable, "-m", *written.split()]
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=-1, stderr=-1, encoding="utf-8") as run:
        streams = pylsl.resolve_byprop("source_id", source_id_of(str(VIDEO.resolve())), timeout=60)
        sent, _ = pylsl.StreamInlet(streams[0]).pull_sample(timeout=60)
        output, errors = run.communicate(timeout=200)
    assert (run.returncode, errors) == (0, "")
    assert "synthetic" in output
    assert float(re.search(r"gaze error: ([\d.]+)° raw", output)[1]) < 1.8
    assert "blinks: 5 of 5 found, 0 false" in output

    recording = RecordingFolder(tmp_path / "rtgaze-demo-2")
    assert recording.manifest.labels.participant == "synthetic"
    assert len(recording.frames()) == len(pd.read_csv(TRUTH))
    assert len(sent) == len(recording.samples().columns)

    assert output.splitlines()[-1] == f"The report is {Path('rtgaze-demo-2/analysis/report.html')}"
    page = (recording.folder / "analysis" / "report.html").read_text(encoding="utf-8")
    captions = re.findall(r"<figcaption>(.*?)</", page)
    words = ("Quality over time", "Validation", "gaze", "blink")
    assert [word in caption for word, caption in zip(words, captions, strict=True)] == [True] * 4
    assert "synthetic" in page
    (row,) = pd.read_csv(recording.folder / "analysis" / "recordings.csv").itertuples()
    assert row.accuracy_deg == pytest.approx(recording.checks()[2].error_deg, abs=1e-5)


@pytest.fixture
def truth():
    return pd.read_csv(TRUTH)


def perfect(truth):
    return truth[["frame", "x", "y", "blink"]].assign(raw_x=truth["x"], raw_y=truth["y"])


def test_the_score_counts_only_calibrated_fixations(truth):
    samples = perfect(truth)
    samples["raw_x"] += 40
    samples.loc[truth["phase"] != "validation", ["x", "y", "raw_x", "raw_y"]] = np.nan
    scored = score(samples, truth)
    assert scored.frames == ((truth["phase"] == "validation") & (truth["event"] == "fixation")).sum()
    assert scored.error_deg == pytest.approx(0, abs=1e-6)
    assert scored.raw_error_deg == pytest.approx(SCREEN.angle_deg((960, 540), (1000, 540)), rel=0.1)


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (lambda samples: samples, (5, 5, 0)),
        (lambda samples: samples[samples["frame"] % 3 != 0], (5, 5, 0)),
        (lambda samples: samples.assign(blink=1), (5, 1, 0)),
        (lambda samples: samples.assign(blink=(samples["frame"] == 3).astype(int)), (5, 0, 1)),
        (lambda samples: samples[:150], (1, 1, 0)),
        (lambda samples: samples[:0], (0, 0, 0)),
    ],
    ids=["perfect", "dropped frames", "stuck on", "one false", "stopped early", "no samples"],
)
def test_blinks_are_matched_one_to_one(truth, change, counts):
    assert score(change(perfect(truth)), truth)[3:] == counts
