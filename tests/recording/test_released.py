"""Recordings that released versions stored still read whole. What is stored is read here without rtgaze.

A later release joins by putting its recordings into a folder `released-COMMIT` of the test data, and adding it below.
"""

import json
import shutil

import av
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.recording.folder import RecordingFolder

RELEASES = {"a4ad7fc": {"format": 1, "recordings": ["live", "no-video", "killed", "imported"]}}


@pytest.fixture(params=[f"{commit}/{name}" for commit, release in RELEASES.items() for name in release["recordings"]])
def folder(request, data):
    return data / f"released-{request.param}"


def results_of(folder):
    return folder / "processed/rtgaze" if (folder / "processed").exists() else folder


def assert_same_table(read, path):
    """Columns may have been added since."""
    stored = pd.read_csv(path)
    pd.testing.assert_frame_equal(read[stored.columns], stored, check_dtype=False, rtol=1e-12, atol=0)


def assert_holds(read, stored):
    """Keys may have been added since."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(read[key], value)
    elif isinstance(stored, list):
        for pair in zip(read, stored, strict=True):
            assert_holds(*pair)
    else:
        assert read == stored


def test_the_tables_are_as_stored(folder):
    recording, files = rtgaze.read_recording(folder), RecordingFolder(folder)
    assert_same_table(recording.samples, results_of(folder) / "samples.csv")
    assert_same_table(recording.events, results_of(folder) / "events.csv")
    assert_same_table(files.frames(), folder / "frames.csv")
    markers = pd.read_csv(folder / "markers.csv").sort_values("time", kind="stable")
    pd.testing.assert_frame_equal(recording.markers, markers.reset_index(drop=True), rtol=1e-12, atol=0)
    targets = [(*target, block) for block, targets in files.blocks().items() for target in targets]
    assert_same_table(
        pd.DataFrame(targets, columns=["start", "stop", "x", "y", "kind", "block"]), folder / "targets.csv"
    )
    assert len(recording.notes) == (folder.name == "killed")


def test_the_manifest_and_the_checks_are_as_stored(folder):
    manifest, files = json.loads((folder / "manifest.json").read_bytes()), RecordingFolder(folder)
    assert manifest["format"] == RELEASES[folder.parent.name.removeprefix("released-")]["format"]
    assert_holds(files.manifest.model_dump(mode="json"), manifest)
    checks = [json.loads(line) for line in (folder / "checks.jsonl").read_bytes().splitlines()]
    for check in checks:
        assert_holds(files.checks()[check["block"]].model_dump(mode="json"), check)
    if results_of(folder) != folder:
        checks = json.loads((results_of(folder) / "processing.json").read_bytes())["checks"]
    assert rtgaze.read_recording(folder).checks["error_deg"].tolist() == [check["error_deg"] for check in checks] != []


def test_the_calibration_is_as_stored(folder):
    (path,) = folder.rglob("*.npz")
    calibration = rtgaze.Calibration.load(path)
    with np.load(path) as stored:
        assert calibration.screen == rtgaze.Screen(**json.loads(stored["header"].item())["screen"])
        for name in ("targets_px", "held_out", "noise_px"):
            np.testing.assert_array_equal(getattr(calibration, name), stored[name])
        for name in stored["records"].dtype.names:
            np.testing.assert_array_equal(calibration.records[name], stored["records"][name])
        for name in filter(lambda name: name.startswith("parameter_"), stored):
            np.testing.assert_array_equal(calibration.parameters[name.removeprefix("parameter_")], stored[name])


def test_every_frame_of_the_video_is_found(folder):
    files = RecordingFolder(folder)
    if files.manifest.video == "none":
        assert not (folder / "video.mkv").exists()
        return
    with av.open(str(folder / "video.mkv")) as container:
        stored_ms = {packet.pts for packet in container.demux() if packet.size} & set(files.frames()["pts_ms"])
    assert [row.pts_ms for row, _ in files.pictures()] == sorted(stored_ms) != []


def test_an_export_and_an_analysis_have_the_stored_values(folder, tmp_path):
    rtgaze.export(folder, tmp_path / "out", format="parquet")
    for name in ("samples", "events"):
        exported = pd.read_parquet(tmp_path / "out" / folder.name / f"{name}.parquet")
        assert_same_table(exported, results_of(folder) / f"{name}.csv")
    assert_same_table(rtgaze.analyze(folder).tables["events"], results_of(folder) / "events.csv")


@pytest.mark.slow
@pytest.mark.parametrize("commit", RELEASES)
def test_an_old_recording_can_be_processed_again(data, tmp_path, commit):
    folder = shutil.copytree(data / f"released-{commit}/live", tmp_path / "p1", copy_function=shutil.copyfile)
    for each in (folder, folder / "calibrations"):
        each.chmod(0o700)
    rtgaze.process(folder)
    assert rtgaze.read_recording(folder).checks.query("kind == 'validation'")["error_deg"].item() < 1.2
    assert_same_table(rtgaze.read_recording(folder, "live").samples, folder / "samples.csv")
