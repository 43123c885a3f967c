import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtgaze.gaze.kalman import GazeFilter, transition_matrix
from tools.score.kalman import filter_trace, load_traces, score
from tools.score.kalman_reference import filter_with_filterpy


def uneven_times(rng, rate_hz, duration_s):
    return np.cumsum(rng.uniform(0.5, 1.5, int(rate_hz * duration_s))) / rate_hz


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=0))


def settled_filter():
    gaze_filter = GazeFilter((1.0, 1.0))
    for frame in range(31):
        gaze_filter.update(frame / 30, 0.0, 0.0)
    return gaze_filter


@pytest.mark.parametrize("noise_deg", [(1.0, 1.0), (0.3, 2.0)])
def test_matches_filterpy_through_fixations_saccades_and_pursuit(noise_deg):
    rng = np.random.default_rng(0)
    time_s = uneven_times(rng, 30, 6)
    clean = rng.uniform(-12, 12, (20, 2))[(np.minimum(time_s, 3) / 0.4).astype(int)]
    clean += np.outer(np.maximum(time_s - 3, 0), [8, -3])
    raw = clean + rng.normal(0, noise_deg, clean.shape)
    np.testing.assert_allclose(
        filter_trace(time_s, raw, noise_deg),
        filter_with_filterpy(time_s, raw, noise_deg),
        atol=1e-8,
    )


def test_meets_its_goals_on_real_eye_movements(data):
    scores = score(load_traces(data), noise_deg=1.0, seed=0)
    assert scores.smoothing >= 3.5
    assert scores.on_time >= 0.97
    assert scores.error_ratio <= 0.68
    assert scores.pursuit_error_ratio <= 0.6


@pytest.mark.parametrize("rate_hz", [10, 30, 60])
@pytest.mark.parametrize("noise_deg", [0.1, 1.0, 3.0])
@pytest.mark.parametrize("speed_deg_s", [0, 10], ids=["fixation", "pursuit"])
def test_lowers_the_error_at_any_rate_and_noise(rate_hz, noise_deg, speed_deg_s):
    rng = np.random.default_rng(1)
    time_s = uneven_times(rng, rate_hz, 30)
    clean = np.outer(time_s, [speed_deg_s, 0])
    raw = clean + rng.normal(0, noise_deg, clean.shape)
    filtered = filter_trace(time_s, raw, (noise_deg, noise_deg))
    assert rms((filtered - clean).ravel()) < 0.9 * rms((raw - clean).ravel())


@pytest.mark.parametrize("noise_deg", [0.1, 1.0, 3.0])
def test_jumps_with_a_saccade_in_the_same_frame(noise_deg):
    time_s = np.arange(40) / 30
    clean = np.outer(time_s >= 1, [20.0, 0.0])
    filtered = filter_trace(time_s, clean, (noise_deg, noise_deg))
    assert filtered[30, 0] > 15
    assert filtered[:, 0].max() < 20.5


def test_steady_pursuit_does_not_trail():
    time_s = uneven_times(np.random.default_rng(2), 30, 3)
    clean = np.outer(time_s, [10.0, -5.0])
    np.testing.assert_allclose(filter_trace(time_s, clean, (1, 1))[-20:], clean[-20:], atol=0.1)


def test_the_noisier_axis_is_trusted_less():
    gaze_filter = GazeFilter((0.1, 3.0))
    for frame in range(30):
        gaze_filter.update(frame / 30, 0.0, 0.0)
    x, y = gaze_filter.update(1.0, 0.2, 0.2)
    assert x > 2 * y > 0


@pytest.mark.parametrize("sample", [(1.02, math.nan, 0.0), (1.02, 0.0, math.inf), (math.nan, 0.0, 0.0)])
def test_a_gap_gives_nan_and_leaves_no_trace(sample):
    gaze_filter = settled_filter()
    assert np.isnan(gaze_filter.update(*sample)).all()
    assert gaze_filter.update(1.1, 1.0, 1.0) == settled_filter().update(1.1, 1.0, 1.0)


@pytest.mark.parametrize(
    "sample",
    [(5.0, 1.0, 1.0), (0.5, 1.0, 1.0), (1.03, 1e200, 1.0)],
    ids=["long gap", "time goes back", "impossible jump"],
)
def test_starts_afresh(sample):
    assert settled_filter().update(*sample) == sample[1:]


def test_a_repeated_time_still_smooths_and_still_jumps():
    assert 0 < settled_filter().update(1.0, 1.0, 0.0)[0] < 0.3
    assert settled_filter().update(1.0, 15.0, 0.0)[0] > 14


@pytest.mark.parametrize("noise_deg", [(0, 1), (1, -1), (math.nan, 1), (1, math.inf), (1,)])
def test_refuses_noise_that_is_not_two_positive_numbers(noise_deg):
    with pytest.raises(ValueError, match="noise_deg"):
        GazeFilter(noise_deg)


@pytest.mark.parametrize("step_s", [0.001, 0.033, 0.5])
def test_transition_chances_sum_to_one(step_s):
    np.testing.assert_allclose(np.sum(transition_matrix(step_s), axis=1), 1)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.floats(1e-3, 30),
    st.lists(st.tuples(st.floats(-0.1, 0.6), st.floats(-1e3, 1e3), st.floats(-90, 90)), min_size=1),
)
def test_finite_samples_give_finite_output(noise_deg, rows):
    samples = np.array(rows)
    filtered = filter_trace(np.cumsum(samples[:, 0]), samples[:, 1:], (noise_deg, noise_deg))
    assert np.isfinite(filtered).all()
