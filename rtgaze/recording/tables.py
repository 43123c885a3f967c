"""Write and read our own CSV tables, which stay readable after a kill and whose text stays text in a spreadsheet.

Arrow and pandas are loaded only for whole tables, since a live run writes single rows and should start quickly.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet would run these as formulas. A leading apostrophe, itself escaped too, keeps them text.
FORMULA = re.compile(r"(?![-+]?[\d.]+$)\s*[=+\-@]|['\t\r]")
MAX_ROW_BYTES = 1 << 24
ZEROS = bytes(16)  # what a power cut leaves in a file


class TableWriter:
    """Writes a table row by row. With `flush_rows`, each row goes to the operating system at once."""

    def __init__(self, path: Path, columns: Sequence[str], flush_rows: bool = True) -> None:
        self._file = path.open("w", newline="", encoding="utf-8", buffering=1 if flush_rows else -1)
        self._writer = csv.writer(self._file)
        self._writer.writerow(columns)

    def write(self, row: Iterable[object]) -> None:
        """Write one row. NaN becomes an empty cell."""
        self._writer.writerow([safe_text(v) if isinstance(v, str) else v if v == v else "" for v in row])

    def close(self) -> None:
        """Close the file."""
        self._file.close()


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write a whole table to `path`, with the same values as a `TableWriter` gives but many times faster."""
    import pyarrow as pa
    import pyarrow.csv

    def column(values: "pd.Series") -> pa.Array:
        if values.dtype.kind in "iuf":
            return pa.array(values)
        codes, distinct = values.factorize()  # each text is looked at once, however many rows repeat it
        texts = pa.array([safe_text(str(value)) or None for value in distinct], pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(codes.astype("int32"), mask=codes < 0), texts)

    columns = [column(values) for _, values in table.infer_objects().items()]
    with path.open("wb") as file:
        file.write(table.head(0).to_csv(index=False, lineterminator="\n").encode())  # Arrow would quote every name
        pa.csv.write_csv(pa.table(columns, list(table.columns)), file, pa.csv.WriteOptions(include_header=False))


def parse_table(data: bytes, row: Any, absent: Sequence[str] = ()) -> "pd.DataFrame":
    """Parse one of our own tables, strictly.

    Args:
        data: The content of the file.
        row: The named tuple that declares its columns and their types.
        absent: The last fields of `row`, which an older file lacks. They then get their defaults.

    Returns:
        A table with a column for each field of `row`.

    Raises:
        ValueError: If a column or a needed value is missing, or a row is malformed.
    """
    import pyarrow as pa
    import pyarrow.csv

    kinds, header = get_type_hints(row), data[: data.find(b"\n")].rstrip().split(b",")
    absent = [name for name in absent if name.encode() not in header]
    types = {name: {int: pa.int64(), str: pa.string()}.get(kind, pa.float64()) for name, kind in kinds.items()}
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(use_threads=False, block_size=MAX_ROW_BYTES),
            pa.csv.ParseOptions(newlines_in_values=True),
            pa.csv.ConvertOptions(
                column_types=types, include_columns=[name for name in types if name not in absent], null_values=[""]
            ),
        ).to_pandas(use_threads=False)
    except pa.ArrowException as error:
        raise ValueError(error) from error
    table = table.assign(**{name: row._field_defaults[name] for name in absent})[list(kinds)]
    needed = [
        name for name, kind in kinds.items() if kind is int or (kind is float and name not in row._field_defaults)
    ]
    if ZEROS in data or not all(np.isfinite(table[name]).all() for name in needed):
        raise ValueError("a value is missing")
    return table


def whole_rows(data: bytes) -> bytes:
    """Return the content of a table without a last row that a kill has cut short."""
    data = data[: data.rfind(b"\n") + 1]
    if data.count(b'"') % 2:  # cut inside a quoted text of several lines
        data = data[: data.rfind(b"\n", 0, data.rfind(b',"')) + 1]
    return data


def safe_text(text: str) -> str:
    """Return the text, with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if FORMULA.match(text) else text


def plain_text(cell: str) -> str:
    """Return the text from which `safe_text` made a cell."""
    return cell.removeprefix("'")
