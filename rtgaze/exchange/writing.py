"""Write the files of an imported recording, whether it comes from video files or from a browser's upload."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtgaze.capture.decode import same_shape
from rtgaze.capture.source import SourceInfo
from rtgaze.core.check import REUSED
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import checksums
from rtgaze.core.markers import CROSS_S, tracker_marker
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.core.targets import Target, cross_of
from rtgaze.exchange.logs import Marker
from rtgaze.recording import layout
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import FrameRow, Imported, Labels, Manifest, MarkerRow, Summary, TargetRow
from rtgaze.recording.tables import TableWriter
from rtgaze.vision.estimator import model_hashes, model_id

LONG_PAUSE_S = 0.9  # between two frames, which then says nothing of the camera's rate
LOG_STREAM = "imported"  # the `stream` of an imported marker
RESERVED = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)  # no folder on Windows can have these names


class StoredFrame(NamedTuple):
    """One frame of a recording's video. Its size is that before any rotation."""

    time_s: float
    pts_ms: int
    size_px: tuple[int, ...]
    blank: bool = False


def folder_name(labels: Labels) -> str:
    """Return the name of a recording's folder, which holds only the letters and digits of its labels."""
    name = "_".join(re.sub(r"[^\w-]+", "-", label) for _, label in labels if label)
    return name + "-" * bool(RESERVED.fullmatch(name))


def imported_before(folder: Path) -> Imported | None:
    """Return how the recording in `folder` was imported, or None if there is no such recording."""
    return RecordingFolder(folder).manifest.imported if (folder / layout.MANIFEST).exists() else None


def write_frames(folder: Path, frames: Sequence[StoredFrame], reuses_calibration: bool = False) -> None:
    """Write the table of a recording's frames. With `reuses_calibration`, an earlier calibration holds for them all."""
    block = REUSED if reuses_calibration else None
    rows = (
        FrameRow(number, time_s, pts_ms, int(blank), calibration=block, uncorrected_time=time_s)
        for number, (time_s, pts_ms, _, blank) in enumerate(frames)
    )
    write_rows(folder / layout.FRAMES, FrameRow._fields, rows)


def new_manifest(
    frames: Sequence[StoredFrame], camera: SourceInfo, kept: bool, fault: str | None, **fields: Any
) -> tuple[Manifest, list[str]]:
    """Describe an imported video.

    Args:
        frames: Its frames.
        camera: Its mode, as far as its first frames tell.
        kept: Whether its own packets were stored. If not, all its frames were encoded at the first one's size.
        fault: Why it ended early, if it did.
        **fields: The manifest's `labels`, `screen` and `settings`.

    Returns:
        The manifest, which is not saved yet, and a note if some frames have another shape than the rest.
    """
    sizes = Counter(frame.size_px[:: -1 if camera.rotation_deg % 180 else 1] for frame in frames)
    # A browser may start small, so the usual size counts and not the first.
    usual_px = sizes.most_common(1)[0][0] if kept else (camera.width_px, camera.height_px)
    steps_s = np.diff([frame.time_s for frame in frames])
    steps_s = steps_s[steps_s < LONG_PAUSE_S]
    fps = round(1 / float(steps_s.mean()), 2) if len(steps_s) else camera.fps
    manifest = Manifest(
        camera=camera.model_copy(update={"width_px": usual_px[0], "height_px": usual_px[1], "fps": fps}),
        video="kept" if kept else "encoded",
        model=model_id(),
        model_hashes=model_hashes(),
        summary=Summary(frames=len(frames), dropped=0, delivered_fps=fps, fault=fault, checksums={}),
        **fields,
    )
    odd = sum(count for size_px, count in sizes.items() if not same_shape(size_px, usual_px))
    return manifest, [f"{odd} frames have another shape, and have no gaze."] * bool(odd)


def describe_video(out: Path, camera: SourceInfo, frames: Sequence[StoredFrame]) -> str:
    """Return the line that tells a user what video the recording `out` has."""
    size = f"{camera.width_px}x{camera.height_px}"
    return f"{out}: {len(frames)} frames of {size}, {frames[-1].time_s:.1f} s at {camera.fps:g} Hz."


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
