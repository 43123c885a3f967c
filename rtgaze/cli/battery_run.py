"""Run the battery: choose what can be presented, open the window and the tracker, and play it."""

import random
import secrets
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, cast

from rtgaze.cli.console import plain_console
from rtgaze.cli.guided import Guide
from rtgaze.cli.options import LiveOptions
from rtgaze.cli.run import open_inputs, tracking
from rtgaze.cli.status import StatusLine
from rtgaze.core.check import REUSED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.screen import Screen
from rtgaze.display.speaker import Speaker
from rtgaze.live.tracker import RecordingPlan, Tracker
from rtgaze.procedures.battery import tasks
from rtgaze.procedures.battery.stimuli import copy_pictures, list_pictures, read_pictures, require_room
from rtgaze.procedures.battery.tasks import Beep, Plan
from rtgaze.procedures.link import Link
from rtgaze.procedures.menu import with_remote_keys
from rtgaze.procedures.scene import Procedure
from rtgaze.procedures.setup import set_up


class Request(NamedTuple):
    """The options of `rtgaze battery` that choose its tasks."""

    participant: str
    short: bool = False
    tasks: str | None = None
    images: Path | None = None
    seed: int | None = None


def run_battery(options: LiveOptions, recording: RecordingPlan, request: Request) -> None:
    """Record a battery. Whatever is wrong with the request is found before the recording's folder is made."""
    if options.setup == "none" or options.targets is not None:
        raise RtgazeError("The battery calibrates by itself. Leave out --setup none and --targets.")
    if options.setup == "paced":
        raise RtgazeError("The battery's tasks need someone who follows instructions. Leave out --setup paced.")
    with ExitStack() as cleanup:
        trials, pictures, beep = _available(request, cleanup)
        inputs = open_inputs(options, recording)
        with ExitStack() as undo:
            undo.callback(inputs.source.close)
            if inputs.source.info.kind == "file":
                raise RtgazeError("The battery needs a camera, as nobody in a video file can follow it.")
            guide = BatteryGuide(options, inputs.calibration.screen if inputs.calibration else None, cleanup)
            if guide.screen.has_geometry or options.setup == "quick":
                require_room(guide.screen)
            plan = Plan(
                trials={task: trials[task] for task in tasks.latin_order(list(trials), request.participant)},
                blocks=1 if request.short or max(trials.values()) == 1 else 2,
                seed=secrets.randbelow(10**6) if request.seed is None else request.seed,
                pictures=read_pictures(pictures, guide.screen.height_px),
            )
            undo.pop_all()
        with tracking(options, recording, inputs, guide.screen) as (tracker, status, over):
            copy_pictures(pictures, recording.folder)
            status.say(f"Tasks: {', '.join(plan.trials)}. Seed {plan.seed}. Escape ends the battery early.")
            guide.conduct(tracker, status, plan, beep, over)
    pooling = "`rtgaze process`, which pools the calibrations, and then " if recording.video else ""
    status.say(f"For the report, run {pooling}`rtgaze analyze` on {recording.folder}.")


class BatteryGuide(Guide):
    """A guide whose window stays open for the battery."""

    def conduct(
        self, tracker: Tracker, status: StatusLine, plan: Plan, beep: Beep | None, over: Callable[[], bool]
    ) -> None:
        """Play the set-up and then the battery."""

        def set_screen(screen: Screen) -> None:
            """Refuses a screen that is too small as soon as it is measured, and not after the calibration."""
            tracker.set_screen(screen)
            if screen.has_geometry:
                require_room(screen)

        link = cast(Link, SimpleNamespace(**tracker.commands | {"set_screen": set_screen}))

        def procedure() -> Procedure[None]:
            reused = REUSED if tracker.status().calibrated else None
            if (yield from with_remote_keys(link, set_up(link, self._stage, self._quick, reused))) is None:
                raise RtgazeError("No calibration succeeded. Check the light and the camera's aim, and start again.")
            stage = replace(self._stage, screen=tracker.status().screen or self.screen)
            yield from tasks.battery(link, stage, plan, beep, self._quick)

        random.seed(plan.seed)  # which the calibrations draw their orders from
        if not self.play_first(procedure(), tracker, status, over):
            status.say("The battery was left before its end. What was done can be analysed.")


def _available(request: Request, cleanup: ExitStack) -> tuple[dict[str, int], list[Path], Beep | None]:
    """Trial counts, pictures and the beep. A task that cannot run is left out, or refused if it was asked for."""
    pictures = list_pictures(request.images) if request.images else []
    defaults = tasks.SHORT if request.short else tasks.FULL
    views = min(len(pictures), tasks.SHORT["viewing"] if request.short else tasks.MAX_TRIALS)
    asked = ",".join(defaults) if request.tasks is None else request.tasks
    trials = tasks.choose_tasks(asked, defaults | {"viewing": views})

    def leave_out(task: str, reason: str) -> None:
        if request.tasks is not None:
            raise RtgazeError(reason)
        plain_console().print(f"The {task} task is left out. {reason}")
        del trials[task]

    beep = None
    if "viewing" in trials and not pictures:
        leave_out("viewing", "Free viewing needs pictures. Give their folder with --images.")
    if trials.get("viewing", 0) > len(pictures):
        raise RtgazeError(f"{request.images} has {len(pictures)} pictures, for {trials['viewing']} trials. Add more.")
    if "blinks" in trials:
        try:
            beep = cleanup.enter_context(closing(Speaker(tasks.BEEP_S))).beep
        except RtgazeError as error:
            leave_out("blinks", str(error))
    return trials, pictures[: trials.get("viewing", 0)], beep
