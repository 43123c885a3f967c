import hashlib
import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.targets import Target
from rtgaze.gaze.sampler import Sampler
from rtgaze.live import pipeline
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording.folder import RecordingFolder
from rtgaze.vision.follow import FaceFollower
from tools.simulate import clips
from tools.simulate.clips import process

GAZE = ["x", "y", "raw_x", "raw_y"]
DRIFT_PX = 60


def stalling(function, calls):
    """`function`, but stuck for ten frames on the given calls."""
    count = 0

    def stalled(*arguments):
        nonlocal count
        count += 1
        time.sleep(0.33 if count in calls else 0)
        return function(*arguments)

    return stalled


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The session twice over, so two calibrations, then a drift correction, with each stage falling behind."""
    folder = tmp_path_factory.mktemp("process")
    once = [Target(*row) for row in clips.demo_targets().itertuples(index=False)]
    images = clips.demo_images()
    twice = once + [t._replace(start=t.start + len(images) / 30, stop=t.stop + len(images) / 30) for t in once]
    twice[-3] = twice[-3]._replace(kind="drift", x=twice[-3].x + DRIFT_PX)
    video = clips.write_video(folder / "twice.mkv", images * 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FaceFollower, "follow", stalling(FaceFollower.follow, {125, 290}))
        patch.setattr(pipeline, "observe_face", stalling(pipeline.observe_face, {190, 330}))
        patch.setattr(Sampler, "sample", stalling(Sampler.sample, {220, 350}))
        tracker = Tracker(VideoFile(video), clips.SCREEN, recording=RecordingPlan(folder / "out"))
        tracker.play_targets(twice[:-2])
        with tracker:
            clips.wait_until(lambda: tracker.status().samples > 50)
            tracker.link.pick_face()
            tracker.wait()
    assert tracker.status().dropped == RecordingFolder(folder / "out").manifest.summary.dropped
    return folder / "out"


@pytest.fixture
def recording(recorded, tmp_path):
    return RecordingFolder(shutil.copytree(recorded, tmp_path / "out"))


def processed(recording):
    return pd.read_csv(output_folder(recording) / "samples.csv")


def test_replay_gives_the_live_gaze_and_events_through_drops_and_a_second_calibration(recording):
    frames, live = recording.frames(), recording.samples()
    assert len(frames) == 2 * len(clips.demo_images())
    assert ((frames["followed"] == 0).sum() > 5) and ((frames["followed"] > frames["used"]).sum() > 10)  # noqa: PT018
    assert set(frames["calibration"].dropna()) == {1, 3}
    assert live["x"].notna().sum() > 100

    process(recording, replay=True)
    np.testing.assert_allclose(processed(recording), live, rtol=0, atol=1e-6)
    assert len(recording.events()) > 50
    assert (output_folder(recording) / "events.csv").read_bytes() == (recording.folder / "events.csv").read_bytes()


def test_by_default_every_frame_gets_the_pooled_calibration_and_live_files_stay(recording):
    def hashes():
        return {p.name: hashlib.sha256(p.read_bytes()).digest() for p in recording.folder.glob("*.*")}

    before = hashes()
    result = process(recording)
    assert hashes() == before
    assert result.calibrations_used == [1, 3]
    samples, truth = processed(recording), pd.read_csv(clips.DEMO / "truth.csv")[::3].reset_index()
    assert samples["frame"].tolist() == recording.frames()["frame"].tolist()
    unseen = truth.index[(truth["phase"] == "validation") & (truth["event"] == "fixation")]
    assert (
        np.nanmedian(clips.SCREEN.angle_deg(samples.loc[unseen, ["raw_x", "raw_y"]], truth.loc[unseen, ["x", "y"]]))
        < 1.5
    )

    fitted = rtgaze.Calibration.load(output_folder(recording) / "calibration.npz")
    validated = {(t.x, t.y) for targets in recording.blocks().values() for t in targets if t.kind == "validation"}
    assert len(validated) == 6
    assert not validated & set(map(tuple, fitted.targets_px))
    # The drift dot was said to lie to the right of where it was, so the correction moves later gaze to the right.
    last = unseen[unseen > unseen[-1] - 20]
    moved_px = samples.loc[last + len(truth), "raw_x"].to_numpy() - samples.loc[last, "raw_x"].to_numpy()
    assert np.nanmedian(moved_px) == pytest.approx(DRIFT_PX, abs=45)


def test_one_calibration_can_be_chosen_and_an_unknown_one_is_named(recording):
    with pytest.raises(rtgaze.RtgazeError, match=r"no calibration 2. It has: \[1, 3\]"):
        process(recording, calibrations=[2])
    assert process(recording, calibrations=[3]).calibrations_used == [3]


def test_a_reused_calibration_is_stored_and_needs_no_other_file(recorded, short_clip, tmp_path):
    calibration = rtgaze.Calibration.load(recorded / "calibrations" / "001.npz")
    with Tracker(VideoFile(short_clip), calibration=calibration, recording=RecordingPlan(tmp_path / "out")) as tracker:
        tracker.wait()
    recording = RecordingFolder(tmp_path / "out")
    assert recording.manifest.screen.distance_cm is None
    assert process(recording).calibrations_used == [0]
    expected = rtgaze.track(short_clip, calibration)
    assert expected["x"].notna().sum() > 10
    np.testing.assert_allclose(processed(recording)[GAZE], expected[GAZE], atol=1e-4)


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


DAMAGE = {
    "newer rtgaze": lambda folder: edit_manifest(folder, format=99),
    "other networks": lambda folder: edit_manifest(folder, model_hashes={}),
    "without video": lambda folder: edit_manifest(folder, video="none"),
    "manifest.json is damaged": lambda folder: (folder / "manifest.json").write_text("{"),
    "frames.csv is damaged": lambda folder: (folder / "frames.csv").write_text(""),
    "no file .*video.mkv": lambda folder: (folder / "video.mkv").unlink(),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_recording_that_cannot_be_replayed_says_why(recording, message):
    DAMAGE[message](recording.folder)
    with pytest.raises(rtgaze.RtgazeError, match=message):
        process(RecordingFolder(recording.folder), replay=True)
    assert not (output_folder(recording) / "samples.csv").exists()
