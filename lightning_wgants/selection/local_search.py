"""Local search under the true objective. Every swap is judged by exact transport."""

from typing import NamedTuple

import numpy as np

from lightning_wgants.ot.pairwise import pairwise_sums
from lightning_wgants.selection.cost_table import fill_columns
from lightning_wgants.selection.equal_shares import share_out
from lightning_wgants.selection.swap_proposals import propose, two_best


class Choice(NamedTuple):
    value: float
    centres: np.ndarray
    prices: np.ndarray
    offers: np.ndarray
    """The target points' optimal potentials."""


def improve(
    table: np.ndarray, points: np.ndarray, starts: list[np.ndarray], fixed: int, work: float
) -> tuple[Choice, float]:
    """From the best start, swap centres until nothing helps or `work` is spent. Returns the work left too.

    `points` are the table's rows. Swaps are tried in groups, which grow on success and shrink on failure.
    """
    costs, slots = np.empty((table.shape[1], len(starts[0])), np.float32), np.arange(len(starts[0]))
    judged = []
    for centres in starts:
        fill_columns(costs, slots, table, centres)
        judged.append((share_out(costs, np.zeros(len(centres))), centres))
    (value, prices, _), centres = min(judged, key=lambda pair: pair[0].value)
    fill_columns(costs, slots, table, centres)
    failed: set[tuple[int, int]] = set()
    group, improved = max(1, len(centres) // 4), True
    while improved and work > 0:
        homes = two_best(np.sqrt(pairwise_sums(points, points[centres], squared=True)), prices)[1]
        rows, slots = np.tile(np.arange(len(points)), 2), homes.ravel()
        free = (slots >= fixed) & ~np.isin(rows, centres)
        queue = propose(table, costs, prices, rows[free], slots[free])
        work -= 60 * costs.size + 20 * table.size / len(centres)
        replaced: set[int] = set()
        improved = False
        for _ in range(2 * len(centres) // group + 8):
            taken, swaps = set(centres.tolist()), {}
            for slot, row, price in queue:
                if not (slot in replaced or slot in swaps or row in taken or (centres[slot], row) in failed):
                    swaps[slot] = row, price
                    taken.add(row)
                    if len(swaps) == group:
                        break
            if not swaps or work <= 0:
                break
            changed, (newcomers, guesses) = (
                np.array(list(swaps)),
                map(np.array, zip(*swaps.values(), strict=True)),
            )
            start = prices.copy()
            start[changed] = guesses
            fill_columns(costs, changed, table, newcomers)
            trial = share_out(costs, start)
            work -= trial.work + 300_000
            if trial.value < value * (1 - 1e-9):
                value, prices, centres[changed] = trial.value, trial.prices, newcomers
                replaced.update(swaps)
                group, improved = min(2 * group, len(centres)), True
            else:
                fill_columns(costs, changed, table, centres[changed])
                if len(swaps) == 1:
                    failed.add((centres[changed[0]], newcomers[0]))
                group, improved = max(1, len(swaps) // 2), True
    return Choice(value, centres, prices, two_best(costs, prices)[0][0]), work
