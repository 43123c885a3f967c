"""Whole tables to and from our own CSV. Reading is strict: a row that is not as it was written is an error."""

from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from rtgaze.recording.rows import safe_text

TYPES = {int: pa.int64(), str: pa.string()}
BLOCK_BYTES = 1 << 24  # no row may be longer
HOLE = bytes(16)  # what a power cut leaves in a file


def parse_table(data: bytes, row: Any) -> pd.DataFrame:
    """A column for each field of the named tuple `row`. Raises `ValueError` if the data are not such a table."""
    kinds = get_type_hints(row)
    types = {name: TYPES.get(kind, pa.float64()) for name, kind in kinds.items()}
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=types, include_columns=row._fields, null_values=[""]),
        )
    except pa.ArrowException as error:
        raise ValueError(error) from error
    frame = table.to_pandas(use_threads=False)
    needed = [
        name for name, kind in kinds.items() if kind is int or (kind is float and name not in row._field_defaults)
    ]
    if HOLE in data or not all(np.isfinite(frame[name]).all() for name in needed):
        raise ValueError("a value is missing")
    return frame


def write_table(table: pd.DataFrame, path: Path) -> None:
    """The same values as a `TableWriter` gives, many times sooner."""
    columns = [_column(column) for _, column in table.infer_objects().items()]
    with path.open("wb") as file:
        file.write(table.head(0).to_csv(index=False, lineterminator="\n").encode())  # Arrow would quote every name
        csv.write_csv(pa.table(columns, list(table.columns)), file, csv.WriteOptions(include_header=False))


def _column(values: pd.Series) -> pa.Array:
    if values.dtype.kind in "iuf":
        return pa.array(values)
    texts = [safe_text(str(value)) or None for value in values.tolist()]
    return pa.array(texts, pa.string(), mask=values.isna().to_numpy())


def whole_rows(data: bytes) -> bytes:
    """Without a last row that a kill has cut short."""
    data = data[: data.rfind(b"\n") + 1]
    if data.count(b'"') % 2:  # cut inside a quoted text of several lines
        data = data[: data.rfind(b"\n", 0, data.rfind(b',"')) + 1]
    return data
