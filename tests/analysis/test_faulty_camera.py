"""One recording of 40 s: whole, then a gap, then a halved rate, then every other frame dropped, for 10 s each."""

import numpy as np
import pandas as pd
import pytest

from rtgaze.analysis.tracking import describe, trackings_of
from rtgaze.analysis.zones import measure_zones
from rtgaze.exchange.bids import regular
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from tools.simulate.table_recording import noisy_samples, write_recording

TICKS = np.r_[0:300, 315:600, 600:900:2, 900:1200]  # black frames begin 0.5 s into the gap


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    samples = noisy_samples(pd.DataFrame({"time": TICKS / 30, "x": 900.0, "y": 500.0}), 5)
    blank = (TICKS >= 300) & (TICKS < 600)
    samples.loc[blank, ["x", "y", "raw_x", "raw_y", "face"]] = [*[np.nan] * 4, 0]
    folder = write_recording(tmp_path_factory.mktemp("faulty") / "p", samples[(TICKS < 900) | (TICKS % 2 == 0)])
    frames = pd.DataFrame(0, samples.index, layout.FrameRow._fields)
    frames = frames.assign(frame=samples["frame"], time=samples["time"], blank=blank.astype(int))
    frames.to_csv(folder / layout.FRAMES, index=False)
    return next(trackings_of(RecordingFolder(folder), "p"))


def test_the_overview_weighs_by_time_and_counts_no_black_frame_as_delivered(source):
    row = describe(source, pd.DataFrame())
    assert row["data_loss"] == pytest.approx(15 / 40, abs=0.005)
    assert row["rate_hz"] == pytest.approx(600 / 30.5, abs=0.1)


def test_a_trial_loses_the_time_of_gaps_and_drops_but_not_of_a_slow_camera(source):
    trials = pd.DataFrame([(5, 15), (15, 25), (21, 29), (31, 39)], columns=["start", "stop"])
    assert measure_zones(source.gaze(), trials)["data_loss"].tolist() == pytest.approx([0.5, 0.5, 0, 0.5], abs=0.01)


@pytest.mark.parametrize("late_s", [0, 0.4 / 30, 0.6 / 30])
@pytest.mark.parametrize("from_s", [0, 17])
def test_the_bids_grid_holds_each_frame_once(source, from_s, late_s):
    samples = source.samples[source.samples["time"] >= from_s]
    time_s = samples["time"] - from_s + late_s * (samples["time"] > 21)
    rate_hz, rows = regular(samples.assign(time=time_s))
    assert rate_hz == 30
    assert rows["frame"].dropna().tolist() == samples["frame"].tolist()
