"""The name by which LSL's inlets find a tracker again."""

import hashlib
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout


def source_id_of(identity: str) -> str:
    """The same for each run on a camera or a file, so that inlets reconnect to it and never to another."""
    return "rtgaze-" + hashlib.sha256(f"{socket.gethostname()} {identity}".encode(errors="replace")).hexdigest()[:12]


@contextmanager
def claimed_source_id(identity: str) -> Iterator[str]:
    """With `-2`, `-3` and so on while this user's other trackers have the same source."""
    first, user = source_id_of(identity), Path.home().name
    for number in count(1):
        source_id = first if number == 1 else f"{first}-{number}"
        lock = FileLock(Path(tempfile.gettempdir(), f"{source_id}-{user}.lock"), blocking=False, thread_local=False)
        with suppress(OSError):  # a lock that cannot be made is no reason not to track
            try:
                lock.acquire()
            except Timeout:
                continue
        break
    try:
        yield source_id
    finally:
        with suppress(OSError):  # Windows refuses, and there the release removes it
            Path(lock.lock_file).unlink()
        lock.release()
