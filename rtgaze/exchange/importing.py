"""`rtgaze.import_video`: find out what there is to import, and import each recording on a core of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import isfinite
from pathlib import Path

from rtgaze.core.errors import RtgazeError, require_choice
from rtgaze.core.screen import Screen
from rtgaze.core.settings import FaceChoice, Settings
from rtgaze.core.tables import Table, is_path
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.exchange.platforms import lookit_table
from rtgaze.exchange.uploads import Upload, find_uploads, import_upload, upload_files
from rtgaze.exchange.video_table import LOG_COLUMNS, ScreenArguments, read_imports, screen_of
from rtgaze.offline.parallel import Outcome, Progress, gather, run_all
from rtgaze.offline.process import describe, process_recording
from rtgaze.procedures.battery.stimuli import list_pictures
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import Labels

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


def import_video(
    video: Table,
    out: Path | str,
    *,
    targets: Table | None = None,
    markers: Table | None = None,
    trials: Table | None = None,
    images: Path | str | None = None,
    calibration: Path | str | None = None,
    screen: Screen | str | None = None,
    screen_cm: str | None = None,
    distance_cm: float | None = None,
    offset_s: float | None = None,
    estimate_offset: bool = False,
    mirrored: bool = False,
    face: FaceChoice = "largest",
    participant: str | int | None = None,
    session: str | int | None = None,
    task: str | None = None,
    process: bool = True,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Make recordings of webcam videos that were made elsewhere, or of an online study's uploads.

    A table is a path or a DataFrame. Repeating an import is safe: what was imported before is left as it is.

    Args:
        video: A video file, or jsPsych's data as JSON with a video in its trials. Or a folder, of an online study's
            uploads or of Lookit's videos. Or a table with the columns `video` and `participant`, whose other columns
            stand in for the arguments of the same names, and whose paths start from its own folder. Rows with the
            same labels are the clips of one recording.
        out: A new folder for the recording. For a table or a folder, it is the study's folder.
        targets: A table of the targets that were shown: `start`, `stop`, `x`, `y` and optionally `kind`. Of
            several clips, it is the first one's.
        markers: A table of the experiment's markers: `time` and `text`.
        trials: A table of the battery's stimuli: `task`, `start` and each task's own columns.
        images: The folder of the pictures that the battery or an online study showed.
        calibration: The file of an earlier calibration of this person, with the same camera and screen.
        screen: The screen that showed the targets, or its size in pixels as in "1920x1080".
        screen_cm: The size of the screen's picture, as in "53x30", unless `screen` has it.
        distance_cm: From the eyes to the screen's centre, unless `screen` has it.
        offset_s: Seconds that are added to the tables' times to give the video's.
        estimate_offset: Find that offset from the targets. It then includes the eyes' reaction time.
        mirrored: The video shows a mirror image.
        face: Whom to follow if there are several faces.
        participant: The participant's label.
        session: The session's label.
        task: The task's label.
        process: Also track the video, as `process` would.
        workers: How many recordings are imported at a time; by default one for each core.
        progress: Is called with the share that is done, and an `Outcome` of what has happened since its last call.

    Returns:
        What was done. A video that failed is in its `failures`, and gives a warning unless there is `progress`.

    Raises:
        RtgazeError: If an argument or the table of videos is wrong, or no video could be imported.
    """
    require_choice("face", face, FaceChoice)
    if offset_s is not None and (estimate_offset or not isfinite(offset_s)):
        raise RtgazeError("Give either `offset_s=`, as a number of seconds, or `estimate_offset=True`.")
    if isinstance(screen, Screen):  # as text, since a table may replace each part on its own
        screen_cm = screen_cm or (f"{screen.width_cm}x{screen.height_cm}" if screen.width_cm else None)
        distance_cm = distance_cm or screen.distance_cm
        screen = f"{screen.width_px:.0f}x{screen.height_px:.0f}"
    sizes = screen, screen_cm, None if distance_cm is None else float(distance_cm)
    given = {"participant": participant, "session": session, "task": task}
    default = Import(
        Path(),
        Path(out),
        Labels(**{name: str(label) for name, label in given.items() if label is not None}),
        targets=targets,
        markers=markers,
        trials=trials,
        images=Path(images) if images else None,
        offset_s=None if estimate_offset else float(offset_s or 0),
        mirrored=mirrored,
        settings=Settings(face),
        calibration=Path(calibration) if calibration else None,
    )
    jobs, notes = _find_jobs(video, default, sizes)
    results = run_all(partial(_import, process=process), jobs, workers)
    if progress:
        progress(0, Outcome(notes=notes))
    outcome = gather(results, len(jobs), progress)
    outcome.notes[:0] = notes
    return outcome


def _find_jobs(video: Table, default: Import, sizes: ScreenArguments) -> tuple[Sequence[Import | Upload], list[str]]:
    """What there is to import, and notes on what is left out."""
    if not is_path(video) or (Path(video).suffix.casefold() in TABLE_SUFFIXES and not Path(video).is_dir()):
        return read_imports(video, default, sizes), []
    if files := upload_files(path := Path(video)):
        return _find_uploads(files, default, sizes)
    if not path.is_dir():
        return [replace(default, video=path, screen=screen_of(sizes, default.calibration))], []
    if not (default.targets is None or is_path(default.targets)):
        raise RtgazeError("For a folder of Lookit's videos, give `targets=` as a file.")
    if (table := lookit_table(path, None if default.targets is None else Path(default.targets))).empty:
        raise RtgazeError(f"{path} holds no uploads, and no videos from Lookit. List other videos in a table.")
    return read_imports(table, replace(default, targets=None), sizes), []


def _find_uploads(files: list[Path], default: Import, sizes: ScreenArguments) -> tuple[list[Upload], list[str]]:
    logged = {name: getattr(default, name) for name in (*LOG_COLUMNS, "calibration")}
    logged |= dict(zip(("screen", "screen_cm", "distance_cm"), sizes, strict=True))
    logged |= {"participant": default.labels.participant, "mirrored": default.mirrored or None}
    logged["estimate_offset" if default.offset_s is None else "offset_s"] = default.offset_s != 0 or None
    if needless := [name for name, value in logged.items() if value is not None]:
        raise RtgazeError(f"An upload holds its own log, screen and participant. Leave out `{needless[0]}=`.")
    pictures = list_pictures(default.images) if default.images else []
    uploads, notes = find_uploads(files, default.out, default.labels, default.settings, pictures)
    if not uploads:
        raise RtgazeError(f"No upload holds any video. {notes[0]}")
    return uploads, notes


def _import(job: Import | Upload, process: bool) -> Outcome:
    lines = import_upload(job) if isinstance(job, Upload) else make_recording(job)
    recording = RecordingFolder(job.out)
    lines += describe(recording, process_recording(recording)) if process else []
    return Outcome([job.out], lines + [f"  {remark}" for remark in recording.remarks(str(job.out))])
