"""Targets that a participant looked at, and how they group into calibrations and checks."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import NamedTuple

from rtgaze.core.check import BlockKind
from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import parse_cross
from rtgaze.core.screen import Screen
from rtgaze.core.tables import Row, Table, read_table, table_name

# `pursuit` is one step of a moving target; `head` is a dot that is watched while the head moves;
# `moved` is a validation target that is watched with the head turned or shifted.
BLOCK_KINDS: dict[str, BlockKind] = {
    "calibration": "calibration",
    "pursuit": "calibration",
    "head": "calibration",
    "validation": "validation",
    "moved": "validation",
    "drift": "drift",
    "cross": "cross",
}
COLUMNS = ("start", "stop", "x", "y")
MIN_PLACES = 4  # that a calibration needs
PAUSE_S = 3.0  # a longer one ends a block
LONGEST_S = 3600
OFF_CENTRE = 0.045  # of the screen's width or height
OVERLAP_S = 0.02  # rounding in a log


class Target(NamedTuple):
    """One target that was shown. Times are seconds, and places are screen pixels from the top left."""

    start: float
    stop: float
    x: float
    y: float
    kind: str = "calibration"


def read_targets(
    table: Table, screen: Screen, duration_s: float | None = None, own_clock: bool = False
) -> list[Target]:
    """Read a user's table of targets.

    Args:
        table: The columns `start`, `stop`, `x` and `y`, and optionally `kind`.
        screen: The screen that showed the targets.
        duration_s: The length of the video, if it is known.
        own_clock: The times do not count from the first frame, and so may be negative.

    Returns:
        The targets, in order of time.

    Raises:
        RtgazeError: If there is no target, or one is off the screen, outside the video, or overlaps another.
    """
    rows = {_target(row, screen, duration_s, -inf if own_clock else 0): row for row in read_table(table, COLUMNS)}
    if not rows:
        raise RtgazeError(f"{table_name(table)} has a header but no targets. Add one row for each target shown.")
    targets = sorted(rows)
    for earlier, later in pairwise(targets):
        if later.start < earlier.stop - OVERLAP_S:
            raise RtgazeError(
                f"{rows[later].place}: the target starts before that of line {rows[earlier].line} stops. "
                "List one target at a time."
            )
    return targets


def read_edited_targets(path: Path, screen: Screen | None) -> dict[Target, int]:
    """Read a recording's own table of targets after a user has edited it.

    Args:
        path: The table, which may have been saved in any way that `read_table` knows.
        screen: The recording's screen.

    Returns:
        The number of each target's block. A row without one is grouped with its neighbours, as in an import.

    Raises:
        RtgazeError: If a row cannot be meant, or a block mixes targets that are fitted with ones that are scored.
    """
    rows = {_target(row, screen, None, -inf): row for row in read_table(path, COLUMNS, optional=("block",))}
    numbers = {target: round(row.numbers["block"]) for target, row in rows.items() if "block" in row.numbers}
    for block in split_blocks(sorted(rows)):
        number = next((numbers[t] for t in block if t in numbers), max(numbers.values(), default=0) + 1)
        numbers = dict.fromkeys(block, number) | numbers
    kinds: dict[int, BlockKind] = {}
    for target, row in rows.items():
        if (kind := kinds.setdefault(numbers[target], BLOCK_KINDS[target.kind])) != BLOCK_KINDS[target.kind]:
            raise RtgazeError(f"{row.place}: block {numbers[target]} is a {kind}. Leave this row's block empty.")
    return numbers


def split_blocks(targets: Sequence[Target]) -> list[list[Target]]:
    """Group targets, given in order of time, into the blocks that are fitted or scored together."""
    blocks: list[list[Target]] = []
    for target in targets:
        if blocks and _continues(blocks[-1], target):
            blocks[-1].append(target)
        else:
            blocks.append([target])
    return blocks


def off_centre(targets: Iterable[Target], screen: Screen) -> str | None:
    """Return a sentence if the fitted targets are not centred on the screen, which suggests other pixels."""
    if not (places_px := [(t.x, t.y) for t in targets if BLOCK_KINDS[t.kind] == "calibration"]):
        return None
    x, y = ((min(values) + max(values)) / 2 for values in zip(*places_px, strict=True))
    if max(abs(x / screen.width_px - 0.5), abs(y / screen.height_px - 0.5)) <= OFF_CENTRE:
        return None
    return (
        f"the calibration's targets lie around ({x:.0f}, {y:.0f}), not around the centre of the screen of {screen}. "
        "If they are in other pixels, such as a browser's, all gaze is wrong. Give them in the screen's pixels."
    )


def _continues(block: list[Target], target: Target) -> bool:
    kind = BLOCK_KINDS[target.kind]
    if kind in ("drift", "cross") or kind != BLOCK_KINDS[block[0].kind]:
        return False
    if target.start - block[-1].stop <= PAUSE_S:
        return True
    return kind == "calibration" and len({(t.x, t.y) for t in block}) < MIN_PLACES


def _target(row: Row, screen: Screen | None, duration_s: float | None, earliest_s: float) -> Target:
    start, stop, x, y = (row.numbers[name] for name in COLUMNS)
    target = Target(start, stop, x, y, row.cells.get("kind", "").casefold() or "calibration")
    if problem := _problem(target, screen, duration_s, earliest_s):
        raise RtgazeError(f"{row.place}: {problem}")
    return target


def _problem(target: Target, screen: Screen | None, duration_s: float | None, earliest_s: float) -> str | None:
    start, stop, x, y, kind = target
    if kind not in BLOCK_KINDS:
        return f"the kind {kind[:40]!r} is not known. Use one of {', '.join(BLOCK_KINDS)}."
    if not earliest_s <= start < stop:
        return f"the target runs from {start:g} to {stop:g}. Give seconds from the first frame, start before stop."
    if stop - start > LONGEST_S:
        return f"the target lasts {stop - start:g}. Give times in seconds, and at most {LONGEST_S} s for a target."
    if duration_s is not None and start > duration_s + 1:
        return f"the target starts at {start:g}, but the video lasts {duration_s:.1f} s. Give times in seconds."
    if screen and not (0 <= x <= screen.width_px and 0 <= y <= screen.height_px):
        return f"({x:g}, {y:g}) is off the screen of {screen}. Give pixels from the top left, and check `screen=`."
    return None


def cross_of(time_s: float, text: str, screen: Screen | None) -> Target | None:
    """Return the cross that a marker announces, or None for any other marker.

    Raises:
        RtgazeError: If the marker's values cannot be meant, or the screen is not known.
    """
    if (cross := parse_cross(text)) is None:
        return None
    x, y, duration_s = cross
    if screen is None:
        raise RtgazeError("A cross needs the screen that shows it. Give `screen=`.")
    # In the very corner, it is more likely the centre in PsychoPy's units.
    if not (1 < x <= screen.width_px and 1 < y <= screen.height_px):
        raise RtgazeError(f"The marker {text[:80]!r} is not on the screen of {screen}. Give pixels from the top left.")
    return Target(time_s, time_s + duration_s, x, y, "cross")
