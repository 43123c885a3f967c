"""Messages between a tracker and a client: samples packed, all else as JSON. Nothing is unpickled."""

import json
import queue
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, get_type_hints

from pydantic_core import to_json

from rtgaze.client.status import Notice
from rtgaze.core.sample import Event, Sample

SAMPLE_TAG = b"s"
SAMPLE = struct.Struct("<x" + "".join("q" if kind is int else "d" for kind in get_type_hints(Sample).values()))
LOOK_UP_S = 0.1  # how often a reader checks whether it should stop
FLUSH_S = 2.0
UNREADABLE = {"ended": "It sent a message that cannot be read. Install the same rtgaze for both."}


def pack(sample: Sample) -> bytes:
    return SAMPLE_TAG + SAMPLE.pack(*sample)[1:]


def unpack(data: bytes) -> Sample:
    return Sample._make(SAMPLE.unpack(data))


def parse(data: bytes) -> bytes | dict[str, Any]:
    """A packed sample or another sound message. Anything else reads as the other end's farewell."""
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
        self._outbox.put(to_json(message, bytes_mode="hex", fallback=lambda number: number.tolist()))  # NumPy's

    def send_sample(self, sample: Sample) -> None:
        self._outbox.put(pack(sample))

    def send_event(self, event: Event) -> None:
        self.send(event=event)

    def send_notice(self, notice: Notice) -> None:
        self.send(notice=notice)

    def messages(self, stop: threading.Event) -> Iterator[bytes | dict[str, Any]]:
        """Packed samples and other messages, until the other end goes, or `stop` is set and none is waiting."""
        with suppress(EOFError, OSError):
            while (ready := self._connection.poll(0 if stop.is_set() else LOOK_UP_S)) or not stop.is_set():
                if ready:
                    yield parse(self._connection.recv_bytes())

    def close(self) -> None:
        """Call from the thread that reads. What was sent before still goes out."""
        self._outbox.put(None)
        self._writer.join(FLUSH_S)
        self._connection.close()

    def _write(self) -> None:
        with suppress(OSError):
            for data in iter(self._outbox.get, None):
                self._connection.send_bytes(data)
