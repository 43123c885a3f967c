"""Write the files of an imported recording, whether it comes from video files or from a browser's upload."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from rtgaze.capture.decode import same_shape
from rtgaze.capture.joined_video import JoinedVideo
from rtgaze.core.check import REUSED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import checksums
from rtgaze.core.markers import CROSS_S, tracker_marker
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings
from rtgaze.core.targets import Target, cross_of
from rtgaze.exchange.logs import Marker
from rtgaze.recording import layout
from rtgaze.recording.folder import MAX_HOURS, RecordingFolder
from rtgaze.recording.layout import FrameRow, Imported, Labels, Manifest, MarkerRow, Summary, TargetRow
from rtgaze.recording.tables import TableWriter
from rtgaze.recording.video import copy_video
from rtgaze.vision.estimator import model_hashes, model_id

LONG_PAUSE_S = 0.9  # between two frames, which then says nothing of the camera's rate
LOG_STREAM = "imported"  # the `stream` of an imported marker
RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)  # no folder on Windows can have these names


def folder_name(labels: Labels) -> str:
    """Return the name of a recording's folder, which holds only the letters and digits of its labels."""
    name = "_".join(re.sub(r"[^\w-]+", "-", label) for _, label in labels if label)
    return name + "-" * bool(RESERVED.fullmatch(name))


def imported_before(folder: Path) -> Imported | None:
    """Return how the recording in `folder` was imported, or None if there is no such recording."""
    return RecordingFolder(folder).manifest.imported if (folder / layout.MANIFEST).exists() else None


def write_video(
    video: JoinedVideo,
    folder: Path,
    labels: Labels,
    screen: Screen | None,
    settings: Settings,
    mirrored: bool = False,
    reuses_calibration: bool = False,
) -> tuple[Manifest, list[str]]:
    """Write a recording's video and the table of its frames.

    Args:
        video: The video, which has not been read yet.
        folder: The recording's folder.
        labels: Its labels.
        screen: Its screen, if that is known.
        settings: How it is to be tracked.
        mirrored: Whether the video shows a mirror image.
        reuses_calibration: Whether an earlier calibration holds for its frames.

    Returns:
        The manifest, which is not saved yet, and notes on what was wrong with the video.

    Raises:
        RtgazeError: If the video is too long, or its clips overlap.
    """
    sizes: Counter[tuple[int, ...]] = Counter()
    info, times_s, calibration = video.first.info, [], REUSED if reuses_calibration else None
    with (
        closing(copy_video(video, folder / layout.VIDEO)) as copied,
        closing(TableWriter(folder / layout.FRAMES, FrameRow._fields, flush_rows=False)) as table,
    ):
        for number, time_s, pts_ms, picture, blank, _ in copied:
            if time_s > 3600 * MAX_HOURS:
                raise RtgazeError(f"The timestamps of {info.name} span over {MAX_HOURS} hours. Cut it into parts.")
            table.write(FrameRow(number, time_s, pts_ms, int(blank), calibration=calibration, uncorrected_time=time_s))
            times_s.append(time_s)
            sizes[(picture.width, picture.height)[:: -1 if info.rotation_deg % 180 else 1]] += 1
    # A browser may start small, so the usual size counts and not the first.
    usual_px = sizes.most_common(1)[0][0] if video.keepable else (info.width_px, info.height_px)
    fps = _rate_hz(np.array(times_s)) or info.fps
    camera = {"width_px": usual_px[0], "height_px": usual_px[1], "fps": fps, "mirrored": mirrored}
    manifest = Manifest(
        labels=labels,
        screen=screen,
        camera=info.model_copy(update=camera),
        video="kept" if video.keepable else "encoded",
        settings=settings,
        model=model_id(),
        model_hashes=model_hashes(),
        summary=Summary(frames=len(times_s), dropped=0, delivered_fps=fps, fault=video.cut_short, checksums={}),
    )
    odd = sum(count for size_px, count in sizes.items() if not same_shape(size_px, usual_px))
    return manifest, video.faults + [f"{odd} frames have another shape, and have no gaze."] * bool(odd)


def _rate_hz(times_s: np.ndarray) -> float:

    steps_s = np.diff(times_s)
    steps_s = steps_s[steps_s < LONG_PAUSE_S]
    return round(len(steps_s) / float(steps_s.sum()), 2) if len(steps_s) else 0.0


def describe_video(out: Path, manifest: Manifest, video: JoinedVideo) -> str:
    """Return the line that tells a user what video the recording `out` has."""
    camera, spans_s = manifest.camera, video.spans_s.values()
    frames = manifest.summary.frames if manifest.summary else 0
    duration_s, clips = sum(stop - start for start, stop in spans_s), f" in {len(spans_s)} clips" * (len(spans_s) > 1)
    size = f"{camera.width_px}x{camera.height_px}"
    return f"{out}: {frames} frames of {size}{clips}, {duration_s:.1f} s at {camera.fps:g} Hz."


def gap_markers(start_s: float, stop_s: float, cause: str) -> list[Marker]:
    """Return the two markers which say that there is no video between these times."""
    return [(start_s, tracker_marker("gap", state="start", cause=cause)), (stop_s, tracker_marker("gap", state="stop"))]


def marked_crosses(
    markers: Sequence[Marker], screen: Screen | None, targets: Sequence[Target]
) -> tuple[list[Target], list[str]]:
    """Return the crosses that only the markers announce, and a note on the first that cannot be used."""
    listed_s, crosses, notes = np.array([t.start for t in targets if t.kind == "cross"]), [], []
    for time_s, text in sorted(markers):
        try:
            if (cross := cross_of(time_s, text, screen)) and not (abs(listed_s - time_s) < CROSS_S[0]).any():
                crosses.append(cross)
        except RtgazeError as error:
            notes.append(str(error))
    return crosses, notes[:1]


def write_logs(folder: Path, manifest: Manifest, blocks: Iterable[Sequence[Target]], markers: Sequence[Marker]) -> None:
    """Write the tables of targets and markers, the empty ones of a live run, and then the manifest."""
    numbered = [(*target, number) for number, block in enumerate(blocks, 1) for target in block]
    write_rows(folder / layout.TARGETS, TargetRow._fields, numbered)
    write_rows(folder / layout.MARKERS, MarkerRow._fields, [(time_s, LOG_STREAM, text) for time_s, text in markers])
    write_rows(folder / layout.SAMPLES, Sample._fields, [])
    write_rows(folder / layout.EVENTS, Event._fields, [])
    (folder / layout.CHECKS).write_bytes(b"")
    of_page = [name for name in (layout.PAGE_AREAS, layout.RESPONSES) if (folder / name).exists()]
    if manifest.summary:
        manifest.summary.checksums.update(checksums(folder, [*layout.LOGS, *of_page]))
    manifest.save(folder)


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write one of a recording's tables."""
    with closing(TableWriter(path, columns, flush_rows=False)) as table:
        for row in rows:
            table.write(row)
