"""Events as users get them: from `process`, and in `analyze`."""

import shutil
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from rtgaze import analyze
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import Detector
from rtgaze.core.targets import Target
from rtgaze.demo import SCREEN, TARGETS, TRUTH
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.offline.process import output_folder
from rtgaze.recording.folder import RecordingFolder
from rtgaze.report.methods import methods_paragraph
from tools.score.event_scores import spans
from tools.simulate import clips
from tools.simulate.clips import process


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The demo's first five targets."""
    folder = tmp_path_factory.mktemp("events")
    video = clips.write_video(folder / "face.mkv", clips.demo_images(1, 170))
    tracker = Tracker(VideoFile(video), SCREEN, recording=RecordingPlan(folder / "out"))
    tracker.play_targets([Target(*row) for row in pd.read_csv(TARGETS)[:5].itertuples(index=False)])
    with tracker:
        tracker.wait()
    return folder / "out"


@pytest.fixture
def recording(recorded, tmp_path):
    return RecordingFolder(shutil.copytree(recorded, tmp_path / "out"))


@pytest.mark.parametrize("detector", get_args(Detector))
def test_each_detector_finds_the_large_saccades_and_the_blink(recording, detector):
    assert process(recording, events=detector).events == detector
    events, truth = pd.read_csv(output_folder(recording) / "events.csv"), pd.read_csv(TRUTH)[:170]
    events["onset"] -= recording.frames()["time"][0]
    assert (events["kind"] == "blink").sum() == len(spans(truth["blink"].to_numpy() == 1)) > 0
    saccades, late_s = events[events["kind"] == "saccade"], []
    for first, end in spans(truth["event"].to_numpy() == "saccade"):
        true_deg = SCREEN.angle_deg(*truth[["x", "y"]].to_numpy()[[first - 1, end]])
        if true_deg > 10 and not truth["blink"][first - 5 : end + 5].any():
            nearest = saccades.loc[(saccades["onset"] - truth["time"][first]).abs().idxmin()]
            late_s.append(abs(nearest["onset"] - (truth["time"][first] - 1 / 60)))
            if detector == "network":
                assert late_s[-1] < 1 / 30
                assert nearest["amplitude_deg"] == pytest.approx(true_deg, rel=0.15)
    assert len(late_s) >= 3
    assert np.median(late_s) < 0.07


def test_the_analysis_takes_the_stored_events_or_a_named_detectors_and_says_which(recording):
    stored = analyze([recording.folder])
    np.testing.assert_array_equal(stored.tables["events"]["onset"], recording.events()["onset"])
    assert "trained on rendered faces alone" in (text := methods_paragraph(stored, "live"))
    assert "nine in ten saccades from" in text

    process(recording, events="siegfried")
    expected = analyze([recording.folder]).tables["events"]
    process(recording)
    named = analyze([recording.folder], events="siegfried")
    pd.testing.assert_frame_equal(named.tables["events"], expected, check_dtype=False)
    assert "Siegfried" in methods_paragraph(named, "rtgaze")


def test_without_video_only_a_detector_on_images_is_refused(recording):
    (recording.folder / "manifest.json").write_text(
        recording.manifest.model_copy(update={"video": "none"}).model_dump_json()
    )
    assert len(analyze([recording.folder], events="idt").tables["events"]) > 5
    with pytest.raises(RtgazeError, match="without video"):
        analyze([recording.folder], events="siegfried")
