"""Find recording folders, and read their files, whether the run ended cleanly or was killed."""

import csv
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, get_type_hints

import av
import pandas as pd
from pydantic import ValidationError

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.expected_error import Lesson
from rtgaze.calibration.history import read_log
from rtgaze.capture.decode import BLACK, MAX_PIXELS, decode, open_video, packets
from rtgaze.core.check import Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import DRAFT, LOCK, UNFINISHED, locked, refuse_newer
from rtgaze.core.sample import Event, Sample
from rtgaze.core.tables import read_table
from rtgaze.core.targets import BLOCK_KINDS, Target, off_centre, read_edited_targets
from rtgaze.gaze.sampler import GazeMap
from rtgaze.recording import layout
from rtgaze.recording.layout import AreaRow, FrameRow, Manifest, MarkerRow, TargetRow
from rtgaze.recording.tables import parse_table, plain_text, whole_rows
from rtgaze.recording.video import intact_packets

Paths: TypeAlias = Path | str | Iterable[Path | str]

LOCK_WAIT_S = 0.5  # another command may hold the lock for a moment, only to see whether it is free
MAX_HOURS = 48
MAX_TABLE_BYTES = 2 * 10**9  # that many hours of samples at 30 Hz
EDITABLE = (layout.TARGETS, layout.MARKERS)  # the experimenter's own statements, as opposed to measurements
SIGNS = {layout.MANIFEST, layout.FRAMES, layout.CHECKS}  # any two make a recording
SYSTEM_FOLDERS = ("lost+found", "$RECYCLE.BIN", "System Volume Information", "__MACOSX")


class RecordingFolder:
    """The stored files of one recording. Each method reads and checks its file anew.

    Every method raises `RtgazeError` if its file is missing or damaged. Users get the simpler `rtgaze.Recording`.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if self.folder.name.endswith(UNFINISHED):
            raise RtgazeError(f"{self.folder} is an import that is running or was killed. Let one run to its end.")
        self.manifest = self._read_manifest()
        self._calibrations: dict[int, Calibration] = {}

    def require_ended(self) -> None:
        """Raise `RtgazeError` if a tracker is still recording into the folder."""
        if self.manifest.summary is None and (self.folder / LOCK).exists():
            busy = f"{self.folder} is still being recorded. Wait until it ends."
            # A read-only folder cannot be locked, but nothing is being recorded into it either.
            with suppress(OSError), locked(self.folder, busy, LOCK_WAIT_S):
                self.manifest = self._read_manifest()

    def remarks(self, name: str) -> list[str]:
        """Return what a user of the results should know. They call the recording `name`, and reveal no path."""
        if (summary := self.manifest.summary) is None:
            remarks = [f"{name} was not ended cleanly. It counts as far as it goes, and has no checksums."]
        else:
            remarks = [f"{name} ended early: {summary.fault}"] if summary.fault else []
        if (people := len({c.participant for c in self.checks().values() if c.status == "accepted"})) > 1:
            remarks.append(f"{name} holds {people} people, who are analysed as one. Record each on their own.")
        if self.manifest.imported:
            remarks += [f"When {name} was imported: {note}" for note in self.manifest.imported.notes]
        screen, targets = self.manifest.screen, chain(*self.blocks().values())
        if self.manifest.camera.kind == "file" and screen and (doubt := off_centre(targets, screen)):
            remarks.append(f"In {name}, {doubt}")
        for file, row in ((layout.TARGETS, TargetRow), (layout.MARKERS, MarkerRow)):
            if self._is_changed(file, self._bytes(file)):
                count = len(self._table(file, row))
                remarks.append(f"The {Path(file).stem} of {name} are not as they were recorded. There are now {count}.")
        return remarks

    def frames(self) -> pd.DataFrame:
        """Return a row for each captured frame, with the columns of `FrameRow`."""
        return self._timed(layout.FRAMES, FrameRow)

    def frame_rows(self) -> Iterator[FrameRow]:
        """Return the rows of `frames` as named tuples."""
        frames = self.frames()
        blocks = frames["calibration"].astype("Int64").astype(object)
        frames["calibration"] = blocks.where(blocks.notna(), None)
        return map(FrameRow._make, frames.itertuples(index=False, name=None))

    def samples(self, file: str = layout.SAMPLES, checksum: int | None = None) -> pd.DataFrame:
        """Return the live run's samples, or those in another `file` of the folder that must match `checksum`."""
        return self._timed(file, Sample, checksum)

    def events(self, file: str = layout.EVENTS, checksum: int | None = None) -> pd.DataFrame:
        """Return the live run's events, or those in another `file` of the folder that must match `checksum`."""
        return self._table(file, Event, checksum)

    def markers(self) -> pd.DataFrame:
        """Return the `time`, `stream` and `text` of each marker, in order of time."""
        table = self._table(layout.MARKERS, MarkerRow)
        table = table.assign(**{name: table[name].map(plain_text) for name in ("stream", "text")})
        return table.sort_values("time", kind="stable", ignore_index=True)

    def blocks(self) -> dict[int, list[Target]]:
        """The targets of each calibration, validation and drift check, by block number."""
        table = self._table(layout.TARGETS, TargetRow).sort_values("start", kind="stable")
        lasting = (table["stop"] - table["start"]).between(0, 3600 * MAX_HOURS)
        if not (lasting & table["kind"].isin(BLOCK_KINDS)).all():
            raise self._damaged(layout.TARGETS)
        return {
            int(number): [Target(*row) for row in rows[list(Target._fields)].itertuples(index=False)]
            for number, rows in table.groupby("block")
        }

    def page_areas(self) -> pd.DataFrame:
        """Return the areas that an online study's page reported, with the columns of `AreaRow`, in order of time."""
        if not (self.folder / layout.PAGE_AREAS).exists():
            return pd.DataFrame(columns=AreaRow._fields)
        table = self._table(layout.PAGE_AREAS, AreaRow)
        return table.assign(**{name: table[name].map(plain_text) for name in ("area", "picture")})

    def responses(self) -> list[dict[str, str]]:
        """Return the `time`, the `trial` and the data of each jsPsych trial of an online study."""
        if not (self.manifest.is_online and (self.folder / layout.RESPONSES).exists()):
            return []
        rows = csv.DictReader(io.StringIO(self.read(layout.RESPONSES).decode(), newline=""))
        return [{name: plain_text(cell) for name, cell in row.items()} for row in rows]

    def checks(self) -> dict[int, Check]:
        """Return the live run's outcome of each block, by its number. A calibration has the frames that used it."""
        try:
            checks = [Check.model_validate_json(line) for line in self._rows(layout.CHECKS).splitlines()]
        except ValidationError as error:
            raise self._damaged(layout.CHECKS) from error
        outcomes = read_log(checks)
        for block, frames in self.frames().groupby("calibration")["frame"]:
            check = outcomes.get(int(block), Check(block=int(block), kind="calibration"))  # format 1 logs no reused one
            outcomes[check.block] = check.changed(first_frame=int(frames.min()), last_frame=int(frames.max()))
        return outcomes

    def calibration(self, block: int) -> Calibration:
        """Return the calibration that was in force after this block."""
        if block not in self._calibrations:
            self._calibrations[block] = Calibration.load(layout.calibration_path(self.folder, block))
        return self._calibrations[block]

    def gaze_map(self, row: FrameRow) -> GazeMap:
        """Return the gaze map that the live run used for this frame."""
        calibration = None if row.calibration is None else self.calibration(int(row.calibration))
        lesson = Lesson(row.error_factor, row.unforeseen_error_deg)
        return GazeMap(
            calibration,
            row.calibration,
            (row.drift_x, row.drift_y),
            row.participant,
            lesson=lesson,
            logged_change=row.camera_change,
        )

    def require_video(self) -> None:
        """Raise `RtgazeError` unless the recording has frames that can be tracked again."""
        if self.manifest.video == "none":
            raise RtgazeError(
                f"{self.folder} was recorded without video, so it cannot be processed. Use its samples.csv."
            )
        if self.ended_at_once():
            raise RtgazeError(f"{self.folder} ended before its first frame was stored. Delete it, and record again.")

    def ended_at_once(self) -> bool:
        """Return whether the run ended before its first frame was stored, which happens when the second comes."""
        return len(self.frames()) < (1 if self.manifest.summary else 2)

    def pictures(self) -> Iterator[tuple[FrameRow, av.VideoFrame]]:
        """Yield each undamaged frame that both the table and the video hold. A kill can leave either short."""
        rows = self.frame_rows()
        row = next(rows, None)
        container, stream = open_video(path := self.folder / layout.VIDEO)
        with container, path.open("rb") as file:
            for packet in chain(intact_packets(packets(container, stream), file), [None]):
                for picture in decode(stream, packet):
                    while row is not None and picture.pts is not None and row.pts_ms < picture.pts:
                        row = next(rows, None)
                    if row is not None and row.pts_ms == picture.pts:
                        yield row, BLACK if row.blank else picture
                        row = next(rows, None)

    def read(self, name: str, checksum: int | None = None) -> bytes:
        """Return the content of a file. It must match `checksum`, and the manifest's unless it is `EDITABLE`."""
        data = self._bytes(name)
        if checksum is not None and checksum != zlib.crc32(data):
            raise RtgazeError(f"{self.folder / name} is not as it was written. Run `rtgaze.process` again.")
        if name not in EDITABLE and self._is_changed(name, data):
            raise RtgazeError(
                f"{self.folder / name} is damaged or was changed. Restore it from a copy: "
                f"only {' and '.join(EDITABLE)} may be edited."
            )
        return data

    def _is_changed(self, name: str, data: bytes) -> bool:
        recorded = self.manifest.summary.checksums if self.manifest.summary else {}
        return name in recorded and recorded[name] != zlib.crc32(data)

    def _read_manifest(self) -> Manifest:
        refuse_newer(data := self._bytes(layout.MANIFEST), self.folder)
        try:
            manifest = Manifest.model_validate_json(data)
        except (ValidationError, RtgazeError) as error:
            raise self._damaged(layout.MANIFEST) from error
        camera = manifest.camera
        if camera.width_px < 1 or not 0 < camera.width_px * camera.height_px <= MAX_PIXELS:
            raise self._damaged(layout.MANIFEST)
        return manifest

    def _timed(self, name: str, row: Any, checksum: int | None = None) -> pd.DataFrame:
        table = self._table(name, row, checksum)
        if (table[["frame", "time"]].diff() <= 0).any(axis=None):
            raise RtgazeError(f"The times or frames in {self.folder / name} do not rise. Restore it from a copy.")
        if table["time"].max() - table["time"].min() > 3600 * MAX_HOURS:
            raise RtgazeError(f"{self.folder / name} spans over {MAX_HOURS} hours. Record in shorter parts.")
        return table

    def _table(self, name: str, row: Any, checksum: int | None = None) -> pd.DataFrame:
        try:
            if name not in EDITABLE or not self._is_changed(name, self._bytes(name)):
                return parse_table(self._rows(name, checksum), row, layout.added_since(self.manifest.format, row))
        except ValueError as error:
            if name not in EDITABLE:  # a killed run left no checksums, so an edit shows only by not parsing
                raise self._damaged(name) from error
        return pd.DataFrame(self._edited_rows(name), columns=row._fields).astype(get_type_hints(row))

    def _edited_rows(self, name: str) -> list[tuple]:
        if name == layout.TARGETS:
            blocks = read_edited_targets(self.folder / name, self.manifest.screen)
            return [(*target, block) for target, block in blocks.items()]
        rows = read_table(self.folder / name, ("time",), ("text",))
        return [(row.numbers["time"], row.cells.get("stream", ""), row.cells["text"]) for row in rows]

    def _rows(self, name: str, checksum: int | None = None) -> bytes:
        data, summary = self.read(name, checksum), self.manifest.summary
        return data if summary and not summary.fault else whole_rows(data)

    def _bytes(self, name: str) -> bytes:
        try:
            if (path := self.folder / name).stat().st_size > MAX_TABLE_BYTES:
                raise RtgazeError(f"{path} is over {MAX_TABLE_BYTES // 10**9} GB. Record in shorter parts.")
            return path.read_bytes()
        except OSError as error:
            raise RtgazeError(f"{path} cannot be read ({error.strerror}). Give a whole recording.") from error

    def _damaged(self, name: str) -> RtgazeError:
        return RtgazeError(f"{self.folder / name} is damaged. Restore it from a copy.")


def find_recordings(paths: Paths) -> list[Path]:
    """Find the recordings of a study. A damaged one is found too, so that nobody drops out unnoticed.

    Args:
        paths: One path or several. Each is a recording, or a folder with recordings anywhere below it.

    Returns:
        Each recording's folder, once. Links are followed, and hidden folders are left out.

    Raises:
        RtgazeError: If there is no path, or one holds no recording.
    """
    found: dict[Path, Path] = {}
    if not (given := [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]):
        raise RtgazeError("No path is given. Give a recording, or a folder that holds some.")
    for path in given:
        if not (folders := list(_below(path, set())) if path.is_dir() else []):
            raise RtgazeError(f"There is no recording in {path}. Give a folder that `rtgaze record` made.")
        for folder in folders:
            found.setdefault(folder.resolve(), folder)
    return list(found.values())


def _below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as entries:
            is_folder = {entry.name: entry.is_dir() for entry in entries}
    except PermissionError:  # as another user's recording is
        yield folder
        return
    if real.name.endswith(UNFINISHED):
        yield from [folder] * os.path.exists(folder / DRAFT / layout.VIDEO)  # noqa: PTH110 (it never raises)
        return
    if len(SIGNS & is_folder.keys()) > 1:
        yield folder
    for name in sorted(filter(is_folder.get, is_folder)):
        if not name.startswith(".") and name not in SYSTEM_FOLDERS:
            yield from _below(folder / name, visited)
