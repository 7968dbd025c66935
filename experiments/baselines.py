"""The usual ways to choose points. Each takes (pool, budget, labeled, seed) and returns new indices."""

from collections.abc import Sequence

import numpy as np

from lightning_wgants.ot import cost_matrix


def at_random(pool: np.ndarray, budget: int, labeled: Sequence[int] = (), seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).choice(np.setdiff1d(np.arange(len(pool)), labeled), budget, replace=False)


def _spread(pool: np.ndarray, budget: int, labeled: Sequence[int], seed: int, greedy: bool) -> np.ndarray:
    """Each next point is the farthest from those so far, or is drawn by its squared distance from them."""
    random = np.random.default_rng(seed)
    chosen = list(labeled) or [int(random.integers(len(pool)))]
    squares = cost_matrix(pool, pool[chosen], "sqeuclidean").min(1).astype(np.float64)
    while len(chosen) < len(labeled) + budget:
        chosen.append(int(squares.argmax() if greedy else random.choice(len(pool), p=squares / squares.sum())))
        squares = np.minimum(squares, np.square(pool - pool[chosen[-1]]).sum(1))
    return np.array(chosen[len(labeled) :])


def k_centre(pool: np.ndarray, budget: int, labeled: Sequence[int] = (), seed: int = 0) -> np.ndarray:
    return _spread(pool, budget, labeled, seed, greedy=True)


def k_means(pool: np.ndarray, budget: int, labeled: Sequence[int] = (), seed: int = 0) -> np.ndarray:
    """The points nearest to the k-means++ centres, with the labelled points as centres that never move."""
    centres = pool[[*labeled, *_spread(pool, budget, labeled, seed, greedy=False)]]
    for _ in range(30):
        homes = cost_matrix(pool, centres, "sqeuclidean").argmin(1)
        for k in np.unique(homes[homes >= len(labeled)]):
            centres[k] = pool[homes == k].mean(0)
    chosen = list(labeled)
    for distances in cost_matrix(centres[len(labeled) :], pool):
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return np.array(chosen[len(labeled) :])


def principal_components(images: np.ndarray, count: int = 50) -> np.ndarray:
    rows = images.reshape(len(images), -1) / np.float32(127.5)
    rows -= rows.mean(0)
    return rows @ np.linalg.eigh(rows.T @ rows)[1][:, -count:]
