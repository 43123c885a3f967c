"""`rtgaze import`, `rtgaze process` and `rtgaze export`. Each passes its options to the function of that name."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from rich.progress import Progress
from typer import Argument, Exit, Option

import rtgaze
from rtgaze.cli.console import plain_console
from rtgaze.cli.help import option
from rtgaze.cli.options import (
    BLINKS_HELP,
    EVENTS_HELP,
    MAPPING_HELP,
    MODEL_HELP,
    PATHS_HELP,
    RUN,
    TRACKING,
    DistanceCm,
    Face,
    Participant,
    RunsOn,
    ScreenCm,
    ScreenPx,
    Session,
    Task,
    Workers,
)
from rtgaze.core.settings import BlinkSignal, Detector, Mapping

if TYPE_CHECKING:
    from rtgaze import Outcome


LOGS, CALIBRATION = "What the experiment showed", "The calibration"


def import_(
    video: Annotated[Path, Argument(help="A webcam video, a table that lists many, or a folder of online uploads.")],
    out: Annotated[Path, Argument(help="A new folder for the recording. For many, it is the study's folder.")],
    targets: Annotated[Path | None, option(LOGS, "TABLE", "The targets of the calibration and the validation.")] = None,
    markers: Annotated[Path | None, option(LOGS, "TABLE", "The experiment's markers.")] = None,
    trials: Annotated[Path | None, option(LOGS, "TABLE", "The stimuli of the battery's tasks.")] = None,
    images: Annotated[
        Path | None, option(LOGS, "FOLDER", "The pictures that the battery or an online study showed.")
    ] = None,
    offset_s: Annotated[
        float | None, option(LOGS, "SECONDS", "What must be added to the tables' times to give the video's.")
    ] = None,
    estimate_offset: Annotated[
        bool, option(LOGS, None, "Find that offset from how gaze follows the targets.", "--estimate-offset")
    ] = False,
    screen: ScreenPx = None,
    screen_cm: ScreenCm = None,
    distance_cm: DistanceCm = None,
    calibration: Annotated[
        Path | None, option(TRACKING, "FILE", "Reuse an earlier calibration of this person.")
    ] = None,
    mirrored: Annotated[bool, option(TRACKING, None, "The video shows a mirror image.", "--mirrored")] = False,
    face: Face = "largest",
    participant: Participant = None,
    session: Session = None,
    task: Task = None,
    process: Annotated[bool, option(RUN, None, "Whether to track the video too. By default it is tracked.")] = True,
    workers: Workers = None,
) -> None:
    """Make recordings of webcam videos, or of an online study's uploads."""
    _run(rtgaze.import_video, locals())


def process(
    paths: Annotated[list[Path], Argument(help=PATHS_HELP)],
    model: Annotated[list[str] | None, option(TRACKING, "NAME", f"{MODEL_HELP} Repeat it for more.")] = None,
    blinks: Annotated[
        BlinkSignal | None, option(TRACKING, "SIGNAL", f"{BLINKS_HELP} By default it is as recorded.")
    ] = None,
    events: Annotated[Detector, option(TRACKING, "NAME", EVENTS_HELP)] = "network",
    device: RunsOn = "auto",
    replay: Annotated[
        bool, option(CALIBRATION, None, "Repeat the live run, with its dropped frames and calibrations.", "--replay")
    ] = False,
    use: Annotated[
        list[int] | None, option(CALIBRATION, "BLOCK", "Use only the calibration with this number. Repeat it for more.")
    ] = None,
    mapping: Annotated[
        Mapping | None, option(CALIBRATION, "NAME", f"{MAPPING_HELP} By default it is as recorded.")
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, option(RUN, "ADDRESS", "Hand the work to this Dask scheduler.")] = None,
    force: Annotated[bool, option(RUN, None, "Also redo results that are up to date.", "--force")] = False,
) -> None:
    """Track the stored video of recordings again, and fit their calibrations again."""
    _run(rtgaze.process, locals())


def export(
    paths: Annotated[list[Path], Argument(help=PATHS_HELP)],
    out: Annotated[Path, Argument(help="A new folder for the exported files.")],
    format: Annotated[
        Literal["bids", "parquet", "csv"], Option(case_sensitive=False, help="The format of the files.")
    ] = "bids",
    units: Annotated[
        Literal["px", "deg"],
        Option(help="Pixels count from the top left, and degrees from the centre. In both, y is down."),
    ] = "px",
    model: Annotated[
        str | None, Option(metavar="NAME", help="Whose results to take, if there are several models.")
    ] = None,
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
