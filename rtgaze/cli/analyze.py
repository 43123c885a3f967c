"""`rtgaze analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import rtgaze
from rtgaze.cli.options import EVENTS_HELP
from rtgaze.core.settings import Detector

FOLDER = "analysis"


def analyze(
    paths: Annotated[list[Path], Argument(help="Recordings, or folders that hold them.")],
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help=f"By default PATH/{FOLDER}, or ./{FOLDER} for several paths.")
    ] = None,
    areas: Annotated[Path | None, Option(metavar="CSV", help="Areas of interest: area,shape,x,y and sizes.")] = None,
    onset: Annotated[
        str | None, Option(metavar="MARKER", help="Measure each trial from this marker, not from its start.")
    ] = None,
    bin_ms: Annotated[float, Option(min=1, max=60_000, help="The bins of the looks over time.")] = 50,
    min_rate: Annotated[float, Option(min=0, metavar="HZ", help="Exclude a recording with fewer samples.")] = 14,
    max_missing: Annotated[
        float, Option(min=0, max=1, metavar="SHARE", help="Exclude a recording or a trial with more missing.")
    ] = 0.3,
    events: Annotated[Detector | None, Option(help=f"{EVENTS_HELP} By default the stored events are used.")] = None,
    replay: Annotated[bool, Option("--replay", help="Also write a video of gaze over the stimuli.")] = False,
) -> None:
    """Write tables of measures and report.html, for a recording or a study."""
    from rich.progress import track

    from rtgaze.cli.console import plain_console
    from rtgaze.report.methods import verdicts

    console = plain_console()
    analysis = rtgaze.analyze(
        paths, areas=areas, onset=onset, bin_ms=bin_ms, min_rate=min_rate, max_missing=max_missing, events=events
    )
    report = analysis.save(
        out or (paths[0] / FOLDER if len(paths) == 1 else Path(FOLDER)),
        replay,
        lambda frames, name: track(frames, name, console=console, transient=True, disable=not console.is_terminal),
    )
    for line in (*map(str, verdicts(analysis)), *analysis.notes, f"The report is {report}"):
        console.print(line)
    for reason in analysis.failures.values():
        plain_console(stderr=True).print(f"rtgaze: {reason}")
    if analysis.failures:
        raise Exit(1)
