"""All that a checkpoint keeps of a column's values: a histogram in which each bin describes at least five people."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from lightning_wgants.readers.entities import MIN_PEOPLE, PeopleCounter

MOST_VALUES = 20
"""A column of numbers with no more is treated like a category."""
_MOST_BINS = 512
_MOST_PLACES = 12
_EXTREME_WEIGHTS = np.arange(MIN_PEOPLE, 0, -1)
"""The weights of the most extreme people's values in a column's bound."""
_MIN_EDGE_STEPS = 8
"""An edge is rounded by at most the bin's width divided by this, or by the spacing of its values."""


@dataclass(frozen=True)
class Bins:
    """In rising order. A bin whose ends are equal is a spike: a value that many rows share, or a level."""

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    counts: tuple[int, ...]
    blanks: int
    places: int | None = 0
    """Of decimals, if the values keep to some number of them."""
    step: int = 1
    """Of which all values are multiples, in units of the last place."""

    @classmethod
    def of_levels(cls, counts: np.ndarray, blanks: int) -> "Bins":
        places = np.flatnonzero(counts)
        return cls(tuple(places.tolist()), tuple(places.tolist()), tuple(counts[places].tolist()), blanks)

    @classmethod
    def of_numbers(cls, column: np.ndarray, people: PeopleCounter | None = None) -> "Bins":
        """Summarize `column`, whose rows `people` counts. By default each row is a person.

        Values between two point masses that too few people have for a bin are counted with the nearer point mass.
        If too few people have any value, the whole column is counted as missing.
        """
        order = column.argsort(kind="stable")[: np.count_nonzero(~np.isnan(column))]
        people = (people or PeopleCounter()).select_rows(order)
        if not people.has_min_people(0, len(order)):
            return cls((), (), (), len(column))
        values, counts = np.unique(column[order], return_counts=True)
        ranks = np.r_[0, counts.cumsum()]
        min_count = MIN_PEOPLE if len(values) <= MOST_VALUES else max(MIN_PEOPLE, len(order) / (4 * _MOST_BINS))
        point_masses = {
            index: int(counts[index])
            for index in np.flatnonzero(counts >= min_count).tolist()
            if people.has_min_people(ranks[index], ranks[index + 1])
        }
        bounds = _compute_bounds(column[order], values, people)
        is_represented = np.ones(len(values), bool)
        bins: list[tuple[float, float, int]] = []
        for before, after in pairwise([-1, *point_masses, len(values)]):
            if people.has_min_people(ranks[before + 1], ranks[after]):
                cuts = _find_cuts(ranks, before + 1, after, people)
                row_counts = np.diff(ranks[cuts]).tolist()
                bins += zip(*_compute_edges(values, cuts, bounds), row_counts, strict=True)
            elif after > before + 1:
                neighbors = [index for index in (before, after) if index in point_masses]
                nearest = min(neighbors, key=lambda index: abs(values[index] - values[before + 1]))
                point_masses[nearest] += int(ranks[after] - ranks[before + 1])
                is_represented[before + 1 : after] = False
        bins += [(float(values[index]), float(values[index]), count) for index, count in point_masses.items()]
        lows, highs, sums = zip(*sorted(bins), strict=True)
        # Beside zeros, the common divisor of all values would be the one rare value itself.
        return cls(lows, highs, sums, len(column) - len(order), *_grid(values[is_represented]))

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.array(self.lows, float), np.array(self.highs, float), np.array(self.counts, int)

    def find(self, values: np.ndarray) -> np.ndarray:
        """The nearest bin to each."""
        lows, highs, _ = self.arrays
        return np.searchsorted(highs[:-1] / 2 + lows[1:] / 2, values)

    def inside(self, bins: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The values that lie those shares of the way through those bins, rounded as the column's are."""
        lows, highs, _ = self.arrays
        values = lows[bins] + shares * (highs - lows)[bins]
        if self.places is None:
            return values
        scale = 10.0**self.places
        return (values * scale / self.step).round() * self.step / scale + 0.0  # the sum takes the sign off −0


def _find_cuts(ranks: np.ndarray, start: int, stop: int, people: PeopleCounter) -> list[int]:
    """Divide the distinct values from `start` to `stop` into bins, which are finest in the column's tails."""
    cuts = [start]
    total = ranks[-1]
    while first_rows := people.find_first_rows(range(ranks[cuts[-1]], ranks[stop])):
        rank = ranks[cuts[-1]]
        row_count = min(total / _MOST_BINS, min(rank, total - rank) / 4)
        cuts.append(min(int(np.searchsorted(ranks, max(rank + row_count, first_rows[-1] + 1))), stop))
    return [*cuts[:-1], stop]  # the last bin takes the remainder, which has too few people


def _compute_bounds(sorted_column: np.ndarray, values: np.ndarray, people: PeopleCounter) -> tuple[float, float]:
    """Return the column's lower and upper bound. `values` holds its distinct values.

    Each is a weighted mean over the five most extreme people, so an outlier is neither stored nor exceeded.
    """
    rows = range(len(sorted_column))
    low, high = (
        float(np.average(sorted_column[list(people.find_first_rows(direction) or ())], weights=_EXTREME_WEIGHTS))
        for direction in (rows, rows[::-1])
    )
    if len(values) > 4 * MIN_PEOPLE:  # a sentinel such as 9999 must not stretch a bin across the gap to it
        inner_low = values[MIN_PEOPLE - 1]
        inner_high = values[-MIN_PEOPLE]
        low = max(low, 2 * inner_low - inner_high)
        high = min(high, 2 * inner_high - inner_low)
    return low, high


def _compute_edges(values: np.ndarray, cuts: list[int], bounds: tuple[float, float]) -> tuple[list[float], list[float]]:
    """Return the lower and upper edges of the bins of the distinct `values` between consecutive `cuts`.

    An edge lies between two values, without reaching across a wide gap. It is then rounded to a power of two,
    because the exact edges of a bin would determine its first and last value.
    """
    starts = np.array(cuts[:-1])
    stops = np.array(cuts[1:])
    firsts = values[starts]
    lasts = values[stops - 1]
    spacings = (lasts - firsts) / np.maximum(stops - starts - 1, 1)
    lows = np.maximum(firsts / 2 + values[starts - 1] / 2, firsts - spacings)
    highs = np.minimum(lasts / 2 + values[stops % len(values)] / 2, lasts + spacings)
    if starts[0] == 0:
        lows[0] = np.clip(bounds[0], firsts[0], lasts[0])
    if stops[-1] == len(values):
        highs[-1] = np.clip(bounds[1], max(lows[-1], firsts[-1]), lasts[-1])
    is_interval = highs > lows
    widths = np.where(is_interval, highs - lows, 1)
    resolutions = np.exp2(np.floor(np.log2(widths / np.maximum(stops - starts, _MIN_EDGE_STEPS))))
    rounded_lows = np.where(is_interval, np.ceil(lows / resolutions) * resolutions, lows)
    rounded_highs = np.where(is_interval, np.floor(highs / resolutions) * resolutions, highs)
    # Rounding inwards would open a gap between two bins that share an edge.
    shared = np.flatnonzero((highs[:-1] == lows[1:]) & is_interval[:-1] & is_interval[1:])
    shared_resolutions = np.minimum(resolutions[shared], resolutions[shared + 1])
    rounded_highs[shared] = rounded_lows[shared + 1] = (highs[shared] / shared_resolutions).round() * shared_resolutions
    return rounded_lows.tolist(), rounded_highs.tolist()


def _grid(values: np.ndarray) -> tuple[int | None, int]:
    """The fewest places that hold all `values`, and their greatest common divisor there."""
    is_single = bool((values.astype(np.float32) == values).all())
    for places in range(_MOST_PLACES + 1):
        scaled = values * 10.0**places
        if np.abs(scaled).max() >= (2**22 if is_single and places else 2**53):
            break
        if (np.abs(scaled - scaled.round()) <= np.abs(scaled) * (2**-23 if is_single and places else 2**-50)).all():
            step = int(np.gcd.reduce(scaled.round().astype(np.int64)))
            return places, step if step and len(values) > 1 else 1
    return None, 1
