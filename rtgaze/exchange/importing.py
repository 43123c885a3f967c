"""Make a recording of someone else's video and logs. Its times are seconds from the video's first frame."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rtgaze.capture.decode import same_shape
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import new_folder
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings
from rtgaze.core.targets import Target, read_targets, split_blocks
from rtgaze.exchange.logs import Marker, read_markers, read_trials
from rtgaze.exchange.offset import estimate_offset_s
from rtgaze.offline.process import process
from rtgaze.offline.results import PROVENANCE, digest
from rtgaze.procedures.battery.stimuli import copy_pictures, list_pictures
from rtgaze.recording import layout
from rtgaze.recording.folder import MAX_HOURS, RecordingFolder
from rtgaze.recording.intact import checksums
from rtgaze.recording.layout import FrameRow, Imported, Labels, Manifest, MarkerRow, Summary, TargetRow
from rtgaze.recording.tables import TableWriter
from rtgaze.recording.video import VideoWriter
from rtgaze.vision.estimator import model_hashes, model_id

LOG_STREAM = "imported"
TELLING_BYTES = 1 << 20  # with its size, they tell one video from another


@dataclass(frozen=True)
class Import:
    """`offset_s` is added to the logs' times to give the video's. None estimates it."""

    video: Path
    out: Path
    labels: Labels = Labels()
    screen: Screen | None = None
    targets: Path | None = None
    markers: Path | None = None
    trials: Path | None = None
    images: Path | None = None
    offset_s: float | None = 0.0
    mirrored: bool = False
    settings: Settings = Settings()

    def __str__(self) -> str:
        return str(self.video)


def import_video(job: Import) -> list[str]:
    """The folder appears whole or not at all. Returns remarks for the user. The same import may be run again."""
    screen, offset_s = job.screen, job.offset_s
    if job.targets and screen is None:
        raise RtgazeError(f"{job.targets} needs the screen that showed the targets. Add --screen, as in 1920x1080.")
    if job.trials and not (screen and screen.has_geometry):
        raise RtgazeError(f"{job.trials} is scored in degrees. Add --screen, --screen-cm and --distance-cm.")
    if offset_s is None and not job.targets:
        raise RtgazeError("The offset is estimated from the targets. Add --targets, or give --offset-s.")
    targets = read_targets(job.targets, screen, own_clock=True) if job.targets and screen else []
    logs = {path: read(path) for path, read in ((job.markers, read_markers), (job.trials, read_trials)) if path}
    pictures = list_pictures(job.images) if job.images else []
    with closing(VideoFile(job.video, paced=False)) as source, ExitStack() as writing:
        with job.video.open("rb") as file:
            given = job.labels, screen, offset_s, job.mirrored, job.settings, targets, list(logs.values())
            inputs = digest((given, [p.name for p in pictures], job.video.stat().st_size), file.read(TELLING_BYTES))
        if (job.out / layout.MANIFEST).exists() and (before := RecordingFolder(job.out).manifest.imported):
            if before.inputs != inputs:
                raise RtgazeError(f"{job.out} was imported from another video, tables or options. Move it away first.")
            return [f"{job.out} was imported before."]
        folder = writing.enter_context(new_folder(job.out))
        copy_pictures(pictures, folder)
        manifest, duration_s, remarks = _copy_video(source, folder, job)
        if offset_s is None:
            offset_s = estimate_offset_s(_tracked_without_logs(folder, manifest), targets)
            remarks.append(f"The offset is estimated as {offset_s:.2f} s, reaction time included.")
        manifest.imported = Imported(offset_s=offset_s, offset_estimated=job.offset_s is None, inputs=inputs)
        targets = [t._replace(start=t.start + offset_s, stop=t.stop + offset_s) for t in targets]
        times_s = {path: [time_s + offset_s for time_s, _ in markers] for path, markers in logs.items()}
        for path, own in (times_s | ({job.targets: [t.start for t in targets]} if job.targets else {})).items():
            remarks += _outside(path, own, duration_s)
        markers = [(time_s + offset_s, text) for log in logs.values() for time_s, text in log]
        _write_logs(folder, manifest, targets, markers)
    return remarks


def _tracked_without_logs(folder: Path, manifest: Manifest) -> pd.DataFrame:
    """Only the observations stay, so that the networks need not run again."""
    _write_logs(folder, manifest, [], [])
    (seen,) = process(recording := RecordingFolder(folder))
    samples = recording.samples(str(seen.folder / layout.SAMPLES))
    for name in (PROVENANCE, layout.SAMPLES, layout.EVENTS):
        (seen.folder / name).unlink()
    return samples


def _copy_video(source: VideoFile, folder: Path, job: Import) -> tuple[Manifest, float, list[str]]:
    """Writes the video and the table of its frames. Returns the manifest, the duration and remarks."""
    sizes: Counter[tuple[int, ...]] = Counter()
    last_s = 0.0
    with (
        closing(VideoWriter(folder / layout.VIDEO, source)) as video,
        closing(TableWriter(folder / layout.FRAMES, FrameRow._fields, flush_rows=False)) as table,
    ):
        for frame in source.frames(on_packet=video.write_packet if source.keepable else lambda _: None):
            if frame.time > 3600 * MAX_HOURS:
                raise RtgazeError(f"The timestamps of {job.video} span over {MAX_HOURS} hours. Cut it into parts.")
            if not source.keepable:
                video.write_frame(frame)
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
    remarks = [f"{job.out}: {frames} frames of {usual_px[0]}x{usual_px[1]}, {last_s:.1f} s at {fps:g} Hz."]
    if odd := sum(count for size_px, count in sizes.items() if not same_shape(size_px, usual_px)):
        remarks.append(f"{odd} frames have another shape, and will have no gaze.")
    return manifest, last_s, remarks + source.faults


def _outside(path: Path, times_s: Sequence[float], duration_s: float) -> list[str]:
    count = sum(not -1 <= time_s <= duration_s + 1 for time_s in times_s)
    if count > len(times_s) / 2:
        raise RtgazeError(
            f"Most times of {path} lie outside the video's {duration_s:.1f} s. Give seconds, and --offset-s if the "
            "log has a clock of its own."
        )
    return [f"{count} times of {path} lie outside the video."] if count else []


def _write_logs(folder: Path, manifest: Manifest, targets: Sequence[Target], markers: Sequence[Marker]) -> None:
    """And the manifest, with their checksums."""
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
