"""Give a table's values back their types, as a data frame or as the text of a CSV file."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lightning_wgants.readers.fields import Field, as_text
from lightning_wgants.spaces.large_integers import decode_integers
from lightning_wgants.spaces.levels import TEXT_DTYPES


def typed_frame(fields: Sequence[Field], values: np.ndarray, start: int = 0) -> pd.DataFrame:
    """`start` is the number of the first row, from which identifiers follow."""
    return pd.DataFrame({field.name: _typed(field, column) for field, column in _columns(fields, values, start)})


def text_frame(fields: Sequence[Field], values: np.ndarray, start: int = 0) -> pd.DataFrame:
    """Spelt as the input was. Words that a spreadsheet would run get an apostrophe."""
    columns = {}
    for field, column in _columns(fields, values, start):
        levels = [as_text(level) for level in field.levels]
        columns[as_text(str(field.name))] = _text(field, column, levels).fillna(field.blank)
    return pd.DataFrame(columns)


def _columns(fields: Sequence[Field], values: np.ndarray, start: int) -> Iterator[tuple[Field, np.ndarray]]:
    given, count = iter(values.T), len(values)
    for field in fields:
        if field.kind == "identifier":
            yield field, field.first + start + np.arange(count)
        else:
            yield field, next(given) if field.has_values else np.full(count, np.nan)


def _places(column: np.ndarray) -> np.ndarray:
    return np.nan_to_num(column, nan=-1).astype(int)


def _times(field: Field, column: np.ndarray) -> pd.Series:
    spans = pd.Series((column * 1e6).round().astype("timedelta64[us]"))
    return spans if field.is_duration else spans + np.datetime64(0, "us")


def _text(field: Field, column: np.ndarray, levels: Sequence[str]) -> pd.Series:
    """With None for a blank."""
    if field.levels or field.kind == "text":
        return pd.Series(np.array([*levels, None], object)[_places(column)], dtype=object)
    if field.kind == "date":
        times = _times(field, column)
        if field.pattern:
            times = (times.dt.tz_localize("UTC") if "%z" in field.pattern else times).dt.strftime(field.pattern)
        return (times if field.pattern else _typed(field, column).astype(str)).astype(object).where(times.notna(), None)
    distinct, places = np.unique(column, return_inverse=True)
    prefix, form, suffix = re.split(r"(\{.*\})", field.pattern or ("{:.0f}" if field.kind == "integer" else "{}"))
    numbers: list[Any] = distinct.tolist()
    if field.integer_offset is not None:
        numbers = [np.nan if integer is None else Decimal(integer) for integer in decode_integers(field, distinct)]

    def spell(number: float) -> str | None:
        digits = form.format(number).removeprefix("-")
        if "e-" in digits and abs(number) > 1e-12:
            digits = np.format_float_positional(abs(number))
        digits = digits.replace(".", field.mark)
        return None if number != number else f"{'-' if number < 0 else ''}{prefix}{digits}{suffix}"

    return pd.Series(np.array(list(map(spell, numbers)), object)[places], dtype=object)


def _typed(field: Field, column: np.ndarray) -> pd.Series:
    dtype = field.dtype
    if field.level_dtype:
        levels = _parsed(field.levels, field.level_dtype)
        return pd.Series(pd.Categorical.from_codes(_places(column), levels, field.ordered))
    if field.kind == "category" and dtype not in (*TEXT_DTYPES, "date", "decimal"):
        return pd.Series(_parsed(field.levels, dtype).array.take(_places(column), allow_fill=True)).astype(dtype)
    if field.kind in ("category", "text") or (dtype in TEXT_DTYPES and (field.pattern or dtype != "object")):
        text = _text(field, column, field.levels)
        return text.astype(object if dtype in ("date", "decimal") else dtype).where(text.notna())
    if field.kind == "date":
        return _dates(field, column)
    if field.integer_offset is not None:
        integers = pd.Series(decode_integers(field, column), dtype=object)
        if dtype == "decimal":
            pattern = field.pattern or "{}"
            return integers.map(lambda integer: Decimal(pattern.format(Decimal(integer))), na_action="ignore")
        return integers.astype(dtype)
    values = pd.Series(column.clip(max=2.0**63 - 1024) if field.kind == "integer" and "64" in dtype else column)
    if dtype == "decimal":
        return values.map(lambda number: Decimal((field.pattern or "{}").format(number)), na_action="ignore")
    if dtype == "object":
        return values.astype({"boolean": "boolean", "integer": "Int64"}.get(field.kind, "float64")).astype(object)
    return values.astype(dtype)


def _parsed(levels: Sequence[str], dtype: str) -> pd.Index:
    if dtype == "str":
        return pd.Index(levels)
    kind = pd.api.types.pandas_dtype(dtype).kind
    target = {"b": pa.bool_(), "i": pa.int64(), "u": pa.uint64(), "f": pa.float64()}.get(kind, pa.string())
    return pd.Index(pa.array(levels, pa.string()).cast(target).to_pandas()).astype(dtype)


def _dates(field: Field, column: np.ndarray) -> pd.Series:
    times = _times(field, column)
    if field.dtype == "date":
        return times.dt.date
    if field.dtype[0] in "iIuU":  # such as 20240131
        return pd.to_numeric(times.dt.strftime(field.pattern)).astype(field.dtype)
    if zone := re.search(r", (?:tz=)?([^\]]+)\]", field.dtype):
        times = times.dt.tz_localize(zone[1], ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
    return times.astype(field.dtype)
