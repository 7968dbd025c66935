"""Reduce samples with too many values to statistics of blocks, so that every value enters the test."""

import math
from dataclasses import dataclass

import numpy as np

_STATISTICS = ("mean", "deviation", "one value")


@dataclass(frozen=True)
class BlockGrid:
    """A partition of a sample into blocks. Long axes are reduced first, so channels stay separate."""

    shape: tuple[int, ...]
    starts: list[np.ndarray]
    """For each axis, the first index of each block."""

    @classmethod
    def from_shape(cls, shape: tuple[int, ...], max_block_count: int) -> "BlockGrid":
        counts = list(shape)
        while (block_count := math.prod(counts)) > max_block_count:
            axis = int(np.argmax(counts))
            counts[axis] = max(counts[axis] // 2, counts[axis] * max_block_count // block_count)
        return cls(shape, [np.arange(count) * length // count for count, length in zip(counts, shape, strict=True)])

    @property
    def lengths(self) -> list[np.ndarray]:
        return [np.diff(starts, append=length) for starts, length in zip(self.starts, self.shape, strict=True)]

    def sum_blocks(self, samples: np.ndarray) -> np.ndarray:
        """Return each block's sum, shape (samples, blocks)."""
        for axis, starts in enumerate(self.starts, 1):
            if len(starts) < samples.shape[axis]:
                samples = np.add.reduceat(samples, starts, axis)
        return samples.reshape(len(samples), -1)

    def select_values(self, samples: np.ndarray, seed: int) -> np.ndarray:
        """Return one value per block. Its offset is random, because a fixed stride can skip a whole channel."""
        random = np.random.default_rng(seed)
        indices = [starts + random.integers(lengths) for starts, lengths in zip(self.starts, self.lengths, strict=True)]
        return samples[:, *np.ix_(*indices)].reshape(len(samples), -1)

    def format_block(self, block_index: int) -> str:
        """Return the block as an index expression, such as "[40:44, 1]"."""
        coordinates = np.unravel_index(block_index, [len(starts) for starts in self.starts])
        slices = []
        for coordinate, starts, length in zip(coordinates, self.starts, self.shape, strict=True):
            start = starts[coordinate]
            stop = starts[coordinate + 1] if coordinate + 1 < len(starts) else length
            slices.append(f"{start}" if stop == start + 1 else f"{start}:{stop}")
        return f"[{', '.join(slices)}]"


@dataclass(frozen=True)
class BlockSummary:
    """Each block's mean and std over its finite values, and one of its values."""

    grid: BlockGrid
    seed: int

    @classmethod
    def from_shape(cls, shape: tuple[int, ...], max_column_count: int, seed: int) -> "BlockSummary":
        return cls(BlockGrid.from_shape(shape, max_column_count // len(_STATISTICS)), seed)

    def list_columns(self) -> list[tuple[str, str]]:
        """Return the block and the statistic of each column that `summarize` returns."""
        blocks = [self.grid.format_block(index) for index in range(math.prod(map(len, self.grid.starts)))]
        return [(block, f"block {statistic}") for statistic in _STATISTICS for block in blocks]

    def summarize(self, samples: np.ndarray) -> np.ndarray:
        is_finite = np.isfinite(samples)
        values = np.where(is_finite, samples, 0).astype(float)
        with np.errstate(invalid="ignore", over="ignore"):
            counts = self.grid.sum_blocks(is_finite.astype(np.int32))
            means = self.grid.sum_blocks(values) / counts
            expanded_means = means.reshape(len(samples), *map(len, self.grid.starts))
            for axis, lengths in enumerate(self.grid.lengths, 1):
                expanded_means = expanded_means.repeat(lengths, axis)
            stds = np.sqrt(self.grid.sum_blocks(np.square(np.where(is_finite, values - expanded_means, 0))) / counts)
        return np.c_[means, stds, self.grid.select_values(samples, self.seed)]
