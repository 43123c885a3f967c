"""Targets that are watched while the head moves, and the guide that shows which poses are still missing.

The guide is a ring of marks that hugs the target, so that reading it does not take the eye away. A pointer follows
the head, and a mark goes out once the pointer has reached it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from rtgaze.procedures.link import HeadPose
from rtgaze.procedures.scene import Disc, Line, Point, Shape
from rtgaze.procedures.stage import Stage

# Gaze is accurate only within the poses that a calibration has seen, so it asks for more than people usually do.
TURN_DEG = 14.0
LEAN_CM = 4.0
AROUND = tuple((math.cos(eighth * math.tau / 8), math.sin(eighth * math.tau / 8)) for eighth in range(8))
SIDES = AROUND[::2]
NEAR_MARK = math.cos(math.tau / 14)  # a little over half of the way to the next mark
RING_DEG = 0.6

Movement = Literal["turn", "lean"]


class Step(NamedTuple):
    """Targets, as shares of the screen, that share one instruction and one guide."""

    text: str  # the instruction's name
    kind: str  # of the targets
    places: Sequence[Point]
    movement: Movement
    marks: Sequence[Point]
    targets_per_mark: int = 1
    one_mark_each: bool = False  # each target has a single mark, which stays, so that the pose is held


@dataclass(frozen=True)
class Guide:
    """What to draw round a target while the head moves.

    Places are relative to the target, with x to the right and y down, on a ring of radius 1.

    Attributes:
        missing: A mark for each pose that has not been seen enough.
        pointer: Where the head points or leans to now. It is (0, 0) at rest, and without a face.
        instruction: Empty while a target counts. Before each step it says what to do: show it, and wait for a key.
    """

    missing: tuple[Point, ...]
    pointer: Point
    instruction: str = ""


def example_guide(step: Step, instruction: str = "") -> Guide:
    """Return the guide as it is shown with a step's instruction."""
    return Guide(tuple(step.marks[: 1 if step.one_mark_each else None]), (0.6, 0), instruction)


def resting_pose(poses: Sequence[HeadPose | None]) -> HeadPose | None:
    """Return the median of the poses, or None if there was never a face."""
    seen = [pose for pose in poses if pose is not None]
    return HeadPose(*map(median, zip(*seen, strict=True))) if seen else None


class PoseCoverage:
    """Follows the head through one step. A pose counts once for each target at which it was seen."""

    def __init__(self, step: Step, rest: HeadPose | None) -> None:
        self._step, self._rest = step, rest
        self._seen_at: dict[Point, set[int]] = {mark: set() for mark in step.marks}

    def update(self, pose: HeadPose | None, target: int) -> Guide:
        """Note the head's pose while the step's target of this number is shown, and return what to draw."""
        step, (x, y) = self._step, self._offset(pose)
        reach = math.hypot(x, y)
        for mark, targets in self._seen_at.items():
            if reach >= 1 and (x * mark[0] + y * mark[1]) / reach >= NEAR_MARK:
                targets.add(target)
        if step.one_mark_each:
            missing = [step.marks[target % len(step.marks)]]
        else:
            # All marks go out in one round before they light up for the next.
            rounds = min(*map(len, self._seen_at.values()), step.targets_per_mark - 1)
            missing = [mark for mark, targets in self._seen_at.items() if len(targets) <= rounds]
        return Guide(tuple(missing), (x / max(reach, 1), y / max(reach, 1)))

    def _offset(self, pose: HeadPose | None) -> Point:
        rest = self._rest = self._rest or pose
        if pose is None or rest is None:
            return 0.0, 0.0
        if self._step.movement == "turn":
            return (pose.yaw_deg - rest.yaw_deg) / TURN_DEG, (rest.pitch_deg - pose.pitch_deg) / TURN_DEG
        return (pose.right_cm - rest.right_cm) / LEAN_CM, (pose.distance_cm - rest.distance_cm) / LEAN_CM


def guide_shapes(stage: Stage, place: Point, guide: Guide, ring_deg: float = RING_DEG) -> list[Shape]:
    """Return the marks and the pointer round a target at `place`."""
    ring_px = max(stage.size_px(ring_deg), 14)
    mark_px = max(stage.size_px(RING_DEG), 14) / 5

    def on_ring(x: float, y: float) -> Point:
        return round(place[0] + ring_px * x), round(place[1] + ring_px * y)

    marks = [Disc(on_ring(*mark), mark_px, stage.bad) for mark in guide.missing]
    tip = on_ring(*guide.pointer)
    return [*marks, Line(place, tip, stage.good, 0.6 * mark_px), Disc(tip, 0.7 * mark_px, stage.good)]
