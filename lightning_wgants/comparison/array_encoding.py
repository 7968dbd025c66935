"""Encode two arrays of rows or signals, whose samples have one shape, as rows for the test."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lightning_wgants.comparison.blocks import BlockSummary
from lightning_wgants.comparison.derived import derive_field
from lightning_wgants.comparison.large_integers import RANK_ASPECT, rank_if_rounded
from lightning_wgants.comparison.verdict import MAX_COLUMNS
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import Source

_MIN_SIGNAL_WIDTH = 512
_SAMPLE_STATISTICS = ("sample minimum", "sample maximum", "sample missing count")
"""A sentinel or a missing value can be at a different index in each sample of a signal."""


class EncodedArrays(NamedTuple):
    samples: list[np.ndarray]
    fields: list[Field]
    not_tested: dict[str, str]
    has_rounded_integers: bool


def encode_arrays(sources: Sequence[Source], indices: Sequence[np.ndarray], seed: int) -> EncodedArrays:
    """Encode the samples at `indices` of each source. Every value of a sample enters its row."""
    shape = sources[0].sample_shape
    width = math.prod(shape)
    fields = [Field(index, "number", "float64") for index in range(min(width, MAX_COLUMNS))]
    not_tested = {}
    summary = BlockSummary.from_shape(shape, MAX_COLUMNS // 2, seed) if width > MAX_COLUMNS else None
    if summary:
        fields = [derive_field(block, statistic) for block, statistic in summary.list_columns()]
        not_tested["(values)"] = f"single values: each sample's {width:,} enter as {len(fields):,} block statistics"
    is_signal = len(shape) > 1 or width >= _MIN_SIGNAL_WIDTH
    if is_signal:
        fields += [Field(name, "number", "float64") for name in _SAMPLE_STATISTICS]
    is_single_precision = any(source.data[np.zeros(1, int)].dtype == np.float32 for source in sources)

    def encode_batch(samples: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            samples = samples.astype(np.float32 if is_single_precision else np.float64, copy=False)
            flat = samples.reshape(len(samples), -1)
            parts = [summary.summarize(samples) if summary else flat]
            if is_signal:
                parts += [np.fmin.reduce(flat, 1), np.fmax.reduce(flat, 1), np.isnan(flat).sum(1)]
            return np.column_stack(parts).astype(samples.dtype, copy=False)

    batches: list[Iterable[np.ndarray]] = [source.parts(part) for source, part in zip(sources, indices, strict=True)]
    ranks = _rank_large_integers(sources, indices)
    if ranks is not None:
        batches = [[sample] for sample in np.split(ranks, [len(indices[0])])]
        fields = fields if summary else [derive_field(field.name, RANK_ASPECT) for field in fields]
    samples = [np.concatenate([encode_batch(batch) for batch in sample]) for sample in batches]
    return EncodedArrays(samples, fields, not_tested, ranks is not None)


def _rank_large_integers(sources: Sequence[Source], indices: Sequence[np.ndarray]) -> np.ndarray | None:
    """A source has an integer dtype only if it holds integers above 2**53."""
    if not all(source.data[np.zeros(1, int)].dtype.kind in "iu" for source in sources):
        return None
    a, b = (source.data[part] for source, part in zip(sources, indices, strict=True))
    integers = np.concatenate([a, b], dtype=a.dtype if a.dtype == b.dtype else object)
    return rank_if_rounded(integers)
