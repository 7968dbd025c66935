"""Test whether the samples share the values of a high-cardinality column, such as postcodes.

Each value is too rare for its own indicator, so Pearson's χ² sums over all of them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from lightning_wgants.comparison.pool import Pool
from lightning_wgants.comparison.targeted import Target, TargetedStatistic
from lightning_wgants.readers.fields import Field

MIN_COUNT_PER_VALUE = 1.12
"""χ² must exceed its mean by this factor. Copying a tenth of the rows multiplies it by up to 1 / 0.9."""
_WEIGHT = 0.15
_MIN_DISTINCT_COUNT = 50
_MIN_Z = 3
"""Below this the statistic is zero, so it costs the other statistics almost no power."""
_MAX_COLUMNS = 100


def compute_overlap_statistics(pool: Pool, fields: Sequence[Field], contrasts: np.ndarray) -> list[TargetedStatistic]:
    """Return one statistic over the categorical and integer columns with many repeated values, if there are any."""
    is_coded = ~(pool.rows != np.floor(pool.rows)).any(0, where=~np.isnan(pool.rows))
    targets: list[Target] = []
    evidence = []
    transposed = None
    for index in np.flatnonzero(is_coded).tolist():
        if fields[index].kind == "date" or len(targets) == _MAX_COLUMNS:
            continue
        rows = np.flatnonzero(~np.isnan(pool.rows[:, index]))
        distinct, codes = np.unique(pool.rows[rows, index], return_inverse=True)
        if not _MIN_DISTINCT_COUNT <= len(distinct) < pool.observations[rows].sum() / MIN_COUNT_PER_VALUE:
            continue
        transposed = np.ascontiguousarray(contrasts.T) if transposed is None else transposed
        scales = np.bincount(codes, pool.shares[rows]).astype(np.float32) ** -0.5
        z = csr_array((scales[codes], (codes, rows)), shape=(len(distinct), len(pool.rows))) @ transposed
        chi_square = np.einsum("ij,ij->j", z, z).astype(float)
        excess = (chi_square - MIN_COUNT_PER_VALUE * chi_square.mean()) / _compute_robust_std(chi_square)
        evidence.append(np.maximum(excess - _MIN_Z, 0))
        counts = np.stack([np.bincount(codes, sample_counts[rows]) for sample_counts in pool.counts])
        a, b = (counts * (counts[::-1] == 0)).sum(1) / pool.counts.sum(1)
        targets.append(Target(index, "share of values absent from the other sample", float(a), float(b)))
    return [TargetedStatistic(_WEIGHT, targets, np.column_stack(evidence))] if targets else []


def _compute_robust_std(values: np.ndarray) -> float:
    """The true labels' value, however extreme, barely affects it. The floor absorbs float32 rounding."""
    low, high = np.quantile(values, [0.16, 0.84])
    return float(max((high - low) / 2, 1e-4 * high, 1e-6))
