"""Markers come from other people's programs, so any text may arrive at any time."""

import shutil
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rtgaze import analyze
from rtgaze.core.errors import RtgazeError
from rtgaze.recording.tables import write_table
from tools.simulate.table_recording import AREAS_CSV, four_pictures, noisy_samples, write_recording

WORDS = ["trial", "trial 1", "trial_end", "word", "battery start", "battery end", "battery beep", "battery delay"]
TASKS = [
    f"battery {task} trial=1 item=7 x=5 y=5 width=9 height=9 image=a"
    for task in ("fixation", "zones", "viewing", "pursuit", "blinks")
]
KEYS = ["trial", "item", "x", "width", "image", "condition", "target", "start", "marker_start", "left_s", "reason", "_"]
VALUES = ["", "0", "-1", "2.5", "1e30", "inf", "nan", "top_left", "..", "=1", "$^$"]
PAIRS = st.lists(st.builds("{}={}".format, st.sampled_from(KEYS), st.sampled_from(VALUES)), max_size=2)
TEXTS = st.builds(lambda words, pairs: " ".join([words, *pairs]), st.sampled_from(WORDS + TASKS), PAIRS)
TIMES_S = st.sampled_from([-500, 1, 1 + 1e-9, 500]) | st.floats(0, 7)


@pytest.fixture(scope="module")
def areas(tmp_path_factory):
    (path := tmp_path_factory.mktemp("odd") / "areas.csv").write_text(AREAS_CSV)
    return path


@example([(1, "trial 1 left_s=1"), (2, "battery fixation trial=inf item=7 x=5 y=5"), (3, "battery end")], False)
@settings(max_examples=settings().max_examples // 3)
@given(st.lists(st.tuples(TIMES_S, TEXTS), min_size=2, max_size=8), st.booleans())
def test_any_markers_give_tables_whose_losses_are_shares(areas, markers, calibrated):
    shutil.rmtree(folder := areas.with_name("p1"), ignore_errors=True)
    samples = noisy_samples(four_pictures(2)[0], 5 if calibrated else float("nan"))
    write_recording(folder, samples, [(0, "battery start"), (0, "trial 0"), *markers])
    with suppress(RtgazeError):
        analysis = analyze([folder], areas=areas)
        for name, table in analysis.tables.items():
            write_table(table, folder / f"{name}.out")
            assert "data_loss" not in table or table["data_loss"].dropna().between(0, 1).all()


def test_a_variable_named_reason_is_not_taken_for_that_of_an_exclusion(tmp_path):
    markers = [(1, "trial 1 reason=mine"), (2, "trial 2 reason=mine"), (60, "trial_end")]
    exclusions = analyze([write_recording(tmp_path / "p1", noisy_samples(four_pictures(2)[0], 5), markers)]).tables[
        "exclusions"
    ]
    assert (exclusions["trial"].tolist(), "missing" in exclusions["reason"][0]) == (["2"], True)
