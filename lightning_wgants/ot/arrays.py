"""Arrays in give arrays out; tensors in give tensors out, on the same device."""

import sys
from typing import Any

import numpy as np

from lightning_wgants.errors import InputError

type Array = Any
"""A NumPy array or a torch tensor."""


def is_tensor(x: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def to_numpy(x: Array, name: str) -> np.ndarray:
    """As float32 if `x` has at most that precision, and otherwise as float64."""
    if is_tensor(x):
        x = (x.float() if x.is_floating_point() and x.element_size() < 4 else x).numpy(force=True)
    x = np.asarray(x)
    if x.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {x.dtype}.")
    return x.astype(np.float32 if x.dtype.kind == "f" and x.itemsize <= 4 else np.float64, copy=False)


def like(result: Any, template: Array) -> Array:
    """`result` as the kind of thing `template` is. A float tensor of 32 bits or fewer gives float32."""
    if not is_tensor(template):
        return result
    tensor = sys.modules["torch"].from_numpy(np.asarray(result))
    if tensor.is_floating_point() and template.is_floating_point() and template.element_size() <= 4:
        tensor = tensor.float()
    return tensor.to(template.device)


def require_finite(x: np.ndarray, name: str) -> None:
    if not np.isfinite(x).all():
        where = tuple(int(i) for i in np.unravel_index(np.isfinite(x).argmin(), x.shape))
        raise InputError(f"{name} contains {'NaN' if np.isnan(x[where]) else 'infinity'} at {where}.")


def require_samples(x: Array, name: str) -> None:
    if x.ndim == 0 or 0 in x.shape:
        raise InputError(f"{name} is empty: it has shape {tuple(x.shape)}, with samples along axis 0.")


def as_rows(x: Array, name: str) -> np.ndarray:
    """Finite samples as a contiguous (count, features) array."""
    x = to_numpy(x, name)
    require_samples(x, name)
    require_finite(x, name)
    return np.ascontiguousarray(x).reshape(len(x), -1)
