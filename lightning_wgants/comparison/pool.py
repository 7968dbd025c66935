"""Pool two samples, and shuffle their sides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MOST_COPIES, _FEW_VALUES = 25, 50
MIN_SPIKE_COUNT = 6
_MAX_SPIKES = 3
_MIN_SPIKE_RATIO = 3
_MAX_UNIQUE_FRACTION = 0.85


@dataclass(frozen=True)
class Pool:
    """The distinct rows of both samples, in an order that owes nothing to their sides, places or units."""

    rows: np.ndarray
    counts: np.ndarray
    """(2, distinct): how often each side has each."""
    first_indices: np.ndarray | None = None
    """The index of each distinct row's first occurrence in the concatenated samples."""

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray) -> "Pool":
        rows = np.concatenate([a, b])
        if np.float32 in (a.dtype, b.dtype):  # or 0.1 would be two values
            with np.errstate(over="ignore"):
                rows = rows.astype(np.float32)
        keys = np.nan_to_num(rows, nan=np.inf)
        order = np.lexsort(keys.T[::-1])
        keys = keys[order]
        starts = np.flatnonzero(np.r_[True, (keys[1:] != keys[:-1]).any(1)])
        counts = np.add.reduceat(np.stack([order < len(a), order >= len(a)]), starts, axis=1, dtype=int)
        return cls(rows[order[starts]], counts, order[starts])

    @property
    def totals(self) -> np.ndarray:
        return self.counts.sum(0)

    @cached_property
    def observations(self) -> np.ndarray:
        """The totals, with copies counted once."""
        return np.where(self.are_copies, 1, self.totals)

    @cached_property
    def shares(self) -> np.ndarray:
        return (self.observations / self.observations.sum()).astype(np.float32)

    @cached_property
    def are_copies(self) -> np.ndarray:
        """For each row, whether its repeats are one observation that was copied, and not several that agree.

        They agree by chance if the other side has the row too, or has most of this side's rows, or if the side
        takes only a few values. A row that is repeated far more than the rest is a spike in the distribution.
        """
        found = np.zeros(len(self.rows), bool)
        if self._is_single_code_column():
            return found
        for own, other in (self.counts, self.counts[::-1]):
            alone = (own > 0) & (other == 0)
            if 2 * own[alone].sum() > own.sum() and not _is_discrete(self.rows[own > 0], own.sum()):
                found |= alone & (own <= min(max(_MOST_COPIES, 3 * np.median(own[alone])), own.sum() / 5))
        return found & ~find_spikes(self.totals)

    def _is_single_code_column(self) -> bool:
        """Whether one column alone varies, and holds integers or levels that repeat in both samples."""
        is_constant = ((self.rows == self.rows[0]) | (np.isnan(self.rows) & np.isnan(self.rows[0]))).all(0)
        if np.count_nonzero(~is_constant) != 1:
            return False
        values = np.nan_to_num(self.rows[:, ~is_constant])
        has_repeats = np.count_nonzero(self.counts, axis=1) < _MAX_UNIQUE_FRACTION * self.counts.sum(1)
        return bool(has_repeats.all() and (values == np.floor(values)).all())

    def contrasts(self, shuffles: int, random: np.random.Generator) -> np.ndarray:
        """(1 + shuffles, distinct): each row's share of the second side less that of the first.

        The true sides come first. Copies change sides together. Each contrast is scaled so that its product
        with a standardised column has variance 1, on whichever side the copies fall.
        """
        totals, units = self.totals, self.observations
        starts = np.cumsum(units) - units
        weights = np.repeat(totals / units, units).astype(np.float32)
        second = np.arange(units.sum()) - np.repeat(starts, units) < np.repeat(self.counts[1], units)
        sides = np.tile(second, (1 + shuffles, 1))
        random.permuted(sides[1:], axis=1, out=sides[1:])
        held = sides * weights
        mass, squares = held.sum(1), held @ weights
        rest, other_squares = weights.sum() - mass, weights @ weights - squares
        held = np.add.reduceat(held, starts, axis=1) if len(starts) < len(weights) else held
        held *= weights.sum()  # whole numbers, so that equal shares cancel exactly
        held -= np.outer(mass, totals.astype(np.float32))
        held /= np.sqrt(squares * rest**2 + other_squares * mass**2)[:, None]
        return held


def find_spikes(counts: np.ndarray) -> np.ndarray:
    """Return a mask of the few `counts`, if any, that are several times as large as all the others."""
    largest = np.sort(counts)[::-1][: _MAX_SPIKES + 1]
    is_boundary = (largest[:-1] >= MIN_SPIKE_COUNT) & (largest[:-1] >= _MIN_SPIKE_RATIO * largest[1:])
    return counts >= largest[:-1][is_boundary].min(initial=counts.max() + 1)


def _is_discrete(distinct: np.ndarray, count: int) -> bool:
    """Few rows, often repeated. Among several columns, one that tells them all apart shows that they were copied."""
    if len(distinct) > min(_FEW_VALUES, count / 4):
        return False
    return distinct.shape[1] == 1 or not (np.diff(np.sort(distinct, axis=0), axis=0) > 0).all(0).any()
