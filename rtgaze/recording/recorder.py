"""Write a recording as it happens."""

import errno
import queue
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import av

from rtgaze.calibration.calibration import Calibration
from rtgaze.capture.source import Frame, Source
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import checksums, locked, require_unused
from rtgaze.core.sample import Event, Sample
from rtgaze.recording import layout
from rtgaze.recording.layout import FrameRow, Manifest, MarkerRow, Summary, TargetRow
from rtgaze.recording.tables import TableWriter
from rtgaze.recording.video import VideoWriter

BACKLOG = 2000  # writes: about half a minute of a stalled disk
RETRY_S = 2.0  # Windows cannot replace a file while another program, such as a virus scanner, has it open
BYTES_PER_PIXEL = 0.18  # a webcam's MJPEG
NEEDED_MINUTES = 10
SPARE_BYTES = 100_000_000
MIN_FREE_BYTES = 50_000_000  # the run ends here, while there is room to complete the recording
CHECK_ROOM_EVERY_S = 0.5
HUNG_S = 30.0
Write = Callable[[], object]


class Recorder:
    """Writes a recording's files. Every method is thread-safe, and only `close` waits for the disk.

    Args:
        folder: A new or empty folder.
        manifest: What the recording is of.
        source: The camera or file whose packets are stored.
        on_fault: Is called with the error when a write fails, or the disk is too slow or nearly full.

    Raises:
        RtgazeError: If the folder is in use or cannot be made, or the disk has too little room.
    """

    def __init__(self, folder: Path, manifest: Manifest, source: Source, on_fault: Callable[[Exception], None]) -> None:
        self.folder, self._manifest = folder, manifest
        self._early_rows: dict[int, FrameRow] = {}
        self._first_frame: int | None = None
        self._frames = self._dropped = self._blanks = 0
        self._first_time = self._last_time = 0.0
        _make_folder(folder, _needed_bytes(manifest, source))
        with ExitStack() as files:
            files.enter_context(locked(folder, f"{folder} is being recorded into. Choose another name."))
            self._tables = {
                name: files.enter_context(closing(TableWriter(folder / name, columns)))
                for name, columns in {
                    layout.FRAMES: FrameRow._fields,
                    layout.SAMPLES: Sample._fields,
                    layout.EVENTS: Event._fields,
                    layout.MARKERS: MarkerRow._fields,
                    layout.TARGETS: TargetRow._fields,
                }.items()
            }
            self._checks = files.enter_context((folder / layout.CHECKS).open("w", encoding="utf-8", buffering=1))
            if manifest.video != "none":
                self._video = files.enter_context(closing(VideoWriter(folder / layout.VIDEO, source)))
            self._save_manifest()  # last, since it is what makes the folder a recording
            self._files = files.pop_all()
        self._writes = Writes(folder, BACKLOG, on_fault)

    def add_frame(self, frame: Frame, packets: Sequence[av.Packet]) -> None:
        """Store the packets that came since the frame before. Frames must be given in order."""
        if self._first_frame is None:
            self._first_frame = frame.number
        if self._manifest.video != "none":
            self._later(self._write_packets, packets)

    def add_outcome(self, row: FrameRow, sample: Sample | None) -> None:
        """Store what the live run did with a frame, and its sample if any. Call it once for each, in any order."""
        self._later(self._write_outcome, row, sample)

    def add_event(self, event: Event) -> None:
        """Store an event that has ended."""
        self._later(self._tables[layout.EVENTS].write, event)

    def add_marker(self, row: MarkerRow) -> None:
        """Store a marker."""
        self._later(self._tables[layout.MARKERS].write, row)

    def add_target(self, row: TargetRow) -> None:
        """Store a target that was shown."""
        self._later(self._tables[layout.TARGETS].write, row)

    def add_check(self, check: Check) -> None:
        """Store the outcome of a block."""
        self._later(self._checks.write, check.model_dump_json() + "\n")

    def add_calibration(self, block: int, calibration: Calibration) -> None:
        """Store a calibration. Call it before any frame uses it, so that no row names a missing file."""
        self._later(calibration.save, layout.calibration_path(self.folder, block))

    def note(self, **fields: Any) -> None:
        """Change fields of the manifest."""
        self._later(partial(self._note, **fields))

    def close(self, fault: str | None = None) -> None:
        """Wait for all writes, and add the summary. `fault` says why the run ended early, if it did."""
        self._writes.close(partial(self._finish, fault))

    def _later(self, write: Callable[..., Any], *arguments: Any) -> None:
        self._writes.add(partial(write, *arguments))

    def _write_packets(self, packets: Sequence[av.Packet]) -> None:
        for packet in packets:
            self._video.write_packet(packet)

    def _write_outcome(self, row: FrameRow, sample: Sample | None) -> None:
        if sample is not None:
            self._tables[layout.SAMPLES].write(sample)
        self._early_rows[row.frame - (self._first_frame or 0)] = row
        while self._frames in self._early_rows:
            row = self._early_rows.pop(self._frames)
            self._first_time, self._last_time = self._first_time if self._frames else row.time, row.time
            self._frames += 1
            self._dropped += not row.used
            self._blanks += row.blank
            self._tables[layout.FRAMES].write(row)

    def _finish(self, fault: str | None) -> None:
        try:
            self._files.close()
        except OSError:
            if self._writes.fault is None:
                raise
        if fault is None and self._writes.fault is not None:
            fault = str(self._writes.fault)
        span_s = self._last_time - self._first_time
        fps = round(max(self._frames - self._blanks - 1, 0) / span_s, 2) if span_s else None
        sums = checksums(self.folder, layout.LOGS)
        summary = Summary(frames=self._frames, dropped=self._dropped, delivered_fps=fps, fault=fault, checksums=sums)
        deadline = time.monotonic() + RETRY_S
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                return self._save_manifest(summary=summary)
            time.sleep(0.05)
        self._save_manifest(summary=summary)

    def _note(self, **changes: Any) -> None:
        with suppress(PermissionError):  # see RETRY_S; the next saving has these changes too
            self._save_manifest(**changes)

    def _save_manifest(self, **changes: Any) -> None:
        self._manifest = self._manifest.model_copy(update=changes)
        self._manifest.save(self.folder)


def _needed_bytes(manifest: Manifest, source: Source) -> float:
    camera = manifest.camera
    if manifest.video == "none":
        return SPARE_BYTES
    if manifest.video == "kept" and camera.kind == "file":
        return SPARE_BYTES + source.stream.container.size  # type: ignore[attr-defined]
    return SPARE_BYTES + camera.width_px * camera.height_px * BYTES_PER_PIXEL * camera.fps * 60 * NEEDED_MINUTES


def _make_folder(folder: Path, needed_bytes: float) -> None:
    try:
        require_unused(folder)
        free_bytes = shutil.disk_usage(next(p for p in (folder, *folder.absolute().parents) if p.exists())).free
        if free_bytes < needed_bytes:
            raise RtgazeError(
                f"The disk under {folder} has {free_bytes / 1e9:.2f} GB free, and a recording needs at least "
                f"{needed_bytes / 1e9:.2f} GB. Free some space, or record elsewhere."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # face video is personal data, and the folder may have been there, empty
        (folder / layout.CALIBRATIONS).mkdir()
    except FileExistsError as error:  # the second of two runs that start together
        raise RtgazeError(f"{folder} already exists, and rtgaze never overwrites. Choose another name.") from error
    except OSError as error:
        raise RtgazeError(f"{folder} cannot be made ({error.strerror}). Choose another place.") from error


class Writes:
    """Does a recording's writes in order on a thread of its own, so that the disk never holds up the gaze.

    `on_fault` is called when the disk is full, fails, or is more than `backlog` writes behind.
    """

    def __init__(self, folder: Path, backlog: int, on_fault: Callable[[Exception], None]) -> None:
        self._folder, self._backlog, self._on_fault = folder, backlog, on_fault
        self._queue: queue.SimpleQueue[Write | None] = queue.SimpleQueue()
        self._last: Write = lambda: None
        self.fault: Exception | None = None  # of a write
        self._thread = threading.Thread(target=self._write_all, name="recorder", daemon=True)
        self._thread.start()

    def add(self, write: Write) -> None:
        """Queue a write, and return at once."""
        self._queue.put(write)
        if self._queue.qsize() > self._backlog:
            self._on_fault(RtgazeError(f"The disk under {self._folder} is too slow. Record to a local disk."))

    def close(self, last: Write) -> None:
        """Do the `last` write, even after a failure, and wait for as long as the disk makes progress."""
        self._last = last
        self._queue.put(None)
        while self._thread.is_alive():
            waiting = self._queue.qsize()
            self._thread.join(HUNG_S)
            if self._thread.is_alive() and self._queue.qsize() == waiting:
                message = f"The disk under {self._folder} has hung, so the recording's end is lost. Check the disk."
                self._on_fault(RtgazeError(message))
                return

    def _write_all(self) -> None:
        checked = time.monotonic()
        for write in iter(self._queue.get, None):
            if self.fault is None:  # a later write could succeed, and leave a hole in the middle of its file
                self._try(write)
            if time.monotonic() - checked >= CHECK_ROOM_EVERY_S:
                checked = time.monotonic()
                self._try(self._check_room)
        self._try(self._last)

    def _check_room(self) -> None:
        if shutil.disk_usage(self._folder).free < MIN_FREE_BYTES:
            message = f"The disk under {self._folder} is nearly full. Free some space; what was recorded stays."
            self._on_fault(RtgazeError(message))

    def _try(self, write: Write) -> None:
        try:
            write()
        except Exception as error:
            self.fault = self.fault or (self._explained(error) if isinstance(error, OSError) else error)
            self._on_fault(self.fault)

    def _explained(self, error: OSError) -> RtgazeError:
        remedies = {errno.ENOSPC: "Free some space", errno.EFBIG: "Record to a disk that takes larger files"}
        remedy = remedies.get(error.errno or 0, "Check the disk")
        return RtgazeError(f"{self._folder} cannot be written ({error.strerror}). {remedy}; what was recorded stays.")
