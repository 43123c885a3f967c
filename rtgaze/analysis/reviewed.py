"""The two tables that `rtgaze review` writes, and how an analysis finds them without being told.

They lie in the folder that was reviewed. An analysis looks in each recording's folder and in every folder above it, so
an exclusion holds whether the study is analysed whole or in parts.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rtgaze.analysis.tracking import named
from rtgaze.core.tables import Row, read_table
from rtgaze.recording import layout
from rtgaze.recording.tables import plain_text

EXCLUSIONS = "review-exclusions.csv"
AREAS = "review-areas.csv"


class Reviewed(NamedTuple):
    """What reviews have decided about some recordings.

    Attributes:
        exclusions: Rows of a list of exclusions, whose `recording` is the name that this analysis uses.
        areas: The tables of drawn areas that hold for all of the recordings.
        partial_areas: Those that were drawn for only some, and so are not used.
    """

    exclusions: Sequence[Row] = ()
    areas: Sequence[Path] = ()
    partial_areas: Sequence[Path] = ()

    def notes(self, used: bool) -> list[str]:
        """Return what a reader of the results should know, given whether the analysis `used` these decisions."""
        files = " and ".join([EXCLUSIONS] * bool(self.exclusions) + [AREAS] * bool(self.areas))
        if not used:
            return [f"This analysis did not use {files}. To use the review, add `review=True`."] * bool(files)
        return [f"This analysis used {files}."] * bool(files) + [
            f"The areas that were drawn in {path.parent.name} alone are not used. Draw them in a review of the study."
            for path in self.partial_areas
        ]


def read_reviewed(folders: Sequence[Path], within: Path | None = None) -> Reviewed:
    """Read the reviews' tables for these recordings, from their own folders and those above.

    Args:
        folders: The recordings.
        within: If given, no table outside this resolved folder is read.

    Raises:
        RtgazeError: A table cannot be read.
    """
    names = {folder: name for name, folder in named(folders).items()}
    rows = [row for table in find_tables(EXCLUSIONS, folders, within) for row in _exclusions(table, names)]
    areas = find_tables(AREAS, folders, within)
    shared = [table for table in areas if all(table.parent in _above(folder) for folder in folders)]
    return Reviewed(rows, shared, [table for table in areas if table not in shared])


def find_tables(name: str, folders: Sequence[Path], within: Path | None = None) -> list[Path]:
    """Return the files of this name in the folders and above them, but none outside `within` if that is given."""
    tables = sorted({place / name for folder in folders for place in _above(folder)})
    tables = [table for table in tables if os.path.isfile(table)]  # noqa: PTH113 (it never raises)
    return [table for table in tables if within is None or table.resolve().is_relative_to(within)]


def read_exclusions(table: Path) -> list[Row]:
    """Return the rows of a review's exclusions, without the apostrophes that keep text from being a formula."""
    rows = read_table(table, (), ("participant", "recording"))
    return [row._replace(cells={name: plain_text(cell) for name, cell in row.cells.items()}) for row in rows]


def recording_of(row: Row, table: Path) -> Path:
    """Return the folder that a row is about. Its `recording` is a path from the table, unless that lies in it."""
    folder = table.parent / row.cells["recording"]
    return table.parent if not folder.is_dir() and (table.parent / layout.MANIFEST).exists() else folder.resolve()


def _exclusions(table: Path, names: Mapping[Path, str]) -> list[Row]:
    rows = []
    for row in read_exclusions(table):
        if not row.cells["recording"]:  # written by hand
            rows.append(row)
        elif (folder := recording_of(row, table)) in names:
            rows.append(row._replace(cells=row.cells | {"recording": names[folder]}))
        elif not folder.is_dir():  # it may have been renamed, so the analysis must say that the row matches nothing
            rows.append(row._replace(cells=row.cells | {"recording": f"{row.cells['recording']} (missing)"}))
    return rows


def _above(folder: Path) -> set[Path]:
    """The folder and those above it, both as it was reached and where it really is."""
    reached = Path(os.path.abspath(folder))  # noqa: PTH100 (`resolve` would follow links)
    return {place.resolve() for path in (reached, folder.resolve()) for place in (path, *path.parents)}
