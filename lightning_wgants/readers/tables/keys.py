"""Columns as integer codes, and the functional dependencies between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.cells import Column

_MAX_ROW_PAIRS = 512
_MIN_KAPPA = 0.9
"""Cohen's kappa from which a dependency holds. Below 1, it tolerates typing errors and changes of address."""
_MAX_INDEPENDENT_KAPPA = 0.3
_MIN_EVIDENCE = 3
"""A dependent needs this many compared row pairs that would differ by chance. Fewer can agree by accident."""
_MIN_INDEPENDENCE_EVIDENCE = 20
_MIN_REVERSALS = 4
"""A dependent that changes direction fewer times along its key is computed from it, however few values it has."""


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """A column that may identify people.

    Attributes:
        field: The column's name and type.
        codes: For each row, the index of its value in `distinct_values`, or −1 for a missing value.
        distinct_values: In ascending order: text as an Arrow array, or else numbers as an ndarray.
    """

    field: Field
    codes: np.ndarray
    distinct_values: pa.Array | np.ndarray

    @classmethod
    def from_column(cls, column: Column, field: Field, values: np.ndarray | None) -> Self:
        """`field` and `values` are the result of `typed`."""
        if values is not None and field.kind != "category":
            return cls(field, *pd.factorize(values, sort=True))
        if values is not None and column.declared is not None and column.declared.categories.dtype.kind in "iuf":
            numbers = np.append(column.declared.categories.to_numpy(float), np.nan)
            return cls(field, *pd.factorize(numbers[column.codes], sort=True))
        if column.native is not None:
            codes, distinct_values = pd.factorize(column.native, sort=True)
            return cls(field, codes, np.asarray(distinct_values))
        # Among identifiers, a word such as "unknown" is a missing value. In a category it is a level.
        is_missing = column.blanks[column.codes] if field.has_values else column.is_absent
        used_codes = np.unique(column.codes[~is_missing])
        used_texts = column.texts.take(used_codes)
        folded_codes = pc.rank(pc.utf8_lower(used_texts), tiebreaker="dense").to_numpy().astype(int) - 1
        lookup = np.full(len(column.texts), -1)
        lookup[used_codes] = folded_codes
        first_indices = np.unique(folded_codes, return_index=True)[1]
        return cls(field, lookup[column.codes], used_texts.take(first_indices))

    @property
    def name(self) -> str:
        return str(self.field.name)

    @property
    def value_count(self) -> int:
        return len(self.distinct_values)

    @property
    def is_text(self) -> bool:
        return isinstance(self.distinct_values, pa.Array)

    @cached_property
    def has_repeats(self) -> bool:
        return bool(np.count_nonzero(self.codes >= 0) > self.value_count)


class Dependent[ColumnT: KeyColumn](NamedTuple):
    """A column that a key determines. `evidence` is the number of compared row pairs that would differ by chance."""

    column: ColumnT
    evidence: float


class DependencyFinder[ColumnT: KeyColumn]:
    """Compares pairs of rows that have the same key, to find the columns in which they agree far beyond chance."""

    def __init__(self, columns: Sequence[ColumnT], row_order: np.ndarray) -> None:
        """`row_order` must be a random permutation, since the neighbouring rows of a sorted table agree anyway."""
        self.columns = columns
        self.row_order = row_order
        self.codes = np.stack([column.codes.astype(np.int32) for column in columns], axis=1)
        fractions = (np.bincount(column.codes + 1) / len(row_order) for column in columns)
        self.chance_disagreement = np.array([1 - fraction @ fraction for fraction in fractions])

    def find_dependents(self, key_codes: np.ndarray) -> list[Dependent[ColumnT]]:
        """Return the non-constant columns that `key_codes` determines, the key's own columns included."""
        disagreements, evidence = self._count_disagreements(key_codes)
        is_dependent = (evidence >= _MIN_EVIDENCE) & (disagreements <= (1 - _MIN_KAPPA) * evidence)
        return [Dependent(self.columns[index], evidence[index]) for index in np.flatnonzero(is_dependent).tolist()]

    def has_independent_column(self, key_codes: np.ndarray, columns: Sequence[ColumnT]) -> bool:
        """Whether one of `columns` varies among rows with equal `key_codes` about as much as among all rows."""
        if not columns:
            return False
        disagreements, evidence = self._count_disagreements(key_codes)
        is_independent = disagreements >= (1 - _MAX_INDEPENDENT_KAPPA) * evidence
        is_independent &= evidence >= _MIN_INDEPENDENCE_EVIDENCE
        return any(is_independent[self.columns.index(column)] for column in columns)

    def _count_disagreements(self, key_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each column, how many row pairs with equal `key_codes` differ, and how many would by chance."""
        shuffled_codes = key_codes[self.row_order]
        is_present = shuffled_codes >= 0
        rows = self.row_order[is_present]
        row_codes = shuffled_codes[is_present]
        anchor_rows = np.empty(key_codes.max(initial=0) + 1, int)
        anchor_rows[row_codes] = rows
        repeated_rows = rows[anchor_rows[row_codes] != rows][:_MAX_ROW_PAIRS]
        disagreements = (self.codes[repeated_rows] != self.codes[anchor_rows[key_codes[repeated_rows]]]).sum(0)
        return disagreements, len(repeated_rows) * self.chance_disagreement


def combine_codes(columns: Sequence[KeyColumn]) -> np.ndarray:
    """Return a code for each combination of values, or −1 where all of `columns` are missing."""
    combined = columns[0].codes + 1
    for column in columns[1:]:
        combined = pd.factorize(combined * (column.value_count + 1) + column.codes + 1)[0]
    return np.where(np.any([column.codes >= 0 for column in columns], axis=0), combined, -1)


def to_groups(codes: np.ndarray) -> np.ndarray:
    """Number the groups in order of appearance. Each row with code −1 is a group of its own."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0].astype(np.int32)


def is_nearly_one_to_one(dependent: KeyColumn, key: KeyColumn) -> bool:
    """Whether `dependent` differs between most values of `key`, as a street does and a parent category does not."""
    return 2 * dependent.value_count >= key.value_count


def is_derived(dependent: KeyColumn, key: KeyColumn) -> bool:
    """Whether `dependent` is piecewise monotonic in the numeric `key`, as an age band or a converted unit is."""
    is_present = key.codes >= 0
    dependent_codes = np.zeros(key.value_count, int)
    dependent_codes[key.codes[is_present]] = dependent.codes[is_present]
    directions = np.sign(np.diff(dependent_codes))
    reversal_count = np.count_nonzero(np.diff(directions[directions != 0]))
    return bool(reversal_count < min(max(dependent.value_count, _MIN_REVERSALS), key.value_count / 3))
