"""The trackers that this user runs on this machine. Each has a private temporary folder, with its address and key."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rtgaze.core.files import replacing

PROTOCOL = 1
PREFIX = "rtgaze-tracker-"
ENTRY = "entry.json"


class Entry(BaseModel, frozen=True):
    name: str
    source_id: str  # of its LSL stream
    address: str  # a Unix socket in the folder, or a named pipe on Windows
    key: str
    protocol: int = PROTOCOL


@contextmanager
def private_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=PREFIX) as name:
        yield Path(name)


@contextmanager
def listed(entry: Entry, folder: Path) -> Iterator[None]:
    with replacing(folder / ENTRY) as scratch:
        scratch.write_text(entry.model_dump_json(), encoding="utf-8")
    try:
        yield
    finally:
        (folder / ENTRY).unlink(missing_ok=True)


def running() -> list[Entry]:
    """Clears away what killed trackers left."""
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
