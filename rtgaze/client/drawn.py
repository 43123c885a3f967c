"""A block of still targets that the caller draws."""

import random
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from pylsl import local_clock

from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.core.targets import BLOCK_KINDS
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Point

Draw = Callable[[float, float], object]
NO_FRAMES = "the camera delivered no frames. Check its cable, and repeat."


def shuffled_px(shares: list[Point], screen: Screen) -> list[Point]:
    places = [(round(across * screen.width_px), round(down * screen.height_px)) for across, down in shares]
    return random.sample(places, len(places))


def run_block(
    link: Link, screen: Screen, kind: str, draw: Draw, points: Iterable[Point], duration_s: float, correct: bool = False
) -> Check:
    """Each target counts from when `draw` returns. If `draw` raises or the camera stops, the block is given up."""
    places = [(float(x), float(y)) for x, y in points]
    for x, y in places:
        if not (0 <= x <= screen.width_px and 0 <= y <= screen.height_px):
            raise RtgazeError(f"({x:g}, {y:g}) is off the screen of {screen}. Give pixels from the top left.")
    block = link.begin()
    with ExitStack() as undo:
        undo.callback(link.cancel, block)
        for x, y in places:
            draw(x, y)
            link.show(block, x, y, kind, local_clock())
            time.sleep(duration_s)
            link.hide(block, local_clock())
            if link.camera_away():
                return Check(block=block, kind=BLOCK_KINDS[kind], refused=NO_FRAMES)
        undo.pop_all()
    link.finish(block, correct)
    while (check := link.result(block)) is None:
        time.sleep(0.02)
    return check
