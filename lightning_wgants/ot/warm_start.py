"""Rough potentials and likely arcs for the network simplex. They affect its time, never its optimum."""

import math

import numpy as np

from lightning_wgants.ot.assignment import rough_prices
from lightning_wgants.ot.bits import row_minima

_SIDES = 250, 15_000
_WHOLE, _SHARE = 2048, 0.55  # a larger problem is thinned, to add only a third to its memory
_ARCS_PER_NODE, _ROWS_AT_ONCE = 12, 64


def warm_start(costs: np.ndarray, a: np.ndarray, b: np.ndarray, largest: float) -> tuple[np.ndarray, ...]:
    """Potentials u and v with u + v ≤ costs, and the rows and columns of the arcs on which that is nearly tight.

    They come from an assignment problem in which each sample is repeated in proportion to its weight.
    Where that would not pay, they are zero, and there are no arcs.
    """
    (m, n), side = costs.shape, math.isqrt(costs.size)
    if not (_SIDES[0] <= min(m, n) and side <= _SIDES[1] and largest):
        return np.zeros(m), np.zeros(n), np.zeros(0, int), np.zeros(0, int)
    size = max(min(side, _WHOLE), int(_SHARE * side))
    rows, columns = (np.searchsorted(w.cumsum(), (np.arange(size) + 0.5) / size * w.sum()) for w in (a, b))
    u, v = _row_potentials(costs, rows, columns, largest), np.full(n, np.inf)
    for part in _parts(size):
        np.minimum(v, (costs[rows[part]] - (u[part, None] - u.mean())).min(0), out=v)
    u, some = row_minima(costs, v), slice(None, None, max(1, m // 50))
    slack = np.quantile(costs[some] - v - u[some, None], min(_ARCS_PER_NODE * (m + n) / costs.size, 1))
    most = 8 * _ARCS_PER_NODE * _ROWS_AT_ONCE * (m + n) // m
    arcs = np.concatenate([x.start * n + np.flatnonzero(costs[x] - v < u[x, None] + slack)[:most] for x in _parts(m)])
    return u, v, *np.divmod(np.random.default_rng(0).permutation(arcs), n)


def _row_potentials(costs: np.ndarray, rows: np.ndarray, columns: np.ndarray, largest: float) -> np.ndarray:
    square = np.empty((len(rows), len(columns)), np.float32)
    for part in _parts(len(rows)):
        square[part] = costs[rows[part]].take(columns, 1) / np.float64(largest)
    return row_minima(square, rough_prices(square)) * largest


def _parts(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]
