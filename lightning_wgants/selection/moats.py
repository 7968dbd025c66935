"""What whole centres add to the bound, where the data falls into clusters.

A set of clusters that holds a share p of the target and k of the K centres must pass |k/K − p| across the empty
space around it. So that moat's width is taken off the costs that cross it, and charged for that mass instead.
A relaxation could otherwise give each cluster its exact fraction of a centre.
"""

from dataclasses import dataclass

import numpy as np

from lightning_wgants.selection.cost_table import lower_by_group
from lightning_wgants.selection.start_cells import FEW_DIMENSIONS

_NEIGHBOURS, _MOST_CLUSTERS = 8, 40


@dataclass(frozen=True)
class Moats:
    candidates: np.ndarray
    target: np.ndarray
    """The cluster of each point."""
    inside: np.ndarray
    """(moats, clusters). Any two are nested or apart, and the inner ones come first."""
    widths: np.ndarray
    shares: np.ndarray
    """Of the target, inside each."""

    @classmethod
    def around(cls, candidates: np.ndarray, target: np.ndarray, centres: int) -> "Moats | None":
        """None, unless the points have few dimensions and several clusters."""
        if target.shape[1] > FEW_DIMENSIONS:
            return None
        from scipy.cluster.hierarchy import linkage
        from scipy.optimize import linprog

        points, places = np.unique(np.concatenate([candidates, target]), axis=0, return_inverse=True)
        clusters = _clusters(points, np.bincount(places.ravel()[len(candidates) :], minlength=len(points)).clip(1))
        count, (theirs, own) = clusters.max() + 1, np.split(clusters[places.ravel()], [len(candidates)])
        if count < 2:
            return None
        gaps, sets = _gaps(points, clusters), list(np.eye(count, dtype=bool))
        for a, b in linkage(gaps, "single")[:-1, :2].astype(int):
            sets.append(sets[a] | sets[b])
        inside, (a, b) = np.array(sets), np.triu_indices(count, 1)
        shares, crossed = inside @ np.bincount(own, minlength=count) / len(own), (inside[:, a] != inside[:, b]).T * 1.0
        widths = linprog(-np.abs(shares * centres - np.round(shares * centres)), crossed, gaps).x.clip(0)
        widths /= max((crossed @ widths / gaps).max(), 1) * (1 + 1e-3)  # the programme has a tolerance
        return cls(theirs, own, inside[widths > 0], widths[widths > 0], shares[widths > 0]) if widths.any() else None

    def drain(self, table: np.ndarray, rows: np.ndarray) -> None:
        """Take the widths off the costs of the candidates `rows`, in place."""
        crossed = self.inside[:, :, None] != self.inside[:, None]
        lower_by_group(table, self.candidates[rows], self.target, np.tensordot(self.widths, crossed, 1))

    def charge(self, gains: np.ndarray, rows: np.ndarray, fixed: int, centres: int) -> tuple[np.ndarray, float]:
        """The gains of the free `rows`, and a constant, whose least sum is that of any choice with its moats' charges.

        A charge is convex in the count inside, so its k-th step goes to the k-th best candidate there.
        """
        gains, total = gains[fixed:].copy(), 0.0
        for held, width, share in zip(self.inside[:, self.candidates[rows]], self.widths, self.shares, strict=True):
            members = np.flatnonzero(held[fixed:])
            counts = held[:fixed].sum() + np.arange(len(members) + 1)
            charges = len(self.target) * width * np.abs(counts / centres - share)
            gains[members[gains[members].argsort()]] += np.diff(charges)
            total += charges[0]
        return gains, total


def _clusters(points: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """The components of a graph of neighbours. Of very many, the small ones count as one.

    Repeats count as neighbours, so rounded values link only to those next to them.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    n, k = len(points), min(_NEIGHBOURS, len(points) - 1)
    if n == 1 or (n <= _MOST_CLUSTERS and repeats.mean() >= 2):  # moats around single points would weaken the bound
        return np.arange(n)
    distances, near = KDTree(points).query(points, k + 1, eps=0.5)
    rows, ranks = np.nonzero((repeats[near].cumsum(1) - repeats[near] <= k) | (distances <= 2 * distances[:, 1:2]))
    graph = csr_array((np.ones(len(rows)), (rows, near[rows, ranks])), shape=(n, n))
    found = connected_components(graph, directed=False)[1]
    return np.minimum((-np.bincount(found)).argsort(kind="stable").argsort()[found], _MOST_CLUSTERS - 1)


def _gaps(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """At most the least distance between each two clusters, in the order of `np.triu_indices`."""
    from scipy.spatial import KDTree

    parts, gaps = [points[clusters == k] for k in range(clusters.max() + 1)], []
    for k, part in enumerate(parts):
        tree = KDTree(part)
        gaps += [tree.query(other, eps=0.02)[0].min() / 1.02 for other in parts[k + 1 :]]
    return np.array(gaps)
