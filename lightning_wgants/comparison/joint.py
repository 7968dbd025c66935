"""Statistics of whole rows. Each is built from the pooled points alone, so all shuffles share the work."""

from collections.abc import Iterator

import numpy as np

from lightning_wgants.comparison.columns import examine, standardised
from lightning_wgants.comparison.pool import Pool
from lightning_wgants.ot import cost_matrix, solve

_AXES, _LANDMARKS, _BLOCK, _MATCHINGS, _PAIRS, _PAIRED = 256, 300, 700, 5, 300, 1000


def statistics(
    pool: Pool, points: np.ndarray, contrasts: np.ndarray, random: np.random.Generator
) -> list[tuple[float, np.ndarray]]:
    """With their shares of the level: Hotelling's, the matchings', two kernels', and that of the outlying rows."""
    points, variances = principal(points, pool.shares, random)
    deviations = np.sqrt(variances + 0.02 * variances.mean() + 1e-12)
    white, near = points / deviations, np.square(bumps(points, pool.shares, contrasts, random))
    axes = np.c_[points[:, :3], np.square(white).sum(1)]
    return [
        (0.05, np.square(contrasts @ white).sum(1)),
        (0.05, matched(points / np.sqrt(deviations), contrasts)),
        (0.03, near[:, 0].sum(1)),
        (0.02, near[:, 1].max(1)),
        (0.04, examine(Pool(axes, pool.counts), np.zeros(axes.shape[1], bool), contrasts).evidence.max(1)),
    ]


def principal(points: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The points on their main axes, and the variance along each, with the largest first."""
    weighted = points * np.sqrt(shares)[:, None]
    if points.shape[1] > 2 * _AXES:  # a sketch of the span
        basis = np.linalg.qr(weighted.T @ random.standard_normal((len(points), _AXES), np.float32))[0]
        points, weighted = points @ basis, weighted @ basis
    variances, axes = np.linalg.eigh((weighted.T @ weighted).astype(float))
    return points @ axes[:, ::-1].astype(np.float32), variances[::-1].clip(min=0).astype(np.float32)


def matched(points: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """How far a point's partners in some exact matchings of the pool are on its own side."""
    total = np.zeros(len(contrasts))
    for block in _blocks(points, np.arange(len(points))):
        costs, own = cost_matrix(points[block], points[block]), np.arange(len(block))
        links, far = np.zeros_like(costs), 3 * costs.max() + 1
        np.fill_diagonal(costs, far)
        for _ in range(min(_MATCHINGS, len(block) // 4)):
            partners = solve(costs).columns
            costs[own, partners] = costs[partners, own] = far
            links[own, partners] = 1
        sides = contrasts[:, block]
        total += np.einsum("ij,ij->i", sides @ links, sides)
    return total


def _blocks(points: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """Halve a large pool along its widest axis, which keeps most neighbours together."""
    if len(members) <= _BLOCK:
        yield members
        return
    part = points[members]
    for half in np.array_split(members[part[:, part.var(0).argmax()].argsort(kind="stable")], 2):
        yield from _blocks(points, half)


def bumps(points: np.ndarray, shares: np.ndarray, contrasts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(contrasts, 2, landmarks): the z of a wide and of a narrow Gaussian kernel around some of the points."""
    landmarks = points[random.permutation(len(points))[:_LANDMARKS]]
    costs = cost_matrix(points, landmarks, "sqeuclidean")
    some = np.sort(costs[:: 1 + len(costs) // 2000], axis=0)
    near, middle = some[min(max(8, len(some) // 40), len(some) - 1)], some[len(some) // 2]
    wide = np.exp(-costs / (middle.mean() + 1e-12))
    narrow = np.exp(-np.maximum(costs - near, 0) / ((middle - near).clip(min=0) / 6 + 1e-12))
    return (contrasts @ standardised(np.c_[wide, narrow], shares)).reshape(len(contrasts), 2, -1)


def products(
    points: np.ndarray, owners: np.ndarray, shares: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The most dependent pairs of coordinates from different columns, (2, pairs), and the z of each one's link.

    The link is measured by the squared gap between the two, which shows the loosening of a tight one.
    """
    unit = standardised(points[:, :_PAIRED], shares)
    correlations = (unit * shares[:, None]).T @ unit
    squares = standardised(unit * unit, shares)
    ties = np.abs(correlations) + np.abs((squares * shares[:, None]).T @ squares)  # a reversal cancels in the first
    pairs = np.stack(np.nonzero(owners[:_PAIRED, None] < owners[:_PAIRED]))
    pairs = pairs[:, np.argsort(-ties[*pairs], kind="stable")[:_PAIRS]]
    first, second, r = unit[:, pairs[0]], unit[:, pairs[1]], correlations[*pairs]
    return pairs, contrasts @ standardised(first * second - r / 2 * (first * first + second * second), shares)
