"""Decide what each column of a table is, from that column alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from lightning_wgants.errors import InputError
from lightning_wgants.readers.entities import MIN_PEOPLE, Entity
from lightning_wgants.readers.fields import KINDS, Field
from lightning_wgants.readers.source import Source
from lightning_wgants.readers.tables.cells import Cells, Column, require_distinct
from lightning_wgants.readers.tables.dates import as_seconds, read_dates
from lightning_wgants.readers.tables.entity_inference import infer_entities, make_declared_entity
from lightning_wgants.readers.tables.identifiers import (
    fresh_identifier,
    identifies,
    is_free_text,
    is_identifier,
    is_mostly_unique,
)
from lightning_wgants.readers.tables.large_integers import has_rounded_integers, read_large_integers
from lightning_wgants.readers.tables.levels import as_category
from lightning_wgants.readers.tables.numbers import SPREADSHEET_ERROR, matches
from lightning_wgants.readers.tables.options import TableOptions, named_in_errors, read_cells
from lightning_wgants.readers.tables.personal_levels import find_personal_levels
from lightning_wgants.readers.tables.profiles import ColumnProfile

MAX_COLUMNS = 2000
_FEW = 20
_MAX_INVALID_SPELLINGS = 3

Typed = tuple[Field, np.ndarray | None]


def read_typed(
    table: Path | pd.DataFrame, options: TableOptions, types: Mapping[str, str], entity: Sequence[str] | None = None
) -> Source:
    """Read every column with its type.

    Args:
        table: A file or a data frame.
        options: How to parse it, and which columns to keep.
        types: Overrides by column name: one of `KINDS`, or a date's strftime pattern.
        entity: The columns that together identify a person. Empty means one person per row. None infers it.
    """
    for name, kind in types.items():
        if kind not in KINDS and "%" not in kind:
            raise InputError(f"Unknown type {kind!r} for {name}. Choose from {', '.join(KINDS)}, or as in '%d/%m/%Y'.")
    with named_in_errors(table):
        cells = read_cells(table, options)
        columns = cells.chosen(options.columns)
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"{len(columns):,} columns are over the limit of {MAX_COLUMNS:,}. Choose some `columns`.")
        cells.require_known([*types, *(entity or ())])
        require_distinct([column.name for column in columns])
        found = [typed(column, cells, types.get(column.name)) for column in columns]
        if not any(field.has_values for field, _ in found):
            raise InputError("every column is an identifier or free text. Say what they are with the option `types`.")
    fields = [replace(field, name=int(field.name)) if cells.labels else field for field, _ in found]
    data = np.column_stack([values for _, values in found if values is not None])
    source = Source(data, fields=fields, delimiter=cells.delimiter, has_header=cells.named, notes=cells.notes)
    typed_columns = dict(zip(columns, found, strict=True))
    large_integers = {
        column.name: integers
        for column, (field, _) in typed_columns.items()
        if field.kind == "integer" and (integers := read_large_integers(column))
    }
    keys = source.content_keys
    row_order = np.random.default_rng(0).permutation(keys.argsort(kind="stable"))
    entities = _find_entities(cells, typed_columns, types, entity, row_order)
    return replace(source, keys=keys, entities=entities, large_integers=large_integers, is_table=True)


def _find_entities(
    cells: Cells,
    typed_columns: Mapping[Column, Typed],
    types: Mapping[str, str],
    entity: Sequence[str] | None,
    row_order: np.ndarray,
) -> list[Entity]:
    """Columns that are not modelled count too, since users leave out the identifier that groups the rows."""
    key_columns = [ColumnProfile.from_column(column, *result) for column, result in typed_columns.items()]
    entities = list(find_personal_levels(key_columns))
    for column in cells.columns[:MAX_COLUMNS] if entity is None else cells.chosen(entity):
        if column not in typed_columns:
            try:
                result = typed(column, cells, types.get(column.name))
            except InputError:  # an invalid cell matters only in a modelled column
                result = fresh_identifier(column), None
            key_columns.append(ColumnProfile.from_column(column, *result))
    if entity is None:
        return entities + infer_entities(key_columns, row_order)
    declared_columns = [column for column in key_columns if column.name in entity]
    return entities + ([make_declared_entity(declared_columns)] if declared_columns else [])


def typed(column: Column, cells: Cells, kind: str | None) -> Typed:
    if kind == "identifier":
        return fresh_identifier(column), None
    if kind is None and identifies(column, cells):
        return _make_inferred_identifier(column), None
    if kind == "text" or (kind is None and column.declared is not None and column.is_absent.all()):
        return _text(column), None
    if kind == "category" or (kind is None and column.declared is not None):
        return as_category(column, declared=kind == "category")
    if kind == "boolean" or (kind is None and column.truths is not None):
        return _boolean(column)
    if kind is None and _is_compact_date(column.numbers):
        kind = "%Y%m%d"
    if kind in ("number", "integer") or (kind is None and _holds_numbers(column)):
        return _number(column, cells, kind)
    if (date := _date(column, cells, kind)) is not None:
        return date
    if (column.is_absent.all() and (column.native is not None or column.blanks.all())) or is_free_text(column):
        return _text(column), None
    return (_make_inferred_identifier(column), None) if is_identifier(column) else as_category(column, declared=False)


def _make_inferred_identifier(column: Column) -> Field:
    """Fresh identifiers fill every row, so a column with only a few filled cells stays blank instead."""
    filled_count = np.count_nonzero(~column.is_absent)
    is_nearly_empty = filled_count < MIN_PEOPLE and 2 * filled_count < len(column.is_absent)
    return _text(column) if is_nearly_empty else fresh_identifier(column)


def _is_compact_date(values: np.ndarray) -> bool:
    """As in 20240131."""
    values = values[~np.isnan(values)]
    if not len(values) or not ((values > 19e6) & (values < 21e6) & (values % 1 == 0)).all():
        return False
    return bool(
        pd.to_datetime(np.unique(values).astype(int).astype(str), format="%Y%m%d", errors="coerce").notna().all()
    )


def _holds_numbers(column: Column) -> bool:
    present, numbers = (~column.is_absent).sum(), np.isfinite(column.numbers).sum()
    if column.native is not None:
        return bool(present) and column.native.dtype.kind not in "mM"
    if not numbers or matches(column.texts, r"^0\d+$").any():  # a code, such as 02134
        return False
    invalid_codes = np.unique(column.codes[np.isnan(column.numbers) & ~column.is_absent])
    if matches(column.texts, SPREADSHEET_ERROR)[invalid_codes].all():
        return True
    # From this fraction of numbers, the other cells are reported as invalid.
    min_fraction = 0.5 if len(invalid_codes) <= _MAX_INVALID_SPELLINGS or (column.numbers % 1 > 0).any() else 0.9
    is_category = len(column.texts) <= _FEW and not is_mostly_unique(column)  # such as 1, 2, 3+
    return numbers >= min_fraction * present and not is_category


def _number(column: Column, cells: Cells, kind: str | None) -> Typed:
    values = column.numbers
    advice = (
        f"Fix or empty the cell. If the column holds labels, set `types` to {{{column.name}: category}}, which "
        "publishes all of its real values in the samples and the checkpoints."
    )
    column.require_clear_numbers()
    cells.refuse(column, np.isnan(values) & ~column.is_absent, "number", advice)
    is_whole = ~(values % 1 > 0)
    if kind == "integer":
        cells.refuse(column, ~is_whole, "integer", advice)
    if column.native is not None:
        is_integer = kind == "integer" or column.native.dtype.kind != "f"
        pattern = None if column.places is None else f"{{:.{column.places}f}}"
        return Field(column.name, "integer" if is_integer else "number", str(column.dtype), pattern=pattern), values
    places = column.numerals.fixed_places(column.mark)
    has_all_digits = not (np.abs(values) >= 2**63).any() or not matches(column.texts, r"\d[eE][-+]?\d").any()
    is_inferred_integer = is_whole.all() and has_all_digits and (not places or has_rounded_integers(column))
    is_integer = kind == "integer" or (kind is None and is_inferred_integer)
    places = None if kind == "integer" else places
    prefix, suffix = (column.numerals.affixes or [("", "")])[0]
    pattern = f"{prefix}{{{f':.{places}f' if places else ':.0f' if is_integer else ''}}}{suffix}"
    dtype = column.dtype or (_choose_integer_dtype(column) if is_integer else "float64")
    field = Field(column.name, "integer" if is_integer else "number", dtype, pattern=pattern, mark=column.mark)
    return replace(field, blank=_blank(column)), values


def _choose_integer_dtype(column: Column) -> str:
    """Return the 64-bit type that holds the column's integers, or "object" if there is none."""
    integers = read_large_integers(column)
    values = integers.values if integers else [0]
    for dtype in ("Int64", "UInt64"):
        limits = np.iinfo(dtype.lower())
        if limits.min <= min(values) and max(values) <= limits.max:
            return dtype if column.is_absent.any() else dtype.lower()
    return "object"


def _blank(column: Column) -> str:
    """The commonest spelling of a blank."""
    absent = column.codes[column.is_absent] if column.native is None else []
    return column.texts[int(np.bincount(absent).argmax())].as_py() if len(absent) else ""


def _boolean(column: Column) -> Typed:
    truths, levels = column.truths, ["False", "True"]
    if truths is None and np.isin(column.numbers[~column.is_absent], (0, 1)).all():
        truths, levels = column.numbers, ["0", "1"]
    if truths is None:
        raise InputError(f"column {column.name} holds more than true and false, or 1 and 0. Make it a category.")
    for truth in (0, 1):
        if column.native is None and (truths == truth).any():
            levels[truth] = column.cell(int((truths == truth).argmax()))
    dtype = column.dtype or ("boolean" if np.isnan(truths).any() else "bool")
    return Field(column.name, "boolean", dtype, tuple(levels), blank=_blank(column)), truths


def _date(column: Column, cells: Cells, kind: str | None) -> Typed | None:
    if column.native is not None and column.native.dtype.kind in "mM" and not column.is_absent.all():
        return Field(column.name, "date", str(column.dtype)), as_seconds(column.native)
    text = column if column.native is None else Column.of_text(column.name, pa.array(column.native).cast(pa.string()))
    dates = read_dates(text.numerals.texts, kind if kind and "%" in kind else None)
    if dates is None:
        if kind:
            raise InputError(f"column {column.name} holds no known form of date. Give it as a type, like '%d/%m/%Y'.")
        return None
    if dates.rival:
        raise InputError(
            f"in column {column.name}, {text.cell(int((~text.is_absent).argmax()))} could have the day or the month "
            f"""first. Set the option `types` to '{{{column.name}: "{dates.pattern}"}}', or with "{dates.rival}"."""
        )
    seconds = dates.seconds[text.codes]
    cells.refuse(text, np.isnan(seconds) & ~text.is_absent, "date", "Fix or empty the cell.")
    dtype = column.dtype or f"datetime64[us{', UTC' if '%z' in dates.pattern else ''}]"
    return Field(column.name, "date", dtype, pattern=dates.pattern, blank=_blank(text)), seconds


def _text(column: Column) -> Field:
    dtype = column.dtype if column.dtype and column.declared is None else "object"
    return Field(column.name, "text", "object" if re.match("u?int|bool", dtype) else dtype)
