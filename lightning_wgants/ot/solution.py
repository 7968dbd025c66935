"""The result of a transport problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightning_wgants.ot.arrays import Array, like, to_numpy


@dataclass(frozen=True, eq=False)
class Solution:
    """An optimal plan, with the potentials that prove it optimal.

    Attributes:
        value: The plan's cost, Σ plan · c.
        gap: `value` less the potentials' objective, Σ a · row_potential − Σ b · column_potential.
            The true optimum lies within it of `value`.
        row_potential: (m,), with row_potential[i] − column_potential[j] ≤ c[i, j].
        column_potential: (n,).
        rows, columns, mass: The plan's non-zero entries. From `solve` they come by row, so for a square
            problem without weights `columns[i]` is the partner of row i.
    """

    value: Array
    gap: float
    row_potential: Array
    column_potential: Array
    rows: Array
    columns: Array
    mass: Array

    @cached_property
    def plan(self) -> Array:
        """The dense (m, n) plan, built on first use."""
        plan = np.zeros((len(self.row_potential), len(self.column_potential)))
        plan[self.rows.tolist(), self.columns.tolist()] = to_numpy(self.mass, "mass")
        return like(plan, self.mass)
