"""The one place that decides which space some data is in, and the form in which a space is stored."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from torch import Tensor

from lightning_wgants.packing import from_tensor, to_tensor
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces.base import Shape, Space
from lightning_wgants.spaces.fitting import fitted_table
from lightning_wgants.spaces.images import Images
from lightning_wgants.spaces.measurements import Rows, Signals
from lightning_wgants.spaces.table import Table

_KINDS = {kind.__name__: kind for kind in (Images, Rows, Signals, Table)}


def space_of_shape(shape: Shape) -> Space:
    """For data that is known by its shape alone, as a user's own loader is."""
    return {1: Rows, 3: Images}.get(len(shape), Signals)(tuple(map(int, shape)))


def space_of_source(source: Source, members: np.ndarray, standardise: bool) -> Space:
    """`members` are the training samples, which alone may set the units."""
    shape = source.sample_shape
    if source.fields:
        return fitted_table(source, members)
    if source.holds_images:
        return Images(shape, source.value_range)
    space = Rows(shape, columns=tuple(source.columns or ()) or None) if len(shape) == 1 else Signals(shape)
    return space.fitted(source, members, standardise)


def space_state(space: Space) -> Tensor:
    return to_tensor({"kind": type(space).__name__} | _plain(space))


def space_from_state(state: Tensor) -> Space:
    options = _tuples(from_tensor(state))
    return _KINDS[options.pop("kind")](**options)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return list(map(_plain, value)) if isinstance(value, tuple) and value and is_dataclass(value[0]) else value


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _tuples(item) for name, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
