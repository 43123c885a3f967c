"""`rtgaze import`, `rtgaze process` and `rtgaze export`. Each passes its options to the function of that name."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from rich.progress import Progress
from typer import Argument, Exit, Option

import rtgaze
from rtgaze.cli.console import plain_console
from rtgaze.cli.live import Label
from rtgaze.cli.options import BLINKS_HELP, DEVICE_HELP, EVENTS_HELP, MAPPING_HELP, MODEL_HELP, Workers
from rtgaze.core.settings import BlinkSignal, Detector, Device, FaceChoice, Mapping

if TYPE_CHECKING:
    from rtgaze import Outcome


def import_(
    video: Annotated[Path, Argument(help="A webcam video, or a table of many: video,participant and more.")],
    out: Annotated[Path, Argument(help="A new folder for the recording; for a table, the study's folder.")],
    targets: Annotated[Path | None, Option(metavar="TABLE", help="The targets shown: start,stop,x,y[,kind].")] = None,
    markers: Annotated[Path | None, Option(metavar="TABLE", help="The experiment's markers: time,text.")] = None,
    trials: Annotated[Path | None, Option(metavar="TABLE", help="The battery's stimuli: task,start and more.")] = None,
    images: Annotated[Path | None, Option(metavar="FOLDER", help="The pictures of its free viewing.")] = None,
    screen: Annotated[str | None, Option(metavar="WxH", help="The screen's size in pixels.")] = None,
    screen_cm: Annotated[str | None, Option(metavar="WxH", help="The size of the screen's picture in cm.")] = None,
    distance_cm: Annotated[float | None, Option(help="From the eyes to the screen's centre.")] = None,
    offset_s: Annotated[float | None, Option(help="Added to the tables' times to give the video's.")] = None,
    estimate_offset: Annotated[bool, Option("--estimate-offset", help="Find that from the targets.")] = False,
    mirrored: Annotated[bool, Option("--mirrored", help="The video shows a mirror image.")] = False,
    face: Annotated[FaceChoice, Option(help="Whom to follow of several.")] = "largest",
    participant: Label = None,
    session: Label = None,
    task: Label = None,
    process: Annotated[bool, Option(help="Track it too, as `rtgaze process` would.")] = True,
    workers: Workers = None,
) -> None:
    """Make a recording of someone else's webcam video."""
    _run(rtgaze.import_video, locals())


def process(
    paths: Annotated[list[Path], Argument(help="Recordings, or folders that hold them.")],
    model: Annotated[list[str] | None, Option(help=f"{MODEL_HELP} May be repeated.")] = None,
    replay: Annotated[
        bool, Option("--replay", help="Reproduce the live run, with its drops and calibrations.")
    ] = False,
    use: Annotated[
        list[int] | None, Option(metavar="BLOCK", help="Pool only this calibration. May be repeated.")
    ] = None,
    blinks: Annotated[BlinkSignal | None, Option(help=f"{BLINKS_HELP} By default as recorded.")] = None,
    mapping: Annotated[Mapping | None, Option(help=f"{MAPPING_HELP} By default as recorded.")] = None,
    events: Annotated[Detector, Option(help=EVENTS_HELP)] = "network",
    device: Annotated[Device, Option(help=DEVICE_HELP)] = "auto",
    workers: Workers = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")] = None,
    force: Annotated[bool, Option("--force", help="Also redo what is up to date.")] = False,
) -> None:
    """Run the networks and the calibration again on the stored frames."""
    _run(rtgaze.process, locals())


def export(
    paths: Annotated[list[Path], Argument(help="Recordings, or folders that hold them.")],
    out: Annotated[Path, Argument(help="A new folder.")],
    format: Annotated[Literal["bids", "parquet", "csv"], Option(case_sensitive=False)] = "bids",
    units: Annotated[Literal["px", "deg"], Option(help="From the top left, or from the centre; y is down.")] = "px",
    model: Annotated[str | None, Option(help="Whose results, if a recording has several models'.")] = None,
) -> None:
    """Write samples, events and markers in another format. No video or image is exported."""
    _run(rtgaze.export, locals(), list_failures=False)


def _run(function: Callable[..., "Outcome"], options: dict[str, Any], list_failures: bool = True) -> None:
    """Call the function, print what happens as it does, and exit with status 1 if a recording failed."""
    console, errors = plain_console(), plain_console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task("Working", total=1)

        def show(share_done: float, new: "Outcome") -> None:
            bars.update(bar, completed=share_done)
            for note in new.notes:
                console.print(note)
            for reason in new.failures.values():
                errors.print(f"rtgaze: {reason}")

        outcome = function(**options, progress=show)
    if failed := sorted(outcome.failures):
        if list_failures:
            errors.print(f"rtgaze: {len(failed)} of {len(failed) + len(outcome.folders)} failed: {', '.join(failed)}")
        raise Exit(1)
