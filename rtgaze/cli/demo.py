"""`rtgaze demo`."""

from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgaze.cli.analyze import FOLDER as ANALYSIS
from rtgaze.cli.options import LiveOptions

FOLDER = "rtgaze-demo"


def demo(
    out: Annotated[Path | None, Argument(help=f"A new folder for the results. The default is {FOLDER}.")] = None,
    study: Annotated[bool, Option("--study", help="Write and analyse a synthetic study with a known effect.")] = False,
) -> None:
    """Track a rendered participant for half a minute, and write the report. It needs no camera."""
    if study:
        return _study(out or _unused_folder())
    import pandas as pd

    from rtgaze.cli.run import open_inputs, tracking
    from rtgaze.core.errors import RtgazeError
    from rtgaze.demo import SCREEN, TARGETS, TRUTH, VIDEO
    from rtgaze.demo.view import WINDOW_SIZE, score, watch
    from rtgaze.display.window import Window
    from rtgaze.live.tracker import RecordingPlan
    from rtgaze.procedures.scene import Interrupted, play
    from rtgaze.recording.folder import RecordingFolder
    from rtgaze.recording.layout import Labels

    plan = RecordingPlan(out or _unused_folder(), Labels(participant="synthetic", task="demo"))
    options = LiveOptions(
        source=str(VIDEO),
        targets=TARGETS,
        screen=f"{SCREEN.width_px}x{SCREEN.height_px}",
        screen_cm=f"{SCREEN.width_cm}x{SCREEN.height_cm}",
        distance_cm=SCREEN.distance_cm,
    )
    inputs = open_inputs(options, plan)
    with ExitStack() as closing_window:
        window = None
        with suppress(RtgazeError):  # there is no display
            window = closing_window.enter_context(Window(size=WINDOW_SIZE))
        with tracking(options, plan, inputs, None) as (tracker, status, over):
            status.say("A synthetic participant calibrates, and then looks at six new targets.")
            if window is None:
                status.say("There is no display, so the demo runs without its window.")
            else:
                # Closing the window lets the demo finish in the terminal.
                with suppress(Interrupted), closing_window:
                    play(watch(tracker, window.size_px), window.show, tracker.mark, over)
            status.follow(over)
    status.say(str(score(RecordingFolder(plan.folder).samples(), pd.read_csv(TRUTH))))
    status.say(f"The report is {_report(plan.folder)}")


def _study(folder: Path) -> None:
    from rtgaze import analyze
    from rtgaze.cli.console import plain_console
    from rtgaze.core.files import new_folder
    from rtgaze.demo.study import EFFECT, WINDOW_MS, write_study
    from rtgaze.report.methods import summary

    with new_folder(folder) as draft:
        settings = folder / write_study(draft).name
    analysis = analyze(folder, settings=settings)
    means = analysis.tables["window_means"].query("role == 'target'").set_index("condition")["mean"]
    analysis.note(
        "This study is synthetic. From {} to {} ms after the word, the target was given {:.0f} percentage points fewer "
        "looks in related trials. The analysis finds {:.0f}.".format(
            *WINDOW_MS, 100 * EFFECT, 100 * (means["unrelated"] - means["related"])
        )
    )
    again = f'To run it again, or with other options: rtgaze analyze "{folder}" --settings "{settings}"'
    for line in (*summary(analysis), again, f"The report is {analysis.save(folder / ANALYSIS)}"):
        plain_console().print(line)


def _report(folder: Path) -> Path:
    from rtgaze import analyze

    analysis = analyze([folder])
    analysis.notes.append("This participant is synthetic: a rendered face. Real people are harder to track.")
    return analysis.save(folder / ANALYSIS)


def _unused_folder() -> Path:
    names = (Path(f"{FOLDER}-{number}" if number > 1 else FOLDER) for number in count(1))
    return next(name for name in names if not name.exists())
