"""`rtgaze stream` and `rtgaze record`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.options import LiveOptions, with_live_options

Label = Annotated[str | None, Option(help="Stored in the manifest; never sent over LSL.")]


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
    video: Annotated[bool, Option(help="Keep the face video, which `process` needs.")] = True,
) -> None:
    """Publish gaze over LSL, and record the frames, samples and markers."""
    from rtgaze.cli.run import run
    from rtgaze.live.tracker import RecordingPlan
    from rtgaze.recording.layout import Labels

    run(
        options,
        RecordingPlan(out, Labels(participant=participant, session=session, task=task), video, markers or ()),
    )
