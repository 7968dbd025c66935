"""Random numbers that resume exactly and do not depend on the number of ranks."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from lightning_wgants.ranks import Ranks


class RandomSource:
    def __init__(self, ranks: Ranks, device: torch.device, dtype: torch.dtype) -> None:
        self.ranks = ranks
        self.dtype = dtype
        self._generator = torch.Generator(device)

    @contextmanager
    def fork_seeded_rng(self, seed: int) -> Iterator[None]:
        """Make all randomness in the block a function of `seed`. Dropout's also depends on the rank."""
        self._generator.manual_seed(seed)
        device = self._generator.device
        cuda_indices = [device.index] if device.type == "cuda" else []
        with torch.random.fork_rng(cuda_indices, device_type="cuda"):
            for generator in (torch.default_generator, *(torch.cuda.default_generators[i] for i in cuda_indices)):
                generator.manual_seed(seed ^ (self.ranks.index + 1))
            yield

    def draw(self, count: int, *shape: int, normal: bool = False) -> Tensor:
        """Return this rank's `count` rows of uniform or normal numbers, drawn for the whole global batch."""
        sample = torch.randn if normal else torch.rand
        size = (self.ranks.count * count, *shape)
        return self.ranks.mine(sample(size, generator=self._generator, device=self._generator.device, dtype=self.dtype))
