"""The targets of a calibration. Those of one call are fitted together, as one block."""

import math
import random
from collections import deque
from itertools import count, pairwise, product

from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Point, Procedure, Scene
from rtgaze.procedures.stage import FACINGS, Stage, arrow_key, dot, flower, letter_e
from rtgaze.procedures.steps import DEAF_S, clear, instruct, show_target

GRID = (0.06, 0.353, 0.647, 0.94)  # shares of the screen
MIN_LETTER_S = 0.9  # a quicker answer would leave too few frames after the eye's arrival
MAX_TRIES = 3
PURSUIT_CORNERS = ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9), (0.1, 0.1))
PURSUIT_WAIT_S = 1.0
PURSUIT_S = 24.0
HEAD_S = 10.0

QUICK_PLACES = [place for place in product((0.08, 0.5, 0.92), repeat=2) if place != (0.5, 0.5)]
QUICK_TARGET_S = 1.0
QUICK_HEAD_S = 2.4


def full_calibration(link: Link, stage: Stage, block: int) -> Procedure[None]:
    """The 16-point E task and the rectangular pursuit of Saxena et al., then one dot with a moving head."""
    examples = []
    for across, facing in zip((0.32, 0.44, 0.56, 0.68), FACINGS, strict=True):
        examples += letter_e(stage, stage.at(across, 0.54), facing, zoom=2)
        examples += arrow_key(stage, stage.at(across, 0.68), facing)
    yield from instruct(stage, "letters", *examples)
    yield from _letters(link, stage, block)
    yield from clear(link, stage, block)

    yield from instruct(stage, "pursuit", *dot(stage, stage.at(*PURSUIT_CORNERS[0])))
    yield from _pursuit(link, stage, block)
    yield from clear(link, stage, block)

    middle = stage.at(0.5, 0.5)
    yield from instruct(stage, "head", *dot(stage, middle))
    yield from show_target(
        link, block, "head", middle, HEAD_S, lambda spent: stage.scene("head", *dot(stage, middle, spent))
    )
    yield from clear(link, stage, block)


def quick_calibration(link: Link, stage: Stage, block: int) -> Procedure[None]:
    """Eight flowers round the edge, and one in the middle that stays while the head moves."""
    for number, shares in enumerate(random.sample(QUICK_PLACES, len(QUICK_PLACES))):
        yield from show_flower(link, stage, block, "calibration", stage.at(*shares), QUICK_TARGET_S, number)
    yield from show_flower(link, stage, block, "head", stage.at(0.5, 0.5), QUICK_HEAD_S, len(QUICK_PLACES))
    yield from clear(link, stage, block)


def show_flower(
    link: Link, stage: Stage, block: int, kind: str, place: Point, duration_s: float, number: int
) -> Procedure[None]:
    def draw(spent: float) -> Scene:
        return stage.scene(kind, *flower(stage, place, spent, number))

    return show_target(link, block, kind, place, duration_s, draw)


def _letters(link: Link, stage: Stage, block: int) -> Procedure[None]:
    """A wrong answer shows that the eye was elsewhere: its frames are left out, and its place comes again."""
    places = [stage.at(*shares) for shares in product(GRID, repeat=2)]
    waiting = deque((place, 1) for place in random.sample(places, len(places)))
    trials = count(1)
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
        if answer != facing:
            link.hide(block, flip.time, keep=False)
            if tries < MAX_TRIES:
                waiting.append((place, tries + 1))


def _pursuit(link: Link, stage: Stage, block: int) -> Procedure[None]:
    corners = [stage.at(*shares) for shares in PURSUIT_CORNERS]
    waiting = stage.scene("pursuit", *dot(stage, corners[0]))
    yield from show_target(link, block, "calibration", corners[0], PURSUIT_WAIT_S, lambda _: waiting)
    first = flip = yield waiting
    while (share := (flip.time - first.time) / PURSUIT_S) < 1:
        place = _along(corners, share)
        flip = yield stage.scene("pursuit", *dot(stage, place))
        link.show(block, *place, "pursuit", flip.time)


def _along(corners: list[Point], share: float) -> Point:
    """The whole pixel that lies `share` of the way along a path."""
    left_px = share * sum(math.dist(*side) for side in pairwise(corners))
    for (x0, y0), (x1, y1) in pairwise(corners):
        length_px = math.hypot(x1 - x0, y1 - y0)
        if left_px < length_px:
            return round(x0 + (x1 - x0) * left_px / length_px), round(y0 + (y1 - y0) * left_px / length_px)
        left_px -= length_px
    return corners[-1]
