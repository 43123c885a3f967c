"""Crosses, on observations whose gaze is given, so that the truth about the correction is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rtgaze import RtgazeError
from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, Seen
from rtgaze.core.framing import UNMOVED
from rtgaze.core.observation import PICKED, SOMEONE_ELSE, SURE, Identity
from rtgaze.core.targets import Target, cross_of
from rtgaze.gaze.sampler import GazeMap
from tools.simulate.clips import SCREEN

PX_PER_DEG = SCREEN.from_deg([1, 1]) - SCREEN.centre_px
TRIALS, TRIAL_S = 60, 5.0
HEAD_CM = np.array([0.0, 0.0, 60.0])


class GivenGaze:
    """A calibration that reads the gaze off the observation."""

    screen, noise_px, error_px, error_deg = SCREEN, PX_PER_DEG / 2, 20.0, 0.5
    records = {"head_rotation": np.eye(3)[None], "head_cm": HEAD_CM[None]}  # noqa: RUF012

    error_model = SimpleNamespace(expect=lambda observation: (0.7, 0))
    current = property(lambda self: self)

    def predict(self, observations):
        return np.array([o.gaze_px for o in observations]).reshape(-1, 2)


def observed(gaze_deg, yaw_deg=0.0, identity=PICKED):
    turn = Rotation.from_euler("y", yaw_deg, degrees=True).as_matrix()
    gaze_px = SCREEN.centre_px + PX_PER_DEG * gaze_deg
    seen = SimpleNamespace(gaze_px=gaze_px, head_rotation=turn, head_cm=HEAD_CM, identity=identity, framing=UNMOVED)
    seen.reframed = lambda undo: seen
    return seen


def run(hindsight, looks_deg, drift_deg, yaws_deg=(0,) * TRIALS, late_only=False):
    """The gaze map of each trial, and the checks. The eyes are at `looks_deg` during each central cross."""
    rng, blocks = np.random.default_rng(0), []
    for trial, (look_deg, off_deg, yaw_deg) in enumerate(zip(looks_deg, drift_deg, yaws_deg, strict=True)):
        start_s, fixation_deg = trial * TRIAL_S, off_deg + rng.normal(0, 0.25, 2)
        gaze_deg = fixation_deg + rng.normal(0, 0.4, (24, 2)) + np.outer(np.arange(24) > 17 * late_only, look_deg)
        frames = [Seen(n, start_s + n / 30, observed(gaze_deg[n], yaw_deg)) for n in range(24)]
        blocks.append(Block(trial + 1, [Target(start_s, start_s + 0.8, *SCREEN.centre_px, "cross")], frames))
    history = History(SCREEN, "geometric")
    if hindsight:
        history.in_hindsight(blocks, {1: 0.0}, reused=GazeMap(GivenGaze()))
        return [history.gaze_map_at(trial * TRIAL_S + 2) for trial in range(TRIALS)], history.checks
    history.reuse(GivenGaze())
    return [history.add(block) and history.gaze_map for block in blocks], history.checks


def left_deg(maps, drift_deg, yaws_deg=(0,) * TRIALS):
    """The error that remains in each trial."""
    added_px = [gaze_map.offset_px(observed(0, yaw_deg)) for gaze_map, yaw_deg in zip(maps, yaws_deg, strict=True)]
    return drift_deg + added_px / PX_PER_DEG


both_ways = pytest.mark.parametrize("hindsight", [False, True], ids=["live", "in hindsight"])
NONE = np.zeros((TRIALS, 2))
SAG = np.linspace((0, 0), (1, 2.5), TRIALS)


@both_ways
def test_drift_with_time_and_with_the_heads_turn_is_taken_off(hindsight):
    yaws_deg = np.random.default_rng(1).uniform(-8, 8, TRIALS)
    drift_deg = SAG + np.outer(yaws_deg, (0.2, 0))
    maps, checks = run(hindsight, NONE, drift_deg, yaws_deg)
    assert np.linalg.norm(left_deg(maps, drift_deg, yaws_deg)[-20:], axis=1).mean() < 0.3
    assert np.mean([checks[block].error_deg for block in range(41, 61)]) < 0.6


@both_ways
@pytest.mark.parametrize("elsewhere_deg", [(3, 0), (-12, 6)], ids=["nearby", "at a picture"])
def test_crosses_that_were_not_looked_at_do_no_harm(hindsight, elsewhere_deg):
    ignored = np.random.default_rng(2).permutation(TRIALS) < TRIALS / 5
    maps, checks = run(hindsight, np.outer(ignored, elsewhere_deg), SAG)
    attentive = run(hindsight, NONE, SAG)[0]
    with_them_deg, without_deg = (np.linalg.norm(left_deg(each, SAG), axis=1).mean() for each in (maps, attentive))
    assert with_them_deg < without_deg + 0.1
    assert np.mean([checks[trial + 1].corrected != ignored[trial] for trial in range(TRIALS)]) > 0.9


@both_ways
def test_central_crosses_move_gaze_alike_everywhere(hindsight):
    gaze_map = run(hindsight, NONE, SAG)[0][-1]
    middle_px, corner_px = (gaze_map.offset_px(observed(np.array(place))) for place in ((0, 0), (20, 12)))
    assert middle_px == corner_px != (0, 0)


@both_ways
@pytest.mark.parametrize("size_deg", [0.7, 2])
def test_looks_that_anticipate_the_condition_are_not_calibrated_away(hindsight, size_deg):
    sides = np.random.default_rng(3).permutation([-1, 1] * (TRIALS // 2))
    across_deg = left_deg(run(hindsight, np.outer(sides, (size_deg, 0)), NONE)[0], NONE)[:, 0]
    assert abs(across_deg[sides > 0].mean() - across_deg[sides < 0].mean()) < 0.1 * 2 * size_deg
    assert np.abs(across_deg).mean() < 0.4


@both_ways
def test_nor_are_those_that_leave_the_cross_early_for_a_whole_block(hindsight):
    looks_deg = np.repeat([(2.5, 0), (-2.5, 0)], TRIALS // 2, axis=0)
    assert np.abs(left_deg(run(hindsight, looks_deg, NONE, late_only=True)[0], NONE)).mean() < 0.2


@pytest.mark.parametrize(("hindsight", "trials_late"), [(False, 4), (True, 0)])
def test_a_sudden_shift_is_followed(hindsight, trials_late):
    drift_deg = np.outer(np.arange(TRIALS) >= 30, (3, -2))
    errors_deg = np.linalg.norm(left_deg(run(hindsight, NONE, drift_deg)[0], drift_deg), axis=1)
    assert np.flatnonzero(errors_deg > 0.8).tolist() == list(range(30, 30 + trials_late))


@pytest.mark.parametrize("text", ["cross", "cross colour=red", "crossing x=1 y=2 duration=1", "trial 1 x=5 y=5"])
def test_other_markers_are_no_crosses(text):
    assert cross_of(0, text, SCREEN) is None


@pytest.mark.parametrize(
    ("values", "message"),
    [("x=960 y=540", "duration"), ("x=960 y=540 duration=800", "seconds"), ("x=0 y=0 duration=1", "top left")],
)
def test_a_cross_that_cannot_be_meant_says_why(values, message):
    with pytest.raises(RtgazeError, match=message):
        cross_of(0, f"Cross {values}", SCREEN)


@both_ways
@pytest.mark.parametrize(("off_deg", "passes"), [(1.5, True), (4, False)])
def test_a_doubtful_face_teaches_nothing_until_a_check_passes(hindsight, off_deg, passes):
    who, blocks = Identity(0, 1), []
    for number, kind in enumerate(["cross"] * 6 + ["validation"] + ["cross"] * 6, 1):
        frames = [Seen(n, 5 * number + n / 30, observed(np.array([off_deg, 0]), identity=who)) for n in range(24)]
        blocks.append(Block(number, [Target(5 * number, 5 * number + 0.8, *SCREEN.centre_px, kind)], frames))
    history = History(SCREEN, "geometric")
    if hindsight:
        history.in_hindsight(blocks, {1: 0.0}, reused=GazeMap(GivenGaze()))
        maps = [history.gaze_map_at(5 * block.number + 2) for block in blocks]
    else:
        history.reuse(GivenGaze())
        maps = [history.add(block) and history.gaze_map for block in blocks]
    assert [who.doubt(maps[at].confirmed) for at in (5, 7)] == [SOMEONE_ELSE, SURE if passes else SOMEONE_ELSE]
    assert maps[5].offset_px(observed(0)) == (0, 0)
    assert maps[-1].offset_px(observed(0))[0] / PX_PER_DEG[0] == pytest.approx(-off_deg * passes, abs=0.3)
    assert [history.checks[block].status == "accepted" for block in (6, 7)] == [False, passes]
