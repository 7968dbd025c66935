"""Ground costs between two samples."""

import sys
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

from lightning_wgants.errors import InputError, require_choice
from lightning_wgants.ot.arrays import Array, is_tensor, like, require_finite, require_samples, to_numpy
from lightning_wgants.ot.pairwise import pairwise_sums

CostName = Literal["l1", "l2", "sqeuclidean", "cosine"]
CostFunction = Callable[[Any, Any], Any]
"""A ground cost of the user's own: from tensors of shapes (m, ...) and (n, ...) to one of shape (m, n)."""
Cost = CostName | CostFunction
COSTS: tuple[CostName, ...] = get_args(CostName)
_CHECKED_AFTER = 256**2


def cost_matrix(x: Array, y: Array, cost: Cost = "l2") -> Array:
    """c[i, j] = ‖x_i − y_j‖₁, ‖x_i − y_j‖₂, ‖x_i − y_j‖₂² or 1 − cos(x_i, y_j), or the function `cost(x, y)`.

    (m, ...) and (n, ...) give (m, n), in float32 if both have at most that precision and in float64
    otherwise. The result carries no gradient; `wasserstein_distance` does. On a GPU the values are
    not inspected, as that would synchronise: `solve` refuses the costs if they are not finite.

    >>> cost_matrix([[0, 0]], [[3, 4], [0, 1]])
    array([[5., 1.]])
    """
    x, y = comparable(x, y, cost)
    if callable(cost):
        costs = call_cost_function(cost, *(z.detach() if is_tensor(z) else z for z in (x, y))).detach().clone()
        return costs if is_tensor(x) or is_tensor(y) else costs.numpy(force=True)
    if is_tensor(x) and is_tensor(y) and x.is_cuda:
        return device_costs(x, y, cost)
    u, v = (np.ascontiguousarray(to_numpy(z, name)).reshape(len(z), -1) for z, name in ((x, "x"), (y, "y")))
    with np.errstate(all="ignore"):
        # Small inputs are quicker to check through their costs, which any NaN or infinity reaches.
        out = _host_costs(u, v, cost) if len(u) * len(v) <= _CHECKED_AFTER else None
    if out is None or not np.isfinite(out).all():
        require_finite(u, "x")
        require_finite(v, "y")
    out = _host_costs(u, v, cost) if out is None else out
    template = x if is_tensor(x) else y
    return like(out, template.new_empty(0).double() if is_tensor(template) and out.itemsize == 8 else template)


def comparable(x: Array, y: Array, cost: Cost) -> tuple[Array, Array]:
    """Both samples as arrays or tensors, once their shapes and the cost's name are checked."""
    if not callable(cost):
        require_choice("cost", cost, COSTS)
    if np.ma.is_masked(x) or np.ma.is_masked(y):
        raise InputError("Masked values cannot be compared. Drop those samples, or fill them.")
    if hasattr(x, "columns") and hasattr(y, "columns") and set(x.columns) == set(y.columns):
        y = y[x.columns]  # data frames are matched by name
    x, y = (z if is_tensor(z) else np.asarray(z) for z in (x, y))
    require_samples(x, "x")
    require_samples(y, "y")
    if x.shape[1:] != y.shape[1:] and not callable(cost):
        raise InputError(f"Sample shapes differ: {tuple(x.shape[1:])} in x and {tuple(y.shape[1:])} in y.")
    return x, y


def call_cost_function(cost: CostFunction, x: Array, y: Array) -> Array:
    """Return `cost(x, y)` as a tensor of at least float32 precision. Arrays are passed to it as tensors."""
    import torch

    template = next((z for z in (x, y) if is_tensor(z)), torch.empty(0, dtype=torch.float64))
    dtype = template.dtype if template.is_floating_point() else torch.float64
    x, y = (z if is_tensor(z) else torch.tensor(z, dtype=dtype, device=template.device) for z in (x, y))
    costs = torch.as_tensor(cost(x, y), device=template.device)
    if costs.shape != (len(x), len(y)):
        raise InputError(f"cost must return a tensor of shape {(len(x), len(y))}, not {tuple(costs.shape)}.")
    return costs.to(torch.promote_types(costs.dtype, torch.float32))


def _host_costs(x: np.ndarray, y: np.ndarray, cost: Cost) -> np.ndarray:
    dtype = np.result_type(x, y)
    if cost == "cosine":  # half the squared distance of unit vectors, which does not cancel
        return (pairwise_sums(_unit(x, "x"), _unit(y, "y"), squared=True) / 2).astype(dtype, copy=False)
    out = pairwise_sums(x.astype(dtype, copy=False), y.astype(dtype, copy=False), squared=cost != "l1")
    return np.sqrt(out, out=out) if cost == "l2" else out


def _unit(x: np.ndarray, name: str) -> np.ndarray:
    norms = np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True)
    if not norms.all():
        raise InputError(f"The cosine cost is undefined: sample {norms.argmin()} of {name} is all zeros.")
    return x / norms


def device_costs(x: Array, y: Array, cost: Cost) -> Array:
    """The same costs in torch operations alone, which keep the samples where they are."""
    torch = sys.modules["torch"]
    dtype = torch.promote_types(torch.promote_types(x.dtype, y.dtype), torch.float32)
    x, y = (z.detach().reshape(len(z), -1).to(dtype) for z in (x, y))
    if cost == "cosine":
        x, y = (z / z.norm(dim=1, keepdim=True) for z in (x, y))
    norms = torch.cdist(x, y, p=1 if cost == "l1" else 2, compute_mode="donot_use_mm_for_euclid_dist")
    if cost in ("l1", "l2"):
        return norms
    return norms.square() / 2 if cost == "cosine" else norms.square()


def paired_costs(x: Array, y: Array, cost: Cost) -> Array:
    """The cost from each row of the tensor `x` to the same row of `y`, with gradients."""
    if cost == "cosine":
        x, y = (z / z.norm(dim=1, keepdim=True) for z in (x, y))
        return (x - y).square().sum(1) / 2
    return (x - y).square().sum(1) if cost == "sqeuclidean" else (x - y).norm(1 if cost == "l1" else 2, dim=1)
