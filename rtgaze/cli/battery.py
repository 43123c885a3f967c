"""`rtgaze battery`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.live import Label
from rtgaze.cli.options import LiveOptions, with_live_options

TASKS_HELP = "Only these tasks, each with an optional count, as in fixation=4,zones. docs/battery.md lists them."


@with_live_options
def battery(
    options: LiveOptions,
    out: Annotated[Path, Argument(help="A new folder for the recording.")],
    short: Annotated[bool, Option("--short", help="One trial of each task: about five minutes.")] = False,
    tasks: Annotated[str | None, Option(metavar="LIST", help=TASKS_HELP)] = None,
    images: Annotated[Path | None, Option(metavar="FOLDER", help="The pictures for free viewing.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Repeat an earlier battery's orders and delays.")] = None,
    participant: Annotated[str | None, Option(help="Its last number picks the order of the tasks.")] = None,
    session: Label = None,
    task: Label = "battery",
    video: Annotated[bool, Option(help="Keep the face video, which `process` needs.")] = True,
) -> None:
    """Record while presenting the five tasks that measure how good this webcam set-up is."""
    from rtgaze.cli.battery_run import Request, run_battery
    from rtgaze.live.tracker import RecordingPlan
    from rtgaze.recording.layout import Labels

    recording = RecordingPlan(out, Labels(participant=participant, session=session, task=task), video)
    run_battery(options, recording, Request(participant or out.resolve().name, short, tasks, images, seed))
