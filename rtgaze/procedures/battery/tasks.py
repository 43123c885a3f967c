"""One trial of each task, with the timing of Saxena et al. 2023. Trial 0 is a short practice.

Every scene's marker starts with `battery`, and ends the stimulus before it.
"""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

from rtgaze.core.markers import format_marker
from rtgaze.procedures.battery import figures
from rtgaze.procedures.battery.geometry import (
    ANGLES_DEG,
    RAMP_S,
    TARGET_SHARES,
    ZONES_ACROSS,
    frame_px,
    ramp_px,
    zone_box,
)
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Flip, Image, Pixels, Point, Procedure, Scene, Shape
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import ask, with_camera

Item = TypeVar("Item")
Beep = Callable[[], Future[float]]  # resolves to the time at which the sound leaves the device

PRACTICE_ITEMS = 3
FIXATION_S = 2.5
ZONE_S, ZONE_GAP_S = 1.5, 0.2
PICTURE_S, CROSS_S = 3.0, 1.0
LEAST_DELAY_S, MEAN_DELAY_S, LONGEST_DELAY_S = 0.2, 0.5, 5.0
HOLD_S = 0.5  # the pursuit target rests at its end, so that the eye's stop is seen too
LONGEST_REFRESH_S = 1 / 30
BEEPS = 7
BEEP_S = 0.1
PAUSE_S, JITTER_S = 1.4, 0.2


@dataclass(frozen=True)
class Run:
    """One trial: its number, and what it draws on."""

    link: Link
    stage: Stage
    rng: random.Random
    trial: int

    @property
    def centre(self) -> Point:
        return self.stage.at(0.5, 0.5)

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return self.rng.sample(items, len(items) if self.trial else PRACTICE_ITEMS)

    def filmed(self, step: Callable[..., Procedure[object]], *arguments: object) -> Procedure[object]:
        """`step` begins again after a gap in the camera's frames. The marker voids the stimulus that was up."""
        return with_camera(self.link, self.stage, lambda: step(*arguments), marker="battery interrupted")

    def scene(self, name: str, shapes: Sequence[Shape] = (), place: Point | None = None, **values: object) -> Scene:
        where = {"x": round(place[0], 1), "y": round(place[1], 1)} if place else {}
        marker = format_marker(f"battery {name}", trial=self.trial, **values, **where)
        return Scene(self.stage.background, tuple(shapes), marker)


def fixation(run: Run) -> Procedure[None]:
    """The measured time opens when the participant says that the eye has arrived."""
    frame = frame_px(run.stage.screen)

    def target(item: int, shares: Point) -> Procedure[None]:
        x, y = frame.point(shares).round().tolist()
        shapes = figures.fixation_target(run.stage, (x, y))
        yield from ask(run.scene("target", shapes, (x, y), item=item))
        yield from present(run.scene("fixation", shapes, (x, y), item=item), FIXATION_S)

    for item, shares in run.shuffled(list(enumerate(TARGET_SHARES, 1))):
        yield from run.filmed(target, item, shares)


def zones(run: Run) -> Procedure[None]:
    def pattern(item: int) -> Procedure[None]:
        zone = zone_box(frame_px(run.stage.screen), item)
        yield from present(run.scene("gap"), ZONE_GAP_S)
        yield from present(run.scene("zones", figures.rangoli(run.stage, zone), (zone.x, zone.y), item=item), ZONE_S)

    for item in run.shuffled(range(1, ZONES_ACROSS**2 + 1)):
        yield from run.filmed(pattern, item)


def viewing(run: Run, name: str, pixels: Pixels | None) -> Procedure[None]:
    """Without pixels, a pattern stands in, so that practice gives no picture away."""
    box = frame_px(run.stage.screen)
    shapes: Sequence[Shape] = figures.rangoli(run.stage, box)
    if pixels is not None:
        box = box.fitted(pixels.width, pixels.height)
        shapes = [Image(run.centre, (box.width, box.height), pixels)]
    size = {"width": round(box.width, 1), "height": round(box.height, 1)}
    yield from run.filmed(present, run.scene("cross", figures.cross(run.stage, run.centre), run.centre), CROSS_S)
    # Never repeated, as a second look at a picture is not like the first.
    yield from present(run.scene("viewing", shapes, run.centre, image=name, **size), PICTURE_S)


def pursuit(run: Run) -> Procedure[None]:
    stage = run.stage
    resting = figures.pursuit_target(stage, run.centre)

    def ramp(angle: int, delay_s: float) -> Procedure[None]:
        yield from ask(run.scene("target", resting, run.centre, item=angle))
        before = yield from present(run.scene("delay", resting, run.centre, item=angle), delay_s)
        since_s, first_s = 0.0, None
        while since_s < RAMP_S:
            moving = figures.pursuit_target(stage, ramp_px(stage.screen, angle, since_s))
            flip = yield run.scene("pursuit", moving, item=angle)
            first_s = flip.time if first_s is None else first_s
            # The next picture is drawn for the time at which it will appear.
            since_s, before = flip.time - first_s + _refresh_s(before, flip), flip

    for angle in run.shuffled(ANGLES_DEG):
        delay_s = min(LEAST_DELAY_S + run.rng.expovariate(1 / MEAN_DELAY_S), LONGEST_DELAY_S)
        yield from run.filmed(ramp, angle, delay_s)
        end = ramp_px(stage.screen, angle, RAMP_S)
        yield from present(run.scene("hold", figures.pursuit_target(stage, end), end), HOLD_S)


def blinks(run: Run, beep: Beep, mark: Callable[[str, float], None]) -> Procedure[None]:
    scene = run.scene("blinks", figures.fixation_target(run.stage, run.centre), run.centre)
    yield from present(scene, PAUSE_S)
    for item in range(1, (BEEPS if run.trial else PRACTICE_ITEMS) + 1):
        sounded = beep()
        yield from present(scene, BEEP_S + PAUSE_S + run.rng.uniform(-JITTER_S, JITTER_S))
        if sounded.done():  # or the device has gone, and there was no cue
            mark(format_marker("battery beep", trial=run.trial, item=item), sounded.result())


def present(scene: Scene, duration_s: float) -> Procedure[Flip]:
    """Ends so that the next scene comes at the refresh nearest to `duration_s`. Returns the last flip."""
    first = before = flip = yield scene
    while flip.time + 1.5 * _refresh_s(before, flip) - first.time < duration_s:
        before, flip = flip, (yield scene)
    return flip


def _refresh_s(before: Flip, flip: Flip) -> float:
    return min(flip.time - before.time, LONGEST_REFRESH_S)
