"""Match the columns of two tables."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lightning_wgants.readers.tables.cells import Cells, Column, require_distinct
from lightning_wgants.readers.tables.features import has_names, why_not_a_feature
from lightning_wgants.readers.tables.options import named_in_errors

_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


class NamedColumn(NamedTuple):
    name: str | int
    column: Column
    exclusion: str | None
    """Why the distance does not use the column: "id", "label", "text" or "empty". None for a numeric feature."""


class ColumnMatching(NamedTuple):
    pairs: list[tuple[NamedColumn, NamedColumn]]
    unmatched: tuple[list[NamedColumn], list[NamedColumn]]
    """The columns that only a, and only b, has."""
    ignored: dict[str, str]
    """The reason for each column that is neither compared nor a change of schema."""


def select_names(
    tables: Sequence[Cells], origins: Sequence[object], requested: Sequence[Sequence[str] | None]
) -> list[list[str] | None]:
    """Return the `requested` names that each table has. Raise InputError for a name that neither has."""
    known = {column.name for cells in tables for column in cells.columns}
    selected: list[list[str] | None] = []
    for cells, origin, names in zip(tables, origins, requested, strict=True):
        with named_in_errors(origin):
            cells.require_known([name for name in names or () if name not in known])
        own_names = {column.name.casefold(): column.name for column in cells.columns}
        own_names |= {column.name: column.name for column in cells.columns}
        matches = (own_names.get(name, own_names.get(name.casefold())) for name in names or ())
        selected.append([name for name in matches if name is not None] if names else None)
    return selected


def match_columns(tables: Sequence[Cells], selected: Sequence[Sequence[str] | None], has_array: bool) -> ColumnMatching:
    """Match by name if both tables have names, and otherwise by position.

    With `has_array`, one table is a numeric array, so the other's text columns are no change of schema.
    """
    ignored: dict[str, str] = {}
    samples = []
    is_named = []
    for cells, names in zip(tables, selected, strict=True):
        columns = cells.columns if names is None else cells.chosen(names) if names else []
        ignored |= {column.name: "not among `columns`" for column in cells.columns if column not in columns}
        samples.append([_name_column(column, cells, names is not None) for column in columns])
        is_named.append(has_names(cells, columns) or not columns)
        for entry in [entry for entry in samples[-1] if names is None and _is_row_index(entry, cells)]:
            ignored[entry.column.name or "(index)"] = "an unnamed row index"
            samples[-1].remove(entry)
    first, second = samples
    if all(is_named):
        return _match_by_name(first, second, ignored)
    if len(first) != len(second):
        features = [[entry for entry in sample if entry.exclusion is None] for sample in samples]
        if has_array and len(features[0]) == len(features[1]):
            ignored |= {str(entry.name): "no counterpart in the array" for entry in first + second if entry.exclusion}
            first, second = features
        elif len(features[0]) == len(features[1]):
            extras = [entry for entry in max(samples, key=len) if entry.exclusion]
            surplus = extras[: abs(len(first) - len(second))]
            unmatched = ([entry for entry in sample if entry in surplus] for sample in samples)
            first, second = ([entry for entry in sample if entry not in surplus] for sample in samples)
            return ColumnMatching(_pair(first, second, is_named), (next(unmatched), next(unmatched)), ignored)
        else:  # the indices of the missing columns are unknown, so no pair can be trusted
            common_count = min(len(first), len(second))
            ignored |= {str(entry.name): "the tables have different widths" for entry in first[:common_count]}
            return ColumnMatching([], (first[common_count:], second[common_count:]), ignored)
    return ColumnMatching(_pair(first, second, is_named), ([], []), ignored)


def _name_column(column: Column, cells: Cells, is_selected: bool) -> NamedColumn:
    exclusion = why_not_a_feature(column, cells)
    if is_selected and exclusion in ("id", "label"):
        exclusion = None
    return NamedColumn(int(column.name) if cells.labels else column.name, column, exclusion)


def _is_row_index(entry: NamedColumn, cells: Cells) -> bool:
    is_unnamed = cells.named and _INDEX_NAME.fullmatch(entry.column.name) is not None
    return is_unnamed and entry.exclusion in ("id", "empty") and len(cells.columns) > 1


def _pair(
    first: list[NamedColumn], second: list[NamedColumn], is_named: Sequence[bool]
) -> list[tuple[NamedColumn, NamedColumn]]:
    """Pair by position. The first entry of each pair gets the name from a table that has names."""
    has_second_names = is_named[1] and not is_named[0]
    return [(a._replace(name=b.name) if has_second_names else a, b) for a, b in zip(first, second, strict=True)]


def _match_by_name(first: list[NamedColumn], second: list[NamedColumn], ignored: dict[str, str]) -> ColumnMatching:
    samples = (first, second)
    names = [[entry.column.name for entry in sample] for sample in samples]
    if all(len({name.casefold() for name in own_names}) == len(set(own_names)) for own_names in names):
        names = [[name.casefold() for name in own_names] for own_names in names]
    keyed = []
    for own_names, sample in zip(names, samples, strict=True):
        require_distinct([entry.column.name for entry in sample if entry.exclusion is None])
        entries: dict[tuple[str, int], NamedColumn] = {}
        for index, (name, entry) in enumerate(zip(own_names, sample, strict=True)):
            occurrence = own_names[:index].count(name)
            entries[name, occurrence] = entry._replace(name=f"{entry.name}.{occurrence}") if occurrence else entry
        keyed.append(entries)
    a, b = keyed
    only_in_a = [entry for key, entry in a.items() if key not in b]
    only_in_b = [entry for key, entry in b.items() if key not in a]
    return ColumnMatching([(entry, b[key]) for key, entry in a.items() if key in b], (only_in_a, only_in_b), ignored)
