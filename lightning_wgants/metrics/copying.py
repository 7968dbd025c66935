"""How near rows come to the rows that were trained on."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lightning_wgants.ot import cost_matrix

NEAR = 0.05
"""A near copy is nearer to a training row than this share of them are to their own nearest neighbours."""
_PAIRS_AT_ONCE = 2**22
_MOST_PAIRS, _FEWEST, _MOST = 2 * 10**8, 500, 5000

_Points = tuple[np.ndarray, np.ndarray]  # standardised numbers, and levels


class Nearness:
    """Euclidean distances to the distinct training rows.

    Numbers are standardised, and a blank among them is the mean. A differing category counts 1, as does a
    blank beside a value.
    """

    def __init__(self, train: np.ndarray, has_levels: np.ndarray) -> None:
        whole = np.ascontiguousarray(np.where(np.isnan(train), np.inf, train + 0.0), np.float64)
        _, self.distinct, self.row_of, self.copies = np.unique(
            whole.view(f"V{whole[0].nbytes}")[:, 0], True, True, True
        )
        """Where each distinct row first is, which of them each row is, and how often each is."""
        numbers = np.ma.masked_invalid(whole[self.distinct][:, ~has_levels])
        self.has_levels, self.has_blanks = has_levels, np.isnan(train).any(0) & ~has_levels
        self.mean, deviation = numbers.mean(0).filled(0), numbers.std(0).filled(0)
        self.deviation = np.where(deviation > 1e-12 * np.abs(self.mean), deviation, np.inf)
        self._train = self._points(train[self.distinct])

    @property
    def affordable(self) -> int:
        """The number of rows that can be looked up in a second or two."""
        return int(np.clip(_MOST_PAIRS // len(self.distinct), _FEWEST, _MOST))

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Some distinct training rows, and their distances to their nearest neighbours."""
        some = np.random.default_rng(0).permutation(len(self.distinct))[: self.affordable]
        return some, np.sqrt(np.concatenate([block.min(1) for block in self._between(some)]))

    def fresh_distances(self) -> np.ndarray:
        """Those that new real rows would have, going by each training row's distance to the others."""
        some, gaps = self.gaps
        return np.repeat(np.where(self.copies[some] > 1, 0, gaps), self.copies[some])

    def distances(self, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(np.concatenate([block.min(1) for block in self._squares(self._points(rows))]))

    def share_near(self, distances: np.ndarray) -> float:
        return float((distances < np.quantile(self.gaps[1], NEAR)).mean())

    def neighbours(self, count: int) -> np.ndarray:
        """For each training row, where the `count` nearest other distinct rows are, nearest first."""
        found = []
        for block in self._between(np.arange(len(self.distinct))):
            nearest = np.sort(block.argpartition(count - 1)[:, :count])
            found.append(np.take_along_axis(nearest, np.take_along_axis(block, nearest, 1).argsort(kind="stable"), 1))
        return self.distinct.astype(np.int32)[np.concatenate(found)][self.row_of]

    def _points(self, rows: np.ndarray) -> _Points:
        numbers = np.nan_to_num((rows[:, ~self.has_levels] - self.mean) / self.deviation)
        levels = np.c_[np.nan_to_num(rows[:, self.has_levels], nan=-2), np.isnan(rows[:, self.has_blanks])]
        return np.c_[numbers, np.zeros(len(rows))].astype(np.float32), np.asfortranarray(levels, np.int32)

    def _between(self, some: np.ndarray) -> Iterator[np.ndarray]:
        done = 0
        for block in self._squares((self._train[0][some], self._train[1][some])):
            block[np.arange(len(block)), some[done : done + len(block)]] = np.inf
            done += len(block)
            yield block

    def _squares(self, points: _Points) -> Iterator[np.ndarray]:
        size = max(16, _PAIRS_AT_ONCE // len(self.distinct))
        for start in range(0, len(points[0]), size):
            numbers, levels = (part[start : start + size] for part in points)
            differing = np.zeros((len(numbers), len(self.distinct)), np.uint16)
            for ours, theirs in zip(levels.T, self._train[1].T, strict=True):
                differing += ours[:, None] != theirs
            yield cost_matrix(numbers, self._train[0], "sqeuclidean") + differing
