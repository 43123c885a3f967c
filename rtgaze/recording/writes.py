"""A recording's writes, in order and on a thread of their own, so that the disk never holds up the gaze."""

import errno
import queue
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rtgaze.errors import RtgazeError

LAST_BYTES = 50_000_000  # the run ends here, while there is room to complete the recording
LOOK_EVERY_S = 0.5
HUNG_S = 30.0

Write = Callable[[], object]


class Writes:
    """`on_fault` hears of a disk that is full, that fails, or that is more than `backlog` writes behind."""

    def __init__(self, folder: Path, backlog: int, on_fault: Callable[[Exception], None]) -> None:
        self._folder, self._backlog, self._on_fault = folder, backlog, on_fault
        self._queue: queue.SimpleQueue[Write | None] = queue.SimpleQueue()
        self._last: Write = lambda: None
        self.fault: Exception | None = None  # of a write
        self._thread = threading.Thread(target=self._write_all, name="recorder", daemon=True)
        self._thread.start()

    def add(self, write: Write) -> None:
        self._queue.put(write)
        if self._queue.qsize() > self._backlog:
            self._on_fault(RtgazeError(f"The disk under {self._folder} is too slow. Record to a local disk."))

    def close(self, last: Write) -> None:
        """`last` is tried even after a failure. Waits for as long as the disk makes progress."""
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
        looked = time.monotonic()
        for write in iter(self._queue.get, None):
            if self.fault is None:  # a later write could succeed, and leave a hole in the middle of its file
                self._try(write)
            if time.monotonic() - looked >= LOOK_EVERY_S:
                looked = time.monotonic()
                self._try(self._look_for_room)
        self._try(self._last)

    def _look_for_room(self) -> None:
        if shutil.disk_usage(self._folder).free < LAST_BYTES:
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
