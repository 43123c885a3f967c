"""`rtgaze import` and `rtgaze export`."""

from dataclasses import replace
from functools import partial
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from rtgaze.cli.live import Label
from rtgaze.cli.options import Workers
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import FaceChoice, Settings

if TYPE_CHECKING:
    from rtgaze.exchange.importing import Import

TABLES = (".csv", ".tsv", ".txt")


def import_(
    video: Annotated[Path, Argument(help="A webcam video, or a CSV table of many: video,participant and more.")],
    out: Annotated[Path, Argument(help="A new folder for the recording; for a table, the study's folder.")],
    targets: Annotated[Path | None, Option(metavar="CSV", help="The targets shown: start,stop,x,y[,kind].")] = None,
    markers: Annotated[Path | None, Option(metavar="CSV", help="The experiment's markers: time,text.")] = None,
    trials: Annotated[Path | None, Option(metavar="CSV", help="The battery's stimuli: task,start and more.")] = None,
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
    from rtgaze.cli.import_table import read_imports
    from rtgaze.cli.study import work_through
    from rtgaze.core.screen import screen_from
    from rtgaze.exchange.importing import Import
    from rtgaze.recording.layout import Labels

    if offset_s is not None and (estimate_offset or not isfinite(offset_s)):
        raise RtgazeError("Give either --offset-s, as a number of seconds, or --estimate-offset.")
    labels, offset = (
        Labels(participant=participant, session=session, task=task),
        None if estimate_offset else offset_s or 0.0,
    )
    job = Import(video, out, labels, None, targets, markers, trials, images, offset, mirrored, Settings(face))
    if video.suffix.casefold() in TABLES:
        jobs = read_imports(video, job, (screen, screen_cm, distance_cm))
    else:
        jobs = [replace(job, screen=screen_from(screen, screen_cm, distance_cm))]
    work_through(partial(_import, track=process), jobs, workers)


def _import(job: "Import", track: bool) -> list[str]:
    from rtgaze.calibration.calibration import Calibration
    from rtgaze.cli.study import describe
    from rtgaze.exchange.importing import import_video
    from rtgaze.exchange.offset import MIRRORED, looks_mirrored
    from rtgaze.offline.process import process
    from rtgaze.offline.results import CALIBRATION
    from rtgaze.recording.folder import RecordingFolder

    lines = import_video(job)
    outcomes = process(RecordingFolder(job.out)) if track else []
    fitted = [Calibration.load(o.folder / CALIBRATION) for o in outcomes if o.processing.calibrations_used]
    return lines + describe(outcomes) + [f"  {MIRRORED}"] * any(map(looks_mirrored, fitted))


def export(
    paths: Annotated[list[Path], Argument(help="Recordings, or folders that hold them.")],
    out: Annotated[Path, Argument(help="A new folder.")],
    format: Annotated[Literal["bids", "parquet", "csv"], Option(case_sensitive=False)] = "bids",
    units: Annotated[Literal["px", "deg"], Option(help="From the top left, or from the centre; y is down.")] = "px",
    model: Annotated[str | None, Option(help="Whose results, if a recording has several models'.")] = None,
) -> None:
    """Write samples, events and markers in another format. No video or image is exported."""
    from rtgaze.cli.console import plain_console
    from rtgaze.exchange.exporting import export_all
    from rtgaze.recording.folder import find_recordings

    exported, failures = export_all(find_recordings(paths), out, format, units, model)
    plain_console().print("\n".join(exported))
    for reason in failures:
        plain_console(stderr=True).print(f"rtgaze: {reason}")
    if failures:
        raise Exit(1)
