"""Test every pixel for a local change that thumbnails and features miss, such as a stuck pixel or a watermark."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lightning_wgants.comparison.blocks import BlockGrid
from lightning_wgants.comparison.changes import Change, compute_gap
from lightning_wgants.comparison.columns import compute_skews, compute_z_scores
from lightning_wgants.comparison.combining import p_value
from lightning_wgants.comparison.pool import Pool
from lightning_wgants.readers.fields import Field

MAX_SCANNED_VALUES = 4 * 64 * 64
"""Larger images are averaged over blocks."""
_WEIGHT = 0.05
_COLUMNS_PER_CHUNK = 1024


class PixelStatistic(NamedTuple):
    weight: float
    evidence: np.ndarray
    """For each contrast, that of the most changed pixel."""
    name: str
    change: Change


@dataclass(frozen=True)
class PixelScan:
    grid: BlockGrid
    values: np.ndarray
    """The block means of both samples' images, concatenated."""

    @classmethod
    def from_batches(cls, shape: tuple[int, ...], batches: Iterable[np.ndarray]) -> "PixelScan":
        """`batches` holds NCHW images of that `shape` in [−1, 1]: those of a, and then those of b."""
        grid = BlockGrid.from_shape(shape, MAX_SCANNED_VALUES)
        block_sizes = grid.sum_blocks(np.ones((1, *shape), np.float32))
        return cls(grid, np.concatenate([grid.sum_blocks(images) / block_sizes for images in batches]))

    def compute_statistic(self, pool: Pool, contrasts: np.ndarray) -> PixelStatistic:
        skews = compute_skews(pool, contrasts)
        maxima = np.zeros(len(contrasts), np.float32)
        observed = []
        for start in range(0, self.values.shape[1], _COLUMNS_PER_CHUNK):
            chunk = self.values[pool.first_indices, start : start + _COLUMNS_PER_CHUNK]
            _, evidence = compute_z_scores(chunk, pool, contrasts, skews)
            maxima = np.maximum(maxima, evidence.max(1))
            observed.append(evidence[0].copy())
        index = int(np.concatenate(observed).argmax())
        name = f"pixel {self.grid.format_block(index)}"
        values = self.values[pool.first_indices, index]
        a, b = (pool.counts @ values / pool.counts.sum(1)).tolist()
        gap = compute_gap(Field(name, "number", "float32"), values, pool.counts)
        return PixelStatistic(_WEIGHT, maxima, name, Change("mean", a, b, gap, p_value(maxima.round(4))))
