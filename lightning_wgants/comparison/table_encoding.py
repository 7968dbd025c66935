"""Encode two tables as rows for the test, and record their changes of schema."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lightning_wgants.comparison.changes import Change
from lightning_wgants.comparison.column_encoding import encode_column
from lightning_wgants.comparison.encoded_column import EncodedColumn
from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.cells import Cells, Column
from lightning_wgants.readers.tables.features import numbers_in
from lightning_wgants.readers.tables.lossless import append_empty_rows
from lightning_wgants.readers.tables.options import named_in_errors
from lightning_wgants.readers.tables.pairs import NamedColumn, match_columns

_MAX_LEVELS_WITH_WORDS = 50
_MAX_NAMED_COLUMNS = 5


class TableInput(NamedTuple):
    cells: Cells
    origin: object
    """Names the table in errors."""
    selected: Sequence[str] | None
    empty_row_count: int
    """The rows without any value that `cells` lacks."""


class EncodedTables(NamedTuple):
    samples: list[np.ndarray]
    """The rows of a and of b, as `fields` describes them."""
    fields: list[Field]
    keys: dict[str | int, list[np.ndarray]]
    """For each data column and table, values that are equal for equal cells."""
    schema_changes: dict[str | int, Change]
    not_tested: dict[str, str]
    no_distance: str | None
    invalid_cell_error: str | None
    """Names a word or a second unit in a numeric column, if the other table has none there."""


def encode_tables(tables: Sequence[TableInput], has_array: bool) -> EncodedTables:
    """With `has_array`, one of the two `tables` was a numeric array."""
    matching = match_columns([table.cells for table in tables], [table.selected for table in tables], has_array)
    schema_changes = {entry.name: Change.from_schema("column", "present", "absent") for entry in matching.unmatched[0]}
    schema_changes |= {entry.name: Change.from_schema("column", "absent", "present") for entry in matching.unmatched[1]}
    not_tested = matching.ignored | {str(name): "in one table only" for name in schema_changes}
    if not matching.pairs and not schema_changes:
        raise InputError(f"No column is left to compare after {', '.join(not_tested)}. Choose with `columns`.")
    size_a, size_b = (len(table.cells.lines) + table.empty_row_count for table in tables)
    features = []
    keys = {}
    incomplete_names = []
    no_distance = None
    invalid_cell_error = None
    for pair in matching.pairs:
        name = pair[0].name
        encoded = _encode_pair(pair, tables)
        features += encoded.features
        keys[name] = np.split(encoded.keys, [size_a])
        if encoded.schema_change:
            schema_changes[name] = encoded.schema_change
        if encoded.not_tested:
            not_tested[str(name)] = encoded.not_tested
        if any(entry.exclusion is None for entry in pair):
            no_distance = no_distance or encoded.no_distance
            if any(entry.column.is_absent.any() for entry in pair):
                incomplete_names.append(str(name))
            if encoded.has_isolated_invalid_cells:
                invalid_cell_error = invalid_cell_error or _describe_invalid_cell(pair, tables)
    if incomplete_names:
        listed = ", ".join(incomplete_names[:_MAX_NAMED_COLUMNS])
        no_distance = f"There are blanks in {listed}. Fill them, or choose other `columns`."
    rows = np.column_stack([values for _, values in features]) if features else np.empty((size_a + size_b, 0))
    fields = [field for field, _ in features]
    samples = np.split(rows, [size_a])
    return EncodedTables(samples, fields, keys, schema_changes, not_tested, no_distance, invalid_cell_error)


def _encode_pair(pair: Sequence[NamedColumn], tables: Sequence[TableInput]) -> EncodedColumn:
    columns = [
        append_empty_rows(entry.column, table.empty_row_count) for entry, table in zip(pair, tables, strict=True)
    ]
    is_id = any(entry.exclusion == "id" for entry in pair)
    is_selected = any(table.selected is not None for table in tables)
    # The only InputError is that of an ambiguous decimal separator, in the first column that has one.
    with named_in_errors(tables[0 if columns[0].doubt else 1].origin):
        return encode_column(pair[0].name, columns, is_id, is_selected)


def _describe_invalid_cell(pair: Sequence[NamedColumn], tables: Sequence[TableInput]) -> str | None:
    for entry, table in zip(pair, tables, strict=True):
        if entry.exclusion is None and not _has_words(entry.column):
            try:
                with named_in_errors(table.origin):
                    numbers_in(entry.column, table.cells, blanks=True)
            except InputError as error:
                return str(error)
    return None


def _has_words(column: Column) -> bool:
    """Whether this is a category with some numbers among its levels, as in 1, 2, 3+, and not a typing error."""
    if column.native is not None or column.truths is not None:
        return False
    words = column.codes[np.isnan(column.numbers) & ~column.is_absent]
    is_many = 2 * len(words) > len(column.codes)
    repeats = len(np.unique(words)) < len(words) or 0 < 10 * len(column.texts) * len(words) <= len(column.codes)
    return is_many or (len(column.texts) <= _MAX_LEVELS_WITH_WORDS and repeats)
