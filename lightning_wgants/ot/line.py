"""Transport in one dimension, where a convex cost makes the sorted matching optimal."""

import numpy as np
from numba import njit

from lightning_wgants.ot.solution import Solution


def solve_line(x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray, squared: bool) -> Solution:
    """For values (m,) and (n,) with weights of equal totals, under |x − y| or its square."""
    x, y = x.astype(np.float64), y.astype(np.float64)
    x_order, y_order = x.argsort(), y.argsort()
    value, dual, *parts = _staircase(x[x_order], y[y_order], a[x_order], b[y_order], x_order, y_order, squared)
    return Solution(value, abs(value - dual), *parts)


@njit(cache=True, nogil=True)
def _staircase(
    x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray, x_order: np.ndarray, y_order: np.ndarray, squared: bool
) -> tuple[float, float, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Walk both sorted samples, advancing whichever has spent its mass. Each pair met fixes one potential."""
    m, n = len(x), len(y)
    row_potential, column_potential = np.empty(m), np.empty(n)
    rows, columns, mass = np.empty(m + n, np.int64), np.empty(m + n, np.int64), np.empty(m + n)
    i = j = used = 0
    left, wanted, value, dual, f, g, new_row = a[0], b[0], 0.0, 0.0, 0.0, 0.0, True
    column_potential[y_order[0]] = 0
    while True:
        cost = (x[i] - y[j]) ** 2 if squared else abs(x[i] - y[j])
        if new_row:
            f = row_potential[x_order[i]] = g + cost
            dual += a[i] * f
        else:
            g = column_potential[y_order[j]] = f - cost
            dual -= b[j] * g
        moved = min(left, wanted)
        if moved > 0:
            rows[used], columns[used], mass[used] = x_order[i], y_order[j], moved
            value, left, wanted, used = value + moved * cost, left - moved, wanted - moved, used + 1
        if i == m - 1 and j == n - 1:
            return value, dual, row_potential, column_potential, rows[:used], columns[:used], mass[:used]
        new_row = j == n - 1 or (i < m - 1 and left <= wanted)
        if new_row:
            i += 1
            left = a[i]
        else:
            j += 1
            wanted = b[j]
