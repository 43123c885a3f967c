"""Files and folders that appear whole or not at all, and the guards for reading ours back."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from rtgaze.core.errors import RtgazeError

UNFINISHED = ".unfinished"  # in plain view, since what a killed import leaves holds face video
DRAFT = "draft"
LOCK = ".lock"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` if the block ends without an error."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, busy: str, wait_s: float = 0) -> Iterator[None]:
    """`busy` is the error if another process has the folder. The system frees a killed one's lock."""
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
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RtgazeError(f"{folder} already exists, and rtgaze never overwrites. Choose another name.")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty private folder inside `PATH.unfinished`, for one command at a time. A killed one's is cleared."""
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
        with suppress(OSError):  # the other command's
            outer.rmdir()


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A draft, which becomes `folder` if the block ends without an error."""
    require_unused(folder)
    with draft_of(place := folder.resolve()) as draft:
        require_unused(folder)  # the command that had the lock may have made it
        yield draft
        if place.exists():
            place.rmdir()
        draft.rename(place)


MAX_BYTES = 500_000_000  # unpacked: a calibration of over an hour and a half


def read_archive(path: Path) -> dict[str, np.ndarray]:
    """Raises `OSError` if the file cannot be opened, and `ValueError` for any fault in it. Nothing is unpickled."""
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


FORMAT = 2


class _Versioned(BaseModel):
    format: int


def refuse_newer(data: bytes, path: Path) -> None:
    """Whatever else the file holds, so that it is not taken for a damaged one."""
    with suppress(ValidationError):
        if _Versioned.model_validate_json(data).format > FORMAT:
            raise RtgazeError(f"{path} was written by a newer rtgaze. Upgrade to read it.")
