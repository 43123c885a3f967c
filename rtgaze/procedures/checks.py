"""Validation and the drift check: targets that are scored, and never fitted."""

from rtgaze.core.check import Check
from rtgaze.procedures.calibration import show_step, show_still
from rtgaze.procedures.head_guide import SIDES, Step
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Procedure
from rtgaze.procedures.stage import Stage, dot
from rtgaze.procedures.steps import (
    LONG_STEP_PATIENCE_S,
    clear,
    hold,
    instruct,
    open_block,
    outcome,
    with_camera,
)

# One in each tenth of the width and of the height, so that the mean stands for the whole screen,
# and none on the calibration's grid.
PLACES = [((column + 0.5) / 10, (row + 0.5) / 10) for column, row in enumerate((7, 1, 4, 8, 3, 6, 2, 9, 0, 5))]
TARGET_S = 1.6
QUICK_PLACES = [(0.125, 0.3), (0.375, 0.85), (0.625, 0.15), (0.875, 0.7)]
QUICK_TARGET_S = 1.1
# Then the head is turned to each side, and held there.
MOVED_STEP = Step("moved", "moved", [(0.3, 0.36), (0.7, 0.42), (0.27, 0.66), (0.72, 0.68)], "turn", SIDES, 1, True)
MOVED_TARGET_S = 1.6
QUICK_MOVED_STEP = MOVED_STEP._replace(places=[(0.4, 0.6)])
QUICK_MOVED_TARGET_S = 1.4
DRIFT_WARNING_S = 1.2
DRIFT_S = 2.0


def validate(link: Link, stage: Stage, quick: bool = False) -> Procedure[Check]:
    """Score targets with a still head and then with a turned one, and return the outcome."""
    block = yield from with_camera(link, stage, lambda: _validation_targets(link, stage, quick), LONG_STEP_PATIENCE_S)
    return (yield from outcome(link, stage, block))


def drift_check(link: Link, stage: Stage, correct: bool = False) -> Procedure[Check]:
    """One dot in the middle; it needs no keys. With `correct`, its offset is taken off later gaze."""
    block = yield from with_camera(link, stage, lambda: _drift_target(link, stage))
    return (yield from outcome(link, stage, block, correct))


def _validation_targets(link: Link, stage: Stage, quick: bool) -> Procedure[int]:
    places, still_s = (QUICK_PLACES, QUICK_TARGET_S) if quick else (PLACES, TARGET_S)
    step, moved_s = (QUICK_MOVED_STEP, QUICK_MOVED_TARGET_S) if quick else (MOVED_STEP, MOVED_TARGET_S)
    if not quick:
        yield from instruct(stage, "validation", *dot(stage, stage.at(0.5, 0.5), 0))
    with open_block(link) as block:
        rest = yield from show_still(link, stage, block, "validation", places, still_s, quick)
        yield from clear(link, stage, block)
        yield from show_step(link, stage, block, step, rest, moved_s, quick)
    return block


def _drift_target(link: Link, stage: Stage) -> Procedure[int]:
    middle = stage.at(0.5, 0.5)
    warning = stage.scene("instruction", stage.text(stage.texts["drift"], 0.42), *dot(stage, middle, 0), text="drift")
    yield from hold(warning, DRIFT_WARNING_S)
    with open_block(link) as block:
        yield from show_still(link, stage, block, "drift", [(0.5, 0.5)], DRIFT_S, quick=False)
        yield from clear(link, stage, block)
    return block
