from dataclasses import replace

import numpy as np
import pytest

from rtgaze.calibration.history import History
from rtgaze.calibration.selection import Block, seen
from rtgaze.core.targets import Target
from tests.calibration.test_calibration import block_of
from tools.simulate.clips import SCREEN

TICKS = np.arange(120)  # at 30 Hz, under two targets that are scored for 36 each: from 24 and from 84


@pytest.fixture(scope="module")
def history(demo_observations):
    (history := History(SCREEN, "geometric")).add(block_of(demo_observations[0]))
    return history


@pytest.mark.parametrize(
    ("ticks", "numbered_by_tick", "loss"),
    [
        (TICKS, True, 0),
        (np.delete(TICKS, range(30, 45)), False, 15 / 72),
        (np.delete(TICKS, range(20, 42)), True, 18 / 72),
        (TICKS[:60], False, 0.5),
        (TICKS[::2], True, 0.5),
        (np.r_[TICKS[:60], TICKS[60::2]], False, 0),
    ],
    ids=["whole", "a stall", "drops at a target's start", "a target without frames", "steady drops", "a halved rate"],
)
def test_a_validation_counts_its_loss_by_time(history, demo_observations, ticks, numbered_by_tick, loss):
    numbers = ticks if numbered_by_tick else range(len(ticks))
    eyes = demo_observations[0][30]
    frames = [seen(number, (tick + 0.5) / 30, eyes, False) for number, tick in zip(numbers, ticks, strict=True)]
    targets = [Target(start, start + 2, 900, 500, "validation") for start in (0, 2)]
    assert history.add(Block(2, targets, frames)).data_loss == pytest.approx(loss, abs=0.005)


@pytest.mark.parametrize(("shift_cm", "scored"), [(8, True), (1, False)], ids=["moved", "stayed still"])
def test_targets_for_a_moved_head_are_scored_apart_and_only_if_it_moved(history, demo_observations, shift_cm, scored):
    eyes = demo_observations[0][30]
    moved = replace(eyes, head_cm=eyes.head_cm + np.array([shift_cm, 0, 0]))
    frames = [seen(tick, (tick + 0.5) / 30, moved if tick >= 60 else eyes, False) for tick in TICKS]
    still_px, moved_px = history.gaze_map.calibration.predict([eyes, moved]) + np.array([[30, 0], [0, 200]])
    targets = [Target(0, 2, *still_px, "validation"), Target(2, 4, *moved_px, "moved")]
    check = history.add(Block(2, targets, frames))
    assert (check.error_px, len(check.targets)) == (pytest.approx(30), 1)
    assert check.moved_error_px == (pytest.approx(200) if scored else None)
    assert ("with the head turned" in str(check)) == scored
