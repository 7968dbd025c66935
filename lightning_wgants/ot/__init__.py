"""Exact optimal transport between samples. Imports neither Lightning nor torch."""

from lightning_wgants.ot.costs import COSTS, Cost, cost_matrix
from lightning_wgants.ot.distance import reference_distance, transport, wasserstein_distance
from lightning_wgants.ot.solution import Solution
from lightning_wgants.ot.solvers import solve

__all__ = [
    "COSTS",
    "Cost",
    "Solution",
    "cost_matrix",
    "reference_distance",
    "solve",
    "transport",
    "wasserstein_distance",
]
