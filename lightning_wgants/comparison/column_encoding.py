"""Encode a pair of matched table columns for the test.

The column's type is decided from both tables together, and each cell has a type and a unit of its own.
A cell that does not fit is therefore evidence of a change, and never a reason to skip the column.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from lightning_wgants.comparison.changes import Change
from lightning_wgants.comparison.derived import derive_field
from lightning_wgants.comparison.encoded_column import EncodedColumn
from lightning_wgants.comparison.large_integers import NO_DISTANCE, RANK_ASPECT, rank_if_rounded
from lightning_wgants.comparison.text_encoding import MAX_PLAIN_LEVELS, encode_texts, has_identifier_name
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.cells import Column
from lightning_wgants.readers.tables.date_pairs import Times, read_time_pair
from lightning_wgants.readers.tables.lossless import MAX_EXACT_INTEGER
from lightning_wgants.readers.tables.quantities import Quantities, read_exact_integers, read_quantities
from lightning_wgants.readers.tables.text_pairs import encode_levels, read_text_pair

_MISSING, _NUMBER, _DATE, _DURATION, _TEXT = range(5)
_TYPE_NAMES = np.array(["missing", "number", "date", "duration", "text"], object)
_MIN_UNIQUE_FRACTION = 0.8
"""Of a table's values, for integers under a name such as `customer` to be identifiers."""


def encode_column(name: str | int, columns: Sequence[Column], is_id: bool, is_selected: bool) -> EncodedColumn:
    """`is_id` says that either table's reader took the column for a numeric identifier."""
    size_a = len(columns[0].is_absent)
    quantities = [read_quantities(column) for column in columns]
    times = read_time_pair(columns)
    cell_types = np.concatenate([_classify_cells(*parts) for parts in zip(columns, quantities, times, strict=True)])
    numbers = np.concatenate([entry.numbers for entry in quantities])
    units = _concatenate_units(quantities)
    type_counts = np.bincount(cell_types, minlength=len(_TYPE_NAMES))
    column_type = _NUMBER + int(type_counts[_NUMBER:].argmax())
    if column_type == _TEXT:
        encoded = encode_texts(name, read_text_pair(columns), size_a, is_id or has_identifier_name(name), is_selected)
    elif column_type == _NUMBER and units is None and not is_selected and _is_identifier(name, numbers, size_a, is_id):
        encoded = encode_texts(name, _format_identifiers(columns, quantities), size_a, True, False)
    else:
        if column_type == _NUMBER:
            encoded = _encode_numbers(name, columns, quantities, cell_types == _NUMBER)
        else:
            encoded = _encode_times(name, times, cell_types, column_type)
        _add_cell_types(encoded, name, columns, cell_types, column_type, units)
    encoded.schema_change = _find_schema_change(cell_types, units, size_a)
    return encoded


def _classify_cells(column: Column, quantities: Quantities, times: Times) -> np.ndarray:
    cell_types = np.where(column.is_absent, _MISSING, _TEXT)
    cell_types[~np.isnan(quantities.numbers)] = _NUMBER
    cell_types[~np.isnan(times.seconds)] = _DURATION if times.is_duration else _DATE
    return cell_types


def _concatenate_units(quantities: Sequence[Quantities]) -> np.ndarray | None:
    if all(entry.units is None for entry in quantities):
        return None
    return np.concatenate(
        [np.full(len(entry.numbers), "", object) if entry.units is None else entry.units for entry in quantities]
    )


def _is_identifier(name: str | int, numbers: np.ndarray, size_a: int, is_id: bool) -> bool:
    if not (is_id or has_identifier_name(name)) or (numbers[np.isfinite(numbers)] % 1).any():
        return False
    samples = [part[np.isfinite(part)] for part in np.split(numbers, [size_a])]
    return is_id or any(
        len(np.unique(part)) > max(_MIN_UNIQUE_FRACTION * len(part), MAX_PLAIN_LEVELS)
        or (np.abs(part) > MAX_EXACT_INTEGER).any()
        for part in samples
    )


def _format_identifiers(columns: Sequence[Column], quantities: Sequence[Quantities]) -> pa.Array:
    """Return the cells as text, in which an integer has one format whatever its dtype or separators."""
    exact = [read_exact_integers(column, entry.numbers) for column, entry in zip(columns, quantities, strict=True)]
    numbers = np.concatenate([entry.numbers for entry in quantities])
    is_finite = np.isfinite(numbers)
    first, second = exact
    integers = map(int, numbers[is_finite]) if first is None or second is None else first + second
    texts = np.full(len(numbers), None, object)
    is_word = ~is_finite & ~np.concatenate([column.is_absent for column in columns])
    if is_word.any():
        texts[is_word] = read_text_pair(columns).filter(is_word).to_pylist()
    texts[is_finite] = list(map(str, integers))
    return pa.array(texts, pa.large_string())


def _encode_numbers(
    name: str | int, columns: Sequence[Column], quantities: Sequence[Quantities], is_number: np.ndarray
) -> EncodedColumn:
    for column in columns:
        if column.doubt:
            column.require_clear_numbers()
    values = np.where(is_number, np.concatenate([entry.numbers for entry in quantities]), np.nan)
    if any(column.dtype in ("float32", "Float32", "float[pyarrow]") for column in columns):
        with np.errstate(over="ignore"):
            values = values.astype(np.float32).astype(float)
    is_boolean = all(column.truths is not None or column.is_absent.all() for column in columns)
    field = Field(name, "boolean", "bool", ("False", "True")) if is_boolean else Field(name, "number", "float64")
    encoded = EncodedColumn(values, [(field, values)])
    is_finite = np.isfinite(values)
    if (np.abs(values[is_finite]) >= MAX_EXACT_INTEGER).any():
        samples = np.split(values, [len(columns[0].is_absent)])
        first, second = (read_exact_integers(column, sample) for column, sample in zip(columns, samples, strict=True))
        ranks = None if first is None or second is None else rank_if_rounded(np.array(first + second, object))
        if ranks is not None:
            encoded.keys = np.full(len(values), np.nan)
            encoded.keys[is_finite] = ranks
            encoded.features.append((derive_field(name, RANK_ASPECT), encoded.keys))
            encoded.no_distance = NO_DISTANCE
    return encoded


def _encode_times(name: str | int, times: Sequence[Times], cell_types: np.ndarray, column_type: int) -> EncodedColumn:
    values = np.where(cell_types == column_type, np.concatenate([entry.seconds for entry in times]), np.nan)
    field = Field(name, "date", "timedelta64[us]" if column_type == _DURATION else "datetime64[us]")
    encoded = EncodedColumn(values, [(field, values)])
    if any(entry.is_ambiguous for entry in times):
        encoded.not_tested = "the order of day and month, which the dates do not show"
    return encoded


def _add_cell_types(
    encoded: EncodedColumn,
    name: str | int,
    columns: Sequence[Column],
    cell_types: np.ndarray,
    column_type: int,
    units: np.ndarray | None,
) -> None:
    """Add a category of each cell's type and unit, unless all cells agree. A few distinct words are its levels too."""
    is_present = cell_types != _MISSING
    is_other = is_present & (cell_types != column_type)
    if units is None and not is_other.any():
        return
    labels = _label_cells(cell_types, units)
    is_text = cell_types == _TEXT
    if is_text.any():
        words = read_text_pair(columns).filter(is_text)
        if len(words.unique()) <= MAX_PLAIN_LEVELS:
            labels[is_text] = words.to_pylist()
        else:
            encoded.not_tested = f"the values of the {is_text.sum():,} cells that hold text"
    codes, levels = encode_levels(pa.array(labels, pa.large_string(), mask=~is_present))
    if len(levels) > 1:
        aspect = "type" if is_other.any() else "unit"
        encoded.features.append((derive_field(name, aspect, tuple(levels.to_pylist())), codes))
        if not is_other.any():
            encoded.no_distance = f"Column {name} has several units. Convert it to one, or choose other `columns`."
    if column_type == _NUMBER:
        size_a = len(columns[0].is_absent)
        is_mixed = [len(np.unique(part[~np.isnan(part)])) > 1 for part in np.split(codes, [size_a])]
        encoded.has_isolated_invalid_cells = is_mixed[0] != is_mixed[1]


def _label_cells(cell_types: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    labels = _TYPE_NAMES[cell_types]
    return labels if units is None else np.where((cell_types == _NUMBER) & (units != ""), units, labels)


def _find_schema_change(cell_types: np.ndarray, units: np.ndarray | None, size_a: int) -> Change | None:
    """Return a change if the tables share no type or unit. In a mostly missing column, that can be chance."""
    is_present = cell_types != _MISSING
    masks = np.split(is_present, [size_a])
    is_uniform = units is None and cell_types.max() == cell_types[is_present].min(initial=cell_types.max())
    if is_uniform or any(2 * mask.sum() < len(mask) for mask in masks):
        return None
    samples = np.split(_label_cells(cell_types, units), [size_a])
    counts_a, counts_b = (pd.Series(labels[mask]).value_counts() for labels, mask in zip(samples, masks, strict=True))
    if counts_a.index.isin(counts_b.index).any():
        return None
    what = "unit" if (cell_types[is_present] == _NUMBER).all() else "type"
    return Change.from_schema(what, counts_a.index[0], counts_b.index[0])
