"""Make a recording of each upload of an online study. Its times are seconds from its first frame."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from rtgaze.capture.source import SourceInfo
from rtgaze.capture.video_file import VideoFile
from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import new_folder
from rtgaze.core.markers import MarkedSpan, parse_marker, tracker_marker
from rtgaze.core.settings import Settings
from rtgaze.core.targets import Target
from rtgaze.exchange.logs import Marker
from rtgaze.exchange.page_log import LOST, PageLog
from rtgaze.exchange.pieces import CODEC, SUFFIX, Header, Piece, read_pieces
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
    write_rows,
)
from rtgaze.offline.results import digest
from rtgaze.procedures.battery.stimuli import copy_pictures
from rtgaze.recording import layout
from rtgaze.recording.folder import MAX_HOURS, SYSTEM_FOLDERS
from rtgaze.recording.layout import AreaRow, Imported, Labels, Visit
from rtgaze.recording.video import store_packets

NAME_LETTERS = 48  # of the labels, in a folder's name
MIN_FRAMES = 3
MAX_CELL_LETTERS = 32_000  # of a response; a spreadsheet's cell holds no more
MAX_RESPONSE_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Upload:
    """One visit of one participant to the page, and the folder that it is imported into.

    Attributes:
        name: The upload's name, which the page drew at random.
        places: The file and the offset of each piece that has arrived, in order of their numbers.
        pictures: The study's pictures. Those that the log names are copied into the recording.
    """

    name: str
    places: Sequence[tuple[Path, int]]
    out: Path
    labels: Labels
    settings: Settings = Settings()
    pictures: Sequence[Path] = ()

    def __str__(self) -> str:
        return str(self.out)


def upload_files(path: Path) -> list[Path]:
    """Return the files of pieces at any depth below a folder, or the path itself if it is such a file."""
    if not path.is_dir():
        return [path] * (path.suffix.casefold() == SUFFIX)
    below = (file.relative_to(path).parts for file in sorted(path.rglob(f"*{SUFFIX}")) if file.is_file())
    return [path.joinpath(*parts) for parts in below if not any(p[0] == "." or p in SYSTEM_FOLDERS for p in parts)]


def find_uploads(
    files: Sequence[Path], study: Path, default: Labels, settings: Settings, pictures: Sequence[Path]
) -> tuple[list[Upload], list[str]]:
    """Group the pieces in some files into uploads. The files' names mean nothing, and a piece may come twice.

    Args:
        files: The files.
        study: The folder in which each upload gets a folder of its own.
        default: The session and the task of the uploads that name none.
        settings: How the recordings are to be tracked.
        pictures: The study's pictures.

    Returns:
        The uploads that hold video, and a note on each other upload and on each damaged file.
    """
    places: dict[str, dict[int, tuple[Path, int]]] = defaultdict(dict)
    labels, frames, notes = dict[str, Labels](), defaultdict[str, int](int), []
    for file in files:
        try:
            for header, _, offset, _ in read_pieces(file):
                if header.piece not in places[header.upload]:
                    places[header.upload][header.piece] = file, offset
                    frames[header.upload] += len(header.frames)
                    given = header.model_dump(include=set(Labels.model_fields))
                    labels.setdefault(header.upload, Labels(**{key: given[key] or usual for key, usual in default}))
        except RtgazeError as error:
            notes.append(str(error))
    uploads = []
    for name, own in places.items():
        # A page that is loaded again begins another upload under the same labels.
        out = study / f"{folder_name(labels[name])[:NAME_LETTERS]}_{name[:8]}"
        if frames[name] < MIN_FRAMES:
            notes.append(f"{out.name} is left out, as it ended before the camera began.")
        else:
            uploads.append(Upload(name, [own[n] for n in sorted(own)], out, labels[name], settings, pictures))
    return sorted(uploads, key=str), notes


def import_upload(upload: Upload) -> list[str]:
    """Write the folder of one upload, whole or not at all, without tracking it.

    Args:
        upload: Its pieces, and the new folder.

    Returns:
        Lines that say what was done. What was wrong with the upload is stored in the manifest instead.

    Raises:
        RtgazeError: If the video cannot be decoded, or the folder holds something else.
    """
    pieces = [next(read_pieces(path, offset)) for path, offset in upload.places]
    headers = [piece.header for piece in pieces]
    log, zero_s = PageLog(headers), next(header.frames[0][0] for header in headers if header.frames)
    end_s = max(header.stop for header in headers)
    areas, shown = log.areas(end_s), {parse_marker(text)[1].get("image") for _, text in log.markers}
    pictures = [path for path in upload.pictures if path.name in shown | {area.picture for area in areas}]
    given = upload.name, upload.labels, upload.settings, [picture.name for picture in pictures]
    inputs = digest((given, [header.piece for header in headers]))
    if before := imported_before(upload.out):
        if before.inputs != inputs:
            raise RtgazeError(
                f"{upload.out} was imported from other pieces or with other options. If its participant was still at "
                "work then, delete it and import again."
            )
        return [f"{upload.out} was imported before."]
    with new_folder(upload.out) as folder:
        frames, camera = _store_video(pieces, zero_s, folder / layout.VIDEO)
        write_frames(folder, frames)
        fault = None if headers[-1].last else "The page was closed, or its last pieces have not arrived."
        manifest, notes = new_manifest(
            frames, camera, True, fault, labels=upload.labels, screen=log.screen, settings=upload.settings
        )
        if fault:  # the trial that was running has lost its end
            log.interruptions.append(MarkedSpan(min(zero_s + frames[-2].time_s, end_s), math.inf, LOST))
        gaps, missing = _gaps(headers)
        crosses, unusable = marked_crosses(log.markers, log.screen, [])
        markers = [*log.markers, *gaps, *_interruption_markers(log.interruptions)]
        visit = Visit(upload=upload.name, **log.start.model_dump(include=set(Visit.model_fields)) if log.start else {})
        notes += [*missing, *log.notes, *unusable]
        manifest.imported = Imported(
            offset_s=-zero_s, offset_estimated=False, inputs=inputs, notes=tuple(notes), visit=visit
        )
        copy_pictures(pictures, folder)
        if areas:
            rows = [area._replace(start=area.start - zero_s, stop=area.stop - zero_s) for area in areas]
            write_rows(folder / layout.PAGE_AREAS, AreaRow._fields, rows)
        _write_responses(folder / layout.RESPONSES, log, upload.labels, zero_s)
        blocks = _usable([*log.blocks(), *([cross] for cross in crosses)], log, zero_s)
        write_logs(folder, manifest, blocks, [(time_s - zero_s, text) for time_s, text in markers])
    return [describe_video(upload.out, manifest.camera, frames)]


def _store_video(pieces: Sequence[Piece], zero_s: float, path: Path) -> tuple[list[StoredFrame], SourceInfo]:
    """Store the frames as they came. Only the first few are decoded, since the headers say what the others are."""
    frames: list[StoredFrame] = []

    def packets() -> Iterator[tuple[int, bytes, bool]]:
        for piece in pieces:
            for time_s, data, is_keyframe in piece.frames():
                pts_ms = round(1000 * (time_s - zero_s))
                if not (frames[-1].pts_ms if frames else -1) < pts_ms <= 3_600_000 * MAX_HOURS:
                    break  # the piece's later frames build on this one
                frames.append(StoredFrame(pts_ms / 1000, pts_ms, piece.header.size_px))
                yield pts_ms, data, is_keyframe

    first = next(piece.header for piece in pieces if piece.header.frames)
    store_packets(packets(), CODEC, first.size_px, path)
    with suppress(RtgazeError), closing(VideoFile(path, paced=False)) as video:
        if len(frames) >= MIN_FRAMES:
            return frames, video.info.model_copy(update={"name": first.upload})
    raise RtgazeError(f"No video can be decoded from upload {first.upload}. Leave its files out.")


def _gaps(headers: Sequence[Header]) -> tuple[list[Marker], list[str]]:
    """The markers of the times whose pieces are missing, and a note on them."""
    spans_s = [(before.stop, after.start) for before, after in pairwise(headers) if after.piece > before.piece + 1]
    markers = [marker for span_s in spans_s for marker in gap_markers(*span_s, "missing piece")]
    notes = [f"The first {headers[0].piece} pieces of the upload are missing."] * (headers[0].piece > 0)
    if spans_s:
        count, lost_s = headers[-1].piece - headers[0].piece + 1 - len(headers), sum(b - a for a, b in spans_s)
        notes.append(f"{count} of the upload's pieces did not arrive, so {lost_s:.1f} s of video are missing.")
    return markers, notes


def _interruption_markers(interruptions: Sequence[MarkedSpan]) -> list[Marker]:
    return [
        (time_s, tracker_marker("interruption", state=state, cause=each.cause))
        for each in interruptions
        for state, time_s in (("start", each.start), ("stop", each.stop))
        if each.start < each.stop and math.isfinite(time_s)
    ]


def _usable(blocks: Sequence[Sequence[Target]], log: PageLog, zero_s: float) -> list[list[Target]]:
    """The blocks in order and on the recording's clock, without the targets that were interrupted."""
    kept = ([target for target in block if not log.is_interrupted(target)] for block in blocks)
    return sorted([t._replace(start=t.start - zero_s, stop=t.stop - zero_s) for t in own] for own in kept if own)


def _write_responses(path: Path, log: PageLog, labels: Labels, zero_s: float) -> None:
    if not log.responses:
        return
    own = ("participant", "trial", "time")
    names = list(dict.fromkeys(name for response in log.responses for name in response.values if name))
    names = [name for name in names if len(name) < 200 and name.isprintable()][:MAX_RESPONSE_COLUMNS]
    rows = [
        (labels.participant, each.trial, each.time - zero_s, *(_cell(each.values.get(name)) for name in names))
        for each in log.responses
    ]
    write_rows(path, [*own, *(f"data_{n}" if n in own or not n[0].isalpha() else n for n in names)], rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return value[:MAX_CELL_LETTERS].replace("\0", "")
    return json.dumps(value) if isinstance(value, bool) else value
