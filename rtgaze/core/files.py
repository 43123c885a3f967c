"""Write files and folders so that they appear whole or not at all, and check ours when they are read back."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from rtgaze.core.errors import RtgazeError

UNFINISHED = ".unfinished"  # in plain view, since what a killed import leaves holds face video
DRAFT = "draft"
LOCK = ".lock"
MAX_BYTES = 500_000_000  # unpacked: a calibration of over an hour and a half
FORMAT = 2  # of our JSON files; it rises when an older rtgaze would misread them
CHUNK_BYTES = 1 << 20


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block ends without an error."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, busy: str, wait_s: float = 0) -> Iterator[None]:
    """Hold a folder's lock for the length of the block. The system frees the lock of a process that is killed.

    Args:
        folder: The folder, which must exist.
        busy: The message of the error if another process holds the lock.
        wait_s: How long to wait for that process.

    Raises:
        RtgazeError: If the lock is not free in time.
    """
    lock = FileLock(folder / LOCK, wait_s, thread_local=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise RtgazeError(busy) from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):  # on Windows, if the next command has it open
            (folder / LOCK).unlink()


def require_unused(folder: Path) -> None:
    """Raise `RtgazeError` unless `folder` is an empty folder, or does not exist."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RtgazeError(f"{folder} already exists, and rtgaze never overwrites. Choose another name.")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield an empty private folder inside `PATH.unfinished`, and remove it afterwards with whatever it still holds.

    Raises:
        RtgazeError: If another command is writing a draft of the same path. One that was killed is cleared.
    """
    outer = path.with_name(path.name + UNFINISHED)
    draft = outer / DRAFT
    try:
        outer.mkdir(parents=True, exist_ok=True)
        with locked(outer, f"Another rtgaze command is writing in {outer}. Wait until it has ended."):
            try:
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir(mode=0o700, parents=True)
                yield draft
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    finally:
        with suppress(OSError):  # another command is still writing there
            outer.rmdir()


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft, which becomes `folder` if the block ends without an error.

    Raises:
        RtgazeError: If `folder` already holds something, or another command is writing it.
    """
    require_unused(folder)
    with draft_of(place := folder.resolve()) as draft:
        require_unused(folder)  # the command that had the lock may have made it
        yield draft
        if place.exists():
            place.rmdir()
        draft.rename(place)


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays in a NumPy archive, by name. Nothing is unpickled.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is damaged, or unpacks to over `MAX_BYTES`.
    """
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError("too large")
                # NumPy stops at an array's end, which a damaged header can put before the checksum.
                if archive.testzip():
                    raise ValueError("a wrong checksum")
                return {n.removesuffix(".npy"): np.lib.format.read_array(archive.open(n)) for n in archive.namelist()}
        except Exception as error:  # zipfile, its decompressors and NumPy's header parser raise a dozen kinds
            raise ValueError(error) from error


class _Versioned(BaseModel):
    format: int


def refuse_newer(data: bytes, path: Path) -> None:
    """Raise `RtgazeError` if the JSON in `data` states a newer format, so that `path` is not taken for damaged."""
    with suppress(ValidationError):
        if _Versioned.model_validate_json(data).format > FORMAT:
            raise RtgazeError(f"{path} was written by a newer rtgaze. Upgrade to read it.")


def checksums(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """Return the CRC-32 of each named file in `folder`."""
    found = dict.fromkeys(names, 0)
    for name in found:
        with (folder / name).open("rb") as file:
            for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                found[name] = zlib.crc32(chunk, found[name])
    return found
