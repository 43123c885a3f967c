"""The battery of Saxena et al. 2023: its tasks, which of them a participant does, and the session that shows them.

`TASKS` has one record for each task. Trial 0 is a short practice. Every scene's marker starts with `battery`, and
ends the stimulus before it.
"""

import random
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TypeVar

from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import format_marker
from rtgaze.procedures.battery import stimuli
from rtgaze.procedures.battery.stimuli import (
    ANGLES_DEG,
    RAMP_S,
    TARGET_SHARES,
    ZONES_ACROSS,
    frame_px,
    ramp_px,
    require_room,
    zone_box,
)
from rtgaze.procedures.checks import validate
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Flip, Image, Pixels, Point, Procedure, Scene, Shape
from rtgaze.procedures.setup import recalibrate
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import ask, hold, instruct, with_camera

MAX_TRIALS = 200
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
THANKS_S = 1.5


@dataclass(frozen=True)
class Plan:
    """What one participant does.

    Attributes:
        trials: The number of trials by task, in the order in which the tasks come.
        blocks: How many blocks the trials are spread over.
        seed: Decides all other orders and delays.
        pictures: The pictures for free viewing, by file name.
    """

    trials: Mapping[str, int]
    blocks: int
    seed: int
    pictures: Mapping[str, Pixels] = field(default_factory=dict)

    def numbers(self, task: str, block: int) -> range:
        """Return the numbers of the task's trials in a block, both counted from 1. Earlier blocks take any extra."""
        first, last = (-(-self.trials[task] * done // self.blocks) for done in (block - 1, block))
        return range(first + 1, last + 1)


def choose_tasks(text: str, defaults: Mapping[str, int]) -> dict[str, int]:
    """Return the number of trials by task, from a list such as `fixation=4,zones`.

    Raises:
        RtgazeError: The list is empty, names a task that is not in `defaults`, or has a count out of range.
    """
    chosen = {}
    for entry in filter(None, re.split(r"[,\s]+", re.sub(r"\s*=\s*", "=", text.casefold()))):
        task, _, count = entry.partition("=")
        if task not in defaults:
            raise RtgazeError(f"There is no task {task!r}. Choose from {', '.join(defaults)}.")
        if count and not (count.isdecimal() and len(count) < 9 and 1 <= int(count) <= MAX_TRIALS):
            raise RtgazeError(f"{task} is to have {count!r} trials. Give a number from 1 to {MAX_TRIALS}.")
        chosen[task] = int(count or defaults[task])
    if not chosen:
        raise RtgazeError(f"The list of tasks names none. Choose from {', '.join(defaults)}.")
    return {task: chosen[task] for task in defaults if task in chosen}


def latin_order(tasks: Sequence[str], participant: str) -> list[str]:
    """A row of a balanced Latin square (Williams 1949), picked by the last number in the participant's name.

    Any run of as many numbers as tasks, from 1, puts each task in each place once. Twice as many also put
    each task after each other one equally often. A name without a number gets an arbitrary, fixed row.
    """
    numbers = re.findall(r"\d+", participant)
    row = int(numbers[-1]) - 1 if numbers else zlib.crc32(participant.encode())
    size = len(tasks)
    order = [tasks[(row + (place + 1) // 2 * (1 if place % 2 else -1)) % size] for place in range(size)]
    return order[::-1] if size % 2 and row // size % 2 else order


@dataclass(frozen=True)
class Run:
    """One trial: its number, and what a task needs to show it."""

    link: Link
    stage: Stage
    rng: random.Random
    task: str
    trial: int
    picture: tuple[str, Pixels] | None  # the name and the pixels of the picture for this trial's number
    beep: Beep | None

    @property
    def centre(self) -> Point:
        """The middle of the screen, in pixels."""
        return self.stage.at(0.5, 0.5)

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        """Return the items in a random order, or only a few of them in the practice."""
        return self.rng.sample(items, len(items) if self.trial else PRACTICE_ITEMS)

    def repeat_after_gap(self, step: Callable[..., Procedure[object]], *arguments: object) -> Procedure[object]:
        """Run `step`, and begin it again if the camera stops. The broken stimulus is left out of the analysis."""
        return with_camera(self.link, self.stage, lambda: step(*arguments), marker="battery interrupted")

    def scene(self, name: str, shapes: Sequence[Shape] = (), place: Point | None = None, **values: object) -> Scene:
        """Return a scene whose marker is `battery NAME`, with the trial's number, the values, and the place as x, y."""
        assert name == self.task or name not in TASKS, f"{name!r} would be analysed as that task. Rename one of them."
        where = {"x": round(place[0], 1), "y": round(place[1], 1)} if place else {}
        marker = format_marker(f"battery {name}", trial=self.trial, **values, **where)
        return Scene(self.stage.background, tuple(shapes), marker)


def fixation(run: Run) -> Procedure[None]:
    """Show each of 13 targets. The measured time begins when the participant says that the eye has arrived."""
    frame = frame_px(run.stage.screen)

    def target(item: int, shares: Point) -> Procedure[None]:
        x, y = frame.point(shares).round().tolist()
        shapes = stimuli.fixation_target(run.stage, (x, y))
        yield from ask(run.scene("target", shapes, (x, y), item=item))
        yield from present(run.scene("fixation", shapes, (x, y), item=item), FIXATION_S)

    for item, shares in run.shuffled(list(enumerate(TARGET_SHARES, 1))):
        yield from run.repeat_after_gap(target, item, shares)


def zones(run: Run) -> Procedure[None]:
    """Show a pattern in each cell of the grid."""

    def pattern(item: int) -> Procedure[None]:
        zone = zone_box(frame_px(run.stage.screen), item)
        yield from present(run.scene("gap"), ZONE_GAP_S)
        yield from present(run.scene("zones", stimuli.rangoli(run.stage, zone), (zone.x, zone.y), item=item), ZONE_S)

    for item in run.shuffled(range(1, ZONES_ACROSS**2 + 1)):
        yield from run.repeat_after_gap(pattern, item)


def viewing(run: Run) -> Procedure[None]:
    """Show a cross, and then the trial's picture. The practice shows a pattern, so as to give no picture away."""
    box, (name, pixels) = frame_px(run.stage.screen), run.picture or ("", None)
    shapes: Sequence[Shape] = stimuli.rangoli(run.stage, box)
    if pixels is not None:
        box = box.fitted(pixels.width, pixels.height)
        shapes = [Image(run.centre, (box.width, box.height), pixels)]
    size = {"width": round(box.width, 1), "height": round(box.height, 1)}
    yield from run.repeat_after_gap(
        present, run.scene("cross", stimuli.cross(run.stage, run.centre), run.centre), CROSS_S
    )
    # Never repeated, as a second look at a picture is not like the first.
    yield from present(run.scene("viewing", shapes, run.centre, image=name, **size), PICTURE_S)


def pursuit(run: Run) -> Procedure[None]:
    """Move a dot in each of 12 directions, after a random delay and a step back."""
    stage = run.stage
    resting = stimuli.pursuit_target(stage, run.centre)

    def ramp(angle: int, delay_s: float) -> Procedure[None]:
        yield from ask(run.scene("target", resting, run.centre, item=angle))
        before = yield from present(run.scene("delay", resting, run.centre, item=angle), delay_s)
        since_s, first_s = 0.0, None
        while since_s < RAMP_S:
            moving = stimuli.pursuit_target(stage, ramp_px(stage.screen, angle, since_s))
            flip = yield run.scene("pursuit", moving, item=angle)
            first_s = flip.time if first_s is None else first_s
            # The next picture is drawn for the time at which it will appear.
            since_s, before = flip.time - first_s + _refresh_s(before, flip), flip

    for angle in run.shuffled(ANGLES_DEG):
        delay_s = min(LEAST_DELAY_S + run.rng.expovariate(1 / MEAN_DELAY_S), LONGEST_DELAY_S)
        yield from run.repeat_after_gap(ramp, angle, delay_s)
        end = ramp_px(stage.screen, angle, RAMP_S)
        yield from present(run.scene("hold", stimuli.pursuit_target(stage, end), end), HOLD_S)


def blinks(run: Run) -> Procedure[None]:
    """Sound the beeps that are the cues to blink."""
    yield from run.repeat_after_gap(_beeps, run)


def _beeps(run: Run) -> Procedure[None]:
    assert run.beep is not None
    scene = run.scene("blinks", stimuli.fixation_target(run.stage, run.centre), run.centre)
    yield from present(scene, PAUSE_S)
    for item in range(1, (BEEPS if run.trial else PRACTICE_ITEMS) + 1):
        sounded = run.beep()
        yield from present(scene, BEEP_S + PAUSE_S + run.rng.uniform(-JITTER_S, JITTER_S))
        if sounded.done():  # or the device has gone, and there was no cue
            run.link.mark(format_marker("battery beep", trial=run.trial, item=item), sounded.result())


def present(scene: Scene, duration_s: float) -> Procedure[Flip]:
    """Show a scene until the refresh that is nearest to `duration_s`, and return its last flip."""
    first = before = flip = yield scene
    while flip.time + 1.5 * _refresh_s(before, flip) - first.time < duration_s:
        before, flip = flip, (yield scene)
    return flip


def _refresh_s(before: Flip, flip: Flip) -> float:
    return min(flip.time - before.time, LONGEST_REFRESH_S)


@dataclass(frozen=True)
class Task:
    """How one task of the battery is shown. `rtgaze.analysis.battery` has a record of how it is analysed.

    Attributes:
        present: Yields the scenes of one trial, which is one pass through the task's stimuli, or one picture.
        instruction: What the participant reads first. A file of texts replaces it under the name `battery_NAME`.
        trials: How many trials the full battery has.
        short_trials: How many the short battery has.
        rests: Whether the participant is offered a rest between trials.
    """

    present: Callable[[Run], Procedure[None]]
    instruction: str
    trials: int = 10
    short_trials: int = 1
    rests: bool = True


TASKS = {
    "fixation": Task(
        fixation,
        "Look at the middle of the target, and then press Space.\nKeep looking at it until it moves to another place.",
    ),
    "zones": Task(zones, "A pattern appears in one place after another.\nLook at it, and keep your eyes within it."),
    "viewing": Task(
        viewing,
        "Look at the cross. When a picture appears, look at it as you like.",
        trials=16,
        short_trials=4,
        rests=False,
    ),
    "pursuit": Task(
        pursuit, "Look at the dot, and then press Space.\nIt will soon start to move. Follow it closely with your eyes."
    ),
    "blinks": Task(
        blinks, "Look at the target. Blink once each time you hear a beep,\nand try not to blink in between."
    ),
}
FULL = {name: task.trials for name, task in TASKS.items()}
SHORT = {name: task.short_trials for name, task in TASKS.items()}
INSTRUCTIONS = {f"battery_{name}": task.instruction for name, task in TASKS.items()}


def battery(
    link: Link,
    stage: Stage,
    plan: Plan,
    beep: Beep | None,
    quick: bool = False,
    check: Callable[[], Procedure[None]] | None = None,
) -> Procedure[None]:
    """Yield the scenes of the battery, which follow the first calibration.

    Args:
        link: The tracker.
        stage: The screen, its colours and the texts.
        plan: The tasks and their trials. Each of several blocks ends with a calibration, and a single one with a
            validation.
        beep: Sounds a beep. Only the blink task needs it.
        quick: Use the short calibration and validation.
        check: Ends each block in their place, as in a browser, where nothing is tracked yet.

    Raises:
        RtgazeError: The screen is too small for the stimuli, or its geometry is not known.
    """
    require_room(stage.screen)
    rng = random.Random(plan.seed)
    pictures = dict(enumerate(rng.sample(sorted(plan.pictures.items()), len(plan.pictures)), 1))
    stage = replace(stage, texts={**INSTRUCTIONS, **stage.texts})

    def trial(task: str, number: int) -> Procedure[None]:
        run = Run(link, stage, rng, task, number, pictures.get(number), beep)
        yield from TASKS[task].present(run)
        yield run.scene("rest")

    listed = ",".join(f"{task}:{count}" for task, count in plan.trials.items())
    yield Scene(stage.background, (), format_marker("battery start", seed=plan.seed, blocks=plan.blocks, tasks=listed))
    for block in range(1, plan.blocks + 1):
        for task in filter(lambda task: plan.numbers(task, block), plan.trials):
            yield from instruct(stage, f"battery_{task}")
            if block == 1:
                yield from instruct(stage, "battery_practice")
                yield from trial(task, 0)
                yield from instruct(stage, "battery_begin")
            for index, number in enumerate(plan.numbers(task, block)):
                if index and TASKS[task].rests:
                    yield from instruct(stage, "battery_rest")
                yield from trial(task, number)
        if check:
            yield from check()
        else:
            yield from recalibrate(link, stage, quick) if plan.blocks > 1 else validate(link, stage, quick)
    yield from hold(Scene(stage.background, (stage.text(stage.texts["battery_end"], 0.5),), "battery end"), THANKS_S)
