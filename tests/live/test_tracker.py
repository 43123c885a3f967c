import json
import os

import numpy as np
import pylsl
import pytest

from rtgaze.capture.video_file import VideoFile
from rtgaze.core.sample import Sample
from rtgaze.gaze.sampler import Sampler
from rtgaze.live import pipeline, tracker
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.video import VideoWriter
from rtgaze.vision.follow import FaceFollower
from tools.simulate import clips


def test_the_stream_describes_itself_as_xdf_asks_and_is_stamped_at_capture(short_clip):
    running = Tracker(VideoFile(short_clip), clips.SCREEN)
    inlet = clips.open_inlet(short_clip)  # before the first frame
    info = inlet.info()
    with running:
        received = [inlet.pull_sample(10) for _ in range(3)]
    assert (info.name(), info.type(), info.nominal_srate()) == ("rtgaze", "Gaze", 30)
    assert info.get_channel_labels() == list(Sample._fields)
    assert info.get_channel_types()[2:4] == ["ScreenX", "ScreenY"]
    timing = info.desc().child("synchronization")
    said = [timing.child_value(name) for name in ("can_drop_samples", "timestamps", "camera_delay")]
    assert said == ["true", "file", "not measured"]
    assert short_clip.name not in info.as_xml()
    for values, stamp in received:
        assert stamp == values[0] == pytest.approx(running.start_time + values[1] / 30, abs=1e-3)


STAGES = {
    "detect": (FaceFollower, "follow"),
    "infer": (pipeline, "observe_face"),
    "filter": (Sampler, "sample"),
    "recorder": (VideoWriter, "write_packet"),
}


@pytest.mark.parametrize(("owner", "name"), STAGES.values(), ids=STAGES)
def test_a_fault_in_any_thread_ends_the_run_with_its_message(clip, tmp_path, monkeypatch, owner, name):
    def fail(*arguments):
        raise RuntimeError("the stage broke")

    monkeypatch.setattr(owner, name, fail)
    monkeypatch.setattr(tracker, "INLET_WAIT_S", 0)
    running = Tracker(VideoFile(clip), recording=RecordingPlan(tmp_path / "out"))
    with pytest.raises(RuntimeError, match="the stage broke"), running:
        running.wait()
    summary = RecordingFolder(tmp_path / "out").manifest.summary
    assert summary.fault == "the stage broke"
    assert summary.frames < 100


def test_named_marker_streams_are_stored_with_their_own_times_and_as_text(short_clip, tmp_path):
    name = f"Anne's task {os.getpid()}"
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    texts = ["trial 1", '=HYPERLINK("x")', "two\nlines, ünï", "-3", "'", "", "NA"]
    plan = RecordingPlan(tmp_path / "out", marker_streams=[name])
    with Tracker(VideoFile(short_clip), recording=plan) as running:
        sent = pylsl.local_clock() - 1 + np.arange(len(texts)) / 100
        for text, stamp in zip(texts, sent, strict=True):
            outlet.push_sample([text], stamp)
        running.wait()
    markers = RecordingFolder(plan.folder).markers()
    assert markers["text"].tolist() == texts
    assert set(markers["stream"]) == {name}
    np.testing.assert_allclose(markers["time"], sent, atol=2e-3)
    assert "'=HYPERLINK" in (plan.folder / "markers.csv").read_text(encoding="utf-8")


def test_the_recording_notes_that_others_were_seen(tmp_path):
    two = [np.hstack([image[60:420, 190:510]] * 2) for image in clips.demo_images()[:5]]
    video = clips.write_video(tmp_path / "two.mkv", two)
    with Tracker(VideoFile(video), recording=RecordingPlan(tmp_path / "out")) as running:
        running.wait()
    recording = RecordingFolder(tmp_path / "out")
    assert recording.manifest.other_faces_seen
    assert [json.loads(text) for text in recording.markers()["text"]] == [{"event": "other faces seen"}]
