"""A starting choice for few dimensions: one point from each of a set of cells of equal mass."""

from collections.abc import Iterator

import numpy as np

FEW_DIMENSIONS = 8


def _medians(target: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Cut across the widest axis, in proportion to the cells that each side gets."""
    if count == 1 or len(target) == 1:
        yield from [np.median(target, axis=0)] * count
        return
    left = count // 2
    cut = min(max(round(len(target) * left / count), 1), len(target) - 1)
    order = target[:, target.var(axis=0).argmax()].argsort(kind="stable")
    yield from _medians(target[order[:cut]], left)
    yield from _medians(target[order[cut:]], count - left)


def equal_cells(points: np.ndarray, target: np.ndarray, fixed: int, budget: int) -> np.ndarray:
    """The first `fixed` rows of `points`, and the nearest free row to the median of each cell."""
    chosen = list(range(fixed))
    for median in _medians(target, budget):
        distances = np.square(points - median).sum(axis=1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return np.array(chosen)
