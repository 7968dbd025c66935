"""A table's numeric columns as feature rows, for the array recipes, `distance` and `select`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.readers.labels import Labelling, labelling
from lightning_wgants.readers.source import Source
from lightning_wgants.readers.tables import names
from lightning_wgants.readers.tables.cells import Cells, Column, require_distinct
from lightning_wgants.readers.tables.numbers import matches
from lightning_wgants.readers.tables.options import TableOptions, name_of, named_in_errors, read_cells


def read_features(path: Path, options: TableOptions) -> Source:
    with named_in_errors(path):
        cells = read_cells(path, options)
    source = features_of(cells, path, options.columns)
    return replace(source, notes=cells.notes + source.notes)


def features_of(cells: Cells, origin: object, chosen: Sequence[str] | None, use: str = "as features") -> Source:
    """Id, label and text columns are left out, with a note, unless they are `chosen`."""
    with named_in_errors(origin):
        features, left_out = [], []
        for column in cells.chosen(chosen):
            if reason := None if chosen else why_not_a_feature(column, cells):
                left_out.append(f"{column.name or cells.columns.index(column) + 1} ({reason})")
            else:
                features.append(column)
        if not features:
            raise InputError(f"no column of numbers is left after {', '.join(left_out)}. Choose with `columns`.")
        require_distinct(kept := [column.name for column in features])
        data = np.column_stack([numbers_in(column, cells) for column in features])
    spare = [column for column in cells.columns if _is_label(column) and column.name not in kept]
    labels = labelling(np.where(spare[-1].is_absent, "", _classes(spare[-1]))) if spare else Labelling()
    note = f"Not used {use} in {name_of(origin)}: column {', '.join(left_out)}."
    notes = [f"{note} The option `columns` overrides this."] if left_out else []
    return Source(data, columns=kept if has_names(cells, features) else None, notes=notes, **labels)


def numeric_among(cells: Cells, chosen: Sequence[str] | None) -> Sequence[str] | None:
    """Those of the `chosen` columns that hold any numbers."""
    if not chosen:
        return None
    numeric = [c.name for c in cells.chosen(chosen) if c.truths is not None or np.isfinite(c.numbers).any()]
    if not numeric:
        raise InputError("None of the chosen columns holds numbers.")
    return numeric


def has_names(cells: Cells, columns: Sequence[Column]) -> bool:
    """The header 0, 1, 2 and so on names nothing."""
    given = [column.name for column in columns if column.name]
    return cells.named and given != [str(k) for k in range(len(given))]


def numbers_in(column: Column, cells: Cells, blanks: bool = False) -> np.ndarray:
    values = column.numbers if column.truths is None else column.truths
    column.require_clear_numbers()
    faulty = np.isnan(values) & ~column.is_absent if blanks else np.isnan(values)
    cells.refuse(column, faulty, "number", "Fix it, or choose other `columns`.")
    return values


def _is_label(column: Column) -> bool:
    return column.name.lower() in ("label", "labels", "class")


def _classes(column: Column) -> np.ndarray:
    if column.native is not None:
        return column.native.astype(str).to_numpy(str)
    return column.texts.to_numpy(zero_copy_only=False).astype(str)[column.codes]


def why_not_a_feature(column: Column, cells: Cells) -> str | None:
    if _is_label(column):
        return "label"
    if column.truths is not None:
        return None
    present, numbers = (~column.is_absent).sum(), np.isfinite(column.numbers).sum()
    if not present:
        return "empty"
    is_first = column is cells.columns[0] and len(cells.columns) > 1
    if names.is_numeric_id(column.name, column.numbers) or (
        is_first and not cells.named and names.counts_rows(column.numbers)
    ):
        return "id"
    if numbers < present and column.native is None:
        versions = (matches(column.texts, r"^\d+(\.\d+){2,}$")[column.codes] & np.isnan(column.numbers)).sum()
        if versions > max(1, present / 10):
            return "text"
    return "text" if 10 * numbers < present else None
