"""Validation and the drift check: targets that are scored, and never fitted."""

import random

from rtgaze.core.check import Check
from rtgaze.procedures.calibration import show_flower
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Point, Procedure, Scene
from rtgaze.procedures.stage import Stage, dot
from rtgaze.procedures.steps import (
    LONG_STEP_PATIENCE_S,
    clear,
    hold,
    instruct,
    open_block,
    outcome,
    show_target,
    with_camera,
)

# One in each tenth of the width and of the height, so that the mean stands for the whole screen,
# and none on the calibration's grid.
PLACES = [((column + 0.5) / 10, (row + 0.5) / 10) for column, row in enumerate((7, 1, 4, 8, 3, 6, 2, 9, 0, 5))]
TARGET_S = 1.6
QUICK_PLACES = [(0.125, 0.3), (0.375, 0.85), (0.625, 0.15), (0.875, 0.7)]
QUICK_TARGET_S = 1.25
DRIFT_WARNING_S = 1.2
DRIFT_S = 2.0


def validate(link: Link, stage: Stage, quick: bool = False) -> Procedure[Check]:
    block = yield from with_camera(link, stage, lambda: _validation_targets(link, stage, quick), LONG_STEP_PATIENCE_S)
    return (yield from outcome(link, stage, block))


def drift_check(link: Link, stage: Stage, correct: bool = False) -> Procedure[Check]:
    """One dot in the middle; it needs no keys. With `correct`, its offset is taken off later gaze."""
    block = yield from with_camera(link, stage, lambda: _drift_target(link, stage))
    return (yield from outcome(link, stage, block, correct))


def _validation_targets(link: Link, stage: Stage, quick: bool) -> Procedure[int]:
    places = QUICK_PLACES if quick else PLACES
    if not quick:
        yield from instruct(stage, "validation", *dot(stage, stage.at(0.5, 0.5), 0))
    with open_block(link) as block:
        for number, shares in enumerate(random.sample(places, len(places))):
            if quick:
                yield from show_flower(link, stage, block, "validation", stage.at(*shares), QUICK_TARGET_S, number)
            else:
                yield from _show_dot(link, stage, block, "validation", stage.at(*shares), TARGET_S)
        yield from clear(link, stage, block)
    return block


def _drift_target(link: Link, stage: Stage) -> Procedure[int]:
    middle = stage.at(0.5, 0.5)
    warning = stage.scene("instruction", stage.text(stage.texts["drift"], 0.42), *dot(stage, middle, 0), text="drift")
    yield from hold(warning, DRIFT_WARNING_S)
    with open_block(link) as block:
        yield from _show_dot(link, stage, block, "drift", middle, DRIFT_S)
        yield from clear(link, stage, block)
    return block


def _show_dot(link: Link, stage: Stage, block: int, kind: str, place: Point, duration_s: float) -> Procedure[None]:
    def draw(spent: float) -> Scene:
        return stage.scene(kind, *dot(stage, place, spent))

    return show_target(link, block, kind, place, duration_s, draw)
