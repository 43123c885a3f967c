"""`rtgaze analyze`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import rtgaze
from rtgaze.cli.options import EVENTS_HELP
from rtgaze.core.settings import Detector

FOLDER = "analysis"


def _in_panel(title: str) -> Callable[[str | None, str], Any]:
    return lambda metavar, text: Option(metavar=metavar, help=text, rich_help_panel=title, show_default=False)


_measure, _design, _exclusion = map(_in_panel, ("What to measure", "Design and statistics", "Exclusions"))


def analyze(
    paths: Annotated[list[Path], Argument(help="Recordings, or folders that hold them.")],
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help=f"By default PATH/{FOLDER}, or ./{FOLDER} for several paths.")
    ] = None,
    settings: Annotated[
        Path | None,
        Option(metavar="JSON", help="A file of these options, such as an earlier analysis's settings.json."),
    ] = None,
    areas: Annotated[Path | None, _measure("CSV", "Areas of interest: area,shape,x,y and sizes.")] = None,
    pictures: Annotated[
        Path | None, _measure("FOLDER", "Where the areas' pictures are, if not beside the table.")
    ] = None,
    onset: Annotated[str | None, _measure("MARKER", "Measure each trial from this marker, not from its start.")] = None,
    window_ms: Annotated[
        tuple[float, float] | None, _measure("FROM TO", "Measure only this time after the onset.")
    ] = None,
    bin_ms: Annotated[float | None, _measure("MS", "The width of the time bins, 50 by default.")] = None,
    outside_is_lost: Annotated[bool | None, _measure(None, "Count a look at none of the areas as missing.")] = None,
    events: Annotated[Detector | None, _measure(None, f"{EVENTS_HELP} By default the stored events are used.")] = None,
    by: Annotated[
        list[str] | None, _design("VARIABLE", "Split results by this, not by condition. Repeat it for more.")
    ] = None,
    pool_sessions: Annotated[bool | None, _design(None, "Pool each participant's sessions.")] = None,
    folders: Annotated[str | None, _design("NAMES", "What the folders' names mean, as in participant/session.")] = None,
    behaviour: Annotated[
        list[Path] | None, _design("CSV", "A table of responses, or a folder of them, to join.")
    ] = None,
    compare: Annotated[
        list[str] | None, _design('"A vs B"', "Test these two conditions or roles. Repeat it for more.")
    ] = None,
    permutations: Annotated[int | None, _design("N", "Permutations and bootstrap samples, 1000 by default.")] = None,
    seed: Annotated[int | None, _design("N", "The seed of those, 0 by default.")] = None,
    where: Annotated[list[str] | None, _exclusion("RULE", 'Keep only such trials, as in correct=1 or "rt<3".')] = None,
    exclude: Annotated[Path | None, _exclusion("CSV", "Participants and trials to leave out.")] = None,
    review: Annotated[
        bool | None, _exclusion(None, "Use the exclusions and areas from `rtgaze review`, as is the default.")
    ] = None,
    min_rate: Annotated[float | None, _exclusion("HZ", "Exclude a recording with a lower rate, 14 by default.")] = None,
    max_missing: Annotated[float | None, _exclusion("SHARE", "Exclude what has more missing, 0.3 by default.")] = None,
    max_error_deg: Annotated[
        float | None, _exclusion("DEG", "Exclude trials after a worse validation, 2.5 by default.")
    ] = None,
    max_stimuli: Annotated[
        int | None, Option(metavar="N", help="How many stimuli get a figure, 12 by default.")
    ] = None,
    replay: Annotated[bool, Option("--replay", help="Also write a video of gaze over the stimuli.")] = False,
) -> None:
    """Write tables of measures and report.html, for a recording or a study."""
    options = {name: value for name, value in locals().items() if name not in ("paths", "out", "replay")}
    from rich.progress import track

    from rtgaze.cli.console import plain_console
    from rtgaze.report.methods import summary

    console = plain_console()
    analysis = rtgaze.analyze(paths, **options)
    report = analysis.save(
        out or (paths[0] / FOLDER if len(paths) == 1 else Path(FOLDER)),
        replay,
        lambda frames, name: track(frames, name, console=console, transient=True, disable=not console.is_terminal),
    )
    for line in (*summary(analysis), f"The report is {report}"):
        console.print(line)
    for reason in analysis.failures.values():
        plain_console(stderr=True).print(f"rtgaze: {reason}")
    if analysis.failures:
        raise Exit(1)
