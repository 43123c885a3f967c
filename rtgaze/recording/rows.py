"""Our own CSV tables: flushed by the row, readable after a kill, and inert in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# A spreadsheet would run these as formulas. A leading apostrophe, itself escaped too, keeps them text.
FORMULA = re.compile(r"(?![-+]?[\d.]+$)\s*[=+\-@]|['\t\r]")


class TableWriter:
    def __init__(self, path: Path, columns: Sequence[str], flush_rows: bool = True) -> None:
        self._file = path.open("w", newline="", encoding="utf-8", buffering=1 if flush_rows else -1)
        self._writer = csv.writer(self._file)
        self._writer.writerow(columns)

    def write(self, row: Iterable[object]) -> None:
        """NaN becomes an empty cell."""
        self._writer.writerow([safe_text(v) if isinstance(v, str) else v if v == v else "" for v in row])

    def close(self) -> None:
        self._file.close()


def safe_text(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def plain_text(cell: str) -> str:
    """The text that was written."""
    return cell.removeprefix("'")
