"""Find the recordings of a study. A damaged one is found too, so that nobody drops out unnoticed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rtgaze.core.errors import RtgazeError
from rtgaze.core.files import DRAFT, UNFINISHED
from rtgaze.recording import layout

SIGNS = {layout.MANIFEST, layout.FRAMES, layout.CHECKS}  # any two make a recording
SYSTEM_FOLDERS = ("lost+found", "$RECYCLE.BIN", "System Volume Information", "__MACOSX")


def find_recordings(paths: Sequence[Path]) -> list[Path]:
    """Each path is a recording, or a folder with recordings anywhere below it. Links are followed."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not (folders := list(_below(path, set())) if path.is_dir() else []):
            raise RtgazeError(f"There is no recording in {path}. Give a folder that `rtgaze record` made.")
        for folder in folders:
            found.setdefault(folder.resolve(), folder)
    return list(found.values())


def _below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as entries:
            is_folder = {entry.name: entry.is_dir() for entry in entries}
    except PermissionError:  # as another user's recording is
        yield folder
        return
    if real.name.endswith(UNFINISHED):
        yield from [folder] * os.path.exists(folder / DRAFT / layout.VIDEO)  # noqa: PTH110 (it never raises)
        return
    if len(SIGNS & is_folder.keys()) > 1:
        yield folder
    for name in sorted(filter(is_folder.get, is_folder)):
        if not name.startswith(".") and name not in SYSTEM_FOLDERS:
            yield from _below(folder / name, visited)
