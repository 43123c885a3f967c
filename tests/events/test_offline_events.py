"""The detectors that see a whole trace: clustering, and change points in pursuit and blinks."""

import numpy as np
import pytest
import ruptures
from sklearn.cluster import DBSCAN

from rtgaze.events.blink_change_points import PART_S, find_blinks
from rtgaze.events.change_points import segment_ends
from rtgaze.events.clustering import cluster_fixations, noise_rms
from rtgaze.events.pursuit import pursuit_change_points, smooth
from tools.score.blink_change_points import score, tracked


@pytest.mark.parametrize("seed", range(3))
def test_clusters_are_those_of_dbscan(seed):
    points, frames = np.random.default_rng(seed).normal(size=(120, 2)).cumsum(axis=0), np.arange(120)
    distances = np.linalg.norm(points - points[:, None], axis=2) + 99 * (np.abs(frames - frames[:, None]) > 6)
    labels = DBSCAN(1, min_samples=2, metric="precomputed").fit_predict(distances)
    medians = [np.median(points[labels == label], axis=0) for label in range(labels.max() + 1)]
    assert cluster_fixations(frames / 30, points, 1)[["x", "y"]].to_numpy() == pytest.approx(np.array(medians))


def test_the_noise_estimate_ignores_saccades():
    points = np.random.default_rng(0).normal(0, 0.5, (3000, 2)) + 20 * (np.arange(3000)[:, None] // 30 % 2)
    assert noise_rms(points) == pytest.approx(1, rel=0.06)


def test_pursuit_change_points_are_those_of_dynp():
    time_s = np.arange(50) / 30
    points = 15 * np.clip(time_s - 0.6, 0, 0.6)[:, None] + np.random.default_rng(0).normal(0, 0.5, (50, 2))
    speed = np.linalg.norm(np.diff(smooth(time_s, points, 1 / 3)[1], axis=0), axis=1)
    expected = ruptures.Dynp("rbf", min_size=3, jump=1).fit(speed).predict(2)[:2]
    assert pursuit_change_points(time_s, points) == pytest.approx(time_s[expected])


@pytest.mark.parametrize("min_length", [1, 2, 4])
def test_segments_are_those_of_ruptures(min_length):
    rng = np.random.default_rng(min_length)
    signal = np.repeat(rng.uniform(0, 0.3, 40), rng.integers(4, 20, 40))
    signal += rng.normal(0, 0.015, len(signal))
    expected = ruptures.KernelCPD("rbf", min_size=min_length, params={"gamma": 0.03**-2}).fit(signal).predict(pen=0.8)
    assert segment_ends(signal, min_length, 0.03, 0.8).tolist() == expected


def test_a_long_trace_has_each_blink_once_even_across_its_parts():
    time_s, starts_s = np.arange(3000) / 30, PART_S * np.arange(1, 6) + [-0.5, -0.1, 0, 0.1, 0.5]
    shut = (np.abs(time_s[:, None] - starts_s - 0.1) < 0.11).any(axis=1)
    openness = 0.3 - 0.15 * shut + np.random.default_rng(0).normal(0, 0.004, 3000)
    assert find_blinks(time_s, openness)["start"].tolist() == pytest.approx(starts_s, abs=0.04)


@pytest.mark.parametrize("lowered_s", [0, 3], ids=["noise", "looking down"])
def test_a_trace_without_blinks_has_none(lowered_s):
    time_s = np.arange(400) / 30
    openness = 0.3 - 0.1 * (np.abs(time_s - 5) < lowered_s / 2) + np.random.default_rng(0).normal(0, 0.006, 400)
    assert find_blinks(time_s, openness).empty


def test_real_blinks_are_found_by_both_signals(data):
    frames = tracked(sorted(path.name for path in (data / "blinks").glob("*.mp4"))[5::15])
    for signal in ("ear", "network"):
        scores = score(frames, signal)
        assert scores["found"] >= 8
        assert scores["F1"] > 0.9
