import json
from dataclasses import replace
from itertools import compress

import cv2
import numpy as np
import pandas as pd
import pytest

import rtgaze
from rtgaze import Calibration, RtgazeError
from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.targets import Target
from rtgaze.gaze.sampler import GazeMap, Sampler
from rtgaze.vision.follow import FaceFollower
from tools.score import protocols
from tools.score.contenders import Rtgaze
from tools.simulate import clips
from tools.simulate.clips import SCREEN
from tools.simulate.people import observe


@pytest.fixture(scope="module")
def session(demo_observations):
    """The demo's frames to fit, with their targets, and later frames with their true gaze."""
    observations, truth = demo_observations
    fitted = truth[truth["phase"] != "validation"]
    later = truth[(truth["phase"] == "validation") & (truth["event"] == "fixation")]
    return (
        [observations[i] for i in fitted.index],
        fitted[["target_x", "target_y"]].to_numpy(),
        [observations[i] for i in later.index],
        later[["x", "y"]].to_numpy(),
    )


@pytest.fixture(scope="module")
def calibration(session):
    return Calibration.fit(*session[:2], SCREEN)


def error_deg(calibration, session):
    return np.nanmean(SCREEN.angle_deg(calibration.predict(session[2]), session[3]))


def test_the_cross_validated_error_is_near_the_error_on_new_targets(calibration, session):
    assert error_deg(calibration, session) < 1
    assert 0.6 < calibration.error_deg / error_deg(calibration, session) < 3  # edges are the hardest to leave out


def test_blinks_and_frames_before_the_eye_arrives_are_not_fitted(calibration, demo_observations):
    truth = demo_observations[1]
    kept = truth.loc[np.rint(calibration.records["time"] * 30).astype(int)]
    assert len(kept) > 250
    assert kept[["closure_right", "closure_left"]].to_numpy().max() < 0.7
    away_deg = SCREEN.angle_deg(kept[["x", "y"]], kept[["target_x", "target_y"]])
    assert np.percentile(away_deg, 99) < 2
    assert away_deg.max() < 3  # a saccade that fell short; the target before is much further


@pytest.mark.parametrize("frame", [20, 100, 150, 300])
def test_a_look_half_a_screen_from_its_target_counts_for_little(calibration, session, frame):
    observations, targets_px = session[:2]
    wrong = (targets_px == targets_px[frame]).all(axis=1, keepdims=True)
    misled = Calibration.fit(observations, np.add(targets_px, wrong * (960, 0)) % 1920, SCREEN)
    omitted = Calibration.fit([None if w else o for o, w in zip(observations, wrong, strict=True)], targets_px, SCREEN)
    assert error_deg(misled, session) < error_deg(omitted, session) + 0.3
    assert misled.error_deg > calibration.error_deg + 0.3


def test_five_stills_are_enough(session):
    observations, targets_px = session[:2]
    corners_px = np.array([(0, 0), (1920, 0), (0, 1080), (1920, 1080), (800, 540)])
    last = [np.flatnonzero((d := np.hypot(*(targets_px - c).T))[:396] == d[:396].min())[-1] for c in corners_px]
    assert error_deg(Calibration.fit([observations[i] for i in last], targets_px[last], SCREEN), session) < 2


def test_the_polynomial_can_be_chosen(session):
    assert error_deg(Calibration.fit(*session[:2], SCREEN, mapping="polynomial"), session) < 2


def test_gaze_beyond_the_targets_is_not_drawn_towards_them(session):
    observations, targets_px = session[:2]
    left = targets_px[:, 0] < 1500
    narrow = Calibration.fit([o for o, kept in zip(observations, left, strict=True) if kept], targets_px[left], SCREEN)
    beyond_px = narrow.predict([o for o, kept in zip(observations, left, strict=True) if not kept])
    assert (np.nanmedian(beyond_px[:, 0]) - targets_px[left, 0].max()) / 537 > 0.6  # of the way to the next column


def through_a_shifted_camera(observations):
    return [replace(o, head_cm=o.head_cm + np.array([4, 2, 0])) for o in observations]


def test_calibrations_from_before_and_after_the_camera_moved_each_keep_their_own_accuracy(calibration, session):
    observations, targets_px, later, true_px = session
    shifted = (through_a_shifted_camera(observations), targets_px, through_a_shifted_camera(later), true_px)
    moved = Calibration.fit(*shifted[:2], SCREEN)
    assert error_deg(calibration, shifted) > 3
    assert not calibration.agrees_with(moved)
    assert error_deg(moved.pooled_with(calibration), shifted) < error_deg(moved, shifted) + 0.1
    assert error_deg(calibration.pooled_with(moved), session) < error_deg(calibration, session) + 0.1


def test_a_short_calibration_after_the_camera_moved_gains_from_the_earlier_one(calibration, session):
    observations, targets_px, later, true_px = session
    few = np.flatnonzero((targets_px[:396, 0] > 1500) | (targets_px[:396, 1] < 200))
    shifted = (None, None, through_a_shifted_camera(later), true_px)
    short = Calibration.fit(through_a_shifted_camera([observations[i] for i in few]), targets_px[few], SCREEN)
    pooled = short.pooled_with(calibration)
    assert len(pooled.records) == len(short.records)
    assert error_deg(pooled, shifted) < error_deg(short, shifted)


def test_two_halves_of_one_sitting_agree(session):
    observations, targets_px = session[:2]
    odd = np.unique(targets_px, axis=0, return_inverse=True)[1].ravel() % 2 == 1
    halves = [Calibration.fit(list(compress(observations, half)), targets_px[half], SCREEN) for half in (odd, ~odd)]
    assert halves[0].agrees_with(halves[1])


def test_an_eye_that_looks_unlike_its_calibration_is_left_to_geometry(calibration, session):
    rng = np.random.default_rng(0)
    strange = [replace(o, features=o.features + rng.normal(0, 30, o.features.shape)) for o in session[2]]
    assert error_deg(calibration, (None, None, strange, session[3])) < 2


def test_a_frame_gives_the_same_gaze_alone_and_in_a_batch(calibration, session):
    many = session[0][:300]
    np.testing.assert_allclose(calibration.predict(many)[::37], [calibration.predict([o])[0] for o in many[::37]])


def test_without_geometry_there_are_no_degrees(session):
    fitted = Calibration.fit(*session[:2], rtgaze.Screen(1920, 1080))
    assert fitted.error_deg is None
    assert error_deg(fitted, session) < 1.2


def test_a_saved_calibration_predicts_the_same_and_holds_no_pickle(calibration, session, tmp_path):
    calibration.save(tmp_path / "c.npz")
    with np.load(tmp_path / "c.npz", allow_pickle=False) as archive:
        assert not any(archive[name].dtype.hasobject for name in archive)
        assert json.loads(archive["header"].item())["model"] == session[0][0].model
    expected = calibration.predict([None, *session[2]])
    assert np.isnan(expected[0]).all()
    np.testing.assert_array_equal(Calibration.load(tmp_path / "c.npz").predict([None, *session[2]]), expected)


@pytest.mark.parametrize("change", [{"model": "other"}, {"image_size": (1280, 720)}], ids=["model", "frame size"])
def test_observations_of_another_kind_are_refused(calibration, session, change):
    with pytest.raises(RtgazeError, match=r"[Cc]alibrate again"):
        calibration.predict([replace(session[2][0], **change)])


MISTAKES = {
    "Give one": lambda o, t: (o, t[1:]),
    "NaN or infinite": lambda o, t: (o, t * np.nan),
    "No face was seen": lambda o, t: ([None] * len(o), t),
    "needs 4": lambda o, t: (o[:90], t[:90]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_what_cannot_be_fitted_says_why(session, message):
    with pytest.raises(RtgazeError, match=message):
        Calibration.fit(*MISTAKES[message](*session[:2]), SCREEN)


def block_of(observations, number=1, places=None):
    table = pd.read_csv(clips.DEMO / "targets.csv").query("kind == 'calibration'")
    if places is not None:
        table[["x", "y"]] = table[["x", "y"]].to_numpy()[places]
    frames = [seen(n, n / 30, observation, False) for n, observation in enumerate(observations)]
    return Block(number, [Target(*row) for row in table.itertuples(index=False)], frames)


def test_a_person_who_did_not_look_is_refused_and_the_earlier_calibration_stays(demo_observations):
    observations, truth = demo_observations
    history = History(SCREEN, "geometric")
    assert not history.add(block_of(observations)).refused
    staring = [observations[i] for i in truth.index[(truth["phase"] == "head") & (truth["target_age"] > 0.4)]] * 5
    blocks = [block_of(staring, 2), block_of([None] * 400, 3)]
    blocks += [block_of(observations, 4 + n, np.random.default_rng(n).permutation(12)) for n in range(5)]
    reasons = [history.add(block).refused for block in blocks]
    assert "no face was seen" in reasons.pop(1)
    assert all("did not follow" in reason for reason in reasons)
    assert history.gaze_map.block == 1


def test_only_the_newest_calibration_can_be_taken_back(demo_observations):
    history = History(SCREEN, "geometric")
    for number in (1, 2):
        history.add(block_of(demo_observations[0], number))
    pooled = history.gaze_map.calibration
    with pytest.raises(RtgazeError, match="newest"):
        history.discard(1)
    assert history.discard(2).status == "replaced"
    assert len(pooled.records) == 2 * len(history.gaze_map.calibration.records)


def test_confidence_falls_with_blur_glare_a_covered_eye_and_a_new_pose(calibration):
    image = clips.demo_images()[230]

    def look(image):
        estimator = rtgaze.Estimator()
        return [estimator.observe(image) for _ in range(3)][-1]

    x, y = FaceFollower().follow(image, 0).points[[33, 133], :2].mean(axis=0).astype(int).tolist()
    patch = cv2.ellipse(np.zeros_like(image), (x, y), (24, 15), 0, 0, 360, (1, 1, 1), -1)
    clear = look(image)
    spoilt = {
        "blur": look(cv2.GaussianBlur(image, (0, 0), 3)),
        "glare": look(cv2.add(image, 170 * patch)),
        "covered": look(np.where(patch, image[y + 30, x], image)),
        "pose": replace(clear, head_cm=clear.head_cm + np.array([20, 0, 0])),
    }

    def confidence(observation):
        return Sampler().sample(0, 0, observation, GazeMap(calibration)).confidence

    shares = {name: confidence(each) / confidence(clear) for name, each in spoilt.items()}
    assert max(shares.values()) < 0.9, shares


def test_a_real_person_calibrated_on_half_of_each_corner_is_in_the_right_quadrant_for_the_rest(data):
    observations = observe(data / "gaze-video" / "corners.mkv")
    screen = rtgaze.Screen(2560, 1440, 59.7, 33.6, 65)
    first, second = [], []
    for target in pd.read_csv(data / "gaze-video" / "corners-targets.csv").itertuples():
        settled = [(o, (target.x, target.y)) for o in observations if target.start + 0.7 <= o.time < target.stop]
        first += settled[: len(settled) // 2]
        second += settled[len(settled) // 2 :]
    (later, targets_px), fitted = zip(*second, strict=True), Calibration.fit(*zip(*first, strict=True), screen)
    assert len(later) >= 20
    np.testing.assert_array_equal(fitted.predict(later) > screen.centre_px, targets_px > screen.centre_px)


def test_real_stills_are_tracked_from_one_sitting_to_the_next(data):
    labels, tracker = protocols.read_labels(), Rtgaze(stills=True)
    labels = labels[labels["sitting"].isin(["p1-08", "p1-09", "p3-01", "p3-02", "p3-11"])].reset_index()
    errors = protocols.still_errors(tracker, labels, protocols.observe_stills(tracker, labels), "moved")
    assert protocols.by_person(labels, errors)["all"] < 11


@pytest.mark.slow
def test_a_real_person_who_sits_back_and_turns_his_head_is_not_sent_off_the_screen(data):
    labels, tracker = protocols.read_labels("gaze-free"), Rtgaze(stills=True)
    labels = labels[labels["sitting"].isin(["p5-01", "p5-03"])].reset_index()
    errors = protocols.still_errors(tracker, labels, protocols.observe_stills(tracker, labels), "moved")
    assert errors[labels["sitting"] == "p5-01"].mean() < 24  # what an affine map of the rays gives
