"""Several clips of one participant, and a calibration that was made earlier."""

import base64
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.analysis.choices import HandExclusions
from rtgaze.analysis.trials import cut_trials, marked_spans
from rtgaze.core.errors import RtgazeError
from rtgaze.exchange.clips import Import
from rtgaze.exchange.video_table import read_imports
from rtgaze.recording.folder import RecordingFolder
from tools.simulate import clips
from tools.simulate.clips import SCREEN

RAW = ["raw_x", "raw_y"]
RIGHT, LEFT = slice(189, 201), slice(220, 231)  # frames of the demo in which the eyes rest on that side


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A second of video that is quick to import."""
    path = tmp_path_factory.mktemp("tiny") / "clip.webm"
    return clips.write_video(path, [np.full((48, 64, 3), n, np.uint8) for n in range(30)], "libvpx")


def only_recording(source, out, **options):
    (folder,) = rtgaze.import_video(source, out, process=False, **options).folders
    return RecordingFolder(folder)


def trials_of(recording):
    return cut_trials(recording.markers(), 99, notes=[]).round(2)


def test_clips_share_the_first_ones_calibration_and_each_is_a_trial(imported, tmp_path):
    images, targets = clips.demo_images(), clips.demo_targets().query("kind != 'validation'")
    clips.write_video(tmp_path / "dots.mkv", images[: round(30 * targets["stop"].max())])
    clips.write_video(tmp_path / "a.webm", images[RIGHT], "libvpx", deadline="realtime")
    clips.write_video(tmp_path / "b.mp4", images[LEFT])
    (tmp_path / "empty.webm").touch()
    rows = ["video,participant,trial,target", "dots.mkv,p1", "a.webm,p1,1,right", "empty.webm,p1,2", "b.mp4,p1,3,left"]
    (tmp_path / "clips.csv").write_text("\n".join(rows))
    outcome = rtgaze.import_video(tmp_path / "clips.csv", tmp_path / "study", targets=targets, screen=SCREEN)
    assert "empty.webm cannot be decoded" in repr(outcome)
    gaze = rtgaze.read_recording(outcome.folders[0]).samples[RAW][-23:].to_numpy()
    whole = rtgaze.read_recording(imported).samples[RAW].to_numpy()
    assert np.nanmedian(SCREEN.angle_deg(gaze, np.r_[whole[RIGHT], whole[LEFT]])) < 1.5
    halves = pd.DataFrame({"area": ["left", "right"], "shape": "rect", "x": [480, 1440], "y": 540})
    analysis = rtgaze.analyze(tmp_path / "study", areas=halves.assign(width=960, height=1080), max_missing=0.9)
    looks = analysis.kept("role_measures", "rtgaze").query("role == 'target'")
    assert (looks["trial"].tolist(), looks["dwell_share"].min() > 0.6) == (["1", "3"], True)


def test_an_earlier_calibration_brings_its_screen_and_gives_the_same_gaze(imported, tmp_path, tiny):
    calibration = imported / "processed/rtgaze/calibration.npz"
    video = clips.write_video(tmp_path / "later.mkv", clips.demo_images()[RIGHT])
    rtgaze.import_video(video, tmp_path / "out", calibration=calibration)
    later, whole = (rtgaze.read_recording(folder) for folder in (tmp_path / "out", imported))
    assert later.screen == SCREEN.without_distance()
    assert np.nanmedian(SCREEN.angle_deg(later.samples[RAW], whole.samples[RAW][RIGHT])) < 1.5
    for source, options, message in (
        (video, {"screen": "800x600"}, "made for a screen of 1920x1080"),
        (tiny, {}, "64x48"),
        (pd.DataFrame({"video": video, "participant": [1, 2]}), {}, "holds for one person"),
    ):
        with pytest.raises(RtgazeError, match=message):
            rtgaze.import_video(source, tmp_path / "refused", calibration=calibration, **options)


def test_clips_on_the_logs_clock_keep_their_pauses_and_share_one_log(tiny, tmp_path):
    pd.DataFrame({"time": [100.2, 100.9, 105.1], "text": ["trial 1", "trial_end", "trial 2"]}).to_csv(
        tmp_path / "m.csv"
    )
    table = pd.DataFrame({"video": [tiny, shutil.copy(tiny, tmp_path)], "participant": 1, "start_s": [100, 105]})
    recording = only_recording(table, tmp_path / "study", markers=tmp_path / "m.csv")
    assert (recording.manifest.video, recording.manifest.camera.fps) == ("kept", pytest.approx(30, abs=0.1))
    assert [row.time for row, _ in recording.pictures()][29:31] == pytest.approx([29 / 30, 5], abs=0.001)
    assert trials_of(recording)["start"].tolist() == [0.2, 5.1]
    assert marked_spans(recording.markers(), "gap") == [(pytest.approx(1, abs=0.01), 5, "between clips")]
    for change, message in (
        ({"start_s": [100, 100.5]}, "before the clip before it ends"),
        ({"start_s": [100, None]}, "for all of"),
        ({"mirrored": ["no", "yes"]}, "share their mirrored"),
        ({"video": tiny}, "an earlier row"),
    ):
        with pytest.raises(RtgazeError, match=message):
            only_recording(table.assign(**change), tmp_path / "refused")


def test_a_table_from_a_german_mac_gives_one_participant_and_plain_numbers(tmp_path):
    rows = ["video;participant;trial;rating", "a.webm;Zoe\u0308;1;2,5", "b.webm;Zo\u00eb;2;1.250,75"]
    (tmp_path / "clips.csv").write_text("\n".join(rows), encoding="utf-8")
    (job,) = read_imports(tmp_path / "clips.csv", Import(tmp_path, tmp_path), (None, None, None))
    assert (job.out.name, job.trial, job.later[0].trial) == ("Zoë", 'trial 1 rating="2.5"', 'trial 2 rating="1250.75"')
    assert HandExclusions(pd.DataFrame({"participant": ["Zoe\u0308"]})).judge({"participant": job.labels.participant})


def test_lookits_files_need_no_table(tiny, tmp_path):
    study, response = "0574c4e1-2d0a-444d-9225-082d58d7ad7e", "a9f3c2d1-5b6e-4f70-8c91-d2e3f4a5b6c7"
    frames = {"consent-videoStream": "1-video-consent", "videoStream": "multiframe-10-test_left"}.items()
    for n, (prefix, frame) in enumerate([("videoStream", "3-calibration"), ("videoStream", "9-warm-up"), *frames]):
        shutil.copy(tiny, tmp_path / f"{prefix}_{study}_{frame}_{response}_{1700000000000 + 9000 * n}_{900 - n}.webm")
    (tmp_path / "dots.csv").write_text("start,stop,x,y\n0.1,0.9,960,540\n")
    (tmp_path / "word.csv").write_text("time,text\n0.5,word\n")
    tables = {"targets": tmp_path / "dots.csv", "markers": tmp_path / "word.csv"}
    recording = only_recording(tmp_path, tmp_path / "study", screen=SCREEN, **tables)
    trials = cut_trials(recording.markers(), 99, "word").round(2)
    assert (recording.manifest.labels.participant, len(recording.frames())) == (response, 90)
    assert trials[["trial", "frame", "start", "onset", "stop"]].to_numpy().tolist() == [
        ["9", "warm-up", 1.97, 2.47, 2.97],
        ["10", "test_left", 3.93, 4.43, 4.93],
    ]
    assert [target.start for block in recording.blocks().values() for target in block] == [0.1]


def test_jspsychs_data_give_a_trial_for_each_video(tiny, tmp_path):
    video = {"record_video_data": base64.b64encode(tiny.read_bytes()).decode(), "stimulus": "<p>"}
    data = [{"trial_index": 0}, {"trial_index": 1, "condition": 'a "b" c=d', "correct": True, **video}]
    (tmp_path / "p1.json").write_text(json.dumps([*data, {"trial_index": 4, "rt": 512, "response": None, **video}]))
    recording = only_recording(tmp_path / "p1.json", tmp_path / "p1")
    assert trials_of(recording)[["trial", "condition", "correct", "rt"]].to_numpy().tolist() == [
        ["1", "a 'b' c=d", "true", ""],
        ["4", "", "", "512"],
    ]
    assert [path.name for path in recording.folder.rglob("*") if path.suffix in (".webm", "")] == []
    (tmp_path / "p2.json").write_text("[1]")
    with pytest.raises(RtgazeError, match="cannot be read as jsPsych's data"):
        only_recording(tmp_path / "p2.json", tmp_path / "p2")
