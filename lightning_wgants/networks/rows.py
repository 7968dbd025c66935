"""Sample a table's rows, perhaps with some columns fixed."""

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_wgants.errors import InputError, require_count
from lightning_wgants.networks.sampler import Sampler
from lightning_wgants.readers.fields import Field
from lightning_wgants.spaces import Table

if TYPE_CHECKING:
    from pandas import DataFrame

_RAREST = 1e-4
_PATIENCE = 300_000
_VALUES_AT_ONCE = 2**20


def row_fields(sampler: Sampler) -> tuple[Field, ...]:
    """A conditional model's rows end in their class."""
    fields = tuple(sampler.space.require_rows().fields)
    if not sampler.space.classes:
        return fields
    taken = {str(field.name) for field in fields}
    name = next(name for k in itertools.count() if (name := "label" + "_" * k) not in taken)
    return (*fields, Field(name, "category", "str", levels=sampler.space.classes))


def row_batches(
    sampler: Sampler, count: int, seed: int, where: Mapping[str, Any] | None = None, batch_size: int | None = None
) -> Iterator[np.ndarray]:
    """Values. Under `where`, they are the first samples that agree with it, so the rest of each row does too."""
    require_count(count=count, batch_size=batch_size)
    space = sampler.space.require_rows()
    size = batch_size or max(256, min(4096, _VALUES_AT_ONCE // space.size))
    if not where:
        return (_rows(sampler, start, min(start + size, count), seed) for start in range(0, count, size))
    table = space.require_table("Only a run of the table recipe can fix a column's value.")
    return _agreeing(sampler, table, count, seed, where, size)


def _rows(sampler: Sampler, start: int, stop: int, seed: int) -> np.ndarray:
    values = sampler.space.decode(sampler.make(start, stop, seed)).cpu().double().numpy(force=True)
    labels = sampler.labels(start, stop)
    return values if labels is None else np.c_[values, labels.numpy()]


def _agreeing(
    sampler: Sampler, space: Table, count: int, seed: int, where: Mapping[str, Any], size: int
) -> Iterator[np.ndarray]:
    from lightning_wgants.spaces.conditions import Condition

    conditions, found = [Condition.of(space, str(name), value) for name, value in where.items()], 0
    for start in itertools.count(0, size):
        samples = sampler.make(start, start + size, seed).cpu()
        options, ranks = space.options_and_ranks(samples)
        agrees = np.logical_and.reduce([condition.holds(options, ranks) for condition in conditions])
        values = space.decode(samples[agrees][: count - found]).numpy()
        for condition in conditions:
            values[:, condition.place] = condition.value
        found += len(values)
        if len(values):
            yield values
        if found == count:
            return
        if start > _PATIENCE and found < _RAREST * start:
            asked = " and ".join(f"{name}={value}" for name, value in where.items())
            raise InputError(f"Only {found} of {start + size:,} generated rows have {asked}. Fix fewer columns.")


def sample_table(
    sampler: Sampler, count: int, seed: int, where: Mapping[str, Any] | None = None, batch_size: int | None = None
) -> "DataFrame":
    from lightning_wgants.spaces.writing import typed_frame

    values = np.concatenate(list(row_batches(sampler, count, seed, where, batch_size)))
    return typed_frame(row_fields(sampler), values)
