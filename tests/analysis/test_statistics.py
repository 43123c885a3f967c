import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from rtgaze.analysis.battery import group_tables
from rtgaze.analysis.comparison import paired_tests, repeated_anova, task_z_scores
from rtgaze.analysis.groups import winsorized_mean
from rtgaze.core.errors import RtgazeError


@pytest.fixture
def scores():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(8), list("abc")], names=["participant", "model"]).to_frame(index=False)
    worse = table["model"].map({"a": 0, "b": 0.1, "c": 1}) + rng.normal(0, 0.2, 24)
    return table.assign(
        fixation_accuracy_deg=np.exp(worse), zone_accuracy_4x4=0.8 - 0.2 * worse + rng.normal(0, 0.02, 24)
    )


def test_the_winsorized_mean_clips_a_tenth_at_each_end_and_skips_missing_values():
    assert winsorized_mean([-100, *range(1, 9), 100, np.nan]) == np.mean([1, *range(1, 9), 8])
    assert np.isnan(winsorized_mean([np.nan]))


def test_holm_equals_statsmodels(scores):
    pairs = paired_tests(scores, "zone_accuracy_4x4")
    assert pairs["p_holm"].tolist() == pytest.approx(multipletests(pairs["p"], method="holm")[1])


def test_a_participant_who_lacks_a_model_is_left_out_of_the_test(scores):
    (lacking,) = repeated_anova(scores.iloc[1:], "zone_accuracy_4x4").to_dict("records")
    assert lacking == pytest.approx(repeated_anova(scores.iloc[3:], "zone_accuracy_4x4").to_dict("records")[0])
    assert (lacking["n"], lacking["df2"]) == (7, 12)


def test_equal_models_get_no_statistic(scores):
    scores["same"] = scores["participant"] / 7
    assert repeated_anova(scores, "same")["f"].isna().all()
    assert paired_tests(scores, "same")[["t", "p_holm"]].isna().all(axis=None)


def test_too_few_participants_or_repeated_scores_are_refused(scores):
    with pytest.raises(RtgazeError, match="Fewer than 3"):
        repeated_anova(scores.head(6), "zone_accuracy_4x4")
    with pytest.raises(RtgazeError, match="several scores"):
        paired_tests(pd.concat([scores, scores]), "zone_accuracy_4x4")


def test_z_scores_put_the_worst_model_highest_in_every_task(scores):
    z = task_z_scores(scores)
    assert z.groupby("task")["z"].std(ddof=0).tolist() == pytest.approx([1, 1])
    assert set(z.groupby(["task", "model"])["z"].mean().unstack().idxmax(axis=1)) == {"c"}
    p = repeated_anova(z, "z", ["model", "task"]).set_index("effect")["p"]
    assert p["model"] < 0.001
    assert p["task"] > 0.99


def test_scores_of_none_of_the_compared_tasks_are_still_summarised(scores):
    tables = group_tables(scores[["participant", "model"]].assign(blink_ear_count=np.arange(24.0) ** 2))
    assert set(tables["summary"]["measure"]) == set(tables["anova"]["measure"]) == {"blink_ear_count"}
    assert tables["z_scores"].empty
