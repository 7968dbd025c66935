"""Non-negative floats order as their bit patterns do, and a minimum of integers vectorises."""

from typing import Any

import numpy as np
from numba import njit

INFINITY = int(np.float64(np.inf).view(np.int64))


@njit(inline="always")
def to_bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@njit(inline="always")
def from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@njit(inline="always")
def ordered(bits: int) -> int:
    """Extend the order to negative floats. Applying it twice gives the bits back."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@njit(inline="always")
def least_difference(a: np.ndarray, b: np.ndarray) -> float:
    """min_j (a_j − b_j)."""
    least = INFINITY
    for j in range(len(a)):
        least = min(least, ordered(to_bits(a[j] - b[j])))
    return from_bits(ordered(least))


@njit(inline="always")
def relax(
    row: np.ndarray,
    prices: np.ndarray,
    offset: float,
    reached: int,
    via: int,
    distance: np.ndarray,
    previous: np.ndarray,
) -> int:
    """One step of Dijkstra's algorithm, on distances as bits. Returns the least distance.

    Offer each node the distance row − prices + offset, through `via`. Rounding may not take it below `reached`.
    """
    least = INFINITY
    for j in range(len(distance)):
        through, known, before = max(to_bits(row[j] - prices[j] + offset), reached), distance[j], previous[j]
        previous[j] = via if through < known else before
        distance[j] = min(through, known)
        least = min(least, min(through, known))
    return least


@njit(cache=True, nogil=True)
def row_minima(costs: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """min_j (c_ij − v_j): the highest row potentials that are feasible beside the prices v."""
    minima = np.empty(len(costs))
    for i in range(len(costs)):
        minima[i] = least_difference(costs[i], prices)
    return minima


@njit(cache=True, nogil=True)
def extremes(costs: np.ndarray) -> tuple[float, float]:
    """The least and the greatest entry. A NaN anywhere turns one of them into NaN."""
    least, greatest = INFINITY, ordered(to_bits(-np.inf))
    flat = costs.ravel()
    for k in range(len(flat)):
        key = ordered(to_bits(flat[k]))
        least, greatest = min(least, key), max(greatest, key)
    return from_bits(ordered(least)), from_bits(ordered(greatest))
