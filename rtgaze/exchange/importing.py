"""Make recordings of videos and logs that came from elsewhere. Times are seconds from a recording's first frame."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from math import inf, isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unicodedata import normalize

import pandas as pd

from rtgaze.analysis.choices import marked_numbers, plain_cells
from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.joined_video import PAUSE_S, Clip, JoinedVideo
from rtgaze.core.check import REUSED
from rtgaze.core.errors import RtgazeError, require_choice
from rtgaze.core.files import new_folder
from rtgaze.core.screen import Screen, screen_from
from rtgaze.core.settings import FaceChoice, Settings
from rtgaze.core.tables import Row, Table, is_path, read_table, table_name
from rtgaze.core.targets import Target, read_targets, split_blocks
from rtgaze.exchange.logs import Marker, estimate_offset_s, read_markers, read_trials
from rtgaze.exchange.platforms import jspsych_clips, lookit_table, trial_marker
from rtgaze.exchange.uploads import Upload, find_uploads, import_upload, upload_files
from rtgaze.exchange.writing import (
    StoredFrame,
    describe_video,
    folder_name,
    gap_markers,
    imported_before,
    marked_crosses,
    new_manifest,
    write_frames,
    write_logs,
)
from rtgaze.offline.parallel import Outcome, Progress, gather, run_all
from rtgaze.offline.process import describe, process_recording
from rtgaze.offline.results import PROVENANCE, digest
from rtgaze.procedures.battery.stimuli import copy_pictures, list_pictures
from rtgaze.recording import layout
from rtgaze.recording.folder import MAX_HOURS, RecordingFolder
from rtgaze.recording.layout import Imported, Labels, Manifest
from rtgaze.recording.video import copy_video

HASHED_BYTES = 1 << 20  # with its size, this much of a video tells it from another
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
LOG_COLUMNS = ("targets", "markers", "trials")
PATH_COLUMNS = ("video", *LOG_COLUMNS, "images", "calibration")
NUMBER_COLUMNS = ("distance_cm", "offset_s", "start_s")
COLUMNS = (*PATH_COLUMNS, *NUMBER_COLUMNS, *Labels.model_fields, "screen", "screen_cm", "mirrored", "trial")
USUAL_VARIABLES = ("target", "image")  # of a trial, which are no misspelt columns
SHARED_BY_CLIPS = ("labels", "screen", "mirrored", "images", "calibration")
ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
ScreenArguments = tuple[str | None, str | None, float | None]  # screen, screen_cm and distance_cm


@dataclass(frozen=True, eq=False)
class Import:
    """The arguments of `import_video` for one recording.

    Attributes:
        offset_s: None if it is to be estimated.
        trial: The marker of the trial that the whole video is, if it is one.
        start_s: When the video began by the tables' clock, if several clips share that clock.
        later: The recording's further clips, each with its own video, tables, offset, trial and start.
    """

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
    calibration: Path | None = None
    trial: str = ""
    start_s: float | None = None
    later: tuple["Import", ...] = ()

    def __str__(self) -> str:
        return str(self.video)


class _Logs(NamedTuple):
    """The rows of one clip's tables."""

    targets: list[Target]
    markers: dict[str, list[Marker]]  # by the name of their table's argument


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
        return [replace(default, video=path, screen=_screen(sizes, default.calibration))], []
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


def read_imports(table: Table, default: Import, sizes: ScreenArguments) -> list[Import]:
    """Read a table of videos.

    Args:
        table: A row for each video, with some of the `COLUMNS`. Rows with the same labels are clips of one recording,
            in order. The other columns of a row that names a `trial` are that trial's variables.
        default: What an empty cell stands for. Its `out` is the study's folder, and its targets are a first clip's.
        sizes: The same for the three columns about the screen.

    Returns:
        An import for each recording, into a folder that is named after its labels.

    Raises:
        RtgazeError: If a row or a column's name is wrong, or the clips of one recording do not fit together.
    """
    rows = read_table(table, (), ("video", "participant"), NUMBER_COLUMNS)
    if not rows:
        raise RtgazeError(f"{table_name(table)} has a header but no videos. Add one row for each.")
    for name in set(rows[0].cells) - {*COLUMNS, *(USUAL_VARIABLES if "trial" in rows[0].cells else ())}:
        if meant := get_close_matches(name, COLUMNS, 1, 0.75):  # or it would silently be ignored
            raise RtgazeError(
                f"{table_name(table)} has a column '{name}', which would not be used. Name it {meant[0]}, or remove it."
            )
    variables = [name for name in rows[0].cells if name and name not in COLUMNS and "trial" in rows[0].cells]
    if numeric := marked_numbers(rows, variables):
        rows = read_table(table, (), ("video", "participant"), (*NUMBER_COLUMNS, *numeric))
    clips: dict[str, list[Import]] = defaultdict(list)
    for row in rows:
        try:
            earlier = clips[folder_name(_row_labels(row, default.labels)).casefold()]
            clip = _row_import(row, Path(table).parent if is_path(table) else Path(), default, sizes, earlier)
            earlier.append(_fitted(clip, earlier))
        except RtgazeError as error:
            raise RtgazeError(f"{row.place}: {error}") from error
    jobs = [replace(first, later=tuple(later)) for first, *later in clips.values()]
    if default.calibration and len({j.labels.participant for j in jobs if j.calibration is default.calibration}) > 1:
        raise RtgazeError("A calibration holds for one person. Give each their own in a column named calibration.")
    return jobs


def _row_labels(row: Row, default: Labels) -> Labels:
    if not (row.cells["video"] and row.cells["participant"]):
        raise RtgazeError("give a video and a participant.")
    return Labels(**{name: normalize("NFC", row.cells.get(name, "")) or label for name, label in default})


def _row_import(row: Row, base: Path, default: Import, sizes: ScreenArguments, earlier: list[Import]) -> Import:
    """In a later clip's row, an empty cell about the whole recording stands for the first clip's."""
    cells, labels = {name: text for name, text in row.cells.items() if text}, _row_labels(row, default.labels)
    if earlier:
        default = replace(default, targets=None, **{name: getattr(earlier[0], name) for name in SHARED_BY_CLIPS})
    if (mirrored := ANSWERS.get(cells["mirrored"].casefold()) if "mirrored" in cells else default.mirrored) is None:
        raise RtgazeError(f"mirrored is {cells['mirrored'][:40]!r}. Give yes or no.")
    paths: dict[str, Any] = {name: base / cells[name].replace("\\", "/") for name in PATH_COLUMNS if name in cells}
    job = replace(default, out=default.out / folder_name(labels), labels=labels, mirrored=mirrored, **paths)
    own = cells.get("screen"), cells.get("screen_cm"), row.numbers.get("distance_cm")
    if not earlier or any(own):
        job = replace(
            job,
            screen=_screen(
                (own[0] or sizes[0], own[1] or sizes[1], row.numbers.get("distance_cm", sizes[2])), job.calibration
            ),
        )
    variables = {name: text for name, text in plain_cells(row).items() if name not in COLUMNS}
    return replace(
        job,
        offset_s=row.numbers.get("offset_s", default.offset_s),
        trial=trial_marker(cells["trial"], variables) if "trial" in cells else "",
        start_s=row.numbers.get("start_s"),
    )


def _fitted(clip: Import, earlier: list[Import]) -> Import:
    """The clip, without the tables that an earlier clip on the same clock has brought already."""
    if not earlier:
        return clip
    if clip.labels != earlier[0].labels or any(clip.video == other.video for other in earlier):
        raise RtgazeError(f"an earlier row also goes to {clip.out}. Give each a session or a task.")
    if odd := [name for name in SHARED_BY_CLIPS if getattr(clip, name) != getattr(earlier[0], name)]:
        raise RtgazeError(f"the clips of one recording share their {odd[0]}. Give another sitting its own session.")
    if (clip.start_s is None) != (earlier[0].start_s is None):
        raise RtgazeError("give start_s for all of a participant's clips, or for none.")
    if clip.start_s is None:
        return clip
    if clip.start_s <= (earlier[-1].start_s or 0):
        raise RtgazeError("its start_s is not after that of the clip before. List the clips in order of time.")
    known = {_identity(getattr(other, name)) for other in earlier for name in LOG_COLUMNS}
    repeated: dict[str, Any] = {name: None for name in LOG_COLUMNS if _identity(getattr(clip, name)) in known}
    return replace(clip, **repeated)


def _identity(table: Any) -> object:
    return Path(table) if is_path(table) else id(table)


def _screen(sizes: ScreenArguments, calibration: Path | None) -> Screen | None:
    return screen_from(*sizes, known=Calibration.load(calibration).screen if calibration else None)


def _import(job: Import | Upload, process: bool) -> Outcome:
    lines = import_upload(job) if isinstance(job, Upload) else make_recording(job)
    recording = RecordingFolder(job.out)
    lines += describe(process_recording(recording)) if process else []
    return Outcome([job.out], lines + [f"  {remark}" for remark in recording.remarks(str(job.out))])


def make_recording(job: Import) -> list[str]:
    """Write the folder of one import, whole or not at all, without tracking it.

    Args:
        job: The video or its clips, their tables, and the new folder.

    Returns:
        Lines that say what was done. What was wrong with the input is stored in the manifest instead.

    Raises:
        RtgazeError: If a video or a table cannot be used, or the folder holds something else.
    """
    given = [(clip, _read_logs(clip)) for clip in (job, *job.later)]
    if any(clip.offset_s is None for clip, _ in given) and not any(c.offset_s is None and t for c, (t, _) in given):
        raise RtgazeError("The offset is estimated from the targets. Add `targets=`, or give `offset_s=`.")
    pictures = list_pictures(job.images) if job.images else []
    inputs = _inputs(given, pictures)
    if before := imported_before(job.out):
        if before.inputs != inputs:
            raise RtgazeError(f"{job.out} was imported from another video, tables or options. Move it away first.")
        return [f"{job.out} was imported before."]
    with new_folder(job.out) as folder, TemporaryDirectory(dir=folder) as scratch:
        clips = [each for n, (clip, logs) in enumerate(given) for each in _unpacked(clip, logs, Path(scratch, str(n)))]
        starts_s = [None if clip.start_s is None else clip.start_s - (job.start_s or 0) for clip, _ in clips]
        with closing(JoinedVideo([Clip(c.video, s) for (c, _), s in zip(clips, starts_s, strict=True)])) as video:
            frames = _copy_video(video, folder / layout.VIDEO)
        write_frames(folder, frames, reuses_calibration=job.calibration is not None)
        camera = video.first.info.model_copy(update={"mirrored": job.mirrored})
        manifest, odd_shapes = new_manifest(
            frames, camera, video.keepable, video.cut_short, labels=job.labels, screen=job.screen, settings=job.settings
        )
        notes = video.faults + odd_shapes
        copy_pictures(pictures, folder)
        if job.calibration:
            _copy_calibration(job.calibration, folder, manifest)
        lines, estimated_s = [describe_video(job.out, manifest.camera, frames)], 0.0
        lines += [f"  It joins {len(video.spans_s)} clips, which share one calibration."] * (len(clips) > 1)
        zeros_s = _zeros_s(clips, video)
        if unplaced := [
            _shifted(target, zeros_s[index])
            for index in zeros_s
            if clips[index][0].offset_s is None
            for target in clips[index][1].targets
        ]:
            estimated_s = estimate_offset_s(_tracked_without_logs(folder, manifest), sorted(unplaced))
            lines.append(f"The offset is estimated as {estimated_s:.2f} s, reaction time included.")
        targets, markers = _on_one_clock(clips, video, estimated_s, notes)
        crosses, unusable = marked_crosses(markers, job.screen, targets)
        manifest.imported = Imported(
            offset_s=estimated_s if job.offset_s is None else job.offset_s,
            offset_estimated=bool(unplaced),
            inputs=inputs,
            notes=(*notes, *unusable),
        )
        write_logs(folder, manifest, split_blocks(sorted(targets) + crosses), markers)
    return lines


def _read_logs(clip: Import) -> _Logs:
    screen = clip.screen
    if clip.targets is not None and screen is None:
        raise RtgazeError("The targets need the screen that showed them. Add `screen=`, as in 1920x1080.")
    if clip.trials is not None and not (screen and screen.has_geometry):
        raise RtgazeError("The battery's trials are scored in degrees. Add `screen=`, `screen_cm=` and `distance_cm=`.")
    targets = read_targets(clip.targets, screen, own_clock=True) if clip.targets is not None and screen else []
    readers = ("markers", clip.markers, read_markers), ("trials", clip.trials, read_trials)
    return _Logs(targets, {name: read(table) for name, table, read in readers if table is not None})


def _inputs(given: list[tuple[Import, _Logs]], pictures: list[Path]) -> str:
    """A hash of all that the recording is made from. Earlier imports have stored that of a single video."""
    hashes = []
    for clip, (targets, markers) in given:
        if not clip.video.is_file():
            raise RtgazeError(f"There is no file {clip.video}. Give a video file that an ordinary player can show.")
        options = clip.labels, clip.screen, clip.offset_s, clip.mirrored, clip.settings, targets, [*markers.values()]
        with clip.video.open("rb") as file:
            sizes = options, [picture.name for picture in pictures], clip.video.stat().st_size
            hashes.append(digest(sizes, file.read(HASHED_BYTES)))
        hashes += [repr((clip.trial, clip.start_s))] * bool(clip.trial or clip.start_s)
    if calibration := given[0][0].calibration:
        hashes.append(digest((), calibration.read_bytes()))
    return hashes[0] if len(hashes) == 1 else digest(hashes)


def _unpacked(clip: Import, logs: _Logs, scratch: Path) -> Iterator[tuple[Import, _Logs]]:
    """The clip itself or, if it is jsPsych's data, each video in it. The first of those has the targets, if any."""
    if clip.video.suffix.casefold() != ".json":
        yield clip, logs
        return
    if clip.start_s is not None:
        raise RtgazeError(f"{clip.video} holds several clips, so it has no single start_s. Leave that out.")
    scratch.mkdir()
    for video, trial in jspsych_clips(clip.video, scratch):
        yield replace(clip, video=video, trial="" if logs.targets else trial), logs
        logs = logs._replace(targets=[])


def _copy_video(video: JoinedVideo, path: Path) -> list[StoredFrame]:
    frames = []
    with closing(copy_video(video, path)) as copied:
        for _, time_s, pts_ms, picture, blank, _ in copied:
            if time_s > 3600 * MAX_HOURS:
                name = video.first.info.name
                raise RtgazeError(f"The timestamps of {name} span over {MAX_HOURS} hours. Cut it into parts.")
            frames.append(StoredFrame(time_s, pts_ms, (picture.width, picture.height), blank))
    return frames


def _copy_calibration(path: Path, folder: Path, manifest: Manifest) -> None:
    size_px = manifest.camera.width_px, manifest.camera.height_px
    calibration = Calibration.load(path).for_run(manifest.screen, manifest.model, size_px, manifest.settings.mapping)
    (copy := layout.calibration_path(folder, REUSED)).parent.mkdir()
    calibration.save(copy)


def _tracked_without_logs(folder: Path, manifest: Manifest) -> pd.DataFrame:
    """The uncalibrated samples. Only the observations stay on disk, so that the networks need not run again."""
    write_logs(folder, manifest, [], [])
    (seen,) = process_recording(recording := RecordingFolder(folder))
    samples = recording.samples(str(seen.folder / layout.SAMPLES))
    for name in (PROVENANCE, layout.SAMPLES, layout.EVENTS):
        (seen.folder / name).unlink()
    return samples


def _zeros_s(clips: list[tuple[Import, _Logs]], video: JoinedVideo) -> dict[int, float]:
    """The recording's time at which each clip's tables count 0, by its index. A clip without video has none."""
    if (first_s := clips[0][0].start_s) is not None:
        return dict.fromkeys(range(len(clips)), -first_s)
    return {index: start_s for index, (start_s, _) in video.spans_s.items()}


def _on_one_clock(
    clips: list[tuple[Import, _Logs]], video: JoinedVideo, estimated_s: float, notes: list[str]
) -> tuple[list[Target], list[Marker]]:
    """Every clip's targets and markers, and markers for the gaps. `notes` gains one on times outside the video."""
    all_targets, all_markers, spans_s = list[Target](), list[Marker](), video.spans_s
    end_s, period_s = max(last_s for _, last_s in spans_s.values()), 1 / max(video.first.info.fps, 1)
    # A clip's last frame is shown for a period too.
    nexts_s = dict(zip(spans_s, [*(first_s for first_s, _ in spans_s.values()), inf][1:], strict=True))
    stops_s = {index: min(last_s + period_s, nexts_s[index]) for index, (_, last_s) in spans_s.items()}
    own_clocks = len(clips) > 1 and clips[0][0].start_s is None
    for index, zero_s in _zeros_s(clips, video).items():
        clip, (targets, logs) = clips[index]
        shift_s = zero_s + (estimated_s if clip.offset_s is None else clip.offset_s)
        targets = [_shifted(target, shift_s) for target in targets]
        logs = {name: [(time_s + shift_s, text) for time_s, text in log] for name, log in logs.items()}
        first_s, last_s = spans_s[index] if own_clocks else (0.0, end_s)
        slack_s = PAUSE_S / 2 if own_clocks else 1.0
        for name, log in logs.items():
            notes += _outside(clip, name, [time_s for time_s, _ in log], (first_s, last_s), slack_s)
        notes += _outside(clip, "targets", [target.start for target in targets], (first_s, last_s), slack_s)
        markers = [marker for log in logs.values() for marker in log]
        if own_clocks:  # or what lies outside this clip would be laid over another
            targets = [
                t._replace(stop=min(t.stop, last_s + slack_s)) for t in targets if first_s - slack_s <= t.start < last_s
            ]
            markers = [marker for marker in markers if first_s - slack_s <= marker[0] <= last_s + slack_s]
        if index in spans_s and (clip.trial or (own_clocks and markers)):
            markers = [(spans_s[index][0], clip.trial)] * bool(clip.trial) + markers + [(stops_s[index], "trial_end")]
        all_targets += targets
        all_markers += markers
    for index in list(spans_s)[:-1]:
        all_markers += gap_markers(stops_s[index], nexts_s[index], "between clips")
    return all_targets, all_markers


def _shifted(target: Target, shift_s: float) -> Target:
    return target._replace(start=target.start + shift_s, stop=target.stop + shift_s)


def _outside(
    clip: Import, table: str, times_s: Sequence[float], span_s: tuple[float, float], slack_s: float
) -> list[str]:
    """A note on the times in one of a clip's tables that lie outside its video. Too many are an error."""
    count = sum(not span_s[0] - slack_s <= time_s <= span_s[1] + slack_s for time_s in times_s)
    if count > len(times_s) / 2:
        raise RtgazeError(
            f"Most times of {table_name(getattr(clip, table))} lie outside the {span_s[1] - span_s[0]:.1f} s of "
            f"{clip.video.name}. Give seconds, and `offset_s=` if the log has a clock of its own."
        )
    return [f"{count} times of the {table} lie outside the video {clip.video.name}."] if count else []
