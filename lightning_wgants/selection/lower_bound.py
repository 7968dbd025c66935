"""A lower bound on the best possible distance, by Lagrangian relaxation.

Drop the rule that each target point is served exactly once, and pay point i an offer u_i instead.
Each centre then takes, by itself, the N/K points with the least c_ij − u_i, for a gain g_j. For any
offers, (Σ u_i + the fixed centres' gains + the `budget` least of the others) / N is a lower bound.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from lightning_wgants.selection.cost_table import decoded
from lightning_wgants.selection.gains import gains
from lightning_wgants.selection.moats import Moats

_FIRST_STEP, _DECAY = 0.03, 0.03  # as a share of the scale, and over the whole ascent
_MOST_PASSES = 40


class Relaxation(NamedTuple):
    """The first `fixed` candidates are always chosen."""

    fixed: int
    budget: int
    moats: Moats | None

    def bound(self, offers: np.ndarray, found: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """From the gains `found` for the candidates `rows`. Also their worth: the least are chosen."""
        fixed, free, total = self.fixed, found[self.fixed :], 0.0
        if self.moats:
            free, total = self.moats.charge(found, rows, fixed, fixed + self.budget)
        best = np.partition(free, self.budget - 1)[: self.budget]
        total += offers.sum(dtype=np.float64) + found[:fixed].sum() + best.sum()
        return float(total) / len(offers), np.concatenate([np.full(fixed, -np.inf), free])


@njit(cache=True, nogil=True)
def _unserved(table: np.ndarray, rows: np.ndarray, offers: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The bound's subgradient: one less the number of centres that take each point."""
    slope = np.ones(len(offers), np.float32)
    for row in rows:
        codes, level = table[row], np.float32(levels[row])
        for i in range(len(offers)):
            slope[i] -= np.float32(decoded(codes[i]) - offers[i] < level)
    return slope - slope.mean()


def raise_bound(
    table: np.ndarray, rows: np.ndarray, starts: list[np.ndarray], problem: Relaxation, scale: float, work: float
) -> tuple[float, np.ndarray]:
    """Subgradient ascent from the first sound offers, reading about `work` costs. Returns a bound and its offers.

    The table is that of the candidates `rows`, and `scale` is a typical cost within a centre's share.
    Most steps look only at the rows with the least gains. Bounds are taken from full passes alone.
    """

    def judge(offers: np.ndarray, among: np.ndarray) -> tuple[float, np.ndarray]:
        value, worth = problem.bound(offers, gains(table, among, offers, size / count, levels), rows[among])
        return value, among[worth.argsort(kind="stable")]

    everything, count, size = np.arange(len(table)), problem.fixed + problem.budget, table.shape[1]
    active_count = min(len(table), count + 2 * problem.budget + 150)
    steps = int(np.clip(len(table) / active_count / 2, 15, 40))  # between two full passes
    passes = int(np.clip(work / (table.size + steps * active_count * size), 4, _MOST_PASSES))
    levels, direction = np.zeros(len(table)), np.zeros(size, np.float32)
    for offers in starts:
        value, ranking = judge(offers, everything)
        if value > -scale:
            break
    best, first_step = (value, offers), scale * _FIRST_STEP * (1 + min(10 * count / size, 3))
    for done in range(passes):
        for step in range(steps):
            taken = judge(offers, ranking[:active_count])[1][:count]
            direction += 0.5 * (_unserved(table, taken, offers, levels) - direction)
            progress = (done * steps + step) / (passes * steps)
            offers = offers + np.float32(first_step * _DECAY**progress) * direction
        value, ranking = judge(offers, everything)
        best = max(best, (value, offers), key=lambda pair: pair[0])
    return best
