"""Read the log that rtgaze's page sends within its pieces. Times are those of the page."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from rtgaze.core.errors import RtgazeError
from rtgaze.core.markers import MarkedSpan
from rtgaze.core.screen import Screen, screen_from
from rtgaze.core.targets import BLOCK_KINDS, LONGEST_S, Target
from rtgaze.exchange.logs import Marker
from rtgaze.exchange.pieces import Header, Seconds
from rtgaze.recording.layout import AreaRow

Pixels = Annotated[float, Field(ge=-1e6, le=1e6)]
Text = Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")]
LOST = "upload"  # the cause of an interruption during which the log did not arrive


class _Record(BaseModel):
    n: int
    time: Seconds


class StartRecord(_Record):
    """The browser, and the query parameters of the link that the participant followed."""

    type: Literal["start"]
    user_agent: str = ""
    date: str = ""
    link: dict[str, str] = {}


class _Target(_Record):
    type: Literal["target"]
    stop: Seconds
    x: Pixels
    y: Pixels
    kind: str
    block: int


class _Marker(_Record):
    type: Literal["marker"]
    text: Text


class _Area(BaseModel):
    area: Text = Field(min_length=1)
    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels
    picture: Text | None = None


class _Areas(_Record):
    type: Literal["areas"]
    areas: list[_Area]


class _Interruption(_Record):
    type: Literal["interruption"]
    cause: str
    on: bool


class DataRecord(_Record):
    """The data of one jsPsych trial, and the name of the marked trial that it belongs to."""

    type: Literal["data"]
    trial: Text | None = None
    values: dict[str, bool | int | float | str | None]


class _Screen(BaseModel):
    width_px: int = Field(ge=10, lt=100_000)
    height_px: int = Field(ge=10, lt=100_000)
    width_cm: float | None = None
    height_cm: float | None = None
    distance_cm: float | None = None


Record = StartRecord | _Target | _Marker | _Areas | _Interruption | DataRecord
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


class PageLog:
    """All that one upload's page has logged, as far as it has arrived.

    Args:
        headers: Those of the pieces that have arrived, in order of their numbers.

    Attributes:
        notes: What was wrong with the log.
        screen: The page's pixels, with their size and distance if those were measured.
        interruptions: When the tab was hidden and so on. They include the times whose records were lost.
        markers: The experiment's markers.
        start: The first record, unless it was lost.
        responses: The data of jsPsych's trials.
    """

    def __init__(self, headers: Sequence[Header]) -> None:
        self.notes: list[str] = []
        self.interruptions: list[MarkedSpan] = []
        self._records: list[Record] = []
        self._read(headers)
        self._records.sort(key=lambda record: (record.time, record.n))
        self.screen = self._read_screen(headers)
        self.markers: list[Marker] = [(r.time, r.text) for r in self._records if isinstance(r, _Marker)]
        self.start = next((record for record in self._records if isinstance(record, StartRecord)), None)
        self.responses = [record for record in self._records if isinstance(record, DataRecord)]

    def blocks(self) -> list[list[Target]]:
        """Return the targets of each calibration and check."""
        blocks, screen = defaultdict(list), self.screen
        for r in self._records:
            if not (screen and isinstance(r, _Target) and r.kind in BLOCK_KINDS and 0 < r.stop - r.time <= LONGEST_S):
                continue
            if 0 <= r.x <= screen.width_px and 0 <= r.y <= screen.height_px:
                blocks[r.block, BLOCK_KINDS[r.kind]].append(Target(r.time, r.stop, r.x, r.y, r.kind))
        return list(blocks.values())

    def areas(self, end_s: float) -> list[AreaRow]:
        """Return a row for each area that the page reported, which lasts until its next report or until `end_s`."""
        reports = [record for record in self._records if isinstance(record, _Areas)]
        stops_s = [*(report.time for report in reports[1:]), end_s]
        return [
            AreaRow(report.time, stop_s, each.area, each.x, each.y, each.width, each.height, _file_name(each.picture))
            for report, stop_s in zip(reports, stops_s, strict=False)
            for each in report.areas
            if report.time < stop_s and min(each.width, each.height) >= 1
        ]

    def is_interrupted(self, target: Target) -> bool:
        """Return whether an interruption overlaps the target."""
        return any(each.start < target.stop and target.start < each.stop for each in self.interruptions)

    def _read(self, headers: Sequence[Header]) -> None:
        seen, unreadable, open_s = set[int](), 0, dict[str, float]()
        holes, lost = list[MarkedSpan](), list[MarkedSpan]()
        for before, header in pairwise([None, *headers]):
            assert header is not None
            known_until_s = before.stop if before else min(header.start, 0.0)
            new = {n: fields for fields in header.log if type(n := fields.get("n")) is int and n not in seen}
            if header.piece != (before.piece + 1 if before else 0):
                holes.append(MarkedSpan(known_until_s, header.start, LOST))
            if new:  # only the next record's number shows whether any were lost with the missing pieces
                lost += holes * (min(new) > 0 and min(new) - 1 not in seen)
                seen.update(new)
                holes = []
            for _, fields in sorted(new.items()):
                try:
                    self._records.append(record := RECORD.validate_python(fields))
                except ValidationError as error:
                    unreadable += error.errors()[0]["type"] != "union_tag_invalid"  # a type that is not needed here
                    continue
                if isinstance(record, _Interruption) and record.on:
                    open_s.setdefault(record.cause, record.time)
                elif isinstance(record, _Interruption) and record.cause in open_s:
                    self.interruptions.append(MarkedSpan(open_s.pop(record.cause), record.time, record.cause))
            # The header repeats what is in force, in case the record of its beginning or end was lost.
            for cause in sorted(open_s.keys() - header.interrupted):
                self.interruptions.append(MarkedSpan(open_s.pop(cause), header.stop, cause))
            open_s = dict.fromkeys(header.interrupted, known_until_s) | open_s
        self.interruptions += [MarkedSpan(start_s, math.inf, cause) for cause, start_s in open_s.items()]
        if lost:
            self.interruptions += lost
            self.notes.append("Part of the page's log never arrived, so trials or blocks may be missing.")
        if unreadable:
            self.notes.append(f"{unreadable} records of the page's log cannot be read, and are left out.")

    def _read_screen(self, headers: Sequence[Header]) -> Screen | None:
        with suppress(ValidationError):
            logged = _Screen.model_validate(next((h.screen for h in reversed(headers) if h.screen), None))
            size_cm = f"{logged.width_cm:.2f}x{logged.height_cm:.2f}" if logged.width_cm and logged.height_cm else None
            try:
                return screen_from(f"{logged.width_px}x{logged.height_px}", size_cm, logged.distance_cm)
            except RtgazeError:
                self.notes.append("The screen's measured size or distance cannot be right, so there are no degrees.")
                return Screen(logged.width_px, logged.height_px)
        return None


def _file_name(source: str | None) -> str:
    """Only the name is kept, so that a page cannot point the report at any other file."""
    if not source or source.startswith(("data:", "blob:")):
        return ""
    return PurePosixPath(unquote(source.partition("?")[0]).replace("\\", "/")).name
