"""A step's many small assignment problems, one for each cloud and class, solved in one call without the GIL."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from lightning_wgants.ot.assignment import match_small
from lightning_wgants.ot.bits import extremes
from lightning_wgants.ot.solution import Solution
from lightning_wgants.ot.solvers import TOLERANCE, certify, solve

_SMALL = 512


def solve_blocks(costs: Sequence[np.ndarray], labels: Sequence[np.ndarray | None]) -> list[Solution]:
    """The cheapest matching of each finite (n, n) matrix, in which a row may only take a column of its own class.

    Row k and column k both have that problem's label k. None is one class.
    Each class's potentials have a mean of zero, and bind within it alone.

    >>> solve_blocks([np.array([[5., 0, 1], [0, 5, 0], [1, 0, 5]])], [np.array([7, 3, 7])])[0].columns
    array([2, 1, 0])
    """
    starts = np.cumsum([0, *map(len, costs)])
    classes = np.concatenate([np.zeros(len(c)) if y is None else y for c, y in zip(costs, labels, strict=True)])
    flat = np.concatenate([c.ravel() for c in costs]) if costs[1:] else costs[0].ravel()
    columns, results = _solve_small(flat, starts, classes.astype(np.int64))
    solutions = []
    for c, start, stop in zip(costs, starts, starts[1:], strict=False):
        partners, (left, right, paid, gaps), n = columns[start:stop], results[:, start:stop], len(c)
        while (partners < 0).any():
            members = np.flatnonzero(classes[start:stop] == classes[start + partners.argmin()])
            part = solve(c if len(members) == n else c[np.ix_(members, members)])
            sides = np.stack([part.row_potential, part.column_potential])
            partners[members], (left[members], right[members]) = members[part.columns], sides - sides.mean()
            paid[members], gaps[members] = part.value, part.gap
        value, gap = float(paid.sum()) / n, float(gaps.sum()) / n
        solutions.append(Solution(value, gap, left, right, np.arange(n), partners, np.full(n, 1 / n)))
    return solutions


@njit(cache=True, nogil=True)
def _solve_small(flat: np.ndarray, starts: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's partner, and both potentials with its block's value and gap.

    The rows of a block that is large, or cannot be certified, get the partner −1.
    """
    columns, results, used = np.full(len(classes), -1), np.empty((4, len(classes))), 0
    for k in range(len(starts) - 1):
        own = classes[starts[k] : starts[k + 1]]
        n, order, first = len(own), own.argsort(kind="mergesort"), 0
        costs, used = flat[used : used + n * n].reshape(n, n), used + n * n
        for last in range(1, n + 1):
            if last == n or own[order[last]] != own[order[first]]:
                if last - first <= _SMALL:
                    _solve_block(costs, order[first:last], starts[k], columns, results)
                first = last
    return columns, results


@njit(cache=True, nogil=True)
def _solve_block(costs: np.ndarray, members: np.ndarray, start: int, columns: np.ndarray, results: np.ndarray) -> None:
    block, size = costs, len(members)
    if size < len(costs):
        block = np.empty((size, size), costs.dtype)
        for i in range(size):
            for j in range(size):
                block[i, j] = costs[members[i], members[j]]
    (partners, prices), mass, least = match_small(block), np.full(size, 1 / size), extremes(block)[0]
    value, gap, dearest, left, right = certify(block, mass, mass, np.arange(size), partners, mass, prices, least)
    if gap <= TOLERANCE * max(abs(dearest), abs(least)):
        centre = (left.mean() + right.mean()) / 2
        for i in range(size):
            row = start + members[i]
            columns[row], results[0, row], results[1, row] = members[partners[i]], left[i] - centre, right[i] - centre
            results[2, row], results[3, row] = value, gap
