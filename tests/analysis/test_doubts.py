import pytest

import rtgaze
from tests.analysis.scripted import SIDES, codes, samples_of
from tools.simulate.table_recording import write_recording

MARKERS = [(1, "trial 1 target=left"), (3, "trial 2 target=left"), (5, "trial 3 target=left"), (7, "trial_end")]


def test_someone_elses_gaze_enters_no_table_and_excludes_its_trial(tmp_path):
    samples = samples_of({0: "left", 3.5: "right", 3.8: "left"})
    samples.loc[samples["time"].between(3.5, 3.8), "identity_doubt"] = 2
    samples.loc[samples["time"] > 5, "identity_doubt"] = 1
    analysis = rtgaze.analyze(write_recording(tmp_path / "p1", samples, MARKERS), areas=SIDES)
    assert codes(analysis) == ["", "someone_else", ""]
    assert analysis.tables["fixations"]["x"].max() < 960
    assert rtgaze.read_recording(tmp_path / "p1").samples["raw_x"].max() < 960


@pytest.mark.parametrize(("repeats", "loss"), [(1, 0), (0, 0.2)], ids=["repeated", "dropped"])
def test_repeats_lower_the_rate_as_dropped_frames_do_but_are_no_loss(tmp_path, repeats, loss):
    samples = samples_of({0: "left"}).query("frame % 5 != 3")
    samples = samples.assign(repeats=repeats * (samples["frame"] % 5 == 4))
    tables = rtgaze.analyze(write_recording(tmp_path / "p1", samples, MARKERS), areas=SIDES).tables
    assert tables["recordings"]["rate_hz"].item() == pytest.approx(24, abs=0.3)
    assert [*tables["recordings"]["data_loss"], *tables["trials"]["data_loss"]] == pytest.approx([loss] * 4, abs=0.03)
