"""Read a table that a user supplies, as people and spreadsheets really save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rtgaze.core.errors import RtgazeError

MAX_BYTES = 20_000_000
MAX_ROWS = 200_000
MAX_CELLS = 3_000_000
MAX_NUMBER = 1e15
HEADER_WITHIN_LINES = 50
MAX_HEADER_CHARACTERS = 100_000
SEPARATORS = ",;\t| "
UNREADABLE = re.compile("[\0\ufffd]")
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$|#+$)")  # but not a spreadsheet's error, such as #DIV/0!


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column name, in lower case and with underscores for spaces
    numbers: dict[str, float]


def read_table(
    path: Path, numbers: Collection[str], texts: Collection[str] = (), optional: Collection[str] = ()
) -> list[Row]:
    """The rows under the first line that names all of the `numbers` and `texts` columns.

    The `optional` columns are read as numbers too, in the rows that fill them.
    """
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise RtgazeError(f"{path} cannot be read ({cause}). Give the path of a CSV file.") from error
    if len(data) > MAX_BYTES:
        raise RtgazeError(f"{path} is over {MAX_BYTES // 10**6} MB. Check that it is the right file.")
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace")
    top, separator, names = _find_header(path, lines, [*numbers, *texts])

    rows = []
    for line, cells in _records(path, lines, top, separator, min(MAX_ROWS, MAX_CELLS // len(names))):
        if not any(cells) or (_name(cells[0]) == names[0] and list(map(_name, cells)) == names):
            continue
        row = Row(line, dict(zip(names, cells + [""] * len(names), strict=False)), {})
        if COMMENT.match(cells[0]):
            if names[0] not in numbers and len(cells) > 1 and _fills(row, numbers, texts):
                raise RtgazeError(f"{path}, line {line}: this may be a comment or a row. Remove its # or the line.")
            continue
        if any(cells[len(names) :]):
            raise RtgazeError(
                f"{path}, line {line}: more cells than the header has. Quote any cell that holds '{separator}'."
            )
        if texts and UNREADABLE.search("".join(cells)):  # or two names that differ in one letter would become one
            raise RtgazeError(f"{path}, line {line}: a letter cannot be read. Save the table as CSV (UTF-8).")
        rows.append(row)
    wanted = [(row, name) for row in rows for name in (*numbers, *filter(row.cells.get, optional))]
    decimal = _decimal_mark(path, ((row.line, row.cells[name]) for row, name in wanted), separator)
    for row, name in wanted:
        row.numbers[name] = _number(path, row, name, decimal)
    return rows


def _records(path: Path, lines: Iterator[str], top: int, separator: str, most: int) -> list[tuple[int, list[str]]]:
    """The number of each one's first line, and its cells."""
    # Strictly, or a quote that is never closed would take in the later rows.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    records, line = list[tuple[int, list[str]]](), top + 1
    try:
        for cells in reader:
            if len(records) == most:
                raise RtgazeError(f"{path} has over {most} rows. Check that it is the right file.")
            records.append((line, [cell.strip() for cell in cells]))
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise RtgazeError(
            f"{path}, line {line} cannot be read ({error}). Put a whole cell in quotes, or none of it."
        ) from error
    return records


def _fills(row: Row, numbers: Collection[str], texts: Collection[str]) -> bool:
    return all(re.search(r"^\W*\d", row.cells[name]) for name in numbers) and all(map(row.cells.get, texts))


def _name(cell: str) -> str:
    return "_".join(cell.strip(" \t\ufeff\xa0#").casefold().split())


def _find_header(path: Path, lines: Iterator[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, its separator and its names."""
    closest: set[str] = set()
    for top, line in enumerate(islice(lines, HEADER_WITHIN_LINES), 1):
        for separator in SEPARATORS if len(line) <= MAX_HEADER_CHARACTERS and "\0" not in line else "":
            names = list(map(_name, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
            closest = max(closest, set(wanted) & set(names), key=len)
            if set(wanted) <= set(names):
                if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                    raise RtgazeError(f"{path} has two columns named {twice[0][:40]!r}. Keep one.")
                return top, separator, names
    missing = ", ".join(name for name in wanted if name not in closest)
    raise RtgazeError(f"{path} has no column {missing}. Save it as CSV (UTF-8) with the header {','.join(wanted)}.")


def _decimal_mark(path: Path, cells: Iterable[tuple[int, str]], separator: str) -> str:
    """Point or comma, for the whole table. 1,234 alone could be either."""
    sure: dict[str, tuple[int, str]] = {}
    unsure: dict[str, tuple[int, str]] = {}
    ungrouped = False
    for line, cell in cells:
        ungrouped |= bool(re.match(r"[-+]?\d{4}", cell))
        if marks := re.findall(r"[.,]", cell):
            ambiguous = re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*", cell)
            (unsure if ambiguous else sure).setdefault(marks[-1], (line, cell))
    if len(sure) == 1:
        return next(iter(sure))
    usual = {",": ".", ";": ","}.get(separator, ".")
    if not sure and len(unsure) <= 1 and (ungrouped or set(unsure) <= {usual}):
        return next(iter(unsure), usual)
    line, cell = max((sure or unsure).values())
    raise RtgazeError(
        f"{path}, line {line}: {cell[:40]!r} can be read in two ways. Use one decimal mark and no thousands marks."
    )


def _number(path: Path, row: Row, name: str, decimal: str) -> float:
    text = row.cells[name].replace("−", "-")
    thousands = "[" + ("," if decimal == "." else ".") + r"\s'’]"
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?", text):
        text = re.sub(thousands, "", text)
    plain = re.fullmatch(rf"[-+]?(\d+([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?", text)
    if not plain or abs(value := float(text.replace(decimal, "."))) > MAX_NUMBER:
        raise RtgazeError(f"{path}, line {row.line}: {name} is {row.cells[name][:40]!r}. Give a plain number.")
    return value
