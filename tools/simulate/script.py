"""What a filmed participant is shown and asked to do, frame by frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from rtgaze.core.screen import Screen
from tools.simulate.head_movements import HeadMove

RATE_HZ = 30
# The phases that a tracker is told about. Any other is a test, and stays out of the targets table.
TARGET_KINDS = ("calibration", "pursuit", "head", "validation")
HEAD_MOVE_S = 0.6
# Shifts and turns are paired both with and against each other, so that a fit can tell them apart.
HEAD_EXERCISE = (
    HeadMove(right_cm=4, back_cm=3, turn_right_deg=-12),
    HeadMove(right_cm=-4, down_cm=2, turn_right_deg=12, turn_down_deg=-8),
    HeadMove(right_cm=-3, back_cm=-4, turn_right_deg=-10, turn_down_deg=10),
    HeadMove(right_cm=3, down_cm=-3, turn_right_deg=10, turn_down_deg=6),
    HeadMove(down_cm=-1, back_cm=2, turn_down_deg=-10),
    HeadMove(),
)


@dataclass(frozen=True)
class Cue:
    """One frame of a script. A head move takes `HEAD_MOVE_S`; a blink follows after a reaction time."""

    target_px: tuple[float, float]
    phase: str
    head: HeadMove | None = None
    blink: bool = False


def grid(screen: Screen, columns: int, rows: int, margin: float) -> np.ndarray:
    """(columns * rows, 2) pixels from the top left; `margin` is a share of the screen's size."""
    across, down = np.meshgrid(np.linspace(margin, 1 - margin, columns), np.linspace(margin, 1 - margin, rows))
    return np.round(np.c_[across.ravel(), down.ravel()] * [screen.width_px, screen.height_px])


def scatter(screen: Screen, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2) uniformly random pixels, one in each of `count` columns and rows, so edges get theirs."""
    cells = np.c_[rng.permutation(count), rng.permutation(count)]
    return np.floor((cells + rng.random((count, 2))) / count * [screen.width_px, screen.height_px])


def dots(places_px: np.ndarray, each_s: float, phase: str) -> list[Cue]:
    """Show (n, 2) places one after another."""
    return [Cue((x, y), phase) for x, y in places_px.tolist() for _ in range(round(each_s * RATE_HZ))]


def head_exercise(screen: Screen) -> list[Cue]:
    """Four seconds on a central dot, while the head moves, turns and comes back to rest."""
    centre_px = screen.centre_px[None]
    cues = dots(centre_px, 0.4, "head")
    for move in HEAD_EXERCISE:
        cues += with_head_move(dots(centre_px, HEAD_MOVE_S, "head"), move)
    return cues


def with_head_move(cues: Sequence[Cue], move: HeadMove) -> list[Cue]:
    """The same cues, with a head move that starts at the first."""
    return [replace(cues[0], head=move), *cues[1:]]


def targets_table(script: Sequence[Cue]) -> pd.DataFrame:
    """`start, stop, x, y, kind` in seconds from the first frame and in pixels, as `--targets` reads it."""
    rows, frame = [], 0
    for (target_px, phase), run in groupby(script, lambda cue: (cue.target_px, cue.phase)):
        first, frame = frame, frame + len(list(run))
        if phase in TARGET_KINDS:
            rows.append((_seconds(first), _seconds(frame), *target_px, phase))
    return pd.DataFrame(rows, columns=["start", "stop", "x", "y", "kind"])


def _seconds(frame: int) -> float:
    """Rounded down, so that a frame never falls before the start of its own row."""
    return math.floor(frame * 10_000 / RATE_HZ) / 10_000
