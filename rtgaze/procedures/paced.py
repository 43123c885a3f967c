"""A set-up for people who cannot follow instructions, such as infants. The experimenter says when they are looking.

Each target is a large flower that bounces, spins and chimes until Space is pressed. It then shrinks, and only that
time counts. Backspace leaves a target out: a waiting one for good, and a shrinking one until it has come again.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from itertools import count, product

from rtgaze.core.check import Check
from rtgaze.core.targets import BLOCK_KINDS
from rtgaze.procedures.link import Link
from rtgaze.procedures.position import position
from rtgaze.procedures.scene import Disc, Point, Procedure, Scene
from rtgaze.procedures.setup import refusal_scene, result_scene
from rtgaze.procedures.stage import FLOWER_DEG, PETALS, Stage, flower
from rtgaze.procedures.steps import DEAF_S, NO, YES, ask, open_block, outcome

PLACES = [(0.5, 0.5), *product((0.12, 0.88), (0.16, 0.84)), (0.5, 0.16), (0.5, 0.84)]
VALIDATION_PLACES = [(0.3, 0.3), (0.7, 0.7), (0.7, 0.3), (0.3, 0.7)]
COUNTED_S = 1.0
MIN_SEEN = 0.5  # the share of that time with a face, below which the target comes again
BEAT_S = 0.8
CHIME_EVERY_S = 2 * BEAT_S
ZOOM = 2.4  # of a waiting flower at its largest

Chime = Callable[[int], object]  # plays the tune of this number, and returns at once


def paced_set_up(link: Link, stage: Stage, chime: Chime, first: bool, reused: int | None = None) -> Procedure[Check]:
    """Calibrate and validate at the experimenter's pace, until a result is accepted.

    The `first` calibration of a person begins with the mirror, in which their face is picked. `reused` is the block of
    an earlier calibration, which is validated first, and kept if that is accepted.

    Returns:
        The validation or, if it measured nothing, the new calibration's own outcome.
    """
    if first:
        yield from position(link, stage, quick=False, pick_face=True)
    fit, block = None, reused
    while True:
        if block is not None:  # an interruption keeps the calibration, as an infant may not sit through another
            validation = yield from paced_block(link, stage, chime, "validation", VALIDATION_PLACES)
            if validation.refused and fit:
                return fit
            if not validation.refused and (yield from ask(result_scene(stage, validation, False), (YES, NO))) == YES:
                return validation
            link.discard(block)
        while (fit := (yield from paced_block(link, stage, chime, "calibration", PLACES))).refused:
            yield from ask(refusal_scene(stage, fit.refused, quick=False))
        block = fit.block


def paced_block(
    link: Link, stage: Stage, chime: Chime, kind: str, shares: Sequence[Point], correct: bool = False
) -> Procedure[Check]:
    """Show targets of one kind at these shares of the screen, and return the outcome of `Link.finish`."""
    waiting, numbers, kept = deque(stage.shuffled(shares)), count(), 0
    with open_block(link) as block:
        while waiting:
            place, number = waiting.popleft(), next(numbers)
            if (yield from _attract(stage, chime, place, number)) == YES:
                if (yield from _count(link, stage, block, kind, place, number)):
                    kept += 1
                else:
                    waiting.append(place)
    if not kept:
        link.cancel(block)
        return Check(block=block, kind=BLOCK_KINDS[kind], refused="every target was left out.")
    return (yield from outcome(link, stage, block, correct))


def _attract(stage: Stage, chime: Chime, place: Point, number: int) -> Procedure[str]:
    """Return the key that the experimenter pressed."""

    def draw(age_s: float) -> Scene:
        beat = round(age_s / BEAT_S % 1 * 24) / 24  # in steps, as each size is painted anew
        zoom = ZOOM * (0.75 + 0.25 * math.sin(math.pi * beat))
        ripple_px = stage.size_px(FLOWER_DEG / 2) * ZOOM * (0.8 + 0.7 * beat)
        ripple = Disc(place, round(ripple_px), PETALS[(number + 1) % len(PETALS)], 1 + round(8 * (1 - beat)))
        petals = flower(stage, place, 0, number + int(age_s / CHIME_EVERY_S), zoom, turns=age_s / 4)
        return stage.scene("paced wait", ripple, *petals, x=place[0], y=place[1], number=number)

    first = flip = yield draw(0)
    chimes = 0
    while True:
        if (age_s := flip.time - first.time) >= chimes * CHIME_EVERY_S:
            chime(number + chimes)
            chimes += 1
        flip = yield draw(age_s)
        if age_s >= DEAF_S and (pressed := [key for key in flip.keys if key in (YES, NO)]):
            return pressed[0]


def _count(link: Link, stage: Stage, block: int, kind: str, place: Point, number: int) -> Procedure[bool]:
    """Return whether the target was kept."""

    def draw(spent: float) -> Scene:
        return stage.scene("paced look", *flower(stage, place, spent, number, 1 + 0.7 * (1 - spent) ** 2))

    first = flip = yield draw(0)
    link.show(block, *place, kind, first.time)
    seen = []
    while (spent := (flip.time - first.time) / COUNTED_S) < 1 and NO not in flip.keys:
        flip = yield draw(spent)
        seen.append(link.head_pose() is not None and not link.camera_away())
    keep = NO not in flip.keys and sum(seen) >= MIN_SEEN * len(seen)
    link.hide(block, flip.time, keep)
    return keep
