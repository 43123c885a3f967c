import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.exchange.bids import regular
from rtgaze.exchange.exporting import export
from tools.simulate import clips
from tools.simulate.table_recording import add_model, four_pictures, noisy_samples, write_recording


@pytest.fixture
def study(imported, tmp_path):
    shutil.copytree(imported, tmp_path / "study/zoe")
    truth, markers = four_pictures(2)
    for name, participant, screen in (
        ("a", "Zoe-1", clips.SCREEN),
        ("b", None, Screen(1920, 1080)),
        ("c", "Zoe-1", clips.SCREEN),
        ("d", None, clips.SCREEN),
    ):
        write_recording(
            tmp_path / "study" / name, noisy_samples(truth, 10).drop(range(50, 60)), markers, participant, screen
        )
    return tmp_path / "study"


def test_the_bids_export_passes_the_official_validator_and_holds_no_image(study, tmp_path):
    if not (validator := shutil.which("bids-validator-deno", path=Path(sys.executable).parent)):
        pytest.skip("the BIDS validator is not installed")
    done = clips.run("export", study, out := tmp_path / "bids", "--format", "bids")
    assert done.stderr.splitlines() == [
        f"rtgaze: {study / 'b'} lacks the screen's size or distance, which BIDS needs. Use --format csv."
    ]
    people = pd.read_csv(out / "participants.tsv", sep="\t").to_numpy().tolist()
    assert people == [["sub-Zoe1", "Zoe-1"], ["sub-d", "d"], ["sub-Zoe1x2", "Zoë 1"]]
    assert len(list(out.rglob("sub-Zoe1_task-eyetracking_run-*_physio.tsv.gz"))) == 2
    assert {path.suffix for path in out.rglob("*") if path.is_file()} == {"", ".json", ".tsv", ".gz"}
    variables = os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": str(tmp_path / "deno")}
    checked = subprocess.run([validator, out, "--json"], capture_output=True, text=True, env=variables)
    report = json.loads(checked.stdout)
    assert [issue for issue in report["issues"]["issues"] if issue["severity"] == "error"] == []
    assert report["summary"]["totalFiles"] > 20

    (path,) = out.rglob("sub-Zoe1x2*_physio.tsv.gz")
    columns = json.loads(Path(str(path).replace(".tsv.gz", ".json")).read_text())["Columns"]
    rows, samples = pd.read_csv(path, sep="\t", names=columns), pd.read_csv(study / "zoe/processed/rtgaze/samples.csv")
    np.testing.assert_allclose(rows[["x_coordinate", "y_coordinate"]], samples[["raw_x", "raw_y"]], atol=1e-5)
    messages = pd.read_csv(next(out.rglob("sub-Zoe1x2*_events.tsv")), sep="\t")["message"]
    assert messages.tolist()[1:] == ["trial 1", "'=1+1", 'a "b" c']


def test_regular_rows_leave_dropped_frames_missing():
    time_s = np.delete(np.arange(90) / 30 + np.r_[0, np.random.default_rng(0).uniform(-0.004, 0.004, 89)], [40, 41])
    rate_hz, rows = regular(pd.DataFrame({"time": time_s, "blink": 0}))
    assert rate_hz == pytest.approx(30, abs=0.1)
    assert np.flatnonzero(rows["time"].isna()).tolist() == [40, 41]


@pytest.mark.parametrize(("format", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_tables_come_in_pixels_or_true_degrees(imported, tmp_path, format, read):
    samples = pd.read_csv(imported / "processed/rtgaze/samples.csv")
    for units, expected in (("px", samples[["x", "y"]]), ("deg", clips.SCREEN.to_deg(samples[["x", "y"]]))):
        export([imported], tmp_path / units, format=format, units=units)
        np.testing.assert_allclose(read(tmp_path / units / f"out/samples.{format}")[["x", "y"]], expected)
    assert read(tmp_path / f"deg/out/events.{format}")["x"].abs().max() < 30
    assert read(tmp_path / f"deg/out/markers.{format}")["text"][1] == ("'=1+1" if format == "csv" else "=1+1")


def test_pymovements_loads_the_samples(imported, tmp_path):
    pymovements = pytest.importorskip("pymovements")
    export([imported], tmp_path / "csv", format="csv")
    path = tmp_path / "csv/out/samples.csv"
    experiment = pymovements.Experiment(1920, 1080, 53, 30, 60, "upper left", 30)
    gaze = pymovements.gaze.from_csv(path, experiment, time_column="time", time_unit="s", pixel_columns=["x", "y"])
    gaze.pix2deg()
    theirs = np.array(gaze.samples["position"].to_list(), float)
    np.testing.assert_allclose(theirs, clips.SCREEN.to_deg(pd.read_csv(path)[["x", "y"]]), atol=0.02)


def test_what_cannot_be_exported_is_listed_and_nothing_is_overwritten(study, tmp_path):
    samples = pd.read_csv(study / "a/samples.csv")
    add_model(study / "a", "one", samples)
    add_model(study / "a", "two", samples)
    with pytest.warns(UserWarning, match="one of one, two|no degrees"):
        outcome = export(study, tmp_path / "out", format="csv", units="deg")
    failures = list(outcome.failures.values())
    assert (len(outcome.folders), "one of one, two" in failures[0], "no degrees" in failures[1]) == (3, True, True)
    with pytest.raises(RtgazeError, match="never overwrites"):
        export([study / "a"], tmp_path / "out", format="csv", model="one")
