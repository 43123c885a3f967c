"""The statistics of looks over time, against published values, SciPy and simulated truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy

from rtgaze import RtgazeError
from rtgaze.analysis.looks import bin_samples
from rtgaze.analysis.statistics import cluster_test, first_difference, window_means
from tools.simulate.time_courses import TIME_S, simulate_bins

ABRUPT = 0.3 * (TIME_S > 0.6)


def curves_of(bins):
    shares = bins.assign(share=bins["looks_s"] / bins["valid_s"]).pivot(
        index=["condition", "participant"], columns="time_s"
    )
    return shares["share"].loc["a"].to_numpy(), shares["share"].loc["b"].to_numpy()


def test_the_infants_data_give_eyetrackingrs_exclusions_and_clusters(data):
    samples = pd.read_csv(data / "word-recognition" / "samples.csv.gz")
    samples["time_s"] = samples["time_ms"] / 1000
    samples["named"] = np.where(samples["trial"].str.contains("Spoon|Bottle"), "thing", "animal")
    bins, trials = bin_samples(
        samples, ["animate", "inanimate"], 0.1, (15.5, 21), outside_is_lost=True, max_missing=0.25
    )
    assert (len(trials), (~trials["kept"]).sum()) == (155, 33)
    clusters = cluster_test(bins, "named", ("animal", "thing"), role="animate", threshold=2.056)
    assert clusters[["start_s", "stop_s", "summed_t"]].round(2).to_numpy().tolist() == [
        [16.1, 19.3, 132.30],
        [19.4, 20.8, 42.31],
    ]
    assert clusters["p"][0] < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("between", [False, True], ids=["within", "between"])
def test_without_an_effect_the_cluster_test_rejects_about_one_study_in_twenty(between):
    studies = (simulate_bins(0, seed, 16, 10, between) for seed in range(200))
    rejected = [
        (cluster_test(bins, permutations=200, seed=seed)["p"] < 0.05).any() for seed, bins in enumerate(studies)
    ]
    assert 0.02 <= np.mean(rejected) <= 0.09


@pytest.mark.parametrize("between", [False, True], ids=["within", "between"])
def test_a_clusters_sum_is_that_of_scipys_t_tests_where_bins_are_missing(between):
    bins = simulate_bins(ABRUPT, 1, between=between).sample(frac=0.95, random_state=0)
    test = (lambda *both, **o: scipy.stats.ttest_ind(*both, equal_var=False, **o)) if between else scipy.stats.ttest_rel
    t = test(*curves_of(bins), nan_policy="omit").statistic
    clusters = cluster_test(bins)
    largest = clusters.loc[clusters["summed_t"].idxmax()]
    assert largest["summed_t"] == pytest.approx(t[(largest["start_s"] < TIME_S) & (largest["stop_s"] > TIME_S)].sum())
    assert largest["p"] == 1 / 1001
    assert cluster_test(bins, levels=("b", "a"))["summed_t"].tolist() == pytest.approx(-clusters["summed_t"])
    assert first_difference(bins)["design"] == ("between" if between else "within")


def test_with_few_participants_p_is_exact():
    bins = simulate_bins(0.5 * ABRUPT, 2, participants=6)
    differences, limit, largest = np.subtract(*curves_of(bins)), scipy.stats.t.ppf(0.975, 5), []
    for signs in itertools.product((1, -1), repeat=6):
        t = scipy.stats.ttest_1samp(np.array(signs)[:, None] * differences, 0).statistic
        runs = itertools.groupby(t, lambda value: np.sign(value) * (abs(value) > limit))
        largest.append(max(abs(side * sum(run)) for side, run in runs))
    clusters = cluster_test(bins)
    assert len(clusters) > 1
    assert clusters["p"].tolist() == [np.mean(np.array(largest) > abs(mass) - 1e-9) for mass in clusters["summed_t"]]


def test_the_seed_decides_the_draws():
    bins = simulate_bins(0.25 * ABRUPT, 3)
    first, same, other = (cluster_test(bins, seed=seed)["p"].tolist() for seed in (1, 1, 2))
    assert first == same != other


def test_the_first_difference_is_where_a_clear_effect_begins_and_missing_without_one():
    found = first_difference(simulate_bins(ABRUPT, 0))
    assert found["ci_low_s"] <= found["first_difference_s"] == 0.6 <= found["ci_high_s"] < 0.75
    assert first_difference(simulate_bins(-0.6 * ABRUPT, 0), window_s=(1, 2))["first_difference_s"] == 1
    assert np.isnan(first_difference(simulate_bins(0, 0), min_duration_s=1)["first_difference_s"])


def test_window_means_weigh_trials_and_participants_equally():
    rows = [
        ("p1", 1, 0.1, 1),
        ("p1", 1, 0.2, 1),
        ("p1", 2, 0.1, 0),
        ("p2", 1, 0.1, 0.2),
        ("p3", 1, 0.1, 0.8),
        ("p3", 1, 5, 0),
    ]
    bins = pd.DataFrame(rows, columns=["participant", "trial", "time_s", "proportion"]).assign(condition=np.nan)
    (row,) = window_means(bins, ["condition"], (0, 1)).itertuples()
    interval = scipy.stats.ttest_1samp([0.5, 0.2, 0.8], 0).confidence_interval()
    assert (row.mean, row.ci_low, row.ci_high, row.participants) == pytest.approx((0.5, *interval, 3))


def test_roles_are_compared_per_area():
    one = simulate_bins(0, 0).query("condition == 'a'").assign(role="target", areas=1)
    two = one.assign(role="other", areas=2, looks_s=2 * one["looks_s"])
    assert cluster_test(pd.concat([one, two]), "role").empty


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda bins: bins.drop(columns="participant"), "no column participant"),
        (lambda bins: bins.assign(role=bins["participant"] % 2), "give `role=` one of 0, 1"),
        (lambda bins: bins.assign(model=bins["participant"] % 2), "several models"),
        (lambda bins: bins.assign(condition=bins["participant"] % 3), "Give `levels=` two of"),
        (lambda bins: bins[bins["participant"] < 2], "at least 3 participants, and 2 have both"),
        (lambda bins: bins.assign(time_s=bins["time_s"] ** 2), "even steps"),
    ],
)
def test_a_table_that_has_not_got_two_curves_is_refused(change, message):
    with pytest.raises(RtgazeError, match=message):
        cluster_test(change(simulate_bins(0, 0, 6, 2)))
