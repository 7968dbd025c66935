"""The order of the training data, as a function of the seed and the position alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch.distributed as distributed
from torch.utils.data import DistributedSampler

_BALANCE = 0.25
"""A class's share goes with this power of its size. At 0, equal shares, a small class is learnt by heart."""


class Stream(DistributedSampler):
    """Batches of indices, cut from one shuffle of the data after another.

    Each step takes the next `ranks × batch_size` indices and gives each rank its slice. So every
    batch is full, a run can resume mid-epoch or on other devices, and two ranks see just what one
    would at twice the batch size. Being a `DistributedSampler`, it is left alone by Lightning.

    With `labels`, each shuffle gives rare classes more than their share, and spreads every class evenly along it.

    Workers read ahead, so under a Trainer the DataModule advances `position` as batches are used,
    and sets `tracked`. Otherwise each pass advances it by an epoch.
    """

    def __init__(self, count: int, batch_size: int, seed: int, labels: np.ndarray | None = None) -> None:
        indices: Any = range(count)
        super().__init__(indices, num_replicas=1, rank=0, seed=seed)
        self.batch_size, self.position, self.tracked = batch_size, 0, False
        self.cover(count, labels)

    def cover(self, count: int, labels: np.ndarray | None) -> None:
        self.count, self._classes = count, []
        if labels is not None:
            order = labels.argsort(kind="stable")
            self._classes = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)

    @property
    def stride(self) -> int:
        """The size of the global batch."""
        return self.batch_size * (distributed.get_world_size() if distributed.is_initialized() else 1)

    @property
    def last_two_are_disjoint(self) -> bool:
        """Whether the two latest batches came from one shuffle."""
        return (self.position - 2 * self.stride) // self.count == (self.position - 1) // self.count

    def __len__(self) -> int:
        return max(1, self.count // self.stride)

    def __iter__(self) -> Iterator[np.ndarray]:
        stride, length = self.stride, len(self) * self.stride
        first, skip = divmod(self.position, self.count)
        shuffles = range(first, (self.position + length - 1) // self.count + 1)
        order = np.concatenate([self._shuffle(k) for k in shuffles])
        if not self.tracked:
            self.position += length
        start = self.batch_size * (distributed.get_rank() if distributed.is_initialized() else 0)
        return iter(order[skip : skip + length].reshape(-1, stride)[:, start : start + self.batch_size])

    def _shuffle(self, number: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, number])
        if not self._classes:
            return random.permutation(self.count)
        weights, turns, times = np.array(list(map(len, self._classes))) ** _BALANCE, [], []
        for members, due in zip(self._classes, np.ceil(self.count * weights / weights.sum()).astype(int), strict=True):
            turns.append(random.permuted(np.tile(members, (-(-due // len(members)), 1)), axis=1).ravel()[:due])
            times.append((np.arange(due) + random.random(due)) / due)
        return np.concatenate(turns)[np.concatenate(times).argsort()[: self.count]]
