"""Targets that a participant looked at, and how they group into calibrations and checks."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

from rtgaze.core.check import BlockKind
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.core.tables import read_table

# `pursuit` is one step of a moving target; `head` is a dot that is watched while the head moves.
BLOCK_KINDS: dict[str, BlockKind] = {
    "calibration": "calibration",
    "pursuit": "calibration",
    "head": "calibration",
    "validation": "validation",
    "drift": "drift",
}
MIN_PLACES = 4
PAUSE_S = 3.0  # a longer one ends a block
LONGEST_S = 3600
OVERLAP_S = 0.02  # rounding in a log


class Target(NamedTuple):
    """Seconds, and screen pixels from the top left."""

    start: float
    stop: float
    x: float
    y: float
    kind: str = "calibration"


def read_targets(path: Path, screen: Screen, duration_s: float | None = None, own_clock: bool = False) -> list[Target]:
    """A user's table of `start,stop,x,y` and an optional `kind`, checked and in order of time.

    Its times count from the first frame, unless they are on their `own_clock`.
    """
    lines = {}
    for row in read_table(path, numbers=("start", "stop", "x", "y")):
        start, stop, x, y = row.numbers.values()
        target = Target(start, stop, x, y, row.cells.get("kind", "").casefold() or "calibration")
        if problem := _problem(target, screen, duration_s, -inf if own_clock else 0):
            raise RtgazeError(f"{path}, line {row.line}: {problem}")
        lines[target] = row.line
    if not lines:
        raise RtgazeError(f"{path} has a header but no targets. Add one row for each target shown.")
    targets = sorted(lines)
    for earlier, later in pairwise(targets):
        if later.start < earlier.stop - OVERLAP_S:
            raise RtgazeError(
                f"{path}, line {lines[later]}: the target starts before that of line {lines[earlier]} stops. "
                "List one target at a time."
            )
    return targets


def split_blocks(targets: Sequence[Target]) -> list[list[Target]]:
    """Runs of targets that are fitted or scored together."""
    blocks: list[list[Target]] = []
    for target in targets:
        if blocks and _continues(blocks[-1], target):
            blocks[-1].append(target)
        else:
            blocks.append([target])
    return blocks


def _continues(block: list[Target], target: Target) -> bool:
    kind = BLOCK_KINDS[target.kind]
    if kind == "drift" or kind != BLOCK_KINDS[block[0].kind]:
        return False
    if target.start - block[-1].stop <= PAUSE_S:
        return True
    return kind == "calibration" and len({(t.x, t.y) for t in block}) < MIN_PLACES


def _problem(target: Target, screen: Screen, duration_s: float | None, earliest_s: float) -> str | None:
    start, stop, x, y, kind = target
    if kind not in BLOCK_KINDS:
        return f"the kind {kind[:40]!r} is not known. Use one of {', '.join(BLOCK_KINDS)}."
    if not earliest_s <= start < stop:
        return f"the target runs from {start:g} to {stop:g}. Give seconds from the first frame, start before stop."
    if stop - start > LONGEST_S:
        return f"the target lasts {stop - start:g}. Give times in seconds, and at most {LONGEST_S} s for a target."
    if duration_s is not None and start > duration_s + 1:
        return f"the target starts at {start:g}, but the video lasts {duration_s:.1f} s. Give times in seconds."
    if not (0 <= x <= screen.width_px and 0 <= y <= screen.height_px):
        return f"({x:g}, {y:g}) is off the screen of {screen}. Give pixels from the top left, and check --screen."
    return None
