"""An ε-scaling auction. It only proposes prices, so none of its shortcuts can cost exactness."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from lightning_wgants.ot.bits import INFINITY, from_bits, to_bits
from lightning_wgants.ot.threads import WORK_PER_CALL

_LANES = 128
_SHORTLIST = 32
_INDEX = (1 << 20) - 1  # the low bits of a packed offer hold its column
_SHRINK = 5.0
_BIDS_PER_ROW = 200  # a phase that needs more is left to the augmenting paths


@njit(inline="always")
def _shortlist(
    row: np.ndarray, prices: np.ndarray, floor: float, lanes: np.ndarray, columns: np.ndarray
) -> tuple[int, float]:
    """Write the row's best columns; return their count, and a bound below all other offers.

    Prices only fall, so the bound stays valid and most bids never read the row again.
    """
    first, second = lanes[0], lanes[1]
    lanes[:] = INFINITY
    for start in range(0, len(row), _LANES):
        part, price = row[start : start + _LANES], prices[start : start + _LANES]
        for k in range(len(part)):
            offer = (max(to_bits(part[k] - price[k] - floor), 0) & ~_INDEX) | (start + k)
            second[k] = min(second[k], max(first[k], offer))
            first[k] = min(first[k], offer)
    bound = INFINITY
    for k in range(_LANES):
        bound = min(bound, second[k])
    while True:
        count, worst = 0, 0
        for k in range(_LANES):
            count += first[k] < bound
            worst = max(worst, first[k] if first[k] < bound else 0)
        if count < _SHORTLIST:
            break
        bound = worst
    count = 0
    for k in range(_LANES):
        columns[count] = first[k] & _INDEX
        count += first[k] < bound
    return count, from_bits(bound & ~_INDEX) + floor


@register_jitable
def auction(costs: np.ndarray, floors: np.ndarray, prices: np.ndarray, start: float, stop: float) -> None:
    """Lower `prices` towards optimal ones, as ε falls from `start` to `stop`.

    `floors[i]` is at most min_j (c_ij − prices_j). Called from Python, it can be interrupted.
    """
    n = len(costs)
    columns, listed = np.empty((n, _SHORTLIST), np.int32), np.empty((n, _SHORTLIST), costs.dtype)
    counts, bounds = np.zeros(n, np.int64), np.full(n, -np.inf)
    epsilon = start
    while epsilon > stop:
        owner, waiting = np.full(n, -1), np.arange(n)
        bids, left = 0, n
        while left > n // 256:  # the last few rows take most of a phase's bids
            if bids == _BIDS_PER_ROW * n:
                return
            limit = min(bids + WORK_PER_CALL // (8 * n), _BIDS_PER_ROW * n)
            bids, left = _bid(
                costs, floors, prices, epsilon, columns, listed, counts, bounds, owner, waiting, bids, limit, left
            )
        epsilon /= _SHRINK


@njit(cache=True, nogil=True)
def _bid(
    costs: np.ndarray,
    floors: np.ndarray,
    prices: np.ndarray,
    epsilon: float,
    columns: np.ndarray,
    listed: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    owner: np.ndarray,
    waiting: np.ndarray,
    bids: int,
    limit: int,
    left: int,
) -> tuple[int, int]:
    """Take bids from the `left` rows in the ring `waiting`, up to the `limit`. Returns both counts anew."""
    n, lanes = len(costs), np.empty((2, _LANES), np.int64)
    head, tail = bids % n, (bids + left) % n
    while bids < limit and left > n // 256:
        i, bids = waiting[head], bids + 1
        head = head + 1 if head + 1 < n else 0
        best, runner_up, column = np.inf, np.inf, 0
        for fresh in range(2):
            if fresh:
                counts[i], bounds[i] = _shortlist(costs[i], prices, floors[i], lanes, columns[i])
                for k in range(counts[i]):
                    listed[i, k] = costs[i, columns[i, k]]
            best, runner_up = np.inf, bounds[i]
            for k in range(counts[i]):
                offer = listed[i, k] - prices[columns[i, k]]
                runner_up = min(runner_up, max(best, offer))
                column = columns[i, k] if offer < best else column
                best = min(best, offer)
            if best < bounds[i]:
                break
        prices[column] -= max(runner_up - best, 0.0) + epsilon
        if owner[column] >= 0:
            waiting[tail] = owner[column]
            tail = tail + 1 if tail + 1 < n else 0
        else:
            left -= 1
        owner[column] = i
    return bids, left
