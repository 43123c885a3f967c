"""A user's first minutes, with an rtgaze that was installed in the environment that RTGAZE_INSTALLED names."""

import os
import re
import subprocess
from pathlib import Path

import pandas as pd
import pylsl
import pytest

from rtgaze.live.outlets import source_id_of

COMMAND = Path(os.environ["RTGAZE_INSTALLED"], "bin", "rtgaze")


@pytest.fixture
def start(tmp_path):
    """Starts the installed command, away from the checkout and without a display."""
    variables = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "PYTHONPATH"}
    return lambda *words: subprocess.Popen(
        [COMMAND, *words], cwd=tmp_path, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(run):
    output, errors = run.communicate()
    assert (run.returncode, errors) == (0, "")
    return output


def test_the_demo_runs_and_its_recording_is_processed_and_exported(start, tmp_path):
    assert float(re.search(r"gaze error: ([\d.]+)° raw", finish(start("demo", "p01")))[1]) < 1.8
    assert "<figcaption>" in (tmp_path / "p01/analysis/report.html").read_text(encoding="utf-8")
    finish(start("process", "p01"))
    finish(start("export", "p01", "tables", "--format", "parquet"))
    (samples,) = (tmp_path / "tables").rglob("*samples.parquet")
    assert pd.read_parquet(samples)["x"].notna().mean() > 0.8


def test_a_plain_inlet_gets_every_sample_of_a_real_video(start, data):
    video = (data / "gaze-video" / "corners.mkv").resolve()
    with start("record", "corners", "--source", video) as run:
        (stream,) = pylsl.resolve_byprop("source_id", source_id_of(str(video)), timeout=60)
        inlet = pylsl.StreamInlet(stream)
        inlet.open_stream(10)
        column = inlet.info().get_channel_labels().index("frame")
        finish(run)
    assert [sample[column] for sample in inlet.pull_chunk()[0]] == list(range(74))
