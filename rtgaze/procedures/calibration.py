"""The targets of a calibration: first with a still head, then while it moves. They are fitted together."""

import random
from collections import deque
from collections.abc import Sequence
from itertools import count, product

from rtgaze.procedures.head_guide import (
    AROUND,
    SIDES,
    Guide,
    PoseCoverage,
    Step,
    example_guide,
    guide_shapes,
    resting_pose,
)
from rtgaze.procedures.link import HeadPose, Link
from rtgaze.procedures.scene import Point, Procedure, Scene, Shape
from rtgaze.procedures.stage import FACINGS, FLOWER_DEG, Stage, arrow_key, dot, flower, letter_e
from rtgaze.procedures.steps import DEAF_S, clear, instruct, show_target

GRID = (0.06, 0.353, 0.647, 0.94)  # shares of the screen
MIN_LETTER_S = 0.9  # a quicker answer would leave too few frames after the eye's arrival
MAX_TRIES = 3

TURN_PLACES = list(product((0.1, 0.42, 0.58, 0.9), (0.12, 0.44, 0.6, 0.88)))
LEAN_PLACES = list(product((0.22, 0.5, 0.78), (0.26, 0.76)))
HEAD_STEPS = (Step("head", "head", TURN_PLACES, "turn", AROUND, 2), Step("lean", "head", LEAN_PLACES, "lean", SIDES))
HEAD_TARGET_S = 1.2

QUICK_STILL_PLACES = [*product((0.08, 0.92), (0.08, 0.92)), (0.5, 0.5)]
QUICK_STEP = Step("preview_quick", "head", [(0.5, 0.08), (0.92, 0.5), (0.5, 0.92), (0.08, 0.5)], "turn", SIDES)
QUICK_PLACES = [*QUICK_STILL_PLACES, *QUICK_STEP.places]
QUICK_TARGET_S = 1.0
QUICK_HEAD_TARGET_S = 1.15


def full_calibration(link: Link, stage: Stage, block: int) -> Procedure[None]:
    """Show the 16 letters of Saxena et al. (2023), then dots while the head turns, and while it leans."""
    examples = []
    for across, facing in zip((0.32, 0.44, 0.56, 0.68), FACINGS, strict=True):
        examples += letter_e(stage, stage.at(across, 0.54), facing, zoom=2)
        examples += arrow_key(stage, stage.at(across, 0.68), facing)
    yield from instruct(stage, "letters", *examples)
    rest = yield from _letters(link, stage, block)
    yield from clear(link, stage, block)
    for step in HEAD_STEPS:
        yield from show_step(link, stage, block, step, rest, HEAD_TARGET_S)


def quick_calibration(link: Link, stage: Stage, block: int) -> Procedure[None]:
    """Show five flowers to a still head, and four while it turns."""
    rest = yield from show_still(link, stage, block, "calibration", QUICK_STILL_PLACES, QUICK_TARGET_S, quick=True)
    yield from show_step(link, stage, block, QUICK_STEP, rest, QUICK_HEAD_TARGET_S, quick=True)


def show_still(
    link: Link, stage: Stage, block: int, kind: str, places: Sequence[Point], each_s: float, quick: bool
) -> Procedure[HeadPose | None]:
    """Show dots, or flowers if `quick`, in random order at these shares of the screen. Return the resting pose."""
    poses = []
    for number, place in enumerate(stage.shuffled(places)):

        def draw(spent: float, place: Point = place, number: int = number) -> Scene:
            return stage.scene(kind, *(flower(stage, place, spent, number) if quick else dot(stage, place, spent)))

        yield from show_target(link, block, kind, place, each_s, draw)
        poses.append(link.head_pose())
    return resting_pose(poses)


def show_step(
    link: Link, stage: Stage, block: int, step: Step, rest: HeadPose | None, each_s: float, quick: bool = False
) -> Procedure[None]:
    """Show a step's targets in random order, each with the guide. A quick one has no instruction of its own."""
    if not quick:
        yield from instruct(stage, step.text, *_guided_dot(stage, stage.at(0.5, 0.58), example_guide(step)))
    coverage = PoseCoverage(step, rest)
    for number, place in enumerate(stage.shuffled(step.places)):

        def draw(spent: float, place: Point = place, number: int = number) -> Scene:
            guide = coverage.update(link.head_pose(), number)
            if quick:
                shapes = guide_shapes(stage, place, guide, 0.42 * FLOWER_DEG)
                shapes += flower(stage, place, (1 + spent) / 2, number)  # small enough to leave the marks free
            else:
                shapes = _guided_dot(stage, place, guide)
            return stage.scene(step.kind if quick else step.text, *shapes)

        yield from show_target(link, block, step.kind, place, each_s, draw)
    yield from clear(link, stage, block)


def _guided_dot(stage: Stage, place: Point, guide: Guide) -> list[Shape]:
    return [*dot(stage, place), *guide_shapes(stage, place, guide)]


def _letters(link: Link, stage: Stage, block: int) -> Procedure[HeadPose | None]:
    """Return the resting pose. After a wrong answer the frames are left out, and the place comes again."""
    waiting = deque((place, 1) for place in stage.shuffled(list(product(GRID, GRID))))
    trials, poses = count(1), []
    while waiting:
        place, tries = waiting.popleft()
        facing = random.choice(list(FACINGS))
        scene = stage.scene("letter", *letter_e(stage, place, facing), trial=next(trials), facing=facing)
        first = flip = yield scene
        link.show(block, *place, "calibration", first.time)
        answer = None
        while answer is None or flip.time - first.time < MIN_LETTER_S:
            flip = yield scene
            if answer is None and flip.time - first.time >= DEAF_S:
                answer = next((key for key in flip.keys if key in FACINGS), None)
        poses.append(link.head_pose())
        if answer != facing:
            link.hide(block, flip.time, keep=False)
            if tries < MAX_TRIES:
                waiting.append((place, tries + 1))
    return resting_pose(poses)
