"""Test the frequency of rare, conspicuous values: sentinels, infinities, point masses and missing values.

Ranks cannot tell 99,999,999 from the next largest value, so each such group of rows gets its own indicator.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from lightning_wgants.comparison.changes import format_value
from lightning_wgants.comparison.columns import compute_skews, compute_z_scores
from lightning_wgants.comparison.derived import DerivedField
from lightning_wgants.comparison.pool import MIN_SPIKE_COUNT, Pool, find_spikes
from lightning_wgants.comparison.targeted import Target, TargetedStatistic
from lightning_wgants.readers.fields import Field

_Group = Literal["invalid", "missing", "rare"]
"""Invalid values are probably errors, such as isolated outliers. Rare ones are common in valid data too."""
_WEIGHTS: dict[_Group, float] = {"invalid": 0.8, "missing": 0.3, "rare": 0.15}
_MAX_ONE_SIDED_PROBABILITY = 0.02
"""A group of rows is too small to test if it falls wholly in the smaller sample more often than this."""
_MAX_FRACTION = 0.1
"""Of the pooled rows. The column statistics detect a change in any larger group."""
_MIN_TAIL_COUNT = 30
"""In a small sample, the column statistics can miss up to this many rows among many columns."""
_MIN_COUNT = 4
_MIN_GAP_TO_RADIUS = 0.5
"""An outlier gap is at least this fraction of the distance from the median to where the gap begins."""
_MIN_GAP_TO_INNER_GAP = 2
_NEIGHBOR_COUNT = 10
_MIN_NEIGHBOR_RATIO = 4
_MAX_LEVELS = 10
"""In a category with more levels, a rare one is not conspicuous."""
_MAX_INDICATORS = 2000


class _Indicator(NamedTuple):
    what: str
    mask: np.ndarray
    group: _Group


def compute_rare_value_statistics(
    pool: Pool, fields: Sequence[Field], contrasts: np.ndarray
) -> list[TargetedStatistic]:
    """Return one statistic for each group of indicators that the pool has."""
    max_count = _compute_max_count(pool)
    smaller_fraction = pool.counts.sum(1).min() / pool.counts.sum()
    min_count = max(_MIN_COUNT, np.log(_MAX_ONE_SIDED_PROBABILITY) / np.log(smaller_fraction))
    indicators: dict[bytes, tuple[int, _Indicator]] = {}
    for index, indicator in _find_indicators(pool, fields):
        if min_count <= pool.observations @ indicator.mask <= max_count:
            indicators.setdefault(np.packbits(indicator.mask).tobytes(), (index, indicator))
    statistics = []
    for group, weight in _WEIGHTS.items():
        selected = [entry for entry in indicators.values() if entry[1].group == group][:_MAX_INDICATORS]
        if not selected:
            continue
        masks = np.column_stack([indicator.mask for _, indicator in selected]).astype(np.float32)
        fractions = pool.counts @ masks / pool.counts.sum(1, keepdims=True)
        targets = [
            Target(index, f"share {indicator.what}", a, b)
            for (index, indicator), (a, b) in zip(selected, fractions.T.tolist(), strict=True)
        ]
        _, evidence = compute_z_scores(masks, pool, contrasts, compute_skews(pool, contrasts))
        statistics.append(TargetedStatistic(weight, targets, evidence, has_priority=group == "invalid"))
    return statistics


def _compute_max_count(pool: Pool) -> float:
    return max(_compute_tail_count(pool.observations.sum()), 2 * MIN_SPIKE_COUNT)


def _compute_tail_count(row_count: float) -> float:
    return max(_MAX_FRACTION * row_count, min(_MIN_TAIL_COUNT, row_count / 4))


def _find_indicators(pool: Pool, fields: Sequence[Field]) -> Iterator[tuple[int, _Indicator]]:
    has_levels = np.array([bool(field.levels) for field in fields])
    for index in np.flatnonzero(has_levels | _find_candidate_columns(pool)).tolist():
        values = pool.rows[:, index]
        find = _find_level_indicators if has_levels[index] else _find_number_indicators
        for indicator in find(fields[index], values, pool.observations):
            yield index, indicator
        yield index, _Indicator("blank", np.isnan(values), "missing")
        yield index, _Indicator("filled", ~np.isnan(values), "missing")
    is_infinite = np.isinf(pool.rows)
    yield int(is_infinite.sum(0).argmax()), _Indicator("infinite in any column", is_infinite.any(1), "invalid")


def _find_candidate_columns(pool: Pool) -> np.ndarray:
    """Return a mask of the columns that have non-finite values, a rare tied value or a wide gap."""
    ordered = np.sort(np.repeat(pool.rows, pool.observations, axis=0).T, axis=1)
    is_candidate = ~np.isfinite(ordered[:, [0, -1]]).all(1)
    run_starts = np.flatnonzero(np.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 0)), constant_values=True))
    run_lengths = np.diff(run_starts, append=ordered.size)
    is_rare_run = (run_lengths >= MIN_SPIKE_COUNT) & (run_lengths <= _compute_max_count(pool))
    is_candidate[run_starts[is_rare_run] // ordered.shape[1]] = True
    tail_length = int(_compute_tail_count(ordered.shape[1])) + 1
    with np.errstate(invalid="ignore", over="ignore"):
        for tail in (ordered[:, -tail_length:], ordered[:, :tail_length][:, ::-1]):
            radii = np.abs(tail - ordered[:, [ordered.shape[1] // 2]])
            is_gap = np.diff(radii, axis=1) > _MIN_GAP_TO_RADIUS * radii[:, :-1]
            is_candidate |= is_gap[:, : -(_MIN_COUNT // 2 - 1)].any(1)
    return is_candidate


def _find_level_indicators(field: Field, codes: np.ndarray, observations: np.ndarray) -> Iterator[_Indicator]:
    is_derived = isinstance(field, DerivedField)
    if len(field.levels) > _MAX_LEVELS and not is_derived:
        return
    is_present = ~np.isnan(codes)
    counts = np.bincount(codes[is_present].astype(int), observations[is_present])
    group: _Group = "invalid" if is_derived and len(counts) <= _MAX_LEVELS else "rare"
    for code in np.flatnonzero(counts >= _MIN_COUNT):
        yield _Indicator(f"of {field.levels[code].strip()}", codes == code, group)


def _find_number_indicators(field: Field, values: np.ndarray, observations: np.ndarray) -> Iterator[_Indicator]:
    yield _Indicator("infinite", np.isinf(values), "invalid")
    is_finite = np.isfinite(values)
    distinct, indices = np.unique(values[is_finite], return_inverse=True)
    if len(distinct) < 2:
        return
    counts = np.bincount(indices, observations[is_finite])
    outliers = []
    for sign, relation in ((1, "at least"), (-1, "at most")):
        if (start := _find_outlier_start(sign * distinct[::sign].astype(float), counts[::sign])) is not None:
            threshold = distinct[::sign][start]
            outliers.append(is_finite & (sign * values >= sign * threshold))
            yield _Indicator(f"{relation} {format_value(field, threshold)}", outliers[-1], "invalid")
    if len(outliers) == 2:
        yield _Indicator("of outliers", outliers[0] | outliers[1], "invalid")
    for step in (1, -1):
        if group := _classify_extreme(distinct[::step].astype(float), counts[::step]):
            extreme = distinct[::step][0]
            yield _Indicator(f"at {format_value(field, extreme)}", values == extreme, group)
    for index in np.flatnonzero(find_spikes(counts)):
        yield _Indicator(f"at {format_value(field, distinct[index])}", values == distinct[index], "rare")


def _classify_extreme(distinct: np.ndarray, counts: np.ndarray) -> _Group | None:
    """Return the group of `distinct[0]` if it may be a sentinel near the valid range, such as a price of 0."""
    if counts[0] < MIN_SPIKE_COUNT:
        return None
    gaps = np.abs(np.diff(distinct[: _NEIGHBOR_COUNT + 2] / 2))
    if len(gaps) > _NEIGHBOR_COUNT and gaps[0] > gaps[1:].sum():
        return "invalid"
    return "rare" if _MIN_NEIGHBOR_RATIO * counts[0] <= counts[1] else None


def _find_outlier_start(ascending: np.ndarray, counts: np.ndarray) -> int | None:
    """Return the index of the first distinct value above the relatively widest gap in the upper tail, if any."""
    cumulative = counts.cumsum()
    total = cumulative[-1]
    low_index, median_index = np.searchsorted(cumulative, [_MAX_FRACTION * total, total / 2])
    halves = ascending / 2  # so that no difference overflows
    gaps = np.diff(halves)[low_index:]
    radii = (halves - halves[median_index])[low_index:-1]
    counts_above = (total - cumulative)[low_index:-1]
    inner_gaps = np.r_[0, np.maximum.accumulate(gaps)][:-1]
    is_gap = (counts_above <= _compute_tail_count(total)) & (counts_above >= _MIN_COUNT // 2) & (inner_gaps > 0)
    is_gap &= (gaps >= _MIN_GAP_TO_RADIUS * radii) & (gaps / _MIN_GAP_TO_INNER_GAP > inner_gaps)
    if not is_gap.any():
        return None
    indices = np.flatnonzero(is_gap)
    log_ratios = np.log(gaps[indices]) - np.log(np.maximum(radii, inner_gaps)[indices])
    is_large_group = counts_above[indices] >= _MIN_COUNT
    return int(low_index + 1 + indices[np.lexsort([log_ratios, is_large_group])[-1]])
