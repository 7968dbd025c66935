"""Solve a transport problem and certify the answer."""

from typing import Any

import numpy as np
from numba import njit

from lightning_wgants.errors import InputError, RunError
from lightning_wgants.ot.arrays import Array, is_tensor, like, require_finite, to_numpy
from lightning_wgants.ot.assignment import assign
from lightning_wgants.ot.bits import extremes, row_minima
from lightning_wgants.ot.simplex import network_simplex
from lightning_wgants.ot.solution import Solution

TOLERANCE = 1e-9
"""The largest certified gap for each unit of mass, relative to the dearest pair that the plan uses."""

_THIN_FROM = 4000
_EPSILON = 2.0**-52
_Plan = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # rows, columns, mass, column prices


def solve(costs: Array, a: Array | None = None, b: Array | None = None) -> Solution:
    """Minimise Σ plan · costs over the plans whose rows sum to `a` and whose columns sum to `b`.

    `costs` is (m, n). The weights `a` (m,) and `b` (n,) default to 1/m and 1/n, and must have the
    same total. Returns a certified optimum, or raises.

    >>> solve([[1, 5], [2, 3]]).value
    2.0
    """
    c = np.ascontiguousarray(to_numpy(costs, "costs"))
    if c.ndim != 2 or c.size == 0:
        raise InputError(f"costs must be a matrix that is not empty, but has shape {c.shape}.")
    least, greatest = extremes(c)
    if not -1e290 < least <= greatest < 1e290:
        require_finite(c, "costs")
        raise InputError("costs beyond ±1e290 would overflow. Rescale them.")
    is_assignment = a is None and b is None and len(c) == c.shape[1]
    a, total = checked_weights(a, len(c), "a"), 1.0
    if is_assignment:
        b = a
    else:
        b, total = checked_weights(b, c.shape[1], "b"), a.sum()
        if abs(total - b.sum()) > 1e-5 * total:
            raise InputError(f"The weights must have equal totals: a sums to {total:g} and b to {b.sum():g}.")
        b = b * (total / b.sum())

    capped, matches = c, is_assignment and not _is_thin(c)
    for _ in range(8):
        rows, columns, mass, prices = _match(capped, a) if matches else _simplex(capped, a, b)
        value, gap, dearest, row_potential, column_potential = certify(c, a, b, rows, columns, mass, prices, least)
        if gap <= TOLERANCE * total * max(abs(dearest), abs(least)):
            parts: Any = value, row_potential, column_potential, rows, columns, mass
            parts = [like(part, costs) for part in parts] if is_tensor(costs) else parts
            return Solution(parts[0], gap, *parts[1:])
        # Huge unused costs have swamped the digits that matter. No optimal plan needs them.
        capped = np.minimum(c, np.nextafter(c.dtype.type(least + 2 * sum(c.shape) * (dearest - least)), np.inf))
    raise RunError(f"No optimum could be certified: the duality gap is {gap:g} for a value of {value:g}.")


@njit(cache=True, nogil=True)
def certify(
    c: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    mass: np.ndarray,
    prices: np.ndarray,
    least: float,
) -> tuple[float, float, float, np.ndarray, np.ndarray]:
    """The plan's value, its duality gap, its dearest pair, and both potentials.

    The potentials are feasible by construction, whatever the solver did, so the gap alone decides.
    """
    value, dearest = 0.0, least
    for k in range(len(mass)):
        value += mass[k] * c[rows[k], columns[k]]
        dearest = max(dearest, c[rows[k], columns[k]])
    # If nothing is cheaper than the pairs in use, constant potentials prove it.
    prices = prices * 0.0 if dearest == least else prices - prices.max()
    potential = row_minima(c, prices)
    # Huge potentials that cancel have lost the digits that would show a gap, so their rounding counts as one.
    rounding = _EPSILON * ((a * np.abs(potential)).sum() + (b * np.abs(prices)).sum())
    return value, abs(value - (a * potential).sum() - (b * prices).sum()) + rounding, dearest, potential, -prices


def checked_weights(weights: Array | None, count: int, name: str) -> np.ndarray:
    """A float64 copy, or equal weights for None."""
    if weights is None:
        return np.full(count, 1 / count)
    weights = to_numpy(weights, name).astype(np.float64)
    if weights.shape != (count,):
        raise InputError(f"{name} has shape {weights.shape}, but needs ({count},): one weight for each sample.")
    require_finite(weights, name)
    if weights.min() < 0 or not weights.any():
        raise InputError(f"The weights {name} must not be negative, nor all zero.")
    return weights


def _is_thin(c: np.ndarray) -> bool:
    """Whether this is a large problem on points near a line, where the simplex beats an auction."""
    if len(c) < _THIN_FROM:
        return False
    near, typical = np.median(np.quantile(c[:: len(c) // 32], [3 / len(c), 0.5], axis=1), axis=1)
    return bool(0 < near < typical / 200)


def _match(c: np.ndarray, a: np.ndarray) -> _Plan:
    columns, prices = assign(c)
    return np.arange(len(c)), columns, a, prices


def _simplex(c: np.ndarray, a: np.ndarray, b: np.ndarray) -> _Plan:
    m, n = c.shape
    # Equal weights are counted in whole units, so that no rounding leaves a trace of mass on a dear pair.
    is_uniform = np.ptp(a) == np.ptp(b) == 0
    supply, demand = (np.full(m, float(n)), np.full(n, float(m))) if is_uniform else (a, b)
    rows, columns, mass, prices = network_simplex(c, supply, demand, max(map(abs, extremes(c))))
    if not b.all():  # a column without mass takes the highest price that binds no row
        floors = row_minima(c, prices)
        for j in np.flatnonzero(b == 0):
            prices[j] = (c[:, j] - floors).min()
    return rows, columns, mass * (a.sum() / supply.sum()), prices
