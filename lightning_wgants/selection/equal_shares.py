"""Exact transport from K centres of equal mass to N ≫ K points, warm-started from prices.

A general solver works on all N + K nodes. Here shortest paths run over the centres alone: an arc
a → b hands over whichever of a's points is cheapest to move. Masses are integers: a point has K
units and a centre takes N.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from lightning_wgants.errors import RunError
from lightning_wgants.ot.bits import INFINITY, from_bits, relax, row_minima
from lightning_wgants.ot.solvers import TOLERANCE
from lightning_wgants.ot.threads import WORK_PER_CALL

_POINT, _UNITS, _NEXT = 0, 1, 2  # the fields of an entry in a centre's linked list of points


class Shares(NamedTuple):
    value: float
    prices: np.ndarray
    work: int


def share_out(costs: np.ndarray, prices: np.ndarray) -> Shares:
    """For (N, K) costs. Any `prices` give the optimum, and good ones give it sooner."""
    prices = prices - prices.mean()
    entries, heads, excess, arcs = _start(costs, prices)
    used, work = len(costs), 2 * costs.size
    while excess.any():
        entries, used, spent = _balance(costs, prices, entries, used, heads, excess, arcs, WORK_PER_CALL // 8)
        work += spent
    return Shares(_value(costs, entries, heads), prices, work)


def certified_value(costs: np.ndarray, prices: np.ndarray) -> float:
    value, prices, _ = share_out(costs, prices)
    gap = abs(value - row_minima(costs, prices).mean() - prices.mean())
    if gap > TOLERANCE * max(value, np.abs(prices).max()):
        raise RunError(f"The distance could not be certified: the duality gap is {gap:g} for {value:g}.")
    return value


@njit(inline="always")
def _add_arcs(arcs: np.ndarray, row: np.ndarray, centre: int) -> None:
    own = np.float64(row[centre])
    for k in range(len(row)):
        arcs[k] = min(arcs[k], row[k] - own)


@njit(cache=True, nogil=True)
def _start(costs: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Give each point to its cheapest centre."""
    n, k = costs.shape
    entries = np.empty((2 * n + 2 * k, 3), np.int64)
    heads, excess = np.full(k, -1), np.full(k, -n)
    arcs = np.full((k, k), np.inf)  # arcs[a, b] = min over a's points i of c_ib − c_ia, whatever the prices
    for i in range(n):
        a, least = 0, np.inf
        for b in range(k):
            if costs[i, b] - prices[b] < least:
                a, least = b, costs[i, b] - prices[b]
        entries[i, _POINT], entries[i, _UNITS], entries[i, _NEXT] = i, k, heads[a]
        heads[a] = i
        excess[a] += k
        _add_arcs(arcs[a], costs[i], a)
    return entries, heads, excess, arcs


@njit(cache=True, nogil=True)
def _balance(
    costs: np.ndarray,
    prices: np.ndarray,
    entries: np.ndarray,
    used: int,
    heads: np.ndarray,
    excess: np.ndarray,
    arcs: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, int, int]:
    """Pass on excess mass until the work reaches `limit`. Returns the entries, how many are used, and the work."""
    (n, k), work = costs.shape, 0
    distance, previous, moved = np.empty(k, np.int64), np.empty(k, np.int64), np.empty(k, np.int64)
    for source in range(k):
        while excess[source] > 0 and work < limit:
            sink, scanned = _nearest_shortfall(arcs, prices, excess, source, distance, previous)
            work += 3 * scanned * k
            units, b = min(excess[source], -excess[sink]), sink
            while b != source:
                a = previous[b]
                e = heads[a]
                while np.float64(costs[entries[e, _POINT], b]) - costs[entries[e, _POINT], a] != arcs[a, b]:
                    e = entries[e, _NEXT]
                moved[b], units, b = e, min(units, entries[e, _UNITS]), a
            excess[source] -= units
            excess[sink] += units
            if used + k > len(entries):
                entries = np.concatenate((entries, entries))
            b = sink
            while b != source:
                used = _hand_over(costs, arcs, entries, heads, used, moved[b], units, previous[b], b)
                work, b = work + n + 50 * n // k, previous[b]
    return entries, used, work


@njit(cache=True, nogil=True)
def _value(costs: np.ndarray, entries: np.ndarray, heads: np.ndarray) -> float:
    total = 0.0
    for a in range(len(heads)):
        e = heads[a]
        while e >= 0:
            total += entries[e, _UNITS] * np.float64(costs[entries[e, _POINT], a])
            e = entries[e, _NEXT]
    return total / costs.size


@njit(inline="always")
def _nearest_shortfall(
    arcs: np.ndarray,
    prices: np.ndarray,
    excess: np.ndarray,
    source: int,
    distance: np.ndarray,
    previous: np.ndarray,
) -> tuple[int, int]:
    """Dijkstra's algorithm up to the first centre with room. The prices then make that path free."""
    k = len(prices)
    distance[:] = INFINITY
    open_prices, settled = prices.copy(), np.full(k, np.inf)
    a, reached, scanned = source, 0, 0
    while excess[a] >= 0:
        settled[a], open_prices[a], distance[a] = from_bits(reached), -np.inf, INFINITY
        reached = relax(arcs[a], open_prices, settled[a] + prices[a], reached, a, distance, previous)
        a, scanned = 2 * k, scanned + 1
        for b in range(k):
            place = b + (k if excess[b] >= 0 else 0)
            a = min(a, place if distance[b] == reached else 2 * k)
        a %= k
    for b in range(k):
        prices[b] -= max(from_bits(reached) - settled[b], 0.0)
    return a, scanned


@njit(inline="always")
def _hand_over(
    costs: np.ndarray,
    arcs: np.ndarray,
    entries: np.ndarray,
    heads: np.ndarray,
    used: int,
    entry: int,
    units: int,
    a: int,
    b: int,
) -> int:
    """Move `units` of an entry from centre a to b. Returns the new count of entries in use."""
    point = entries[entry, _POINT]
    entries[entry, _UNITS] -= units
    if entries[entry, _UNITS] == 0:
        arcs[a] = np.inf
        e, heads[a] = heads[a], -1
        while e >= 0:
            following = entries[e, _NEXT]
            if e != entry:
                entries[e, _NEXT], heads[a] = heads[a], e
                _add_arcs(arcs[a], costs[entries[e, _POINT]], a)
            e = following
    e = heads[b]
    while e >= 0 and entries[e, _POINT] != point:
        e = entries[e, _NEXT]
    if e < 0:
        e, used = used, used + 1
        entries[e, _POINT], entries[e, _UNITS], entries[e, _NEXT] = point, 0, heads[b]
        heads[b] = e
        _add_arcs(arcs[b], costs[point], b)
    entries[e, _UNITS] += units
    return used
