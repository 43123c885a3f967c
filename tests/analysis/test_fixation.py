import ETDQualitizer as etdq
import numpy as np
import pandas as pd
import pytest

from rtgaze.analysis.fixation import measure_fixation
from rtgaze.analysis.trials import cut
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.gaze.quality import data_loss
from rtgaze.procedures.battery.stimuli import TARGET_SHARES, frame_px

SCREEN = Screen(1920, 1080, 53, 29.8125, 60)
ORACLE_SCREEN = etdq.ScreenConfiguration(530, 298.125, 1920, 1080, 600)
SPAN = pd.DataFrame({"start": [1.0], "stop": [3.5]})


def gaze_at(place, time_s, noise, seed=0):
    points = np.random.default_rng(seed).multivariate_normal(
        place, noise**2 * np.array([[1, 0.4], [0.4, 2]]), len(time_s)
    )
    return pd.DataFrame({"time": time_s, "x": points[:, 0], "y": points[:, 1]})


def oracle(azimuth, elevation, target):
    return {
        "accuracy_deg": etdq.accuracy(azimuth, elevation, *target, np.nanmedian)[0],
        "rms_deg": etdq.rms_s2s(azimuth, elevation)[0],
        "std_deg": etdq.std(azimuth, elevation)[0],
        "bcea_deg2": etdq.bcea(azimuth, elevation)[0],
        "data_loss": etdq.data_loss_from_invalid(azimuth, elevation) / 100,
        "effective_hz": etdq.effective_frequency(azimuth, elevation, 2.5),
    }


def test_real_samples_in_degrees_agree_with_etdqualitizer(data):
    targets, gaze = (pd.read_csv(data / f"saxena2023/trial_fixation_{name}.csv") for name in ("events", "gaze"))
    for table in (targets, gaze):
        table[["x", "y"]] = (table[["x", "y"]] - [800, 450]) / 54.05
    gaps = []
    for _, own in gaze.groupby("model"):
        for row in measure_fixation(own, targets).itertuples():
            shown = own[own["time"].between(row.start, row.stop, "left")]
            expected = oracle(shown["x"].to_numpy(), shown["y"].to_numpy(), (row.x, row.y))
            for name in ("rms_deg", "std_deg", "bcea_deg2"):
                assert getattr(row, name) == pytest.approx(expected[name], rel=1e-9)
            # ETDQualitizer's median is taken on the sphere, and the paper's on each axis. Given ours, it agrees.
            ours = etdq.accuracy(np.array([row.gaze_x]), np.array([row.gaze_y]), row.x, row.y)[0]
            assert row.accuracy_deg == pytest.approx(ours, rel=0.02)
            gaps.append(row.accuracy_deg - expected["accuracy_deg"])
    assert len(gaps) == 39
    assert np.abs(gaps).mean() < 0.1


@pytest.mark.parametrize("target", [(960, 540), (400, 540), (1520, 230)], ids=["centre", "edge", "corner"])
def test_pixels_with_a_blink_agree_with_etdqualitizer(target):
    gaze = gaze_at(np.add(target, (60, -30)), np.arange(150) / 30 + 0.01, 10)
    gaze.loc[50:58, ["x", "y"]] = np.nan
    (row,) = measure_fixation(gaze, SPAN.assign(x=target[0], y=target[1]), SCREEN).to_dict("records")
    shown = gaze[gaze["time"].between(1, 3.5)]
    angles = ORACLE_SCREEN.pix_to_deg(shown["x"].to_numpy() - 960, shown["y"].to_numpy() - 540)
    expected = oracle(*angles, ORACLE_SCREEN.pix_to_deg(target[0] - 960, target[1] - 540))
    # It takes differences of Fick angles, which exceed true angles by 1 / cos(elevation).
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=0.015)


def test_the_targets_fall_in_the_papers_classes_of_eccentricity():
    x, y = frame_px(SCREEN).point(TARGET_SHARES).T
    targets = pd.DataFrame({"start": 1.0, "stop": 2.0, "x": x, "y": y}, range(1, 14))
    regions = measure_fixation(gaze_at((0, 0), np.arange(90) / 30, 1), targets, SCREEN).groupby("region").groups
    assert {name: list(items) for name, items in regions.items()} == {
        "corner": [1, 3, 10, 12],
        "edge": [2, 6, 7, 11],
        "inner": [4, 5, 8, 9],
        "centre": [13],
    }


def test_a_target_that_was_never_seen_has_no_measures_and_full_loss():
    gaze = gaze_at((0, 0), np.arange(150) / 30, 1).assign(x=np.nan, y=np.nan)
    row = measure_fixation(gaze, SPAN.assign(x=0, y=0)).iloc[0]
    assert row[["accuracy_deg", "rms_deg", "std_deg", "bcea_deg2"]].isna().all()
    assert (row["data_loss"], row["effective_hz"]) == (1, 0)


@pytest.mark.parametrize("rate_hz", [15, 30, 60, 500])
def test_dropped_frames_count_as_lost_and_no_step_crosses_them(rate_hz):
    gaze = gaze_at((0, 0), np.arange(5 * rate_hz) / rate_hz + 1e-4, 0)
    gaze = gaze[~gaze["time"].between(2, 2.5)].assign(x=lambda table: 10.0 * (table["time"] > 2))
    row = measure_fixation(gaze, SPAN.assign(x=0, y=0)).iloc[0]
    assert row["data_loss"] == pytest.approx(0.2, abs=0.015)
    assert row["effective_hz"] == pytest.approx(0.8 * rate_hz, rel=0.02)
    assert row["rms_deg"] == 0


@pytest.mark.parametrize(
    ("time_s", "loss"),
    [
        (np.floor(np.arange(150) / 30 / 0.016) * 0.016, 0),
        (np.r_[np.arange(60) / 30, 2 + np.arange(45) / 15], 0),
        (np.arange(68) / 30, 0.5),
        (np.arange(20) / 30, 1),
        (np.arange(12) * 3 / 7, 0.66),
    ],
    ids=["frames on a 16 ms grid", "the rate halves", "the recording ends in it", "it ended before", "a stutter"],
)
def test_loss_follows_the_real_times(time_s, loss):
    (window,) = cut(gaze_at((0, 0), time_s, 1), SPAN)
    assert data_loss(*window) == pytest.approx(loss, abs=0.015)


def test_samples_out_of_order_are_refused():
    with pytest.raises(RtgazeError, match="do not rise"):
        list(cut(gaze_at((0, 0), np.arange(9.0)[::-1], 1), SPAN))
