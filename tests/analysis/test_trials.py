import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtgaze.analysis.trials import find_trials
from rtgaze.core.markers import format_marker, parse_marker


def trials_of(*texts):
    return find_trials(pd.DataFrame({"time": map(float, range(len(texts))), "text": texts}), 99.0)


@pytest.mark.parametrize(
    "texts",
    [
        ("trial 7 condition=a", "word", "trial_end"),
        ("Trial 7", "WORD Condition=a", "TRIAL END"),
        ("trial_start 7", "trial 7 word", "trial 7 end condition=a"),
        ("trial 7 start condition=a", " word ", "trial 8"),
        ("trial start 7", 'word condition="a"', "trial_end 7"),
    ],
)
def test_the_usual_spellings_cut_the_same_trial(texts):
    trial = trials_of(*texts)[0]
    assert (trial.name, trial.start, trial.onset("Word"), trial.stop) == ("7", 0, 1, 2)
    assert trial.variables == {"condition": "a"}


def test_markers_outside_a_trial_and_the_trackers_own_belong_to_none():
    first, second = trials_of("word", "trial", '{"why": "a x=1"}', "trial_end", "word b=2", "trials over", "trial")
    assert (first.name, first.variables, math.isnan(first.onset("word"))) == ("1", {}, True)
    assert (second.name, second.start, second.stop) == ("2", 6, 8)  # as long as the first


@given(st.text(st.characters(exclude_characters='"', exclude_categories=["Cs"])))
def test_any_value_survives_a_marker(value):
    assert parse_marker(format_marker("two words", image=value, n=3)) == (["two", "words"], {"image": value, "n": "3"})


def test_a_late_marker_neither_ends_the_next_trial_nor_starts_another():
    texts = ["trial 1", "trial 2", "trial 1 end correct=1", "trial 2 end", "trial 2 rating value=5", "trial 2"]
    trials = find_trials(pd.DataFrame({"time": range(6), "text": texts}), 7)
    assert [(t.name, t.start, t.stop, t.variables) for t in trials] == [
        ("1", 0, 1, {"correct": "1"}),
        ("2", 1, 3, {"value": "5"}),
        ("2", 5, 7, {}),
    ]
