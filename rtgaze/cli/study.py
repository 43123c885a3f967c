"""Work through many recordings, and tell how each went."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from rich.progress import Progress
from typer import Exit

from rtgaze.cli.console import plain_console
from rtgaze.core.errors import RtgazeError
from rtgaze.offline.parallel import Item, run_all, usable_cores
from rtgaze.offline.process import Outcome, Request, process
from rtgaze.offline.store import BATCH
from rtgaze.recording.folder import RecordingFolder
from rtgaze.vision.model import load_model


def process_all(folders: Sequence[Path], request: Request, workers: int | None, scheduler: str | None) -> None:
    if scheduler is None:  # a wrong model or device is said once, and before any work
        for name in request.models or ["rtgaze"]:
            load_model(name, request.device, BATCH)
    else:
        folders = [folder.absolute() for folder in folders]
    with _progress() as progress:
        job = partial(_process, request=request)
        if len(folders) == 1 and scheduler is None:
            bar = progress.add_task("Frames", total=len(RecordingFolder(folders[0]).frames()))
            job = partial(job, on_frame=partial(progress.advance, bar))
        _report(job, folders, workers, scheduler, progress)


def work_through(job: Callable[[Item], list[str]], items: Sequence[Item], workers: int | None) -> None:
    """`job` returns the lines to print."""
    with _progress() as progress:
        _report(job, items, workers, None, progress)


def describe(outcomes: Iterable[Outcome]) -> list[str]:
    lines = []
    for folder, result, up_to_date in outcomes:
        used = ", ".join(map(str, result.calibrations_used)) or "none, so there is no screen gaze"
        lines.append(f"{folder}{' is up to date' * up_to_date}: {result.samples} samples. Calibrations used: {used}.")
        lines += [f"  Block {check.block}. {check}" for check in result.checks if not up_to_date]
        if result.frames_missing:
            lines.append(f"  {result.frames_missing} frames are lost from the video, and have empty samples.")
    return lines


def _process(folder: Path, request: Request, on_frame: Callable[[], None] = lambda: None) -> list[str]:
    recording = RecordingFolder(folder)
    return describe(process(recording, request, on_frame)) + [f"  {text}" for text in recording.remarks(str(folder))]


def _progress() -> Progress:
    console = plain_console()
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def _report(
    job: Callable[[Item], list[str]],
    items: Sequence[Item],
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> None:
    failed, errors = [], plain_console(stderr=True)
    bar = progress.add_task("Recordings", total=len(items), visible=len(items) > 1 or not progress.tasks)
    for item, result in run_all(job, items, workers or usable_cores(), scheduler):
        progress.advance(bar)
        if isinstance(result, RtgazeError):
            errors.print(f"rtgaze: {result}")
            failed.append(str(item))
        else:
            progress.console.print("\n".join(result))
    if failed and len(items) > 1:
        errors.print(f"rtgaze: {len(failed)} of {len(items)} failed: {', '.join(sorted(failed))}")
    if failed:
        raise Exit(1)
