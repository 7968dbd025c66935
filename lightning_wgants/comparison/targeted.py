"""Statistics that apply only to some columns, selected from the pooled sample alone.

The selection never uses the group labels, so the permutation test stays exact, and data without such
columns loses no power.
"""

from typing import NamedTuple

import numpy as np

from lightning_wgants.comparison.changes import Change, compute_gap
from lightning_wgants.comparison.pool import Pool
from lightning_wgants.readers.fields import Field


class Target(NamedTuple):
    """The fraction of rows, `a` and `b`, that have the property `what` in one column."""

    column_index: int
    what: str
    a: float
    b: float

    def describe_change(self, field: Field, pool: Pool, p_value: float) -> Change:
        gap = compute_gap(field, pool.rows[:, self.column_index], pool.counts)
        return Change(self.what, self.a, self.b, gap, p_value)


class TargetedStatistic(NamedTuple):
    weight: float
    targets: list[Target]
    evidence: np.ndarray
    """Shape (contrasts, targets). Larger values are stronger evidence of a change."""
    has_priority: bool = False
    """Whether a target describes a change better than the column's own statistics do."""
