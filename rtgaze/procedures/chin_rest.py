"""A virtual chin rest, which guides the head back to where it was during the calibration."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pylsl import local_clock

from rtgaze.procedures.link import HeadAxis, Link
from rtgaze.procedures.scene import Disc, Line, Point, Procedure, Scene
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import YES

BACK_WITHIN = 0.7  # of the range, so that the head is not let go at its very edge
STEADY_S = 0.4
PATIENCE_S = 30.0
# What to tell a participant who is below an axis's range, and one who is above it.
ADVICE = {
    "right_cm": ("move_right", "move_left"),
    "up_cm": ("move_up", "move_down"),
    "distance_cm": ("move_back", "move_closer"),
    "yaw_deg": ("turn_right", "turn_left"),
    "pitch_deg": ("turn_up", "turn_down"),
}


@dataclass(frozen=True)
class Guidance:
    """What to show a participant whose head is away, as in a mirror.

    Attributes:
        advice: One sentence that says how to move.
        offset: Where the head is, with x to the right and y down. Its place is (0, 0), and the range ends at 1.
        size: How large the head looks: 1 at the calibrated distance, and more when it is nearer.
        turn: Where the nose points, in the same way as `offset`.
        face: Whether a face is in view. Without one, the other values are those of a head in its place.
    """

    advice: str
    offset: Point = (0.0, 0.0)
    size: float = 1.0
    turn: Point = (0.0, 0.0)
    face: bool = True


def needed_move(axes: Sequence[HeadAxis], within: float = 1.0) -> str | None:
    """Return the name of the text that says how to get `within` this share of the range, or None if the head is.

    Without a calibration there are no axes, and so there is no wrong place.
    """
    if any(axis.now is None for axis in axes):
        return "no_face"
    worst = max(axes, key=lambda axis: abs(axis.share), default=None)
    return ADVICE[worst.name][worst.share > 0] if worst and abs(worst.share) > within else None


def guide_head(link: Link, texts: Mapping[str, str], patience_s: float = PATIENCE_S) -> Iterator[Guidance]:
    """Yield what to show at each refresh, until the head has settled in its place or `patience_s` is over.

    Nothing is yielded if the head is within its range already.
    """
    if needed_move(link.head_range()) is None:
        return
    start_s, back_s = local_clock(), math.inf
    while (now_s := local_clock()) - start_s < patience_s:
        axes = link.head_range()
        move = needed_move(axes, BACK_WITHIN)
        back_s = math.inf if move else min(back_s, now_s)
        if now_s - back_s >= STEADY_S:
            return
        if not axes or move == "no_face":
            yield Guidance(texts["no_face"], face=False)
        else:
            right, up, distance, yaw, pitch = axes
            size = distance.rest / (distance.now or distance.rest)
            yield Guidance(texts[move or "hold_still"], (right.share, -up.share), size, (yaw.share, -pitch.share))


def chin_rest(link: Link, stage: Stage) -> Procedure[bool]:
    """Guide the head back if it is away, and return whether it is then within its range. Space gives up."""
    for guidance in guide_head(link, stage.texts):
        if YES in (yield _scene(stage, guidance)).keys:
            break
    return needed_move(link.head_range()) is None


def _scene(stage: Stage, guidance: Guidance) -> Scene:
    """A ring for the head's place, and a face that moves with the head."""
    (x, y), ring_px = stage.at(0.5, 0.5), 15 * stage.unit_px
    colour = stage.good if guidance.advice == stage.texts["hold_still"] else stage.bad
    shapes = [Disc((x, y), ring_px, stage.ink, 0.5 * stage.unit_px)]
    words = stage.text(stage.texts["chin_rest"], 0.07), stage.text(guidance.advice, 0.9, 4, colour)
    if not guidance.face:
        return stage.scene("chin rest", *shapes, *words)
    right, down, yaw, pitch = (min(max(share, -4), 4) for share in (*guidance.offset, *guidance.turn))
    x, y = x + 0.3 * ring_px * right, y + 0.3 * ring_px * down
    radius_px = 2 * round(0.4 * ring_px * min(guidance.size, 1.3) ** 2)  # in steps, as each size is painted anew
    nose_x, nose_y = x + 0.13 * radius_px * yaw, y + 0.13 * radius_px * pitch
    eyes = [
        Disc((nose_x + side * 0.3 * radius_px, nose_y - 0.2 * radius_px), radius_px / 10, stage.background)
        for side in (-1, 1)
    ]
    mouth_y = nose_y + 0.3 * radius_px
    mouth = Line(
        (nose_x - 0.2 * radius_px, mouth_y), (nose_x + 0.2 * radius_px, mouth_y), stage.background, radius_px / 14
    )
    return stage.scene("chin rest", Disc((x, y), radius_px, colour), *eyes, mouth, *shapes, *words)
