"""Read a table for comparison, keeping content that the general reader drops or rounds."""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lightning_wgants.readers.tables.cells import Cells, Column
from lightning_wgants.readers.tables.options import PARQUET, TableOptions, read_cells
from lightning_wgants.readers.tables.text import decode

MAX_EXACT_INTEGER = 2**53
"""float64 represents every integer up to this."""
_MIN_EMPTY_ROWS = 6
"""Fewer empty rows are layout, such as separators between sections."""


def read_cells_losslessly(table: Path | pd.DataFrame, options: TableOptions) -> Cells:
    """Like `read_cells`, but lists, dicts, bytes and large integers in object columns become text."""
    if isinstance(table, Path):
        if table.suffix.lower() not in PARQUET:
            return read_cells(table, options)
        table = pq.ParquetFile(table).read().to_pandas(integer_object_nulls=True)
    frame = table.copy(deep=False)
    for index, (_, series) in enumerate(table.items()):
        is_object = series.dtype == object or (isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind in "OVS")
        if is_object and _is_lossy(series.dropna()):
            frame.isetitem(index, series.astype(object).map(_format_object, na_action="ignore"))
    return read_cells(frame, options)


def _is_lossy(values: pd.Series) -> bool:
    if values.empty:
        return False
    if isinstance(values.iloc[0], bytes | list | dict | np.ndarray):
        return True
    is_exact = pd.api.types.infer_dtype(values.astype(object)) in ("integer", "decimal")
    return is_exact and max(map(abs, values)) > MAX_EXACT_INTEGER


def _format_object(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def count_empty_rows(cells: Cells, path: Path, encoding: str | None) -> int:
    """Return the number of rows without any value that the text reader dropped from among the data rows."""
    skipped_counts = np.diff(cells.lines) - 1
    is_single_column = len(cells.columns) == 1
    if path.suffix.lower() in PARQUET or not (is_single_column or skipped_counts.any()):
        return 0
    text = decode(path, encoding)[0]
    if is_single_column:
        is_double_spaced = skipped_counts.all()
        row_count = len(re.findall(r'(?m)^""$', text)) or (0 if is_double_spaced else skipped_counts.sum())
    else:
        delimiter_only = rf'(?m)^(?:(?:"")?{re.escape(cells.delimiter)})+(?:"")?$'
        row_count = min(skipped_counts.sum(), len(re.findall(delimiter_only, text)))
    return int(row_count) if row_count >= _MIN_EMPTY_ROWS else 0


def append_empty_rows(column: Column, row_count: int) -> Column:
    """Return a text column with `row_count` more rows, which hold missing values."""
    if not row_count:
        return column
    spellings = pa.concat_arrays([column.spellings, pa.array([""], column.spellings.type)])
    return replace(column, spellings=spellings, codes=np.r_[column.codes, np.full(row_count, len(spellings) - 1)])
