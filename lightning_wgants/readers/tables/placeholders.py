"""Find the default values of a personal column, such as customer 0 or "walk-in", which stand for many people."""

import numpy as np

from lightning_wgants.readers.entities import MIN_PEOPLE
from lightning_wgants.readers.tables.keys import DependencyFinder, is_nearly_one_to_one
from lightning_wgants.readers.tables.profiles import ColumnProfile

_MAX_PLACEHOLDERS = 3
_MIN_ROW_COUNT_RATIO = 2
"""A placeholder has this many times the rows of the most frequent value that is not one."""


def remove_placeholders(key: ColumnProfile, finder: DependencyFinder[ColumnProfile]) -> np.ndarray:
    """Return the codes of `key`, with −1 for each placeholder.

    A placeholder is much more frequent than the other values, is written like a default, and has no personal
    attribute of its own. A frequent customer who has one birth date is therefore a person, whatever the id.
    """
    frequent_codes = np.flatnonzero(key.row_counts >= MIN_PEOPLE)
    frequent_codes = frequent_codes[(-key.row_counts[frequent_codes]).argsort(kind="stable")]
    if len(frequent_codes) > _MAX_PLACEHOLDERS:
        largest_count, ordinary_count = key.row_counts[frequent_codes[[0, _MAX_PLACEHOLDERS]]]
        if largest_count < _MIN_ROW_COUNT_RATIO * ordinary_count:
            return key.codes
    default_codes = []
    for code in frequent_codes[:_MAX_PLACEHOLDERS].tolist():
        if not key.is_placeholder(code) and not key.has_unusual_format(code):
            break
        default_codes.append(code)
    if not default_codes:
        return key.codes
    min_row_count = _MIN_ROW_COUNT_RATIO * np.delete(key.row_counts, default_codes).max(initial=0)
    default_codes = [code for code in default_codes if key.row_counts[code] >= min_row_count]
    if not default_codes:
        return key.codes
    remaining_codes = np.where(np.isin(key.codes, default_codes), -1, key.codes)
    dependents = (dependent.column for dependent in finder.find_dependents(remaining_codes))
    attributes = [column for column in dependents if column is not key and is_nearly_one_to_one(column, key)]
    default_codes = [
        code for code in default_codes if not any(_has_one_value(column, key.codes == code) for column in attributes)
    ]
    return np.where(np.isin(key.codes, default_codes), -1, key.codes)


def _has_one_value(column: ColumnProfile, is_selected: np.ndarray) -> bool:
    """Whether most selected rows have the same value in `column`, and it is neither missing nor a placeholder."""
    row_counts = np.bincount(column.codes[is_selected] + 1)
    code = int(row_counts.argmax()) - 1
    return bool(code >= 0 and 2 * row_counts.max() > row_counts.sum() and not column.is_placeholder(code))
