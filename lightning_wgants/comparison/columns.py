"""What each column says on its own, from its ranks or its levels. Nothing here depends on units."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lightning_wgants.comparison.pool import Pool

CUTS = np.array([0.004, 0.015, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.985, 0.996], np.float32)
ASPECTS = ("centre", "spread", "blanks", "commonest", "centre", *["cut"] * len(CUTS))
_PRIOR = np.log(np.r_[0.35, 0.1, 0.1, 0.05, 0.3, np.full(len(CUTS), 0.1 / len(CUTS))], dtype=np.float32)
_PLAINNESS = np.r_[2, 1.5, 2, 1.2, 2, np.ones(len(CUTS))]  # for choosing which aspect to report
BLANK, OTHER = -1, -2
"""The levels of blanks, and of all that are rarer than `RARE`."""
RARE, _MOST_LEVELS, _PLACED_LEVELS = 5, 500, 16
_VALUES_AT_ONCE = 2**19


class Columns(NamedTuple):
    evidence: np.ndarray
    """(contrasts, columns): about −log p, on one scale for all columns."""
    aspects: np.ndarray
    """What differs most between the true sides: a place in `ASPECTS`, or a category's level."""
    spreads: np.ndarray
    """(contrasts, columns): the z of each column's spread."""
    points: np.ndarray
    """The rows as coordinates: normal scores of the ranks, and indicators of levels and blanks."""
    owners: np.ndarray
    """The column behind each coordinate."""
    indicated: np.ndarray
    """The level that each coordinate indicates, or NaN for a number."""


def examine(pool: Pool, has_levels: np.ndarray, contrasts: np.ndarray) -> Columns:
    shares = pool.shares
    skews = compute_skews(pool, contrasts)
    evidence, spreads = np.zeros((2, len(contrasts), len(has_levels)), np.float32)
    aspects, points, owners, indicated = np.zeros(len(has_levels), int), [], [], []
    for part in _parts(np.flatnonzero(~has_levels), len(shares)):
        features = _rank_features(pool.rows[:, part], pool.observations)
        scores = compute_z_scores(features.reshape(len(shares), -1), pool, contrasts, skews)
        z, found = (x.reshape(len(x), len(ASPECTS), -1) for x in scores)
        evidence[:, part], spreads[:, part] = (found + _PRIOR[:, None]).max(1), z[:, 1]
        aspects[part] = (found[0] * _PLAINNESS[:, None]).argmax(0)
        has_blanks = features[:, 2].any(0)
        points += [standardised(features[:, 0], shares), features[:, 2, has_blanks] * np.float32(2**0.5)]
        owners += [part, part[has_blanks]]
        indicated += [np.full(len(part), np.nan), np.full(has_blanks.sum(), BLANK)]
    for k in np.flatnonzero(has_levels):
        levels, features = _level_features(pool.rows[:, k], pool.observations)
        z, found = compute_z_scores(features, pool, contrasts, skews)
        overall = _chi_square_evidence(z * z @ (1 - shares @ features), max(len(levels) - 1, 1))
        evidence[:, k] = np.maximum(found.max(1) - np.log(len(levels)), overall - np.log(2))
        aspects[k], placed = levels[found[0].argmax()], features[:, :_PLACED_LEVELS]
        points.append(placed / np.sqrt(max((shares @ placed) @ (1 - shares @ placed), 0.25)))
        owners.append(np.full(placed.shape[1], k))
        indicated.append(levels[:_PLACED_LEVELS])
    placed = np.concatenate(points, axis=1)
    return Columns(evidence, aspects, spreads, placed - shares @ placed, *map(np.concatenate, (owners, indicated)))


def compute_skews(pool: Pool, contrasts: np.ndarray) -> np.ndarray:
    """Return the third moment of each contrast, shape (contrasts, 1)."""
    return np.einsum("ij,ij,ij->i", contrasts, contrasts, contrasts / np.float32(pool.observations**2))[:, None]


def compute_z_scores(
    features: np.ndarray, pool: Pool, contrasts: np.ndarray, skews: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return z, and z²/2 reduced by Bernstein's bound for the long tail of a rare event in a small sample."""
    features = standardised(features, pool.shares)
    z = contrasts @ features
    skew_terms = z * skews * (pool.shares @ (features * features * features))
    return z, z * z / (2 + 2 / 3 * np.maximum(skew_terms, 0))


def standardised(features: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A constant column comes out as zeros."""
    features = features - features[0]
    features -= shares @ features
    features /= np.sqrt(shares @ (features * features)).clip(min=1e-12)
    return features


def _parts(columns: np.ndarray, rows: int) -> Iterator[np.ndarray]:
    step = max(1, _VALUES_AT_ONCE // max(rows, 1000))
    return (columns[start : start + step] for start in range(0, len(columns), step))


def mid_ranks(values: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the share of its column that lies below it plus half of its ties, and the count of those."""
    order = np.argsort(values.T, axis=1)
    ordered = np.take_along_axis(values.T, order, 1)
    weights = totals[order] * ~np.isnan(ordered)
    through, steps = weights.cumsum(1), ordered[:, 1:] != ordered[:, :-1]
    below = np.maximum.accumulate((through - weights) * np.pad(steps, ((0, 0), (1, 0))), axis=1)
    ends = np.where(np.pad(steps, ((0, 0), (0, 1))), through, through[:, -1:])
    up_to = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    ranks, ties = np.empty((2, *order.shape), np.float32)
    np.put_along_axis(ranks, order, (below + up_to) / (2 * through[:, -1:].clip(min=1)), 1)
    np.put_along_axis(ties, order, up_to - below, 1)
    return ranks.T, ties.T


def _rank_features(values: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(rows, aspects, columns). A blank takes the others' mean, so it counts in one aspect alone."""
    (ranks, ties), blank = mid_ranks(values, totals), np.isnan(values)
    features = np.empty((len(values), len(ASPECTS), values.shape[1]), np.float32)
    features[:, 0] = ndtri(np.where(blank, np.float32(0.5), ranks))
    features[:, 1] = features[:, 0] ** 2
    features[:, 2] = blank
    commonest = np.where(ties == ties.max(0), ranks, 2).min(0)
    features[:, 3] = (ranks == commonest) & (ties >= RARE)
    features[:, 4] = ranks
    features[:, 5:] = ranks[:, None] <= CUTS[:, None]
    for k in np.flatnonzero(blank.any(0)):
        known = totals * ~blank[:, k]
        features[blank[:, k], :, k] = known @ features[:, :, k] / max(known.sum(), 1)
        features[:, 2, k] = blank[:, k]
    return features


def _level_features(codes: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The levels from the commonest down, and their indicators. The rare ones share one."""
    levels, places = np.unique(np.nan_to_num(codes, nan=BLANK).astype(int), return_inverse=True)
    counts = np.bincount(places, totals)
    order = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    order = order[counts[order] >= RARE]
    features = places[:, None] == order
    if len(order) == len(levels):
        return levels[order], features.astype(np.float32)
    return np.r_[levels[order], OTHER], np.c_[features, ~features.any(1)].astype(np.float32)


def _chi_square_evidence(value: np.ndarray, freedom: int) -> np.ndarray:
    """z²/2 for the z that is as unlikely (Wilson and Hilferty)."""
    variance = 2 / (9 * freedom)
    return np.maximum(np.cbrt(value / freedom) - 1 + variance, 0) ** 2 / (2 * variance)
