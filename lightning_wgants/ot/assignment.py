"""The square assignment problem, by shortest augmenting paths."""

import numpy as np
from numba import njit

from lightning_wgants.ot.auction import auction
from lightning_wgants.ot.bits import INFINITY, from_bits, least_difference, relax
from lightning_wgants.ot.threads import WORK_PER_CALL

_AUCTION_FROM = 256
_PATIENCE = 30  # passes over the costs


def assign(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column of each row in a cheapest matching, and optimal column prices."""
    n = len(costs)
    floors, prices, spread = _reduce(costs)
    start, stop = spread / 4, spread / (50 * n)
    for is_last in (False, False, True) if n >= _AUCTION_FROM else (True,):
        if n >= _AUCTION_FROM:
            auction(costs, floors, prices, start, stop)
        partners, matched, work = np.full((2, n), -1), 0, np.inf if is_last else _PATIENCE * n * n
        while matched < n and work > 0:
            matched = _augment(costs, prices, partners, matched, int(min(work, WORK_PER_CALL // 8)))
            work -= WORK_PER_CALL // 8
        if matched == n:
            break
        start, stop = stop, stop / 125  # long paths: the costs have finer structure than the auction resolved
    return partners[0], prices


def rough_prices(costs: np.ndarray) -> np.ndarray:
    """Column prices that are close to optimal."""
    floors, prices, spread = _reduce(costs)
    auction(costs, floors, prices, spread / 4, spread / (2 * len(costs)))
    return prices


@njit(cache=True, nogil=True)
def match_small(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `assign`, for other kernels to call on problems that take a moment at worst."""
    (floors, prices, spread), partners = _reduce(costs), np.full((2, len(costs)), -1)
    if len(costs) >= _AUCTION_FROM // 2:
        auction(costs, floors, prices, spread / 20, spread / (2 * len(costs)))
    _augment(costs, prices, partners, 0, WORK_PER_CALL)
    return partners[0], prices


@njit(cache=True, nogil=True)
def _reduce(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Subtract column means, then row minima. Return the minima, the means and the mean remainder."""
    n = len(costs)
    floors, prices = np.empty(n), np.zeros(n)
    for i in range(n):
        for j in range(n):
            prices[j] += costs[i, j]
    prices /= n
    for i in range(n):
        floors[i] = least_difference(costs[i], prices)
    return floors, prices, -floors.mean()


@njit(cache=True, nogil=True)
def _augment(costs: np.ndarray, prices: np.ndarray, partners: np.ndarray, first: int, work: int) -> int:
    """Match rows from `first` by Dijkstra's algorithm on reduced costs. Returns the next one, once `work` is spent.

    Every inner loop is a branch-free pass over a whole row. A visited column drops out of them by
    taking the price −∞ and the distance +∞.
    """
    n = len(costs)
    column_of, row_of = partners[0], partners[1]
    distance, previous = np.empty(n, np.int64), np.empty(n, np.int64)
    visited, visited_price, visited_distance = np.empty(n, np.int64), np.empty(n), np.empty(n)
    rank = np.arange(n) + n * (row_of >= 0)  # breaks ties, in favour of free columns
    for source in range(first, n):
        if work < 0:
            return source
        distance[:] = INFINITY
        i, count, reached = source, 0, 0
        offset = -least_difference(costs[i], prices)
        while True:
            reached, column = relax(costs[i], prices, offset, reached, i, distance, previous), 2 * n
            for j in range(n):
                place = rank[j]
                column = min(column, place if distance[j] == reached else 2 * n)
            if column < n:
                break
            column -= n
            i = row_of[column]
            offset = from_bits(reached) - (costs[i, column] - prices[column])
            visited[count], visited_price[count] = column, prices[column]
            visited_distance[count] = from_bits(reached)
            prices[column], distance[column] = -np.inf, INFINITY
            count += 1
        for k in range(count):
            prices[visited[k]] = visited_price[k] - (from_bits(reached) - visited_distance[k])
        rank[column] += n
        work -= (count + 1) * n
        while column >= 0:
            i = previous[column]
            row_of[column] = i
            column, column_of[i] = column_of[i], column
    return n
