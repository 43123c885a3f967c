"""Zones, saliency, pursuit and cued blinks, on gaze whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

from rtgaze.analysis.blinks import measure_blinks
from rtgaze.analysis.free_viewing import gaze_entropy, measure_viewing
from rtgaze.analysis.pursuit import measure_pursuit
from rtgaze.analysis.saliency import auc, compare_maps, heatmap
from rtgaze.analysis.zones import classify_zones, confusion_matrix, score_zones
from rtgaze.core.screen import Box

FRAME = Box(0, 0, 16, 8)
RATES_HZ = [15, 30, 60]


def times(duration_s, rate_hz, seed=0):
    """With jitter, and a frame in twenty dropped."""
    rng = np.random.default_rng(seed)
    time_s = (np.arange(duration_s * rate_hz) + rng.uniform(-0.1, 0.1, duration_s * rate_hz)) / rate_hz
    return time_s[rng.random(len(time_s)) > 0.05]


def test_zones_clip_gaze_beyond_the_frame_and_leave_missing_gaze_out():
    medians = pd.DataFrame(
        [(-6, -3, -99, -99), (6, 3, 6, 1), (2, 3, np.nan, np.nan)], columns=["x", "y", "gaze_x", "gaze_y"]
    )
    zones = classify_zones(medians.assign(who="a"), FRAME)
    scores = score_zones(zones, ["who"]).set_index("grid")
    assert scores["accuracy"].to_dict() == {"4x4": 0.5, "2x2": 1, "2x1": 1, "1x2": 1}
    matrix = confusion_matrix(zones, "4x4")
    assert (matrix.loc[1, 1], matrix.loc[16, 12], matrix.to_numpy().sum()) == (1, 1, 2)


def test_the_heatmap_and_auc_equal_their_textbook_forms():
    rng = np.random.default_rng(0)
    fixations, reference = rng.uniform(-9, 9, (60, 2)), rng.integers(0, 20, (80, 160))
    counts = np.histogram2d(*fixations.T[::-1], reference.shape, [(-4, 4), (-8, 8)])[0]
    assert heatmap(fixations, FRAME, reference.shape) == pytest.approx(gaussian_filter(counts, 10), abs=1e-5)
    assert auc(fixations, FRAME, reference) == pytest.approx(roc_auc_score(counts.ravel() > 0, reference.ravel()))


def test_maps_without_a_fixation_on_the_picture_have_no_score():
    assert np.isnan(list(compare_maps(np.array([[50.0, 0]]), FRAME, np.eye(9)).values())).all()
    assert np.isnan(gaze_entropy(np.empty((0, 2)), FRAME))


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_a_scanpath_loses_its_first_fixation_and_a_view_without_gaze_has_no_count(rate_hz):
    time_s = times(6, rate_hz)
    gaze = pd.DataFrame({"time": time_s, "x": np.where(time_s < 3, 2 * (time_s.clip(0) // 0.5) - 4, np.nan), "y": 0.5})
    views, paths = measure_viewing(gaze, pd.DataFrame({"start": [0, 3.5], "stop": [3, 5.5]}), FRAME, 0.3)
    assert list(paths["x"]) == [-2, 0, 2, 4, 6]
    assert views["fixations"].tolist() == pytest.approx([5, np.nan], nan_ok=True)
    assert views["entropy"][0] == pytest.approx(np.log(5) / np.log(16 * 8))


def pursuing(angle_deg, rate_hz, seed, speed_deg_s=14):
    """The eye sets off 0.15 s after a ramp that starts at 1 s, and is up to speed 0.1 s later."""
    time_s = times(3, rate_hz, seed)
    since_s = np.clip(time_s - 1.15, 0, 0.7)
    along = speed_deg_s * np.where(since_s < 0.1, since_s**2 / 0.2, since_s - 0.05)
    noise = np.random.default_rng(seed).normal(0, 0.2, (2, len(time_s)))
    turn = np.radians(angle_deg)
    return pd.DataFrame({"time": time_s, "x": along * np.cos(turn) + noise[0], "y": noise[1] - along * np.sin(turn)})


def ramp(angle_deg):
    return pd.DataFrame({"start": [1.0], "stop": [1.753], "angle": [angle_deg]})


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_pursuit_is_measured_in_all_twelve_directions(rate_hz):
    ramps = pd.concat(measure_pursuit(pursuing(angle, rate_hz, angle), ramp(angle)) for angle in range(0, 360, 30))
    assert ramps["error_deg"].max() < 3
    assert ramps["onset_s"].count() >= 11
    assert ramps["onset_s"].mean() == pytest.approx(0.15, abs=0.025)
    assert ramps["change_point_onset_s"].mean() == pytest.approx(0.15, abs=0.06)
    assert ramps["duration_s"].mean() == pytest.approx(0.7, abs=0.15)


def test_pursuit_the_wrong_way_has_its_whole_error():
    assert measure_pursuit(pursuing(90, 30, 0), ramp(270))["error_deg"][0] == pytest.approx(180, abs=3)


@pytest.mark.parametrize("fault", ["no pursuit", "a blink at the onset", "no gaze"])
def test_no_onset_is_made_up(fault):
    for seed in range(8):
        gaze = pursuing(0, 30, seed, speed_deg_s=0 if fault == "no pursuit" else 14)
        hidden = {"no pursuit": (0, 0), "a blink at the onset": (1.05, 1.35), "no gaze": (0, 3)}[fault]
        gaze.loc[gaze["time"].between(*hidden), ["x", "y"]] = np.nan
        assert measure_pursuit(gaze, ramp(0))[["onset_s", "change_point_onset_s", "duration_s"]].isna().all(axis=None)


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_blinks_are_paired_with_their_beeps(rate_hz):
    time_s, beeps_s = times(14, rate_hz), np.array([1, 2.5, 4, 5.5])
    starts_s = np.array([0.4, 1.3, 2.8, 3.4, 5.8])  # one before any beep, a second after one, and a beep unanswered
    shut = (np.abs(time_s[:, None] - starts_s - 0.1) < 0.1).any(axis=1)
    openness = np.where(time_s > 8, np.nan, 1 - 0.8 * shut + np.random.default_rng(0).normal(0, 0.01, len(time_s)))
    trials = pd.DataFrame({"start": [0, 9], "stop": [7, 13]})
    counts, blinks = measure_blinks(pd.DataFrame({"time": time_s, "openness": openness}), trials, beeps_s)
    assert counts.loc[0, ["count", "beeps", "answered"]].tolist() == [5, 4, 3]
    assert np.isnan(counts.loc[1, "count"])
    assert blinks["beep"].tolist() == pytest.approx([np.nan, 1, 2, np.nan, 4], nan_ok=True)
    assert blinks["latency_s"].mean() == pytest.approx(0.3, abs=1.2 / rate_hz)
    assert blinks["duration_s"].mean() == pytest.approx(0.2, abs=1 / rate_hz)
