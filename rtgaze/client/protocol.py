"""How a client finds a tracker on this machine, and what the two send each other.

Each tracker lists its address and key in a private temporary folder. Samples travel packed, and all else as JSON.
Nothing is unpickled.
"""

import json
import os
import queue
import shutil
import struct
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from rtgaze.core.check import Check
from rtgaze.core.files import replacing
from rtgaze.core.sample import Event, Sample
from rtgaze.core.screen import Screen
from rtgaze.procedures.link import Link, Problem, RemoteKey, Request
from rtgaze.procedures.scene import Point

CameraState = Literal["ok", "slow", "gap"]

PROTOCOL = 2
PREFIX = "rtgaze-tracker-"
ENTRY = "entry.json"
SAMPLE_TAG = b"s"
SAMPLE = struct.Struct("<x" + "".join("q" if kind is int else "d" for kind in get_type_hints(Sample).values()))
POLL_S = 0.1  # how often a reader checks whether it should stop
FLUSH_S = 2.0
UNREADABLE = {"ended": "It sent a message that cannot be read. Install the same rtgaze for both."}


class Notice(NamedTuple):
    """News for the user, with the state of the camera."""

    text: str
    camera: CameraState


class Status(NamedTuple):
    """How a running tracker is doing.

    Attributes:
        samples: How many samples it has sent.
        dropped: How many frames it has skipped because it fell behind.
        rate_hz: The present number of samples a second.
        latency_ms: The time from a frame's time stamp until its sample is sent.
        delay_ms: The camera's delay, which is subtracted from every time. It is None if it was not measured.
        face: Whether a face is being followed.
        stranger: Whether a face is in view that is not the participant's.
        calibrated: Whether a calibration is in force.
        screen: The `Screen`, or None if it is not known.
        recording: The folder that is being recorded into, or None.
        camera: It is `ok`, `slow`, or `gap` while the camera delivers no frames.
        gaps: How many such gaps there have been.
        others_seen: Whether another face has been in view.
        awaited_markers: The names of the marker streams that the recording still waits for.
        other_faces: How many faces are in view now, beside the one that is followed.
        identity_doubt: The newest sample's doubt about whose face it shows.
        frozen: Whether the picture of the face has stopped changing.
        recalibrate: While the expected error is too high, this says why and what to do. Otherwise it is None.
    """

    samples: int
    dropped: int
    rate_hz: float
    latency_ms: float
    delay_ms: float | None
    face: bool
    stranger: bool
    calibrated: bool
    screen: Screen | None
    recording: Path | None
    camera: CameraState
    gaps: int
    others_seen: bool
    awaited_markers: tuple[str, ...]
    other_faces: int = 0
    identity_doubt: int = 0
    frozen: bool = False
    recalibrate: str | None = None


class RemoteState(NamedTuple):
    """What the experimenter has asked for, and what the participant is being shown."""

    request: Request | None
    now: bool  # it is for the tracker's own window, and not for the experiment's next break
    has_window: bool
    has_breaks: bool  # an experiment has looked for requests
    scene: str | None  # of a running procedure
    target_px: Point | None
    marker: tuple[float, str] | None  # the time and text of the experiment's newest
    check: Check | None  # this participant's newest, other than a cross


class Glimpse(NamedTuple):
    """The newest frame for the monitor, as mirrored JPEG pictures in Base64."""

    frame: str
    eyes: str | None  # side by side, the left one first
    face: tuple[float, float, float, float] | None  # centre x, y, width, height, as shares of the picture
    problems: tuple[Problem, ...]


class MonitorLink(Link, Protocol):
    """The tracker's further commands for the monitor."""

    def glimpse(self, find_problems: bool) -> Glimpse | None:
        """Return the newest frame, or None before the first. Finding its problems doubles the tracker's work."""

    def remote_state(self) -> RemoteState:
        """Return the waiting request, the newest marker, and what a running procedure shows."""

    def request(self, procedure: Request | None, now: bool) -> None:
        """Ask for a procedure at the experiment's next break or `now`, in place of any that waits."""

    def press(self, key: RemoteKey) -> None:
        """Pass a key to the running procedure."""

    def note(self, text: str) -> None:
        """Store a note in the recording."""

    def pick_face_at(self, across: float, down: float) -> None:
        """Follow the face nearest to these shares of the unmirrored frame."""


class Entry(BaseModel, frozen=True):
    """A running tracker, and how to reach it."""

    name: str
    source_id: str  # of its LSL stream
    address: str  # a Unix socket in the folder, or a named pipe on Windows
    key: str
    protocol: int = PROTOCOL


@contextmanager
def listed(entry: Entry, folder: Path) -> Iterator[None]:
    """Let `running` find this tracker, by a file in its private folder, until the block ends."""
    with replacing(folder / ENTRY) as scratch:
        scratch.write_text(entry.model_dump_json(), encoding="utf-8")
    try:
        yield
    finally:
        (folder / ENTRY).unlink(missing_ok=True)


def running() -> list[Entry]:
    """Return the trackers that this user runs on this machine, and clear away what killed ones left."""
    entries = []
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError, ValidationError):
            # Another user's could pose as ours. On Windows, each user has a temporary folder of their own.
            if hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
                continue
            entry = Entry.model_validate_json((folder / ENTRY).read_bytes())
            try:
                Client(entry.address).close()
                entries.append(entry)
            except (ConnectionError, FileNotFoundError):
                (folder / ENTRY).unlink()  # fails if the tracker is just clearing up for itself
                shutil.rmtree(folder)
    return sorted(entries, key=lambda entry: entry.name)


def pack(sample: Sample) -> bytes:
    """Return a sample as the bytes that are sent."""
    return SAMPLE_TAG + SAMPLE.pack(*sample)[1:]


def unpack(data: bytes) -> Sample:
    """Return the sample that `pack` made these bytes of."""
    return Sample._make(SAMPLE.unpack(data))


def parse(data: bytes) -> bytes | dict[str, Any]:
    """Return a packed sample as it is, or a JSON message as a dict. Anything malformed ends the connection."""
    if data.startswith(SAMPLE_TAG) and len(data) == SAMPLE.size:
        return data
    with suppress(ValueError, RecursionError):
        match message := json.loads(data):
            case {"event": [str(), *numbers], **rest} if not rest and len(numbers) == len(Event._fields) - 1:
                if all(isinstance(number, int | float) for number in numbers):
                    return message
            case {"command": str(), "arguments": list(), **rest} if rest.keys() <= {"number"}:
                return message
            case (
                {"number": int(), "result": _, **rest}
                | {"number": int(), "error": str(), **rest}
                | {"notice": [str(), str()], **rest}
                | {"ended": str(), **rest}
            ) if not rest:
                return message
    return UNREADABLE


class Wire:
    """One end of a connection. Sending never waits, however stuck the other end is."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="rtgaze-send", daemon=True)
        self._writer.start()

    def send(self, **message: Any) -> None:
        """Queue a JSON message."""
        self._outbox.put(to_json(message, bytes_mode="hex", fallback=lambda number: number.tolist()))  # NumPy's

    def send_sample(self, sample: Sample) -> None:
        """Queue a sample."""
        self._outbox.put(pack(sample))

    def messages(self, stop: threading.Event) -> Iterator[bytes | dict[str, Any]]:
        """Yield what `parse` makes of each message, until the other end goes, or `stop` is set and none is waiting."""
        with suppress(EOFError, OSError):
            while (ready := self._connection.poll(0 if stop.is_set() else POLL_S)) or not stop.is_set():
                if ready:
                    yield parse(self._connection.recv_bytes())

    def close(self) -> None:
        """Send what is queued, and close. Call it from the thread that reads."""
        self._outbox.put(None)
        self._writer.join(FLUSH_S)
        self._connection.close()

    def _write(self) -> None:
        with suppress(OSError):
            for data in iter(self._outbox.get, None):
                self._connection.send_bytes(data)
