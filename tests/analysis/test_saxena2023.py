"""The public functions, on the data that Saxena et al. 2023 released, give that paper's values."""

import numpy as np
import pandas as pd
import pytest

from rtgaze.analysis.battery import read_reference
from rtgaze.analysis.comparison import paired_tests, repeated_anova
from rtgaze.analysis.fixation import accuracy_deg, measure_fixation
from rtgaze.analysis.free_viewing import gaze_entropy
from rtgaze.analysis.groups import nested_mean, summarize, winsorized_mean
from rtgaze.analysis.pursuit import measure_pursuit
from rtgaze.analysis.saliency import compare_maps
from rtgaze.analysis.zones import classify_zones, measure_zones, score_zones
from rtgaze.core.screen import Box
from rtgaze.events.clustering import cluster_fixations
from rtgaze.procedures.battery.stimuli import RAMP_S

MODELS = ["mpiigaze", "ethxgaze", "faze"]
FU_PER_DEG = 54.05  # the paper's frame units
FRAME_FU = Box(800, 450, 1600, 900)
RADIUS_FU = dict(zip(MODELS, (61, 48, 14), strict=True))
BIN_FU = 54


@pytest.fixture(scope="module")
def read(data):
    return lambda name: pd.read_csv(next((data / "saxena2023").glob(f"{name}.csv*")))


def rounded(by_model, decimals):
    return [round(float(by_model[model]), decimals) for model in MODELS]


def in_degrees(table):
    return table.assign(x=(table["x"] - 800) / FU_PER_DEG, y=(table["y"] - 450) / FU_PER_DEG)


def test_fixation_accuracy_over_targets_trials_and_participants(read):
    medians = read("fixation_medians")
    medians["error"] = accuracy_deg(
        medians[["median_x", "median_y"]].to_numpy() / FU_PER_DEG,
        medians[["target_x", "target_y"]].to_numpy() / FU_PER_DEG,
    )
    scores = nested_mean(medians, ["error"], ["model", "participant"], ["trial"])
    summary = summarize(scores, "error", ["model"]).set_index("model")
    assert rounded(summary["mean"], 3) == [3.700, 3.403, 2.440]
    assert list(summary["q1"][MODELS]) == pytest.approx([2.74, 2.67, 1.86], abs=0.02)
    assert list(summary["q3"][MODELS]) == pytest.approx([4.59, 4.13, 2.90], abs=0.01)


@pytest.fixture(scope="module")
def zone_scores(read):
    medians = read("zone_medians").rename(columns={"median_x": "gaze_x", "median_y": "gaze_y"})
    row, column = np.divmod(medians["zone"] - 1, 4)
    medians = medians.assign(x=400 * column + 200, y=225 * row + 112.5)
    return score_zones(classify_zones(medians, FRAME_FU), ["model", "participant"])


@pytest.mark.parametrize(
    ("grid", "accuracy", "precision"),
    [
        ("4x4", [0.432, 0.464, 0.647], [0.48, 0.53, 0.70]),
        ("2x2", [0.779, 0.797, 0.876], [0.80, 0.83, 0.90]),
        ("2x1", [0.941, 0.961, 0.977], [0.95, 0.96, 0.98]),
        ("1x2", [0.822, 0.831, 0.895], [0.84, 0.86, 0.91]),
    ],
)
def test_zone_accuracy_and_precision(zone_scores, grid, accuracy, precision):
    scores = zone_scores[zone_scores["grid"] == grid]
    assert rounded(summarize(scores, "accuracy", ["model"]).set_index("model")["mean"], 3) == accuracy
    assert rounded(summarize(scores, "precision", ["model"]).set_index("model")["mean"], 2) == precision


@pytest.fixture(scope="module")
def scanpaths(read):
    """Each view's fixations but the first, by model, participant and image."""
    samples = read("free_viewing_samples")
    time_s, points = samples["frame"].to_numpy() / 30, samples[["x", "y"]].to_numpy(float)
    return pd.Series(
        {
            key: cluster_fixations(time_s[rows], points[rows], RADIUS_FU[key[0]]).to_numpy()[1:, 2:4]
            for key, rows in samples.groupby(["model", "participant", "image"]).indices.items()
        }
    )


def over_participants(by_view):
    return by_view.groupby(level=[0, 1]).mean().groupby(level=0).agg(winsorized_mean)


def test_fixations_per_image(scanpaths):
    assert rounded(over_participants(scanpaths.map(len)), 2) == [15.26, 13.58, 12.68]
    assert rounded(over_participants(scanpaths.map(lambda path: len(path[:-1]))), 2) == [14.26, 12.58, 11.68]


def test_entropy(scanpaths):
    frame = Box(*np.divide(FRAME_FU, BIN_FU))
    entropies = scanpaths.map(lambda path: gaze_entropy(path[:-1] / BIN_FU, frame))
    assert rounded(over_participants(entropies), 3) == [0.403, 0.376, 0.347]


def test_heatmaps_against_the_maps_of_judd_et_al(data, scanpaths):
    rows = []
    for (model, image), paths in scanpaths.groupby(level=[0, 2]):
        reference = read_reference(data / f"saxena2023/judd/{image:02d}.jpg")
        box = Box(*np.divide(FRAME_FU.fitted(*reference.shape[::-1]), BIN_FU))
        # The released analysis cuts each fixation down to a whole frame unit, which moves CC by up to 0.0007.
        fixations = (np.trunc(np.vstack([path[:-1] for path in paths])) + 0.5) / BIN_FU
        rows.append({"model": model, **compare_maps(fixations, box, reference)})
    means = pd.DataFrame(rows).groupby("model").mean()
    assert rounded(means["cc"], 3) == [0.458, 0.469, 0.579]
    assert rounded(means["sim"], 3) == [0.367, 0.386, 0.435]


@pytest.mark.parametrize(
    ("measure", "values"),
    [("accuracy_deg", [1.848, 1.638, 1.029]), ("rms_deg", [2.049, 1.901, 0.334]), ("std_deg", [1.853, 1.994, 0.974])],
)
def test_one_fixation_trial(read, measure, values):
    targets, gaze = in_degrees(read("trial_fixation_events")), in_degrees(read("trial_fixation_gaze"))
    means = {model: winsorized_mean(measure_fixation(own, targets)[measure]) for model, own in gaze.groupby("model")}
    assert rounded(means, 3) == values


def test_one_zone_trial(read):
    right = {}
    for model, gaze in read("trial_zone_classification_gaze").groupby("model"):
        zones = classify_zones(measure_zones(gaze, read("trial_zone_classification_events")), FRAME_FU)
        fine = zones[zones["grid"] == "4x4"]
        assert (fine["shown"] == fine["zone"]).all()
        right[model] = fine["correct"].sum()
    assert rounded(right, 0) == [11, 7, 14]


@pytest.mark.parametrize(
    ("measure", "f"),
    [
        ("fixation_accuracy_fu", 13.10),
        ("fixation_rms_fu", 409.33),
        ("fixation_std_fu", 183.89),
        ("zone_accuracy", 34.45),
        ("pursuit_deviation_deg", 9.36),
        ("pursuit_onset_ms", 47.42),
        ("pursuit_duration_ms", 52.12),
    ],
)
def test_repeated_measures_anova_over_models(read, measure, f):
    (row,) = repeated_anova(read("participant_scores"), measure).itertuples()
    assert (round(row.f, 2), row.df1, row.df2, row.n) == (f, 2, 128, 65)


def test_paired_tests_of_accuracy(read):
    pairs = paired_tests(read("participant_scores"), "fixation_accuracy_fu")
    assert sorted(pairs["t"].abs().round(2)) == [0.32, 3.69, 9.79]
    assert set(pairs["df"]) == {64}


@pytest.mark.parametrize(("model", "error_deg"), list(zip(MODELS, (13.39, 9.55, 8.09), strict=True)))
def test_one_real_pursuit_trial_comes_near_the_means_of_the_group(read, model, error_deg):
    """The paper has no values for this trial alone. Its onsets are 0.27 to 0.32 s, and durations 0.54 to 0.59 s."""
    events, gaze = read("trial_smooth_pursuit_events"), in_degrees(read("trial_smooth_pursuit_gaze"))
    ramps = measure_pursuit(gaze[gaze["model"] == model], events.assign(stop=events["start"] + RAMP_S))
    assert ramps["error_deg"].median() == pytest.approx(error_deg, abs=5)
    assert ramps["change_point_onset_s"].count() >= 9
    assert 0.15 < ramps["change_point_onset_s"].median() < 0.45
    assert 0.5 < ramps["duration_s"].median() < 0.65
