"""Take the cells of a data frame or a Parquet file, whose columns bring their own types."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import MAX_EXACT_INTEGER
from lightning_wgants.readers.tables.cells import Cells, Column, settle_marks

# What pandas infers about Python objects, and the type in which they are worked on.
_OBJECTS = {
    "boolean": "boolean",
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "decimal": "float64",
    "date": "datetime64[us]",
    "datetime": "datetime64[us]",
    "timedelta": "timedelta64[us]",
}


def read_parquet(path: Path, decimal: str | None) -> Cells:
    table = pq.ParquetFile(path).read()
    frame = table.to_pandas()
    for field, column in zip(table.schema, table.columns, strict=True):
        # to_pandas gives float64 for integers with missing values, which rounds those above 2**53.
        if pa.types.is_integer(field.type) and field.name in frame and frame[field.name].dtype.kind == "f":
            nullable_dtype = str(field.type).replace("uint", "UInt").replace("int", "Int")
            frame[field.name] = pd.array(pd.arrays.ArrowExtensionArray(column), dtype=nullable_dtype)
    return read_frame(frame, decimal)


def read_frame(frame: pd.DataFrame, decimal: str | None) -> Cells:
    """An index is part of the data only if it has a name."""
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    if frame.empty:
        raise InputError("there is no data.")
    columns = [_column(str(name), series) for name, series in frame.items()]
    settle_marks(columns, ",", decimal)
    labels = frame.columns.tolist() if frame.columns.dtype.kind == "i" else None
    return Cells(columns, np.arange(len(frame)) + 1, "row", labels=labels)


def _plain(name: str, series: pd.Series) -> pd.Series:
    """In a type that can be rebuilt from its name."""
    dtype = series.dtype
    if dtype.kind == "c":
        raise InputError(f"column {name} holds complex numbers. Give their two parts a column each.")
    if isinstance(dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(dtype, pd.ArrowDtype) and not re.match("u?int|float|double|bool|timestamp|duration", str(dtype)):
        is_text = "string" in str(dtype) and not pa.types.is_dictionary(dtype.pyarrow_dtype)
        return series if is_text else pa.array(series).to_pandas()
    first = series.dropna().iloc[0] if dtype == "object" and series.notna().any() else None
    if isinstance(first, bytes | list | dict | np.ndarray):  # no column's kind, so it stays blank
        return pd.Series([None] * len(series), dtype=object)
    if (isinstance(first, datetime) and first.tzinfo) or "tzfile" in str(dtype):
        return pd.to_datetime(series, utc=True)
    return series


def _has_large_integers(decimals: pd.Series) -> bool:
    """Whether all `decimals` are integers, and float64 would round one of them."""
    values = decimals.dropna().tolist()
    if not any(abs(value) > MAX_EXACT_INTEGER and float(value) != value for value in values):
        return False
    return all(value.is_finite() and value == value.to_integral_value() for value in values)


def _column(name: str, series: pd.Series) -> Column:
    series = _plain(name, series)
    dtype, places = str(series.dtype), None
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.cat.codes.to_numpy(), series.cat.categories
        spellings = pa.array([*map(str, levels), ""], pa.string())
        return Column(name, spellings, np.where(codes < 0, len(levels), codes), dtype=dtype, declared=series.dtype)
    inferred = pd.api.types.infer_dtype(series) if dtype == "object" else None
    exceeds_int64 = inferred == "integer" and not series.dropna().between(-(2**63), 2**63 - 1).all()
    if inferred in _OBJECTS and not exceeds_int64:  # larger integers are read as text, which keeps every digit
        places = max(-min(x.as_tuple().exponent for x in series.dropna()), 0) if inferred == "decimal" else None
        if inferred == "decimal" and _has_large_integers(series):
            return Column(name, pa.array([], pa.string()), np.empty(0, int), series, inferred, places=places)
        series, dtype = series.astype(_OBJECTS[inferred]), inferred if inferred in ("date", "decimal") else dtype
    if series.dtype.kind in "biufmM":
        return Column(name, pa.array([], pa.string()), np.empty(0, int), series, dtype, places=places)
    words = series if isinstance(series.dtype, pd.StringDtype) else series.map(str, na_action="ignore").astype(object)
    return Column.of_text(name, pa.array(words, pa.large_string(), from_pandas=True), dtype)
