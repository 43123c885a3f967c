from typing import get_args

import numpy as np
import pandas as pd
import pytest

from rtgaze.core.settings import Detector
from rtgaze.events.baselines import idt_windows, segments
from rtgaze.events.detectors import label_frames
from rtgaze.events.labeller import FIX_BLINK, FIXATION, SACCADE, UNSEEN
from rtgaze.events.siegfried import frontalized, nearer_eye
from tools.events.kappa import task_kappa
from tools.score import real_events
from tools.score.event_scores import at_half_rate, label_clips, matches, score, spans

ON_GAZE = ["idt", "nslr-hmm", "fft-cnn", "clustering"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(real_events, "CACHE", tmp_path)


def staircase(rate_hz=30):
    """A 10° saccade each second."""
    time_s = np.arange(8 * rate_hz) / rate_hz + 0.01
    gaze_deg = np.c_[10 * (time_s.astype(int) % 2), 0 * time_s] + np.random.default_rng(0).normal(
        0, 0.2, (len(time_s), 2)
    )
    return pd.DataFrame(
        np.c_[time_s, gaze_deg, 40 * gaze_deg], columns=["time", "gaze_yaw", "gaze_pitch", "raw_x", "raw_y"]
    ).assign(blink=0)


@pytest.mark.parametrize("rate_hz", [15, 30, 60])
@pytest.mark.parametrize("detector", ON_GAZE)
def test_detectors_on_gaze_find_plain_saccades_and_leave_gaps_alone(detector, rate_hz):
    samples = staircase(rate_hz)
    blink, lost = (samples["time"].between(start_s, start_s + 0.3).to_numpy() for start_s in (2.3, 4.3))
    samples.loc[blink | lost, samples.columns[1:5]], samples["blink"] = np.nan, blink.astype(int)
    labels = label_frames(detector, samples, least_radius_px=20)
    assert set(labels[blink]) == {FIX_BLINK}
    assert set(labels[lost]) == {UNSEEN}
    assert (labels[rate_hz::rate_hz] == SACCADE).all()
    assert len(spans(labels == SACCADE)) <= 7 + 2


@pytest.mark.parametrize("frames", [0, 1, 2])
@pytest.mark.parametrize("detector", get_args(Detector))
def test_next_to_no_frames_are_no_fault(detector, frames, demo_observations):
    assert len(label_frames(detector, staircase()[:frames], demo_observations[0][:frames])) == frames


@pytest.mark.parametrize(("dispersion_deg", "least_ms"), [(1.0, 99), (2.5, 165)])
def test_idt_agrees_with_pymovements_on_real_traces(data, dispersion_deg, least_ms):
    idt = pytest.importorskip("pymovements.events").idt
    gaze_deg = np.vstack([clip.samples[["gaze_yaw", "gaze_pitch"]].dropna() for clip in real_events.traces(0.1)])
    time_ms = 33 * np.arange(len(gaze_deg))
    theirs = idt(gaze_deg, time_ms, least_ms, dispersion_deg).frame
    ours = idt_windows(time_ms / 1000, gaze_deg, dispersion_deg, least_ms / 1000)
    assert len(ours) > 200
    assert [(time_ms[w[0]], time_ms[w[-1]]) for w in ours] == list(zip(theirs["onset"], theirs["offset"], strict=True))


def test_the_segmented_line_bends_where_the_gaze_does():
    time_s = np.arange(60) / 30
    gaze_deg = np.c_[np.interp(np.arange(60), [20, 21, 40, 59], [0, 8, 8, 18]), 0 * time_s]
    knots, features = segments(time_s, gaze_deg, 4, 0.1)
    assert knots.tolist() == [0, 20, 21, 40, 59]
    assert 10 ** features[:, 0] == pytest.approx([0, 240, 0, 300 / 19], abs=0.1)


def test_kappa_is_scikit_learns():
    true, found = np.random.default_rng(0).integers(4, size=(2, 500))
    found[::2] = true[::2]
    kappa = pytest.importorskip("sklearn.metrics").cohen_kappa_score
    assert task_kappa("4 classes", true, found) == pytest.approx(kappa(true, found))
    assert task_kappa("fix-sac", true, found) == pytest.approx(kappa(true[true < 2], found[true < 2] % 2))


def test_on_unseen_rendered_people_the_network_beats_every_other_detector(conversations):
    kappas = score(conversations, label_clips(conversations))
    assert kappas.loc["network", "fix-sac"] > max(0.7, kappas["fix-sac"].drop("network").max() + 0.05)
    assert kappas.loc[["network", "siegfried"], "blink-others"].min() > 0.85
    slower = [at_half_rate(clip) for clip in conversations]
    assert score(slower, label_clips(slower, ["network"])).loc["network", "fix-sac"] > 0.65


def test_the_nearer_eye_is_the_one_that_the_head_turns_towards_the_camera(demo_observations):
    for observation in demo_observations[0][400:515:5]:
        eyes_cm = observation.head_cm + np.outer([-3, 3], observation.head_rotation[:, 0])
        assert nearer_eye(frontalized(observation)[1]) == np.linalg.norm(eyes_cm, axis=1).argmin()


def test_a_turning_head_and_pursuit_are_fixations_and_a_fast_camera_is_understood(opengl):
    from rtgaze import Estimator
    from tools.simulate.clips import SCREEN
    from tools.simulate.film import Film
    from tools.simulate.head_movements import HeadMove

    film, estimator, frames = Film(0, SCREEN), Estimator(), []
    film.participant.lids.blinks_per_minute = 0
    for time_s in np.arange(0, 3.5, 1 / 60):
        image, state = film.step(time_s, (960 - 400 * (time_s > 1.3) + 400 * max(time_s - 2, 0), 540))
        frames.append((estimator.observe(image, time_s), state.in_saccade))
        if len(frames) == 20:
            film.participant.move_head(HeadMove(turn_right_deg=15), 0.7)
    observations, true = zip(*frames, strict=True)
    labels = label_frames("network", pd.DataFrame({"blink": [0] * len(frames)}), observations)
    assert set(labels[15:75]) == {FIXATION}
    real, claimed = spans(np.array(true)), spans(labels == SACCADE)
    assert matches(real, claimed)[np.searchsorted(real[:, 0], 78)] >= 0
    assert len(claimed) <= len(real) + 1


def test_real_blinks_are_found(data):
    scores = real_events.blinks(real_events.blink_clips(slice(None, None, 4)), ("network",)).loc["network"]
    assert scores["over all frames"] > 0.88
    assert scores["blink F1"] > 0.93


def test_every_real_move_between_corners_is_a_saccade(data):
    counts = real_events.corners("network")
    assert counts["found"] == counts["moves"] == 3
