"""The pieces in which a browser uploads its video and its log.

A piece is one line of JSON, its `Header`, followed by the frames that the header lists. A file holds one piece or
several, end to end. Times are seconds on the page's clock, and places are the page's pixels from the top left.
Participants' browsers write all of this, so nothing in it is trusted.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from rtgaze.core.errors import RtgazeError

SUFFIX = ".rtgaze"
FORMAT = 1
CODEC = "vp9"
MAX_PIECE_BYTES = 16_000_000
MAX_PIECES = 1_000_000
UPLOAD_ID = r"^[0-9a-f]{32}$"

Seconds = Annotated[float, Field(ge=-1e7, le=1e7)]
Label = Annotated[str, Field(max_length=200), AfterValidator(lambda text: re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text))]
Side = Annotated[int, Field(ge=1, le=4096)]


class Header(BaseModel, frozen=True):
    """What a piece holds.

    Attributes:
        upload: Names the upload, which is one visit of one participant to the page.
        piece: The piece's number, from 0.
        last: Whether the page ended the upload with this piece.
        start: The beginning of the time that the piece covers.
        stop: Its end.
        frames: The time, the size in bytes, and whether it is a keyframe, of each frame. The first is a keyframe.
        screen: The newest `screen` record of the log.
        interrupted: The causes of the interruptions that last beyond `stop`.
        log: The page's records. Each is repeated in the next two pieces, and is checked only when it is imported.
    """

    rtgaze: Literal[1]
    upload: str = Field(pattern=UPLOAD_ID)
    piece: int = Field(ge=0, lt=MAX_PIECES)
    last: bool = False
    participant: Label = Field(min_length=1)
    session: Label | None = None
    task: Label | None = None
    start: Seconds
    stop: Seconds
    codec: Literal["vp9"] | None = None
    width: Side | None = None
    height: Side | None = None
    frames: list[tuple[Seconds, Annotated[int, Field(ge=1, le=MAX_PIECE_BYTES)], bool]] = []
    screen: dict[str, Any] | None = None
    interrupted: list[Label] = []
    log: list[dict[str, Any]] = []

    @property
    def size_px(self) -> tuple[int, int]:
        """The width and height of its frames."""
        return self.width or 1, self.height or 1


class Piece(NamedTuple):
    """A piece's header, and where the piece begins and where its frames begin in its file, in bytes."""

    header: Header
    path: Path
    offset: int
    frames_offset: int

    def frames(self) -> Iterator[tuple[float, bytes, bool]]:
        """Yield the time, the encoded data, and whether it is a keyframe, of each frame."""
        with self.path.open("rb") as file:
            file.seek(self.frames_offset)
            for time_s, size, is_keyframe in self.header.frames:
                yield time_s, file.read(size), is_keyframe


def read_pieces(path: Path, offset: int = 0) -> Iterator[Piece]:
    """Yield the pieces in a file, from the one that begins at `offset` on, without reading their frames.

    Raises:
        RtgazeError: On reaching a piece that is damaged, cut short, or of a newer format.
    """
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while file.seek(offset) < size or not size:
            header = _read_header(file, path)
            piece = Piece(header, path, offset, file.tell())
            if (offset := piece.frames_offset + sum(length for _, length, _ in header.frames)) > size:
                raise RtgazeError(f"{path} is cut short in piece {header.piece}. Copy it again.")
            yield piece


def _read_header(file: IO[bytes], path: Path) -> Header:
    try:
        fields = json.loads(file.readline(MAX_PIECE_BYTES))
        if fields["rtgaze"] > FORMAT:
            raise RtgazeError(f"{path} was written by the page of a newer rtgaze. Upgrade to read it.")
        # A browser may cut a text in the middle of an emoji, which no UTF-8 file can hold.
        return Header.model_validate_json(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
    except (ValidationError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise RtgazeError(f"{path} is damaged, or is not from rtgaze's page. Copy it again.") from error
