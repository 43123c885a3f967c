"""Read a camera on a thread of its own, since a read may never return, and open it again when it is lost."""

import queue
import threading
from collections.abc import Callable
from contextlib import closing, suppress

from rtgaze.capture.connection import Arrival, Connection
from rtgaze.capture.source import SourceInfo
from rtgaze.core.errors import RtgazeError

RETRY_S = 0.5
RELEASE_S = 1.0

Connect = Callable[[threading.Event], Connection]  # it may wait for the camera until the event is set


class Feed:
    """`connect` raises `RtgazeError` while the camera is away."""

    def __init__(self, first: Connection, connect: Connect) -> None:
        self._connect, self._mode = connect, _mode(first.info)
        self._connection: Connection | None = first
        self._items: queue.SimpleQueue[Arrival | Exception] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._reader: threading.Thread | None = None

    @property
    def away(self) -> bool:
        return self._connection is None

    def start(self) -> None:
        self._reader = threading.Thread(target=self._read, args=(self._connection,), name="camera", daemon=True)
        self._reader.start()

    def next(self, timeout_s: float) -> Arrival | None:
        try:
            item = self._items.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def restart(self) -> None:
        """Give up on a camera that has stuck. Its reader closes it, if its read ever returns."""
        if connection := self._connection:
            connection.abandoned.set()
            self._connection = None
            self.start()

    def close(self) -> None:
        self._closing.set()
        if connection := self._connection:
            connection.abandoned.set()
        if self._reader:
            self._reader.join(RELEASE_S)
        elif connection:
            connection.close()

    def _read(self, connection: Connection | None) -> None:
        try:
            while connection := connection or self._reconnect():
                with closing(connection):
                    self._require_mode(connection.info)
                    self._connection = connection
                    if not self._closing.is_set():
                        for arrival in connection.arrivals():
                            if not connection.abandoned.is_set():
                                self._items.put(arrival)
                if connection.abandoned.is_set():
                    return
                self._connection = connection = None
        except Exception as error:
            self._items.put(error)

    def _reconnect(self) -> Connection | None:
        while not self._closing.wait(RETRY_S):
            with suppress(RtgazeError):
                return self._connect(self._closing)
        return None

    def _require_mode(self, info: SourceInfo) -> None:
        if _mode(info) != self._mode:
            raise RtgazeError(
                f"The camera ({info.name}) came back as {_mode(info)}, not {self._mode}. "
                "Plug it in where it was, and start again."
            )


def _mode(info: SourceInfo) -> str:
    return f"{info.width_px}x{info.height_px} {info.codec} at {info.fps:g} Hz with {info.timestamps} times"
