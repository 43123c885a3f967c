"""The battery after the first calibration: blocks of tasks, each followed by a calibration or a check."""

import random

from rtgaze.core.markers import format_marker
from rtgaze.procedures.battery import tasks
from rtgaze.procedures.battery.geometry import require_room
from rtgaze.procedures.battery.plan import Plan
from rtgaze.procedures.battery.tasks import Beep, Run
from rtgaze.procedures.checks import validate
from rtgaze.procedures.link import Link
from rtgaze.procedures.scene import Procedure, Scene
from rtgaze.procedures.setup import recalibrate
from rtgaze.procedures.stage import Stage
from rtgaze.procedures.steps import hold, instruct

THANKS_S = 1.5


def battery(link: Link, stage: Stage, plan: Plan, beep: Beep | None, quick: bool = False) -> Procedure[None]:
    """`beep` is needed for the blink task. A single block ends with a validation, not a new calibration."""
    require_room(stage.screen)
    rng = random.Random(plan.seed)
    pictures = rng.sample(sorted(plan.pictures), len(plan.pictures))

    def trial(task: str, number: int) -> Procedure[None]:
        run = Run(link, stage, rng, number)
        if task == "viewing":
            name = pictures[number - 1] if number else ""
            yield from tasks.viewing(run, name, plan.pictures.get(name))
        elif task == "blinks":
            assert beep is not None
            yield from run.filmed(tasks.blinks, run, beep, link.mark)
        else:
            yield from {"fixation": tasks.fixation, "zones": tasks.zones, "pursuit": tasks.pursuit}[task](run)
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
                if index and task != "viewing":
                    yield from instruct(stage, "battery_rest")
                yield from trial(task, number)
        yield from recalibrate(link, stage, quick) if plan.blocks > 1 else validate(link, stage, quick)
    yield from hold(Scene(stage.background, (stage.text(stage.texts["battery_end"], 0.5),), "battery end"), THANKS_S)
