"""Count the people behind the rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_PEOPLE = 5
"""The number of people that a stored level, point mass or bin must describe."""


@dataclass(frozen=True)
class Entity:
    """A partition of a table's rows, in which each group may be one person.

    Attributes:
        name: The column or columns that define the groups.
        group_indices: The group of each row, shape (rows,).
        columns: The columns whose values are counted by these groups. None means all columns.
    """

    name: str
    group_indices: np.ndarray
    columns: frozenset[str] | None = None


@dataclass(frozen=True)
class PeopleCounter:
    """Counts a range of rows as its smallest number of groups in any of `partitions`, or as rows if there are none."""

    partitions: Sequence[np.ndarray] = ()

    @classmethod
    def from_entities(cls, entities: Sequence[Entity], column_name: str, row_indices: np.ndarray) -> Self:
        applicable = (entity for entity in entities if entity.columns is None or column_name in entity.columns)
        return cls([entity.group_indices[row_indices] for entity in applicable])

    def select_rows(self, row_indices: np.ndarray) -> Self:
        return type(self)([partition[row_indices] for partition in self.partitions])

    def find_first_rows(self, rows: range) -> Sequence[int] | None:
        """Return the first row of each of the first `MIN_PEOPLE` people in `rows`, or None if there are fewer."""
        if len(rows) < MIN_PEOPLE:
            return None
        latest_rows: Sequence[int] = rows[:MIN_PEOPLE]
        for partition in self.partitions:
            first_rows: dict[int, int] = {}
            for row in rows:
                first_rows.setdefault(partition.item(row), row)
                if len(first_rows) == MIN_PEOPLE:
                    break
            else:
                return None
            if rows.index(row) > rows.index(latest_rows[-1]):
                latest_rows = list(first_rows.values())
        return latest_rows

    def has_min_people(self, start: int, stop: int) -> bool:
        return self.find_first_rows(range(start, stop)) is not None

    def find_shared_codes(self, codes: np.ndarray, code_count: int) -> np.ndarray:
        """Return a mask of the codes that at least `MIN_PEOPLE` people have. `codes` is −1 for a missing value."""
        order = codes.argsort(kind="stable")
        sorted_counter = self.select_rows(order)
        boundaries = codes[order].searchsorted(np.arange(code_count + 1))
        is_shared = np.diff(boundaries) >= MIN_PEOPLE
        for code in np.flatnonzero(is_shared):
            is_shared[code] = sorted_counter.has_min_people(boundaries[code], boundaries[code + 1])
        return is_shared
