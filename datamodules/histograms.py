"""Recognize rows whose every column was rounded or rescaled, from counts that describe no single row."""

from collections.abc import Sequence

import numpy as np

from lightning_wgants.readers.entities import MIN_PEOPLE

type Histograms = dict[str, list[int]]
"""Bucket counts by feature and unit. A value's bucket is its number of units, modulo `_BUCKET_COUNT`."""

_BUCKET_COUNT = 32
_UNITS_PER_STD = 8
_MAX_DECIMAL_UNIT = 1 / 3
"""The coarser decimal unit is the largest power of ten below this many standard deviations."""
_MIN_DEGREES_OF_FREEDOM = 16


def compute_histograms(features: np.ndarray) -> list[Histograms]:
    """Return three groups of histograms of `features`, shape (rows, features).

    The first is of standardized values, which a change of unit preserves. The other two are of values rounded to a
    power of ten, which rounding preserves.
    """
    standardized: Histograms = {}
    coarse: Histograms = {}
    fine: Histograms = {}
    for index, column in enumerate(features.T):
        std = column.std()
        if not 0 < std < np.inf:
            continue
        standardized[f"{index}/std"] = _count_buckets((column - column.mean()) / std * _UNITS_PER_STD)
        exponent = int(np.floor(np.log10(std * _MAX_DECIMAL_UNIT)))
        coarse[f"{index}/1e{exponent}"] = _count_buckets(column / 10.0**exponent)
        fine[f"{index}/1e{exponent - 1}"] = _count_buckets(column / 10.0 ** (exponent - 1))
    return [standardized, coarse, fine]


def have_common_rows(before: Sequence[Histograms], now: Sequence[Histograms], significance_level: float) -> bool:
    """Whether a group of histograms agrees far better than those of two independent samples would."""
    from scipy.special import chdtr

    current_counts = {name: counts for group in now for name, counts in group.items()}
    for group in before:
        statistic = 0.0
        degrees_of_freedom = 0
        for name in group.keys() & current_counts.keys():
            observed = np.array([group[name], current_counts[name]])
            # Omitting buckets with a suppressed count would bias a small table towards agreement.
            observed = observed[:, observed.any(0)]
            if not observed.any(1).all():
                continue
            expected = np.outer(observed.sum(1), observed.sum(0)) / observed.sum()
            statistic += (np.square(observed - expected) / expected).sum()
            degrees_of_freedom += observed.shape[1] - 1
        if degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM and chdtr(degrees_of_freedom, statistic) < significance_level:
            return True
    return False


def _count_buckets(unit_counts: np.ndarray) -> list[int]:
    """Return the number of values in each bucket, or 0 for a bucket with fewer than `MIN_PEOPLE`."""
    counts = np.bincount((unit_counts.round() % _BUCKET_COUNT).astype(int), minlength=_BUCKET_COUNT)
    return np.where(counts >= MIN_PEOPLE, counts, 0).tolist()
