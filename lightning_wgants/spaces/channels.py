"""How one column of a table reaches the networks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lightning_wgants.spaces.bins import MOST_VALUES, Bins

MOST_LEVELS = 128
"""A category with more is laid out along a line, like a number."""
_LARGE_SPIKE = 0.2


@dataclass(frozen=True)
class Channels:
    """A column has a choice, a rank, or both.

    The choice is one-hot, among the bins that are `singled` out, then the rest, then the blank. The rank is
    a row's place among the rest, from 0 to 1.
    """

    bins: Bins
    has_levels: bool

    @cached_property
    def singled(self) -> np.ndarray:
        lows, highs, counts = self.bins.arrays
        if (lows == highs).all() and len(counts) <= (MOST_LEVELS if self.has_levels else MOST_VALUES):
            return np.arange(len(counts))
        return np.flatnonzero((lows == highs) & (counts >= _LARGE_SPIKE * counts.sum()))

    @cached_property
    def ranked(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.bins.counts)), self.singled)

    @cached_property
    def edges(self) -> np.ndarray:
        """The ranks at which the `ranked` bins meet."""
        counts = self.bins.arrays[2][self.ranked]
        return np.r_[0, counts.cumsum()] / max(counts.sum(), 1)

    @cached_property
    def shares(self) -> np.ndarray:
        """Of each option of the choice. Empty if the rank says it all."""
        counts = self.bins.arrays[2]
        options = np.r_[counts[self.singled], counts[self.ranked].sum(), self.bins.blanks]
        options = options[options > 0]
        return options[:0] if len(options) == 1 and len(self.ranked) else options / options.sum()

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's option, and its place among the `ranked` bins or else −1.

        What the training rows never had, such as a new level, gets an option by chance.
        """
        is_blank = np.isnan(values)
        options, places = np.full((2, len(values)), -1)
        if self.bins.counts:
            option_of, place_of = np.full(len(self.bins.counts), len(self.singled)), np.full(len(self.bins.counts), -1)
            option_of[self.singled], place_of[self.ranked] = np.arange(len(self.singled)), np.arange(len(self.ranked))
            found = self.bins.find(values)
            is_known = self.bins.arrays[0][found] == values if self.has_levels else ~is_blank
            options, places = np.where(is_known, option_of[found], -1), np.where(is_known, place_of[found], -1)
        if self.bins.blanks:
            options[is_blank] = len(self.shares) - 1
        if len(self.shares) and (unknown := options < 0).any():
            options[unknown] = np.random.default_rng(0).choice(len(self.shares), unknown.sum(), p=self.shares)
        return options, places

    def decode(self, options: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Either is ignored if the column has no such channel."""
        values = np.full(len(ranks), np.nan)
        if len(self.ranked):
            places = np.searchsorted(self.edges[1:-1], ranks, "right")
            shares = (ranks - self.edges[places]) / np.diff(self.edges)[places]
            values = self.bins.inside(self.ranked[places], shares)
        if len(self.shares):
            chosen = np.r_[self.bins.arrays[0][self.singled], np.nan, np.nan][options]
            values = np.where((options == len(self.singled)) & bool(len(self.ranked)), values, chosen)
        return values
