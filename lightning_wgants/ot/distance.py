"""The Wasserstein distance between two samples."""

import math
import sys
from dataclasses import replace

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.ot.arrays import Array, as_rows, is_tensor, like, to_numpy
from lightning_wgants.ot.costs import Cost, call_cost_function, comparable, cost_matrix, paired_costs
from lightning_wgants.ot.line import solve_line
from lightning_wgants.ot.solution import Solution
from lightning_wgants.ot.solvers import checked_weights, solve

MAX_PAIRS = 50_000**2


def wasserstein_distance(
    x: Array,
    y: Array,
    cost: Cost = "l2",
    a: Array | None = None,
    b: Array | None = None,
    batched: bool = False,
) -> Array:
    """The least mean cost of moving the sample `x` (m, ...) onto `y` (n, ...).

    The weights `a` (m,) and `b` (n,) may be any non-negative numbers, such as counts: each is scaled
    to sum to 1. Arrays give a float. Tensors give a scalar tensor that is differentiable in the samples
    and in the weights. No root is taken: the cost "sqeuclidean" gives W₂². `cost` may also be
    a function from an (m, ...) and an (n, ...) tensor to the (m, n) costs.

    With `batched`, `x` is (batch, m, ...) and `y` is (batch, n, ...), and the result has one distance
    for each pair. Weights are then (batch, m) and (batch, n), or one row that all pairs share.

    >>> wasserstein_distance([[0, 0], [0, 1]], [[3, 0], [3, 1]])
    3.0
    >>> wasserstein_distance([0, 4], [0], a=[30, 10])
    1.0
    """
    if not (isinstance(cost, str) or callable(cost)):
        raise InputError("The third argument is the cost, such as 'l2'. Pass weights by name, as a= and b=.")
    if batched:
        return _for_each_pair(x, y, cost, a, b)
    solution = transport(x, y, cost, a, b)
    tensors: list[Array] = [z for z in (x, y, a, b) if is_tensor(z)]
    if not tensors:
        return solution.value
    template = next((z for z in tensors if z.is_floating_point()), tensors[0])
    value = solution.value if is_tensor(solution.value) else like(solution.value, template)
    if any(is_tensor(z) and z.requires_grad for z in (x, y)):
        x, y = (z.to(value) if is_tensor(z) else like(to_numpy(z, "samples"), value) for z in (x, y))
        if callable(cost):
            matched_costs = call_cost_function(cost, x, y)[solution.rows, solution.columns]
        else:
            pairs = x.reshape(len(x), -1)[solution.rows], y.reshape(len(y), -1)[solution.columns]
            matched_costs = paired_costs(*pairs, cost)
        value = (solution.mass * matched_costs).sum()
    for weights, slope in ((a, solution.row_potential), (b, -solution.column_potential)):
        if weights is not None and is_tensor(weights) and weights.requires_grad:
            shares = weights.to(value) / weights.to(value).sum()
            value = value + ((shares - shares.detach()) * (slope if is_tensor(slope) else like(slope, value))).sum()
    return value


def is_line(sample_shape: tuple[int, ...], cost: Cost) -> bool:
    """Whether sorting solves the problem, at any size."""
    return math.prod(sample_shape) == 1 and cost != "cosine" and not callable(cost)


def transport(x: Array, y: Array, cost: Cost = "l2", a: Array | None = None, b: Array | None = None) -> Solution:
    """The solution behind `wasserstein_distance`."""
    x, y = comparable(x, y, cost)
    a, b = (None if w is None else _shares(w, len(z), name) for w, z, name in ((a, x, "a"), (b, y, "b")))
    if is_line(x.shape[1:], cost):
        a, b = (np.full(len(z), 1 / len(z)) if w is None else w for w, z in ((a, x), (b, y)))
        u, v = as_rows(x, "x")[:, 0], as_rows(y, "y")[:, 0]
        solution, template = solve_line(u, v, a, b, squared=cost == "sqeuclidean"), x if is_tensor(x) else y
        if not is_tensor(template):
            return solution
        template = template.new_empty(0).double() if max(u.itemsize, v.itemsize) == 8 else template
        return replace(solution, **{key: like(part, template) for key, part in vars(solution).items() if key != "gap"})
    if len(x) * len(y) > MAX_PAIRS:
        raise InputError(f"{len(x):,} × {len(y):,} samples are over the limit of {MAX_PAIRS:,} pairs. Use fewer.")
    return solve(cost_matrix(x, y, cost), a, b)


def _shares(weights: Array, count: int, name: str) -> np.ndarray:
    weights = checked_weights(weights, count, name)
    weights /= weights.max()  # so that the sum cannot overflow
    return weights / weights.sum()


def _for_each_pair(xs: Array, ys: Array, cost: Cost, a: Array | None, b: Array | None) -> Array:
    if not len(xs) == len(ys) > 0:
        raise InputError(f"With batched=True, x and y need equally many clouds, not {len(xs)} and {len(ys)}.")
    weights = [w if w is not None and np.ndim(w) > 1 else [w] * len(xs) for w in (a, b)]
    if any(len(rows) != len(xs) for rows in weights):
        raise InputError(f"With batched=True, a and b need one row of weights, or one for each of {len(xs)} pairs.")
    distances = [wasserstein_distance(x, y, cost, u, v) for x, y, u, v in zip(xs, ys, *weights, strict=True)]
    return sys.modules["torch"].stack(distances) if is_tensor(distances[0]) else np.array(distances)


def reference_distance(x: Array, cost: Cost = "l2", size: int | None = None, seed: int = 0) -> Array:
    """The distance between two disjoint random parts of `x`, of `size` samples each (default: half).

    This is what sampling noise alone gives at that size.
    """
    size = len(x) // 2 if size is None else size
    if not 1 <= size <= len(x) // 2:
        raise InputError(f"A reference needs two parts of {max(size, 1)} samples, but there are {len(x)}.")
    order = np.random.default_rng(seed).permutation(len(x))
    return wasserstein_distance(x[order[:size]], x[order[size : 2 * size]], cost)
