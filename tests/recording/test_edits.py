"""Targets and markers may be edited. Measurements may not."""

import pandas as pd
import pytest

import rtgaze
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips

MARKERS = pd.DataFrame({"time": [0.125, 0.5], "text": ["trial 1 condition=größe", "=1+1"]})
SAVED = {
    "in German": {"sep": ";", "decimal": ",", "encoding": "cp1252", "lineterminator": "\r\n"},
    "as Unicode text": {"sep": "\t", "encoding": "utf-16"},
    "with a byte-order mark": {"encoding": "utf-8-sig"},
}


@pytest.fixture
def folder(short_clip, tmp_path):
    targets = pd.DataFrame({"start": [0, 0.25], "stop": [0.25, 0.5], "x": 100.5, "y": [100, 900], "kind": "validation"})
    rtgaze.import_video(short_clip, tmp_path / "p1", targets=targets, markers=MARKERS, screen=clips.SCREEN)
    return tmp_path / "p1"


def append(path, text):
    path.write_bytes(path.read_bytes() + text.encode())


@pytest.mark.parametrize("how", SAVED)
def test_tables_that_a_spreadsheet_saved_again_give_the_same_with_a_note(folder, how):
    blocks = RecordingFolder(folder).blocks()
    for name in ("markers.csv", "targets.csv"):
        pd.read_csv(folder / name).to_csv(folder / name, index=False, **SAVED[how])
    rtgaze.process(folder)
    recording = rtgaze.read_recording(folder)
    assert recording.markers[["time", "text"]].to_numpy().tolist() == MARKERS.to_numpy().tolist()
    assert RecordingFolder(folder).blocks() == blocks
    assert recording.notes[:-1] == [
        f"The {name} of p1 are not as they were recorded. There are now 2." for name in ("targets", "markers")
    ]


def test_an_added_marker_counts_at_once_and_the_analysis_says_so(folder):
    append(folder / "markers.csv", "0.3,,trial 2")
    assert rtgaze.read_recording(folder).trials["start"].tolist() == [0.125, 0.3]
    assert "The markers of p1 are not as they were recorded" in " ".join(rtgaze.analyze(folder).notes)


def test_an_added_target_without_a_block_joins_its_neighbours_or_begins_one(folder):
    append(folder / "targets.csv", "0.6,0.65,9,9,Drift\n0.5,0.6,9,9,validation,\n")
    blocks = RecordingFolder(folder).blocks()
    assert {n: [t.kind for t in targets] for n, targets in blocks.items()} == {1: ["validation"] * 3, 2: ["drift"]}


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("targets.csv", "0.6,0.65,9,9,drift,1", "line 4: block 1 is a validation"),
        ("targets.csv", "0.6,0.65,9000,9,drift,2", "line 4: .* is off the screen"),
        ("markers.csv", "soon,,word", "line 4: time is 'soon'"),
        ("frames.csv", "\n", "only targets.csv and markers.csv may be edited"),
    ],
)
def test_an_edit_that_cannot_be_used_is_refused(folder, name, row, message):
    append(folder / name, row)
    with pytest.raises(rtgaze.RtgazeError, match=message):
        rtgaze.process(folder)
