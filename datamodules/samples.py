"""A data set that is indexed by whole batches."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import ConcatDataset, Dataset, Subset

from lightning_wgants.datamodules.split import choose_held_out
from lightning_wgants.errors import InputError
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces import Space
from lightning_wgants.spaces.classes import places

Batch = Tensor | tuple[Tensor, Tensor]


@dataclass(eq=False)
class Samples(Dataset):
    """The samples `members` of a source, encoded by `space` if there is one."""

    source: Source
    members: np.ndarray
    space: Space | None = None
    divided: bool = False
    """Whether this is one side of `split`, so that a run's record may divide the same samples anew."""
    is_guarded: bool = False
    """Whether a generator is kept from copying these samples, if they are rows."""

    @classmethod
    def of(cls, source: Source, is_guarded: bool = False) -> "Samples":
        return cls(source, np.arange(len(source.data)), is_guarded=is_guarded)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, index: int | np.ndarray) -> Batch:
        """One sample for a number, and a whole batch for an array."""
        x = self._read(np.atleast_1d(index))
        samples = x if np.ndim(index) else x[0]
        return samples if self.labels is None else (samples, torch.as_tensor(self.labels[index]))

    @cached_property
    def labels(self) -> np.ndarray | None:
        """Positions among the space's classes, or −1 for any other. If it has none, the source's own labels."""
        source, classes = self.source, self.space.classes if self.space else ()
        if source.labels is None:
            only = places(classes, source.classes or (), source.has_class_names)
            return np.full(len(self), only[0]) if classes and len(only) else None
        if not classes:
            return source.labels[self.members]
        values, own = np.unique(source.labels[self.members], return_inverse=True)
        return places(classes, source.names_of(values), source.has_class_names)[own]

    def part(self, chosen: np.ndarray) -> "Samples":
        return replace(self, members=self.members[chosen])

    @cached_property
    def _encoded(self) -> np.ndarray | None:
        return self.space.encoded(self.source, self.members) if self.space else None

    def _read(self, indices: np.ndarray) -> Tensor:
        if self._encoded is not None:
            return torch.from_numpy(self._encoded[indices])
        values = torch.from_numpy(self.source.data[self.members[indices]])
        return values if self.space is None else self.space.encode(values)

    @property
    def content_keys(self) -> np.ndarray:
        return self.source.content_keys[self.members]

    def take(self, count: int) -> tuple[Tensor, Tensor | None]:
        """Up to `count` samples with their labels, chosen at random but the same every time."""
        batch = self[self._order[:count]]
        return batch if isinstance(batch, tuple) else (batch, None)

    def beyond(self, count: int, wanted: np.ndarray) -> np.ndarray:
        """The indices of up to `wanted` samples of each class, among those that `take(count)` leaves."""
        assert self.labels is not None
        rest = self._order[count:]
        rest = rest[self.labels[rest].argsort(kind="stable")]
        labels = self.labels[rest]
        return rest[(labels >= 0) & (np.arange(len(rest)) - labels.searchsorted(labels) < wanted[labels])]

    @property
    def _order(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self))

    def split(self) -> tuple["Samples", "Samples"]:
        """The training samples and the held-out tenth. Both the side and the order follow from content alone."""
        return self.divide(choose_held_out(self.content_keys), by_content=True)

    def divide(self, is_held_out: np.ndarray, by_content: bool) -> tuple["Samples", "Samples"]:
        order = (self.content_keys if by_content else self.members).argsort(kind="stable")
        members, is_held_out = self.members[order], is_held_out[order]
        train, held_out = (replace(self, members=members[side], divided=True) for side in (~is_held_out, is_held_out))
        return train, held_out


def encoding_of(data: object) -> Space | None:
    """The space in which a data set's samples come encoded. A user's own data has none."""
    if isinstance(data, Subset):
        return encoding_of(data.dataset)
    if isinstance(data, ConcatDataset):
        first, *others = map(encoding_of, data.datasets)
        if any(space != first for space in others) and any(x and x.is_rescaled for x in (first, *others)):
            raise InputError("These data sets are standardised in different units. Join their files instead.")
        return first
    return data.space if isinstance(data, Samples) else None
