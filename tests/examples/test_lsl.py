import os
import subprocess
import sys
import time
from itertools import islice

import numpy as np
import pandas as pd
import pylsl
import pytest
import pyxdf

from rtgaze.capture.video_file import VideoFile
from rtgaze.core.sample import Sample
from rtgaze.live.tracker import Tracker
from tests.examples.xdf import saving_xdf
from tools.simulate import clips
from tools.simulate.desk import EXAMPLES

EEG_HZ = 250


def test_the_inlet_example_prints_the_named_trackers_samples(clip):
    running = Tracker(VideoFile(clip))
    command = [sys.executable, EXAMPLES / "lsl_inlet.py", running.source_id]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        running._outlets.wait_for_inlet(60)
        with running:
            lines = [line.split() for line in islice(example.stdout, 5)]
        example.kill()
    assert len(lines) == 5
    for time_s, _, _, frame, *_ in lines:
        assert float(time_s) == pytest.approx(running.start_time + int(frame) / 30, abs=0.01)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """An XDF file of gaze, from a video with gaps, and of an EEG that counts its samples; and the samples sent."""
    folder = tmp_path_factory.mktemp("xdf")
    numbers = [number for number in range(100) if number % 17 and not 40 <= number < 55]
    times_ms = [round(number * 1000 / 30) for number in numbers]
    video = clips.write_video(folder / "gaps.mkv", clips.demo_images()[: len(numbers)], times_ms=times_ms)
    running, sent = Tracker(VideoFile(video)), []
    running.subscribe(Sample, sent.append)
    eeg_id = f"eeg-{os.getpid()}"
    eeg = pylsl.StreamOutlet(pylsl.StreamInfo("EEG", "EEG", 1, EEG_HZ, "double64", eeg_id))
    with saving_xdf(folder / "both.xdf", [running.source_id, eeg_id]), running:
        running.wait()
        for count in range(3 * EEG_HZ):
            eeg.push_sample([count], running.start_time + count / EEG_HZ)
        time.sleep(1)  # for the recorder to fetch them
    return folder / "both.xdf", pd.DataFrame(sent), running.start_time


def worst_error_s(path, sent):
    (stream,), _ = pyxdf.load_xdf(path, select_streams=[{"name": "rtgaze"}])
    assert len(stream["time_stamps"]) > 30
    captured_s = sent.set_index("frame").loc[stream["time_series"][:, 1], "time"]
    assert captured_s.diff().max() > 0.5
    return np.abs(stream["time_stamps"] - captured_s).max()


def test_pyxdf_keeps_the_capture_times_across_dropped_frames(saved, tmp_path):
    path, sent, _ = saved
    print(f"The worst error is {1000 * worst_error_s(path, sent):.3f} ms.")
    assert worst_error_s(path, sent) < 0.001
    # Without the header's word, pyxdf would straighten them.
    (tmp_path / "plain.xdf").write_bytes(path.read_bytes().replace(b"can_drop_samples", b"xxx_xxxx_xxxxxxx"))
    assert worst_error_s(tmp_path / "plain.xdf", sent) > 0.1


def test_the_alignment_example_gives_each_eeg_sample_its_frame_and_none_in_a_gap(saved, tmp_path):
    path, sent, start_s = saved
    subprocess.run([sys.executable, EXAMPLES / "align_xdf.py", path, "EEG", tmp_path / "out.csv"], check=True)
    table = pd.read_csv(tmp_path / "out.csv")
    away_s = np.abs((start_s + table["channel_0"].to_numpy() / EEG_HZ)[:, None] - sent["time"].to_numpy())
    near, far = away_s.min(axis=1) < 0.015, away_s.min(axis=1) > 0.04
    assert min(near.sum(), far.sum()) > 80
    assert table["frame"][near].tolist() == sent["frame"].to_numpy()[away_s.argmin(axis=1)][near].tolist()
    assert table["frame"][far].isna().all()
