"""From the pieces of an online study to its recordings and their analysis."""

import json
import random
from contextlib import closing

import cv2
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.analysis.online import judge_interruptions
from rtgaze.analysis.trials import cut_trials, marked_spans
from rtgaze.core.errors import RtgazeError
from rtgaze.recording.folder import RecordingFolder
from rtgaze.report.methods import methods_paragraph
from rtgaze.web.review import Review
from rtgaze.web.uploads import serve_study
from tools.simulate import clips
from tools.simulate.uploads import demo_frames, demo_target_records, encode, key_of, piece, pieces, put

KEY = key_of(1)
HALVES = [
    {"area": "left", "x": 480, "y": 540, "width": 960, "height": 1080, "picture": "pictures/a%20b.png"},
    {"area": "right", "x": 1440, "y": 540, "width": 960, "height": 1080, "picture": "../../secret.png"},
]


def marker(time_s, text):
    return {"type": "marker", "time": time_s, "text": text}


def interruption(cause, start_s, stop_s=None):
    edges = [(start_s, True)] + [(stop_s, False)] * (stop_s is not None)
    return [{"type": "interruption", "time": time_s, "cause": cause, "on": on} for time_s, on in edges]


def trial(number, start_s, stop_s, target="left"):
    return [
        marker(start_s, f"trial {number} target={target}"),
        {"type": "areas", "time": start_s, "areas": HALVES},
        marker(stop_s, "trial_end"),
        {"type": "data", "time": stop_s, "trial": str(number), "values": {"rt": 100 * number, "correct": True}},
    ]


@pytest.fixture(scope="module")
def blank_frames():
    """Six seconds that are quick to import."""
    return encode([np.full((48, 64, 3), number, np.uint8) for number in range(180)])


def imported(tmp_path, files, **options):
    for name, data in files.items():
        (tmp_path / "uploads" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "uploads" / name).write_bytes(data)
    return rtgaze.import_video(tmp_path / "uploads", tmp_path / "study", process=False, workers=1, **options)


@pytest.mark.slow
def test_an_upload_with_a_restart_repeats_and_a_missing_piece_gives_the_true_looks(tmp_path):
    (tmp_path / "page" / "pictures").mkdir(parents=True)
    (tmp_path / "page" / "index.html").touch()
    cv2.imwrite(str(tmp_path / "page" / "pictures" / "a b.png"), np.zeros((9, 9, 3), np.uint8))
    truth = pd.read_csv(clips.DEMO / "truth.csv")[::3].reset_index()
    end_s, records = len(truth) // 15 / 2, demo_target_records()
    records += [*trial(1, 6.3, 6.7, "right"), *trial(2, 7.35, 7.7), *trial(3, end_s - 1, end_s - 0.5)]
    records += [{"type": "start", "time": 0, "link": {"PROLIFIC_PID": "5f3a"}}]
    causes = {"hidden": "hidden", "fullscreen": "left_full_screen", "zoom": "zoomed", "camera": "camera_lost"}
    for n, cause in enumerate(causes):
        records += [*trial(4 + n, end_s - 0.4 + n / 10, end_s - 0.31 + n / 10)]
        records += interruption(cause, end_s - 0.38 + n / 10, end_s - 0.36 + n / 10)
    made = dict(enumerate(pieces(KEY, demo_frames(), records, participant="=p/1")))
    del made[round(2 * end_s) - 2]
    order = random.Random(0).sample([*made, *made], 2 * len(made))
    for part in (order[:10], order[10:]):
        with serve_study(tmp_path / "page") as address:
            assert {put(address, KEY, number, made[number]) for number in part} <= {200, 201}
    with serve_study(tmp_path / "page") as address:  # someone who left during the instructions
        put(address, key_of(2), 0, pieces(key_of(2), demo_frames()[:30], participant="gone")[0])

    images = tmp_path / "page" / "pictures"
    outcome = rtgaze.import_video(tmp_path / "page-uploads", tmp_path / "study", images=images, workers=1)
    recording = RecordingFolder(outcome.folders[0])
    samples = recording.samples("processed/rtgaze/samples.csv")
    truth = truth.iloc[(30 * samples["time"]).round()].reset_index()
    unseen = (truth["phase"] == "validation") & (truth["event"] == "fixation")
    assert np.nanmedian(clips.SCREEN.angle_deg(samples[["raw_x", "raw_y"]], truth[["x", "y"]])[unseen]) < 2
    assert marked_spans(recording.markers(), "gap") == [(end_s - 1, end_s - 0.5, "missing piece")]

    analysis = rtgaze.analyze(tmp_path / "study", max_missing=0.9, max_error_deg=10, where="correct=true")
    trials, measures = analysis.tables["trials"], analysis.tables["role_measures"]
    assert trials["exclusion_code"].tolist() == ["", "", "data_loss", *causes.values()]
    assert trials["rt"].tolist() == [100 * number for number in range(1, 8)]
    assert (measures.query("role == 'target' and number < 3")["dwell_share"] > 0.6).tolist() == [True, True]
    assert analysis.tables["recordings"]["exclusion_code"].tolist() == ["", "no_gaze"]
    assert analysis.tables["recordings"]["rate_hz"][0] > 25
    assert [area.picture for area in analysis.experiment.displays[recording.folder.name, 1].areas] == ["a b.png", ""]
    assert "Every latency includes that delay" in " ".join(analysis.notes)
    assert "1 ran in a hidden tab" in methods_paragraph(analysis, "rtgaze")
    assert len(analysis.figures()) > 0

    rtgaze.export(recording.folder, tmp_path / "out", format="csv")
    assert recording.manifest.imported.visit.link == {"PROLIFIC_PID": "5f3a"}
    assert "PROLIFIC" not in (tmp_path / "out" / recording.folder.name / "about.json").read_text()
    with closing(Review(tmp_path / "study", None, None, None)) as review:
        shapes = review.moment(recording.folder.name, 195)["shapes"]
        assert [shape["role"] for shape in shapes if shape["kind"] == "Area"] == ["other", "target"]

    whole = pd.DataFrame([{"area": "all", "shape": "rect", "x": 960, "y": 540, "width": 1900, "height": 1000}])
    for page_areas, names in ((None, {"all"}), (True, {"all", "left", "right"})):
        again = rtgaze.analyze(recording.folder, areas=whole, page_areas=page_areas)
        assert set(again.tables["areas"]["area"]) == names


def test_nested_files_and_a_saved_file_give_one_recording_that_is_imported_once(tmp_path, blank_frames):
    made = pieces(KEY, blank_frames, trial(1, 1, 2))
    files = {f"result_1/files/{n}.rtgaze": made[n] for n in range(8)} | {"saved (1).rtgaze": b"".join(made[5:])}
    files |= {"__MACOSX/._0.rtgaze": b"\0", "early.rtgaze": piece(key_of(2), 0), "cut.rtgaze": made[0][:-9]}
    outcome = imported(tmp_path, files)
    (recording,) = map(RecordingFolder, outcome.folders)
    np.testing.assert_allclose(recording.frames()["time"], np.arange(180) / 30, atol=0.001)
    assert recording.markers()[["time", "text"]].to_numpy().tolist() == [[1, "trial 1 target=left"], [2, "trial_end"]]
    assert (recording.remarks("p"), recording.manifest.screen) == ([], clips.SCREEN)
    assert ["cut short" in outcome.notes[0], "before the camera began" in outcome.notes[1]] == [True, True]
    assert "imported before" in repr(imported(tmp_path, {}))
    (single,) = rtgaze.import_video(tmp_path / "uploads/saved (1).rtgaze", tmp_path / "b", process=False).folders
    assert "first 5 pieces" in RecordingFolder(single).remarks("p")[0]
    with pytest.raises(RtgazeError, match="Leave out `screen=`"):
        imported(tmp_path, {}, screen="800x600")


def test_a_lost_log_and_a_closed_tab_are_interruptions(tmp_path, blank_frames):
    records = [marker(0.1, "cross x=9 y=9 duration=0.3"), *interruption("zoom", 1.2, 3.2), *interruption("hidden", 4.2)]
    made = pieces(KEY, blank_frames, [*records, marker(2.9, "cross x=9 y=9 duration=0.5")])
    (folder,) = imported(tmp_path, {f"{n}.rtgaze": made[n] for n in (0, 1, 5, 6, 7, 8, 9)}).folders
    spans = marked_spans(RecordingFolder(folder).markers(), "interruption")
    assert [(round(start, 1), round(stop, 1), cause) for start, stop, cause in spans] == [
        (1.0, 2.5, "upload"),
        (1.0, 3.2, "zoom"),
        (4.2, np.inf, "hidden"),
        (4.9, np.inf, "upload"),
    ]
    assert [round(block[0].start, 1) for block in RecordingFolder(folder).blocks().values()] == [0.1]
    assert "page was closed" in RecordingFolder(folder).remarks("p")[0]
    with pytest.raises(RtgazeError, match="still at work"):
        imported(tmp_path, {"10.rtgaze": made[10]})


def test_lost_markers_never_join_two_trials_however_late_the_next_record_comes(tmp_path, blank_frames):
    made = pieces(KEY, blank_frames, [*trial(1, 0.1, 1.1)[:3], *trial(2, 1.2, 5.2)[:3]])
    (folder,) = imported(tmp_path, {"a.rtgaze": b"".join(made[:2] + made[5:])}).folders
    markers = RecordingFolder(folder).markers()
    assert [each.exclusion_code for each in judge_interruptions(markers, cut_trials(markers, 6))] == ["upload_lost"]


def test_a_pages_nonsense_stays_in_its_own_recording(tmp_path, blank_frames):
    records = [marker(0.1, "=1+1 \ud83d"), marker(0.2, 7), {"type": "later", "time": 0.3}]
    records += [{"type": "data", "time": 0.4, "values": {"=A1": "@x", "trial": "a\0b"}}]
    screen = {"width_px": 800, "height_px": 600, "width_cm": 30, "height_cm": 22, "distance_cm": 3}
    odd = pieces(KEY, blank_frames[:15], records, participant="../" * 20 + "語" * 100, screen=screen)
    noise = piece(key_of(2), 0, [(n / 30, b"noise", True) for n in range(9)])
    with pytest.warns(UserWarning, match="can be decoded"):
        (folder,) = imported(tmp_path, {"a.rtgaze": odd[0], "b.rtgaze": noise}).folders
    recording = RecordingFolder(folder)
    assert list((tmp_path / "study").iterdir()) == [folder]
    assert (recording.markers()["text"].tolist(), recording.manifest.screen.has_geometry) == (["=1+1 ?"], False)
    header, row = (folder / "responses.csv").read_text(encoding="utf-8").splitlines()
    assert (header, row.endswith(",'@x,ab")) == ("participant,trial,time,data_=A1,data_trial", True)
    assert len(json.loads((folder / "manifest.json").read_bytes())["imported"]["notes"]) == 2
