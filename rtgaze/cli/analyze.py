"""`rtgaze analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

import rtgaze
from rtgaze.cli.help import option
from rtgaze.cli.options import EVENTS_HELP, PATHS_HELP, PICTURES_HELP
from rtgaze.core.settings import Detector

FOLDER = "analysis"
MEASURE, DESIGN, EXCLUSIONS, FILES = "What to measure", "Design and statistics", "Exclusions", "Settings and results"


def analyze(
    paths: Annotated[list[Path], Argument(help=PATHS_HELP)],
    areas: Annotated[Path | None, option(MEASURE, "TABLE", "Your areas of interest.")] = None,
    page_areas: Annotated[
        bool | None,
        option(MEASURE, None, "Whether to use the areas of an online study's page. By default --areas replaces them."),
    ] = None,
    pictures: Annotated[Path | None, option(MEASURE, "FOLDER", PICTURES_HELP)] = None,
    onset: Annotated[
        str | None,
        option(MEASURE, "MARKER", "Measure each trial from the first such marker in it, and not from its start."),
    ] = None,
    window_ms: Annotated[
        tuple[float, float] | None,
        option(MEASURE, "FROM TO", "Measure only this time after the onset, in milliseconds."),
    ] = None,
    bin_ms: Annotated[float | None, option(MEASURE, "MS", "The width of the time bins. The default is 50.")] = None,
    outside_is_lost: Annotated[
        bool | None, option(MEASURE, None, "Count a look at none of the areas as missing. By default it is valid time.")
    ] = None,
    events: Annotated[
        Detector | None, option(MEASURE, "NAME", f"{EVENTS_HELP} By default the stored events are used.")
    ] = None,
    by: Annotated[
        list[str] | None,
        option(DESIGN, "VARIABLE", "Split the results by this, and not by condition. Repeat it for more."),
    ] = None,
    pool_sessions: Annotated[
        bool | None, option(DESIGN, None, "Pool each participant's sessions. By default they are kept apart.")
    ] = None,
    folders: Annotated[
        str | None, option(DESIGN, "NAMES", "What the folders' names mean, as in participant/session.")
    ] = None,
    behaviour: Annotated[
        list[Path] | None, option(DESIGN, "TABLE", "A table of responses, or a folder of them. Repeat it for more.")
    ] = None,
    compare: Annotated[
        list[str] | None, option(DESIGN, '"A vs B"', "Test these two conditions or roles. Repeat it for more.")
    ] = None,
    permutations: Annotated[
        int | None, option(DESIGN, "N", "How many shuffles and resamples to draw. The default is 1000.")
    ] = None,
    seed: Annotated[int | None, option(DESIGN, "N", "The seed of those random draws. The default is 0.")] = None,
    where: Annotated[
        list[str] | None,
        option(EXCLUSIONS, "RULE", 'Keep only such trials, as in correct=1 or "rt<3". Repeat it for more.'),
    ] = None,
    exclude: Annotated[Path | None, option(EXCLUSIONS, "TABLE", "The participants and trials to leave out.")] = None,
    review: Annotated[
        bool | None,
        option(
            EXCLUSIONS, None, "Whether to add the exclusions and areas from `rtgaze review`. By default they are added."
        ),
    ] = None,
    min_rate: Annotated[
        float | None, option(EXCLUSIONS, "HZ", "Exclude a recording with fewer samples a second. The default is 14.")
    ] = None,
    max_missing: Annotated[
        float | None, option(EXCLUSIONS, "SHARE", "Exclude a trial or recording that misses more. The default is 0.3.")
    ] = None,
    max_error_deg: Annotated[
        float | None,
        option(EXCLUSIONS, "DEG", "Exclude trials whose validation had a larger error. The default is 2.5."),
    ] = None,
    settings: Annotated[
        Path | None, option(FILES, "FILE", "A JSON file of these options, such as an earlier analysis's settings.json.")
    ] = None,
    out: Annotated[
        Path | None,
        option(FILES, "FOLDER", f"Where to write. The default is PATH/{FOLDER}, or ./{FOLDER} for several paths."),
    ] = None,
    max_stimuli: Annotated[int | None, option(FILES, "N", "How many stimuli get a figure. The default is 12.")] = None,
    replay: Annotated[bool, option(FILES, None, "Also write a video of gaze over the stimuli.", "--replay")] = False,
) -> None:
    """Measure a recording or a study, and write tables, figures and a report."""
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
