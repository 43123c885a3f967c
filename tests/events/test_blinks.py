from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rtgaze.calibration.selection import runs
from rtgaze.core.observation import Picture
from rtgaze.core.screen import Screen
from rtgaze.events.blinks import BlinkDetector, Lids
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.vision.estimator import Estimator
from tools.score import blinks
from tools.simulate.people import observe

OPEN = [0.0] * 30
BLINK = [0.4, 0.9, 1.0, 0.8, 0.5, 0.25, 0.1]


def reading(closure, aperture, ear, uncertainty_deg=2.0):
    each_eye = {"closure": np.full(2, closure), "aperture": np.full(2, aperture), "ear": np.full(2, ear)}
    return SimpleNamespace(
        **each_eye, uncertainty_deg=np.full((2, 2), uncertainty_deg), upside_down=False, picture=Picture.NEW
    )


def eyes(closure):
    closure = np.broadcast_to(closure, 2)
    return reading(0.01 + 0.95 * closure, 0.3 * (1 - closure), 0.3 - 0.12 * closure)


def flags(closures, signal="network", rate_hz=30):
    detector = BlinkDetector(signal)
    seen = [None if closure is None else eyes(closure) for closure in closures]
    return np.array([detector.update(n / rate_hz, each) is Lids.BLINK for n, each in enumerate(seen)])


def count(flagged):
    return sum(bool(flagged[run[0]]) for run in runs(np.asarray(flagged)))


@pytest.mark.parametrize("signal", ["network", "ear"])
@given(st.lists(st.none() | st.tuples(st.floats(0, 1), st.floats(-0.1, 0.5), st.floats(0.01, 0.5)), max_size=20))
@example([(0.5, 0.0, 0.01)])  # a face that is first seen in the middle of a blink
def test_any_run_of_readings_gives_flags_and_closures_in_range(signal, readings):
    detector = BlinkDetector(signal)
    for number, values in enumerate(readings):
        seen = values and reading(*values)
        assert (detector.update(number / 30, seen) is Lids.UNSEEN) == (seen is None)
        assert not seen or 0 <= min(detector.closure) <= max(detector.closure) <= 1


CASES = {
    "one blink": (OPEN + BLINK + OPEN, 1),
    "a blink just after the start": (OPEN[:2] + BLINK + OPEN, 1),
    "two blinks with one open frame between": (OPEN + BLINK + [0.0] + BLINK + OPEN, 2),
    "two blinks that never quite open between": (OPEN + BLINK[:6] + BLINK + OPEN, 2),
    "a slow reopening": ([*OPEN, 0.5, 1, *np.linspace(1, 0, 15), *OPEN], 1),
    "a wink": (OPEN + [(c, 0.15 * c) for c in [0.5] + [1] * 10 + [0.5]] + OPEN, 0),
    "a lost face": (OPEN + [None] * 5 + OPEN, 0),
}


@pytest.mark.parametrize("signal", ["network", "ear"])
@pytest.mark.parametrize(("closures", "expected"), CASES.values(), ids=CASES)
def test_blinks_are_counted(closures, expected, signal):
    assert count(flags(closures, signal)) == expected


def test_eyes_that_stay_shut_stay_flagged_even_from_the_first_frame():
    assert flags(OPEN + [1.0] * 300)[30:].all()
    assert flags([1.0] * 60 + OPEN).tolist() == [True] * 60 + [False] * 30


@pytest.mark.parametrize("signal", ["network", "ear"])
@pytest.mark.parametrize("lost_frames", [1, 3, 90])
def test_eyes_that_are_shut_when_the_face_is_found_again_are_flagged(signal, lost_frames):
    assert flags(OPEN + [1.0] * 30 + [None] * lost_frames + [0.95] * 60, signal)[-60:].all()


@pytest.mark.parametrize(("mesh_follows", "expected"), [(False, 0), (True, 1)])
def test_blurred_eyes_blink_only_if_the_mesh_sees_their_lids_fall_too(mesh_follows, expected):
    narrow = reading(0.25, 0.17, 0.25 if mesh_follows else 0.3, 7.0)
    seen, detector = [reading(0.01, 0.28, 0.3, 5.5)] * 30 + [narrow] * 6, BlinkDetector()
    assert count([detector.update(n / 30, each) is Lids.BLINK for n, each in enumerate(seen)]) == expected


def test_a_blink_that_ends_with_narrower_eyes_does_not_stick():
    assert not flags(OPEN + BLINK[:4] + [0.35] * 60)[50:].any()


@pytest.mark.parametrize("rate_hz", [15, 60])
def test_the_flag_lasts_as_long_at_other_frame_rates(rate_hz):
    closures = OPEN + BLINK + OPEN
    resampled = np.interp(np.arange(0, len(closures), 30 / rate_hz), range(len(closures)), closures)
    assert flags(resampled, rate_hz=rate_hz).sum() / rate_hz == pytest.approx(flags(closures).sum() / 30, abs=0.07)


def test_real_blinks_are_found_better_than_by_the_aspect_ratio(data):
    labels = blinks.read_blinks()
    labels = labels[labels["file"].isin(labels["file"].unique()[::3])]
    clips = {file: observe(data / "blinks" / file) for file in labels["file"].unique()}
    ours, ear = (blinks.scores(labels, blinks.flagged(labels, clips, signal)) for signal in ("network", "ear"))
    assert ours["event F1"] > 0.97
    assert ours["kappa"] > max(0.88, ear["kappa"])
    assert ear["kappa"] > 0.8


def test_on_a_rendered_person_only_the_blink_is_flagged_and_gaze_does_not_follow_the_lid(opengl):
    from tools.simulate.film import Film

    film, estimator, sampler = Film(30, Screen(1920, 1080, 53, 30, 60)), Estimator(), Sampler()
    lids = film.participant.lids
    lids.blinks_per_minute = 0
    lids.blink(1.0)
    lids.wink(2.0, eye=0)
    lids.squint(3.2, hold_s=0.5, closure=0.25)
    samples, blinking = [], []
    for frame in range(180):
        image, state = film.step(frame / 30, (960, 300 if frame < 140 else 1060))
        samples.append(sampler.sample(frame, frame / 30, estimator.observe(image), GazeMap()))
        blinking.append(state.event == "blink")
    flagged = np.array([sample.blink for sample in samples], bool)
    assert count(flagged) == 1
    assert flagged[blinking].mean() > 0.8
    pitch_deg = np.array([sample.gaze_pitch for sample in samples])
    assert np.isnan(pitch_deg[flagged]).all()
    assert np.nanmax(abs(pitch_deg[22:55] - np.median(pitch_deg[20:30]))) < 3
    assert pitch_deg[-10:].mean() < pitch_deg[20:30].mean() - 10
