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
