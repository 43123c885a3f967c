"""Make one recording of a video, or of several clips, and their logs. Its times are seconds from its first frame."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.joined_video import PAUSE_S, Clip, JoinedVideo
from rtgaze.core.check import REUSED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import new_folder
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings
from rtgaze.core.tables import Table, table_name
from rtgaze.core.targets import Target, read_targets, split_blocks
from rtgaze.exchange.logs import Marker, estimate_offset_s, read_markers, read_trials
from rtgaze.exchange.platforms import jspsych_clips
from rtgaze.exchange.writing import (
    StoredFrame,
    describe_video,
    gap_markers,
    imported_before,
    marked_crosses,
    new_manifest,
    write_frames,
    write_logs,
)
from rtgaze.offline.process import process_recording
from rtgaze.offline.results import PROVENANCE, digest
from rtgaze.procedures.battery.stimuli import copy_pictures, list_pictures
from rtgaze.recording import layout
from rtgaze.recording.folder import MAX_HOURS, RecordingFolder
from rtgaze.recording.layout import Imported, Labels, Manifest
from rtgaze.recording.video import copy_video

HASHED_BYTES = 1 << 20  # with its size, this much of a video tells it from another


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
