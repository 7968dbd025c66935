"""Propose swaps of a centre for a nearby candidate, when all centres carry the same mass."""

import numpy as np
from numba import njit

from lightning_wgants.ot.threads import split
from lightning_wgants.selection.cost_table import decoded
from lightning_wgants.selection.gains import cheapest_share

_PER_CENTRE = 12
_CAUTION = 0.3  # the weight of a swap's worst case, against its best

Swap = tuple[int, int, float]  # the centre's slot, the newcomer's row, and a price for it


@njit(cache=True, nogil=True)
def two_best(costs: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its two least values of c − price, and their columns. Both are (2, N)."""
    values, columns = np.empty((2, len(costs)), np.float32), np.empty((2, len(costs)), np.int64)
    for i in range(len(costs)):
        first, second, a, b = 4.0, 4.0, 0, 0
        for k in range(len(prices)):
            value = costs[i, k] - prices[k]
            if value < first:
                first, second, a, b = value, first, k, a
            elif value < second:
                second, b = value, k
        values[0, i], values[1, i], columns[0, i], columns[1, i] = first, second, a, b
    return values, columns


@njit(cache=True, nogil=True)
def _worst_cases(
    table: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    own: np.ndarray,
) -> np.ndarray:
    """The change if the newcomer serves the very same points."""
    change = np.zeros(len(rows))
    for k in range(len(rows)):
        for i in members[starts[slots[k]] : starts[slots[k] + 1]]:
            change[k] += decoded(table[rows[k], i]) - own[i]
    return change


@njit(cache=True, nogil=True)
def _best_cases(
    table: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    offers: np.ndarray,
    prices: np.ndarray,
    out: np.ndarray,
) -> None:
    """The change if the other centres' prices stay right, and the newcomer's price."""
    share, without, margins = offers.shape[1] / len(prices), offers[0].copy(), offers[0].copy()
    for k in range(len(rows)):
        price, orphans = prices[slots[k]], members[starts[slots[k]] : starts[slots[k] + 1]]
        loss = 0.0
        for i in orphans:
            without[i] = offers[1, i]
            loss += offers[1, i] - offers[0, i]
        gain, out[k, 1] = cheapest_share(table[rows[k]], without, share, price, margins)
        out[k, 0] = loss + gain - share * price
        for i in orphans:
            without[i] = offers[0, i]


def propose(
    table: np.ndarray, costs: np.ndarray, prices: np.ndarray, rows: np.ndarray, slots: np.ndarray
) -> list[Swap]:
    """Those of the pairs (rows, slots) that could improve the choice, the most promising first."""
    offers, (home, _) = two_best(costs, prices)
    members = home.argsort(kind="stable")
    starts = np.searchsorted(home[members], np.arange(len(prices) + 1))
    worst = _worst_cases(table, rows, slots, members, starts, costs[np.arange(len(costs)), home])
    order = np.lexsort((worst, slots))
    keep = order[np.arange(len(order)) - np.searchsorted(slots[order], slots[order]) < _PER_CENTRE]
    if not len(keep):
        return []
    rows, slots, out = rows[keep], slots[keep], np.empty((len(keep), 2))
    split(
        lambda a, b: _best_cases(table, rows[a:b], slots[a:b], members, starts, offers, prices, out[a:b]),
        len(rows),
        8 * len(rows) * len(costs),
    )
    ranking = ((1 - _CAUTION) * out[:, 0] + _CAUTION * worst[keep]).argsort(kind="stable")
    return [(slots[k], rows[k], out[k, 1]) for k in ranking if out[k, 0] < 0]
