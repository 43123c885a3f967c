"""The commands that run the tracker, `stream`, `record` and `battery`, and `texts` for their instructions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.options import LiveOptions, with_live_options

Label = Annotated[str | None, Option(help="Stored in the manifest; never sent over LSL.")]
TASKS_HELP = "Only these tasks, each with an optional count, as in fixation=4,zones. docs/battery.md lists them."


@with_live_options
def stream(options: LiveOptions, with_parent: Annotated[bool, Option("--with-parent", hidden=True)] = False) -> None:
    """Publish gaze over LSL, and store nothing unless a client asks for a recording."""
    if with_parent:
        from rtgaze.client.child import end_with_parent

        end_with_parent()
    from rtgaze.cli.run import run

    run(options, None)


@with_live_options
def record(
    options: LiveOptions,
    out: Annotated[Path, Argument(help="A new folder for the recording.")],
    participant: Label = None,
    session: Label = None,
    task: Label = None,
    markers: Annotated[
        list[str] | None, Option(metavar="NAME", help="An LSL marker stream to store. May be repeated.")
    ] = None,
    wait_for_markers: Annotated[
        bool, Option("--wait-for-markers", help="Let the marker streams start after the recording.")
    ] = False,
    video: Annotated[bool, Option(help="Keep the face video, which `process` needs.")] = True,
) -> None:
    """Publish gaze over LSL, and record the frames, samples and markers."""
    from rtgaze.cli.run import run
    from rtgaze.live.tracker import RecordingPlan
    from rtgaze.recording.layout import Labels

    labels = Labels(participant=participant, session=session, task=task)
    run(options, RecordingPlan(out, labels, video, markers or (), wait_for_markers))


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


def texts(out: Annotated[Path, Argument(help="A new JSON file.")]) -> None:
    """Write the set-up's instructions to a file, to translate and give with --texts."""
    from rtgaze.procedures.texts import write_texts

    write_texts(out)
