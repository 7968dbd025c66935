"""Tell how a data set differs from the one that a run began with, without keeping any of its samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lightning_wgants.datamodules.histograms import Histograms, compute_histograms, have_common_rows
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.readers.source import as_bytes

_PROFILED_VALUES, _PROFILED_FEATURES = 2**28, 8
_VALUE_BUCKETS = 64
_MIN_DISTINCT_VALUES = 32
"""A table's column with fewer is not profiled: the mean of a sparse column would disclose its one value."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SIMILARITY_LEVEL = 1e-4
_MAX_RESAVED_COUNT_CHANGE = 0.05


@dataclass(frozen=True)
class Fingerprint:
    """
    Attributes:
        checksum: The sum of the content keys.
        counts: Of samples, by their keys' last digits. Several share each count, so none can be told from it.
        moments: The means and the deviations of a few features. None for data too large to read for that.
        value_counts: For each of those features, the count of samples by a hash of its value. Empty for images.
        histograms: Counts of those features' values that rounding or rescaling does not change. Only tables have them.
    """

    checksum: int
    counts: list[int]
    moments: list[list[float]] | None
    value_counts: list[list[int]] = field(default_factory=list)
    histograms: list[Histograms] = field(default_factory=list)

    @classmethod
    def of(cls, parts: Sequence[Samples], buckets: int | None = None) -> "Fingerprint":
        keys = np.concatenate([part.content_keys for part in parts])
        buckets = buckets or int(np.clip(len(keys) // 4, 1, 256))
        counts = np.bincount((keys % buckets).astype(np.int64), minlength=buckets)
        features = _read_features(parts, keys)
        if features is None:
            return cls(int(keys.sum()), counts.tolist(), None)
        moments = [features.mean(0).tolist(), features.std(0).tolist()]
        if parts[0].source.holds_images:
            return cls(int(keys.sum()), counts.tolist(), moments)
        value_counts = [_count_values(column) for column in features.T]
        histograms = compute_histograms(features) if parts[0].source.is_table else []
        return cls(int(keys.sum()), counts.tolist(), moments, value_counts, histograms)

    def change_to(self, now: "Fingerprint") -> str | None:
        """`now` must have as many counts."""
        before, after = sum(self.counts), sum(now.counts)
        if (before, self.checksum) == (after, now.checksum):
            return None
        changes = zip(self.count_added_and_removed(now), ("added", "removed"), strict=True)
        listed = " and ".join(f"{count:,} {verb}" for count, verb in changes if count)
        return f"it had {before:,} samples and now has {after:,}, with at least {listed}"

    def count_added_and_removed(self, now: "Fingerprint") -> tuple[int, int]:
        """Return lower bounds on the samples added and removed, for data that has changed. An edit counts as both."""
        growth = sum(now.counts) - sum(self.counts)
        added_count = int(np.subtract(now.counts, self.counts).clip(min=0).sum()) or int(growth == 0)
        return added_count, added_count - growth

    def shares_a_feature_with(self, now: "Fingerprint") -> bool:
        """Whether some feature's value counts agree far better than those of two independent samples would."""
        from scipy.special import chdtr

        for pair in zip(self.value_counts, now.value_counts, strict=False):
            observed = np.array(pair)[:, np.any(pair, axis=0)]
            expected = np.outer(observed.sum(1), observed.sum(0)) / observed.sum()
            statistic = (np.square(observed - expected) / expected).sum()
            degrees_of_freedom = observed.shape[1] - 1
            if degrees_of_freedom >= _VALUE_BUCKETS / 4 and chdtr(degrees_of_freedom, statistic) < _SIMILARITY_LEVEL:
                return True
        return have_common_rows(self.histograms, now.histograms, _SIMILARITY_LEVEL)

    def is_resaved_as(self, now: "Fingerprint") -> bool:
        """Whether many keys differ, yet the means agree far better than those of two samples would.

        That is the same data rounded, recompressed or decoded differently, in which no sample can be recognised.
        A few samples may have been added or removed too.
        """
        count = sum(self.counts)
        differences = np.subtract(now.counts, self.counts)
        count_change = abs(int(differences.sum()))
        if count_change > _MAX_RESAVED_COUNT_CHANGE * count or differences.var() * len(differences) < count / 4:
            return False
        if self.moments is None or now.moments is None:
            return not count_change
        if len(self.moments[0]) != len(now.moments[0]):
            return False
        (mean, deviation), moved = np.array(self.moments), np.subtract(now.moments[0], self.moments[0])
        errors = moved / np.where(deviation > 0, deviation, 1 + np.abs(mean))
        tolerance = 0.2 / count**0.5 + 0.002 + 2 * count_change**0.5 / count
        return bool(np.sqrt(np.square(errors).mean()) < tolerance)


def _read_features(parts: Sequence[Samples], keys: np.ndarray) -> np.ndarray | None:
    """Return a few features of every sample, or None if the data is too large to read for that."""
    size = int(np.prod(parts[0].source.sample_shape))
    if size * len(keys) > _PROFILED_VALUES:
        return None
    features = np.unique(np.linspace(0, size, _PROFILED_FEATURES + 2)[1:-1].astype(int))
    values = []
    for part in parts:
        for batch in part.source.parts(part.members):
            chosen = batch.reshape(len(batch), -1)[:, features]
            values.append(as_bytes(chosen) if part.source.holds_images else np.nan_to_num(chosen))
    ordered = np.concatenate(values)[keys.argsort(kind="stable")].astype(np.float64)  # so that rounding repeats
    if parts[0].source.is_table:
        ordered[:, [len(np.unique(column)) < _MIN_DISTINCT_VALUES for column in ordered.T]] = 0
    return ordered


def _count_values(column: np.ndarray) -> list[int]:
    with np.errstate(over="ignore"):  # adding zero takes the sign off −0
        bits = (column.astype("<f4") + np.float32(0)).view("<u4").astype(np.uint64)
    buckets = bits * _HASH_MULTIPLIER // np.uint64(2**64 // _VALUE_BUCKETS)
    return np.bincount(buckets.astype(np.int64), minlength=_VALUE_BUCKETS).tolist()
