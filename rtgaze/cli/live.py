"""The commands that run the tracker, `stream`, `record` and `battery`, and `texts` for their instructions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.help import option
from rtgaze.cli.options import RECORDING, LiveOptions, Participant, Session, Task, with_live_options

TASKS = "The tasks"
TASKS_HELP = (
    "Present only these of fixation, zones, viewing, pursuit and blinks. "
    "Each may have its number of trials, as in fixation=4,zones."
)
Video = Annotated[
    bool,
    option(RECORDING, None, "Whether to keep the face video, which `rtgaze process` needs. By default it is kept."),
]


@with_live_options
def stream(options: LiveOptions, with_parent: Annotated[bool, Option("--with-parent", hidden=True)] = False) -> None:
    """Track a participant and send gaze over LSL. Nothing is stored unless your program asks for it."""
    if with_parent:
        from rtgaze.client.child import end_with_parent

        end_with_parent()
    from rtgaze.cli.run import run

    run(options, None)


@with_live_options
def record(
    options: LiveOptions,
    out: Annotated[Path, Argument(help="A new folder for the recording.")],
    participant: Participant = None,
    session: Session = None,
    task: Task = None,
    markers: Annotated[
        list[str] | None, option(RECORDING, "NAME", "An LSL stream of markers to store. Repeat it for more.")
    ] = None,
    wait_for_markers: Annotated[
        bool, option(RECORDING, None, "Let those streams start after the recording.", "--wait-for-markers")
    ] = False,
    video: Video = True,
) -> None:
    """Track a participant, send gaze over LSL, and store a recording."""
    from rtgaze.cli.run import run
    from rtgaze.live.tracker import RecordingPlan
    from rtgaze.recording.layout import Labels

    labels = Labels(participant=participant, session=session, task=task)
    run(options, RecordingPlan(out, labels, video, markers or (), wait_for_markers))


@with_live_options
def battery(
    options: LiveOptions,
    out: Annotated[Path, Argument(help="A new folder for the recording.")],
    short: Annotated[bool, option(TASKS, None, "Present a short form, in about five minutes.", "--short")] = False,
    tasks: Annotated[str | None, option(TASKS, "LIST", TASKS_HELP)] = None,
    images: Annotated[Path | None, option(TASKS, "FOLDER", "The pictures for free viewing.")] = None,
    seed: Annotated[int | None, option(TASKS, "N", "Repeat an earlier battery's orders and delays.", min=0)] = None,
    participant: Annotated[
        str | None, option(RECORDING, "LABEL", "The participant's label. Its last number picks the order of the tasks.")
    ] = None,
    session: Session = None,
    task: Task = "battery",
    video: Video = True,
) -> None:
    """Record while presenting the five tasks that measure how good this webcam set-up is."""
    from rtgaze.cli.battery_run import Request, run_battery
    from rtgaze.live.tracker import RecordingPlan
    from rtgaze.recording.layout import Labels

    recording = RecordingPlan(out, Labels(participant=participant, session=session, task=task), video)
    run_battery(options, recording, Request(participant or out.resolve().name, short, tasks, images, seed))


def texts(out: Annotated[Path, Argument(help="A new JSON file.")]) -> None:
    """Write the set-up's instructions to a file, to translate and give with --texts."""
    from rtgaze.procedures.texts import write_texts

    write_texts(out)
