"""Test whether two samples differ in their duplicate rate, 1 − distinct count / count.

The permutation test counts exact copies as one observation, so it cannot detect this change. Two explanations
must both be rejected: independent draws from one discrete distribution, whose duplicate rate grows with the
sample size, and one copying process applied to both samples.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr

from lightning_wgants.comparison.changes import Change
from lightning_wgants.comparison.combining import adjust_auxiliary_p_value

DUPLICATE_TOLERANCE = 0.15
"""Duplicate rates that differ by at most this are equivalent."""


def compare_duplicate_rates(counts: np.ndarray, test_count: int = 1) -> Change | None:
    """`counts`, shape (2, distinct values), holds each sample's count of each value.

    Returns None if the rates are within `DUPLICATE_TOLERANCE`. The p-value is adjusted for `test_count` tests.
    """
    if not counts.any(1).all():
        return None
    rate_a, rate_b = map(compute_duplicate_rate, counts)
    gap = abs(rate_b - rate_a)
    if gap <= DUPLICATE_TOLERANCE:
        return None
    expected_difference, std = _compute_null_moments(counts)
    excess = min(gap, np.sign(rate_b - rate_a) * (rate_b - rate_a - expected_difference))
    if excess <= DUPLICATE_TOLERANCE:
        return None
    continuity_correction = 1 / counts.sum(1).min()
    z = min((excess - DUPLICATE_TOLERANCE - continuity_correction) / std, _compute_rank_sum_z(counts))
    p_value = adjust_auxiliary_p_value(2 * float(ndtr(-z)), test_count)
    return Change("share of duplicates", rate_a, rate_b, gap, p_value)


def compare_column_duplicates(keys: Mapping[str | int, Sequence[np.ndarray]]) -> dict[str | int, Change]:
    """`keys` maps a column name to both samples' values in it. NaN is missing, and is no duplicate."""
    changes = {name: compare_duplicate_rates(count_keys(*pair), len(keys)) for name, pair in keys.items()}
    return {name: change for name, change in changes.items() if change}


def count_keys(keys_a: np.ndarray, keys_b: np.ndarray) -> np.ndarray:
    """Return each sample's count of each distinct key other than NaN, shape (2, distinct keys)."""
    distinct, indices = np.unique(np.concatenate([keys_a, keys_b]), return_inverse=True)
    counts = np.stack([np.bincount(part, minlength=len(distinct)) for part in np.split(indices, [len(keys_a)])])
    return counts[:, ~np.isnan(distinct)]


def compute_duplicate_rate(counts: np.ndarray) -> float:
    return float(1 - np.count_nonzero(counts) / counts.sum())


def _compute_null_moments(counts: np.ndarray) -> tuple[float, float]:
    """Return the mean and the std of rate b − rate a when the rows are assigned to the samples at random.

    Each row goes to a with probability `fraction_a`, and the variance is conditioned on the size of a.
    """
    size_a, size_b = counts.sum(1).astype(float)
    totals = counts.sum(0)
    fraction_a = size_a / (size_a + size_b)
    fraction_b = 1 - fraction_a
    only_in_a = fraction_a**totals
    only_in_b = fraction_b**totals
    mean = ((1 - only_in_b) / size_a - (1 - only_in_a) / size_b).sum()
    variances = only_in_b * (1 - only_in_b) / size_a**2 + only_in_a * (1 - only_in_a) / size_b**2
    variances += 2 * only_in_a * only_in_b / (size_a * size_b)
    size_covariance = totals @ (fraction_a * only_in_b / size_a + fraction_b * only_in_a / size_b)
    size_variance = totals.sum() * fraction_a * fraction_b
    variance = variances.sum() - size_covariance**2 / size_variance
    return float(mean), float(np.sqrt(max(variance, 1 / min(size_a, size_b) ** 2)))


def _compute_rank_sum_z(counts: np.ndarray) -> float:
    """Return |z| of Wilcoxon's rank-sum test between the two samples' numbers of copies per distinct value."""
    histograms = count_keys(counts[0][counts[0] > 0], counts[1][counts[1] > 0])
    ties = histograms.sum(0)
    size_a, size_b = histograms.sum(1).astype(float)
    total = size_a + size_b
    centered_ranks = ties.cumsum() - ties / 2 - total / 2
    variance = size_a * size_b / (total * (total - 1)) * (ties @ centered_ranks**2)
    return float(abs(histograms[0] @ centered_ranks) / np.sqrt(variance)) if variance else 0.0
