"""Read a table that a user supplies: a DataFrame, or a file as people and spreadsheets really save it.

Libraries decode the text and cut it into cells. This module finds the header among them, and checks the numbers.
"""

import csv
import io
import os
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

from rtgaze.core.errors import RtgazeError

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = Union[Path, str, "pd.DataFrame"]  # pandas is slow to load, and a live run does without it
Lines: TypeAlias = Iterator[tuple[int, list[str]]]  # the number of each line, and its cells

MAX_BYTES = 20_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 16_384
MAX_CELLS = 3_000_000
MAX_NUMBER = 1e15
HEADER_WITHIN_LINES = 50
SEPARATORS = ",;\t| "
UNREADABLE = re.compile("[\0\ufffd]")
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$|#+$)")  # but not a spreadsheet's error, such as #DIV/0!


class Row(NamedTuple):
    """One row of a user's table. Column names are in lower case, with underscores for spaces."""

    line: int
    place: str  # such as "targets.csv, line 3", to begin a message with
    cells: dict[str, str]
    numbers: dict[str, float]


def read_table(
    table: Table, numbers: Collection[str], texts: Collection[str] = (), optional: Collection[str] = ()
) -> list[Row]:
    """Read the rows under the first line that names all the columns that are needed.

    Args:
        table: A DataFrame, an .xlsx workbook, or a text file in UTF-8, UTF-16 or Windows-1252.
        numbers: The columns that hold a number in every row.
        texts: Other columns that the table must have.
        optional: The columns that hold a number, or nothing.

    Returns:
        The rows, without empty ones, comments and repeats of the header.

    Raises:
        RtgazeError: If the table cannot be read, is too large, lacks a column, or can be read in two ways.
    """
    name, rows = table_name(table), list[Row]()
    columns, lines, usual_mark = _find_header(table, [*numbers, *texts])
    most, unit = min(MAX_ROWS, MAX_CELLS // len(columns)), "line" if is_path(table) else "row"
    for count, (line, cells) in enumerate(lines):
        if count == most:
            raise RtgazeError(f"{name} has over {most} rows. Check that it is the right table.")
        cells = [cell.strip() for cell in cells]
        if not any(cells) or (_column(cells[0]) == columns[0] and list(map(_column, cells)) == columns):
            continue
        row = Row(line, f"{name}, {unit} {line}", dict(zip(columns, cells + [""] * len(columns), strict=False)), {})
        if COMMENT.match(cells[0]) and is_path(table):
            filled = all(re.match(r"\W*\d", row.cells[n]) for n in numbers) and all(map(row.cells.get, texts))
            if filled and columns[0] not in numbers and len(cells) > 1:
                raise RtgazeError(f"{row.place}: this may be a comment or a row. Remove its # or the line.")
            continue
        if any(cells[len(columns) :]):
            raise RtgazeError(f"{row.place}: more cells than the header has. Quote any cell that holds a separator.")
        if texts and UNREADABLE.search("".join(cells)):  # or two names that differ in one letter would become one
            raise RtgazeError(f"{row.place}: a letter cannot be read. Save the table as CSV (UTF-8).")
        rows.append(row)
    wanted = [(row, column) for row in rows for column in (*numbers, *filter(row.cells.get, optional))]
    decimal_mark = _decimal_mark(wanted, usual_mark)
    for row, column in wanted:
        row.numbers[column] = _number(row, column, decimal_mark)
    return rows


def is_path(table: Table) -> bool:
    """Return whether a table is given as a file."""
    return isinstance(table, str | os.PathLike)


def table_name(table: Table) -> str:
    """Return what messages call a table: a file's path, or a DataFrame's first columns."""
    if is_path(table):
        return str(table)
    if not hasattr(table, "to_csv") or not hasattr(table, "columns"):
        raise RtgazeError(f"A table is given as a {type(table).__name__}. Give a path or a pandas DataFrame.")
    return f"The DataFrame ({', '.join(map(str, table.columns[:4]))})"


def _find_header(table: Table, wanted: list[str]) -> tuple[list[str], Lines, str]:
    """The columns, the lines below them, and the decimal mark that is usual in such a file."""
    closest: set[str] = set()
    for lines, usual_mark in _readings(table):
        try:
            for _, cells in islice(lines, HEADER_WITHIN_LINES):
                columns = list(map(_column, cells[:MAX_COLUMNS]))
                closest = max(closest, set(wanted) & set(columns), key=len)
                if set(wanted) <= set(columns):
                    break
            else:
                continue
        except _BadQuotesError:  # this is not the separator
            continue
        if twice := [column for column, count in Counter(columns).items() if column and count > 1]:
            raise RtgazeError(f"{table_name(table)} has two columns named {twice[0][:40]!r}. Keep one.")
        return columns, lines, usual_mark
    missing = ", ".join(column for column in wanted if column not in closest)
    raise RtgazeError(f"{table_name(table)} has no column {missing}. Give a table with the header {','.join(wanted)}.")


def _readings(table: Table) -> Iterator[tuple[Lines, str]]:
    """Each way to cut the table into cells, with its usual decimal mark: one for each sheet or separator."""
    if not isinstance(table, str | os.PathLike):
        # A column of labels with a gap holds floats, and participant 1 must not become 1.0.
        text = table.to_csv(index=any(table.index.names), float_format=lambda value: str(value).removesuffix(".0"))
        yield enumerate(csv.reader(io.StringIO(text, newline="")), -1), "."
        return
    try:
        with Path(table).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise RtgazeError(f"{table} cannot be read ({cause}). Give the path of a CSV or .xlsx file.") from error
    if len(data) > MAX_BYTES:
        raise RtgazeError(f"{table} is over {MAX_BYTES // 10**6} MB. Check that it is the right file.")
    if Path(table).suffix.casefold() == ".xlsx":
        yield from ((lines, ".") for lines in _sheets(table, data))
        return
    from bs4 import UnicodeDammit

    # A byte-order mark decides, and then the first of these encodings that fits. Nothing is guessed from statistics.
    text = UnicodeDammit(data or b" ", user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    for separator in SEPARATORS:
        yield _text_lines(table, text, separator), "," if separator == ";" else "."


class _BadQuotesError(RtgazeError):
    pass


def _text_lines(table: Table, text: str, separator: str) -> Lines:
    # Strictly, or a quote that is never closed would take in the later rows.
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _BadQuotesError(
            f"{table}, line {line} cannot be read ({error}). Put a whole cell in quotes, or none of it."
        ) from error


def _sheets(table: Table, data: bytes) -> list[Lines]:
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_BYTES:
            raise ValueError(f"it unpacks to over {MAX_BYTES // 10**6} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no values
            with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
                return [iter(list(_sheet_lines(sheet))) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except Exception as error:  # zipfile, the XML parser and openpyxl raise a dozen kinds
        cause = " ".join(str(error).split())[:80]
        raise RtgazeError(f"{table} cannot be read as a workbook ({cause}). Save the table as CSV.") from error


def _sheet_lines(sheet: Any) -> Lines:
    sheet.reset_dimensions()  # some programs state too few rows
    cells = 0
    for line, values in enumerate(sheet.values, 1):
        if (cells := cells + len(values) + 1) > MAX_CELLS:
            raise ValueError(f"a sheet has over {MAX_CELLS} cells")
        if any(value is not None for value in values):
            yield line, ["" if value is None else str(value) for value in values]


def _column(cell: str) -> str:
    return "_".join(cell.strip(" \t\ufeff\xa0#").casefold().split())


def _decimal_mark(wanted: Iterable[tuple[Row, str]], usual: str) -> str:
    """Point or comma, for the whole table. 1,234 alone could be either."""
    sure: dict[str, tuple[Row, str]] = {}
    unsure: dict[str, tuple[Row, str]] = {}
    ungrouped = False
    for row, column in wanted:
        ungrouped |= bool(re.match(r"[-+]?\d{4}", cell := row.cells[column]))
        if marks := re.findall(r"[.,]", cell):
            ambiguous = re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", cell)
            (unsure if ambiguous else sure).setdefault(marks[-1], (row, cell))
    if len(sure) == 1:
        return next(iter(sure))
    if not sure and len(unsure) <= 1 and (ungrouped or set(unsure) <= {usual}):
        return next(iter(unsure), usual)
    row, cell = max((sure or unsure).values())
    raise RtgazeError(
        f"{row.place}: {cell[:40]!r} can be read in two ways. Use one decimal mark and no thousands marks."
    )


def _number(row: Row, column: str, decimal_mark: str) -> float:
    text = row.cells[column].replace("−", "-")
    thousands = "[" + ("," if decimal_mark == "." else ".") + r"\s'’]"
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal_mark}]\d*)?", text):
        text = re.sub(thousands, "", text)
    plain = re.fullmatch(rf"[-+]?(\d+([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)([eE][-+]?\d+)?", text)
    if not plain or abs(value := float(text.replace(decimal_mark, "."))) > MAX_NUMBER:
        raise RtgazeError(f"{row.place}: {column} is {row.cells[column][:40]!r}. Give a plain number.")
    return value
