"""Make a recording of someone else's video and logs. Its times are seconds from the video's first frame."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rtgaze.capture.decode import same_shape
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError, require_choice
from rtgaze.core.files import checksums, new_folder
from rtgaze.core.markers import CROSS_S
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen, screen_from
from rtgaze.core.settings import FaceChoice, Settings
from rtgaze.core.tables import Row, Table, is_path, read_table, table_name
from rtgaze.core.targets import Target, cross_of, read_targets, split_blocks
from rtgaze.exchange.logs import Marker, estimate_offset_s, read_markers, read_trials
from rtgaze.offline.parallel import Outcome, Progress, gather, run_all
from rtgaze.offline.process import describe, process_recording
from rtgaze.offline.results import PROVENANCE, digest
from rtgaze.procedures.battery.stimuli import copy_pictures, list_pictures
from rtgaze.recording import layout
from rtgaze.recording.folder import MAX_HOURS, RecordingFolder
from rtgaze.recording.layout import FrameRow, Imported, Labels, Manifest, MarkerRow, Summary, TargetRow
from rtgaze.recording.tables import TableWriter
from rtgaze.recording.video import copy_video
from rtgaze.vision.estimator import model_hashes, model_id

LOG_STREAM = "imported"  # the `stream` of an imported marker
HASHED_BYTES = 1 << 20  # with its size, this much of a video tells it from another
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
PATH_COLUMNS = ("video", "targets", "markers", "trials", "images")
COLUMNS = (*PATH_COLUMNS, *Labels.model_fields, "screen", "screen_cm", "distance_cm", "offset_s", "mirrored")
RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)  # no folder on Windows can have these names
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
ScreenArguments = tuple[str | None, str | None, float | None]  # screen, screen_cm and distance_cm


@dataclass(frozen=True, eq=False)
class Import:
    """The arguments of `import_video` for one video. An `offset_s` of None is to be estimated."""

    video: Path
    out: Path
    labels: Labels = Labels()
    screen: Screen | None = None
    targets: Table | None = None
    markers: Table | None = None
    trials: Table | None = None
    images: Path | None = None
    offset_s: float | None = 0.0
    mirrored: bool = False
    settings: Settings = Settings()

    def __str__(self) -> str:
        return str(self.video)


def import_video(
    video: Table,
    out: Path | str,
    *,
    targets: Table | None = None,
    markers: Table | None = None,
    trials: Table | None = None,
    images: Path | str | None = None,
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
    """Make a recording of a webcam video that was made elsewhere, or one of each video in a table.

    A table is a path or a DataFrame. Repeating an import is safe: what was imported before is left as it is.

    Args:
        video: A video file, or a table with the columns `video` and `participant`. Its other columns stand in for
            the arguments of the same names, and its paths start from its own folder.
        out: A new folder for the recording. For a table, it is the study's folder.
        targets: A table of the targets that were shown: `start`, `stop`, `x`, `y` and optionally `kind`.
        markers: A table of the experiment's markers: `time` and `text`.
        trials: A table of the battery's stimuli: `task`, `start` and each task's own columns.
        images: The folder of the battery's pictures.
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
        workers: How many videos are imported at a time; by default one for each core.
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
    labels = Labels(**{name: str(label) for name, label in given.items() if label is not None})
    offset_s, pictures = None if estimate_offset else float(offset_s or 0), Path(images) if images else None
    job = Import(
        Path(), Path(out), labels, None, targets, markers, trials, pictures, offset_s, mirrored, Settings(face)
    )
    if is_path(video) and Path(video).suffix.casefold() not in TABLE_SUFFIXES:
        jobs = [replace(job, video=Path(video), screen=screen_from(*sizes))]
    else:
        jobs = read_imports(video, job, sizes)
    return gather(run_all(partial(_import, process=process), jobs, workers), len(jobs), progress)


def read_imports(table: Table, default: Import, sizes: ScreenArguments) -> list[Import]:
    """Read a table of videos.

    Args:
        table: A row for each video, with some of the `COLUMNS`.
        default: What an empty cell stands for. Its `out` is the study's folder.
        sizes: The same for the three columns about the screen.

    Returns:
        An import for each row, into a folder that is named after its labels.

    Raises:
        RtgazeError: If a row or a column's name is wrong, or two rows would go to one folder.
    """
    rows = read_table(table, (), ("video", "participant"), ("distance_cm", "offset_s"))
    if not rows:
        raise RtgazeError(f"{table_name(table)} has a header but no videos. Add one row for each.")
    for name in set(rows[0].cells) - set(COLUMNS):
        if meant := get_close_matches(name, COLUMNS, 1, 0.75):  # or it would silently be ignored
            raise RtgazeError(
                f"{table_name(table)} has a column '{name}', which would not be used. Name it {meant[0]}, or remove it."
            )
    jobs: dict[str, Import] = {}
    for row in rows:
        try:
            job = _row_import(row, Path(table).parent if is_path(table) else Path(), default, sizes)
            if jobs.setdefault(job.out.name.casefold(), job) is not job:
                raise RtgazeError(f"an earlier row also goes to {job.out}. Give each a session or a task.")
        except RtgazeError as error:
            raise RtgazeError(f"{row.place}: {error}") from error
    return list(jobs.values())


def _row_import(row: Row, base: Path, default: Import, sizes: ScreenArguments) -> Import:
    cells = {name: text for name, text in row.cells.items() if text}
    if "video" not in cells or "participant" not in cells:
        raise RtgazeError("give a video and a participant.")
    labels = Labels(**{name: cells.get(name, label) for name, label in default.labels})
    name = "_".join(re.sub(r"[^\w-]+", "-", label) for _, label in labels if label)
    name += "-" * bool(RESERVED.fullmatch(name))
    if (mirrored := ANSWERS.get(cells["mirrored"].casefold()) if "mirrored" in cells else default.mirrored) is None:
        raise RtgazeError(f"mirrored is {cells['mirrored'][:40]!r}. Give yes or no.")
    paths: dict[str, Any] = {name: base / cells[name].replace("\\", "/") for name in PATH_COLUMNS if name in cells}
    screen = screen_from(
        cells.get("screen", sizes[0]), cells.get("screen_cm", sizes[1]), row.numbers.get("distance_cm", sizes[2])
    )
    offset_s = row.numbers.get("offset_s", default.offset_s)
    return replace(
        default, out=default.out / name, labels=labels, screen=screen, offset_s=offset_s, mirrored=mirrored, **paths
    )


def _import(job: Import, process: bool) -> Outcome:
    lines, recording = make_recording(job), RecordingFolder(job.out)
    lines += describe(process_recording(recording)) if process else []
    return Outcome([job.out], lines + [f"  {remark}" for remark in recording.remarks(str(job.out))])


def make_recording(job: Import) -> list[str]:
    """Write the folder of one import, whole or not at all, without tracking it.

    Args:
        job: The video, its tables and the new folder.

    Returns:
        Lines that say what was done. What was wrong with the input is stored in the manifest instead.

    Raises:
        RtgazeError: If the video or a table cannot be used, or the folder holds something else.
    """
    screen, offset_s = job.screen, job.offset_s
    if job.targets is not None and screen is None:
        raise RtgazeError("The targets need the screen that showed them. Add `screen=`, as in 1920x1080.")
    if job.trials is not None and not (screen and screen.has_geometry):
        raise RtgazeError("The battery's trials are scored in degrees. Add `screen=`, `screen_cm=` and `distance_cm=`.")
    if offset_s is None and job.targets is None:
        raise RtgazeError("The offset is estimated from the targets. Add `targets=`, or give `offset_s=`.")
    targets = read_targets(job.targets, screen, own_clock=True) if job.targets is not None and screen else []
    readers = ("markers", job.markers, read_markers), ("trials", job.trials, read_trials)
    logs = {name: read(table) for name, table, read in readers if table is not None}
    pictures = list_pictures(job.images) if job.images else []
    with closing(VideoFile(job.video, paced=False)) as source, ExitStack() as writing:
        with job.video.open("rb") as file:
            given = job.labels, screen, offset_s, job.mirrored, job.settings, targets, list(logs.values())
            inputs = digest((given, [p.name for p in pictures], job.video.stat().st_size), file.read(HASHED_BYTES))
        if (job.out / layout.MANIFEST).exists() and (before := RecordingFolder(job.out).manifest.imported):
            if before.inputs != inputs:
                raise RtgazeError(f"{job.out} was imported from another video, tables or options. Move it away first.")
            return [f"{job.out} was imported before."]
        folder = writing.enter_context(new_folder(job.out))
        copy_pictures(pictures, folder)
        manifest, frames, duration_s, notes = _copy_video(source, folder, job)
        size, fps = f"{manifest.camera.width_px}x{manifest.camera.height_px}", manifest.camera.fps
        lines = [f"{job.out}: {frames} frames of {size}, {duration_s:.1f} s at {fps:g} Hz."]
        if offset_s is None:
            offset_s = estimate_offset_s(_tracked_without_logs(folder, manifest), targets)
            lines.append(f"The offset is estimated as {offset_s:.2f} s, reaction time included.")
        targets = [t._replace(start=t.start + offset_s, stop=t.stop + offset_s) for t in targets]
        logs = {name: [(time_s + offset_s, text) for time_s, text in log] for name, log in logs.items()}
        for name, log in logs.items():
            notes += _outside(job, name, [time_s for time_s, _ in log], duration_s)
        notes += _outside(job, "targets", [target.start for target in targets], duration_s)
        markers = [marker for log in logs.values() for marker in log]
        crosses, unusable = _crosses(markers, job.screen, targets)
        estimated, notes = job.offset_s is None, notes + unusable
        manifest.imported = Imported(offset_s=offset_s, offset_estimated=estimated, inputs=inputs, notes=tuple(notes))
        _write_logs(folder, manifest, targets + crosses, markers)
    return lines


def _tracked_without_logs(folder: Path, manifest: Manifest) -> pd.DataFrame:
    """The uncalibrated samples. Only the observations stay on disk, so that the networks need not run again."""
    _write_logs(folder, manifest, [], [])
    (seen,) = process_recording(recording := RecordingFolder(folder))
    samples = recording.samples(str(seen.folder / layout.SAMPLES))
    for name in (PROVENANCE, layout.SAMPLES, layout.EVENTS):
        (seen.folder / name).unlink()
    return samples


def _copy_video(source: VideoFile, folder: Path, job: Import) -> tuple[Manifest, int, float, list[str]]:
    """Write the video and the table of its frames. Return the manifest, the frame count, the duration and notes."""
    sizes: Counter[tuple[int, ...]] = Counter()
    last_s = 0.0
    with (
        closing(copy_video(source, folder / layout.VIDEO)) as copied,
        closing(TableWriter(folder / layout.FRAMES, FrameRow._fields, flush_rows=False)) as table,
    ):
        for frame in copied:
            if frame.time > 3600 * MAX_HOURS:
                raise RtgazeError(f"The timestamps of {job.video} span over {MAX_HOURS} hours. Cut it into parts.")
            last_s = frame.time
            table.write(FrameRow(frame.number, last_s, frame.pts_ms, blank=int(frame.blank), uncorrected_time=last_s))
            sizes[(frame.picture.width, frame.picture.height)[:: -1 if source.info.rotation_deg % 180 else 1]] += 1
    # A browser may start small, so the usual size counts and not the first.
    (usual_px, _), frames = sizes.most_common(1)[0], sizes.total()
    usual_px = usual_px if source.keepable else (source.info.width_px, source.info.height_px)
    fps = round((frames - 1) / last_s, 2) if last_s else source.info.fps
    camera = {"width_px": usual_px[0], "height_px": usual_px[1], "fps": fps, "mirrored": job.mirrored}
    manifest = Manifest(
        labels=job.labels,
        screen=job.screen,
        camera=source.info.model_copy(update=camera),
        video="kept" if source.keepable else "encoded",
        settings=job.settings,
        model=model_id(),
        model_hashes=model_hashes(),
        summary=Summary(frames=frames, dropped=0, delivered_fps=fps, fault=source.cut_short, checksums={}),
    )
    notes = [fault for fault in source.faults if fault != source.cut_short]  # which the summary already holds
    if odd := sum(count for size_px, count in sizes.items() if not same_shape(size_px, usual_px)):
        notes.append(f"{odd} frames have another shape, and have no gaze.")
    return manifest, frames, last_s, notes


def _outside(job: Import, table: str, times_s: Sequence[float], duration_s: float) -> list[str]:
    """A note on the times in one of the job's tables that lie outside the video. Too many are an error."""
    count = sum(not -1 <= time_s <= duration_s + 1 for time_s in times_s)
    if count > len(times_s) / 2:
        raise RtgazeError(
            f"Most times of {table_name(getattr(job, table))} lie outside the video's {duration_s:.1f} s. Give "
            "seconds, and `offset_s=` if the log has a clock of its own."
        )
    return [f"{count} times of the {table} lie outside the video."] if count else []


def _crosses(markers: Sequence[Marker], screen: Screen | None, targets: list[Target]) -> tuple[list[Target], list[str]]:
    """Return the crosses that only the markers announce, and a note on the first that cannot be used."""
    listed_s, crosses, notes = np.array([t.start for t in targets if t.kind == "cross"]), [], []
    for time_s, text in sorted(markers):
        try:
            if (cross := cross_of(time_s, text, screen)) and not (abs(listed_s - time_s) < CROSS_S[0]).any():
                crosses.append(cross)
        except RtgazeError as error:
            notes.append(str(error))
    return crosses, notes[:1]


def _write_logs(folder: Path, manifest: Manifest, targets: Sequence[Target], markers: Sequence[Marker]) -> None:
    """Write every table but the frames, and then the manifest with their checksums."""
    blocks = dict(enumerate(split_blocks(targets), 1))
    tables: dict[str, tuple[Sequence[str], Iterable[Sequence[object]]]] = {
        layout.TARGETS: (TargetRow._fields, [(*target, n) for n, block in blocks.items() for target in block]),
        layout.MARKERS: (MarkerRow._fields, [(time_s, LOG_STREAM, text) for time_s, text in markers]),
        layout.SAMPLES: (Sample._fields, []),
        layout.EVENTS: (Event._fields, []),
    }
    for name, (columns, rows) in tables.items():
        with closing(TableWriter(folder / name, columns, flush_rows=False)) as table:
            for row in rows:
                table.write(row)
    (folder / layout.CHECKS).write_bytes(b"")
    if manifest.summary:
        manifest.summary.checksums.update(checksums(folder, layout.LOGS))
    manifest.save(folder)
