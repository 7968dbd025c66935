"""Find the levels that count as one person each, however many rows have them."""

from collections.abc import Iterator, Sequence

import numpy as np

from lightning_wgants.readers.entities import Entity
from lightning_wgants.readers.tables import personal
from lightning_wgants.readers.tables.keys import to_groups
from lightning_wgants.readers.tables.profiles import ColumnProfile

MAX_REAL_LEVELS = 64
"""A text column with more levels gets pseudonyms, unless it is declared a category."""
_SPARSE_COLUMN_FRACTION = 0.8
"""A column is sparse if this fraction of its rows have one level or none."""
# A sentence is a shared answer from this number of rows, or from this fraction of all rows.
_SHARED_ANSWER_LIMITS = (20, 0.05)
_SPARSE_SHARED_ANSWER_LIMITS = (100, 0.2)


def find_personal_levels(columns: Sequence[ColumnProfile]) -> Iterator[Entity]:
    """Yield an entity for each category with personal levels. It applies to that column alone."""
    for column in columns:
        if column.field.kind != "category" or not column.value_count:
            continue
        has_many_labels = column.value_count > MAX_REAL_LEVELS and (column.is_text or column.is_scattered)
        is_personal_level = column.is_personal_value | _find_rare_sentences(column)
        if has_many_labels or column.has_personal_name or column.has_personal_values:
            is_personal_level[:] = True
            most_frequent_code = int(column.row_counts.argmax())
            is_personal_level[most_frequent_code] = not (column.is_text and column.is_placeholder(most_frequent_code))
        if is_personal_level.any():
            codes = np.where(is_personal_level[column.codes], column.codes, -1)
            yield Entity(column.name, to_groups(codes), frozenset([column.name]))


def _find_rare_sentences(column: ColumnProfile) -> np.ndarray:
    """Return a mask of the sentences that so few rows have that they may be a note about one person."""
    if not column.is_text or column.value_count > MAX_REAL_LEVELS:
        return np.zeros(column.value_count, bool)
    row_count = len(column.codes)
    is_sparse = np.bincount(column.codes + 1).max() >= _SPARSE_COLUMN_FRACTION * row_count
    min_row_count, min_fraction = _SPARSE_SHARED_ANSWER_LIMITS if is_sparse else _SHARED_ANSWER_LIMITS
    is_sentence = np.array([personal.is_sentence(text) for text in column.distinct_values.tolist()])
    return is_sentence & (column.row_counts < min(min_row_count, min_fraction * row_count))
