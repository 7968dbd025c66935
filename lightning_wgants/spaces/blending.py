"""Rows that are like a training row and its neighbours, but are none of them."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lightning_wgants.spaces.measurements import Rows
from lightning_wgants.spaces.table import Table

STRONGEST = 1.5
_PICKS = 8
_FEWEST_MADE = 256
_CORRELATION_LOST, _MOST_LINKED = 0.04, 500


class Blender:
    """The strength brings in four changes, from the least harmful to the most.

    1. Numbers take on the variation among the row's neighbours.
    2. Some categories become a neighbour's.
    3. From 0.5, numbers take on the variation among all rows. At 1 they are Gaussian.
    4. Beyond 1, with many columns, some of that variation ignores their links, and it widens. There a sample
       that is only a little too central is near every row.

    Until then the numbers keep their means and variances.
    """

    def __init__(self, space: Rows | Table, encoded: Tensor, neighbours: np.ndarray) -> None:
        self.space, self.encoded = space, encoded
        self.width = len(space.ranked) if isinstance(space, Table) else space.size
        numbers = self._numbers(np.arange(len(encoded)), None)
        self.is_known, self.numbers = np.isfinite(numbers), np.nan_to_num(numbers)
        self.choices = encoded[:, self.width :].numpy()
        self.twins = _twins(self.choices)
        self.circles = np.c_[np.arange(len(encoded)), neighbours]
        totals, sizes = (sum(x[k].astype(np.float32) for k in self.circles.T) for x in (self.numbers, self.is_known))
        self.centres = totals / np.maximum(sizes, 1)

    def __call__(self, count: int, strength: float, random: np.random.Generator) -> Tensor:
        """Encoded blends of `count` random rows."""
        size, total = max(count, _FEWEST_MADE), len(self.encoded)
        rows = random.permutation(max(size, total))[:size] % total
        made = own = self._numbers(rows, random)
        made = self._redrawn(
            made, self.centres[rows], self._near(rows, _PICKS, random), min(1.5 * strength, 0.9), random
        )
        if strength > 0.5:
            anyone, loose = random.integers(total, size=(size, _PICKS)), 2 * (strength - 1) * self.loosest
            made = self._redrawn(made, _moments(own)[0], anyone, min(2 * strength - 1, 1), random)
            if loose > 0:
                mean, deviation = _moments(made)
                made = (1 - loose) ** 0.5 * (made - mean) + loose**0.5 * deviation * random.standard_normal(made.shape)
        (mean, deviation), (made_mean, made_deviation) = _moments(own), _moments(made)
        widening = 1 + 0.8 * max(strength - 1, 0) * min(self.width / 100, 1) ** 2
        made = (mean + (made - made_mean) * widening * deviation / np.maximum(made_deviation, 1e-30))[:count]
        if not isinstance(self.space, Table):
            return torch.from_numpy(made).to(self.encoded.dtype)
        is_swapped = random.random((size, len(self.twins))) < 0.4 * strength**2
        givers = np.where(is_swapped, self._near(rows, len(self.twins), random), rows[:, None])[:count, self.twins]
        choices = self.choices[givers, np.arange(len(self.twins))]
        return torch.from_numpy(np.c_[self.space.codes_of(made), choices].astype(np.int32))

    @cached_property
    def loosest(self) -> float:
        """The largest share of the variance that may ignore the links, which lowers every correlation by as much."""
        mean, deviation = _moments(self.numbers)
        scores = ((self.numbers - mean) / np.maximum(deviation, 1e-30))[:, :_MOST_LINKED]
        typical = np.abs(np.triu(scores.T @ scores, 1)).sum() / len(scores) / max(math.comb(scores.shape[1], 2), 1)
        return min(1, 2 * self.width / len(scores), _CORRELATION_LOST / max(typical, 1e-9))

    def _numbers(self, rows: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """With NaN where a row has none. Without `random`, a table's are from the middles of their bins."""
        numbers = self.encoded.numpy()[rows, : self.width]
        if isinstance(self.space, Table):
            numbers = self.space.scores_of(numbers, random.random(numbers.shape) if random else np.array(0.5))
        return numbers.astype(np.float32)

    def _near(self, rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        return self.circles[rows[:, None], random.integers(self.circles.shape[1], size=(len(rows), count))]

    def _redrawn(
        self, numbers: np.ndarray, centres: np.ndarray, picks: np.ndarray, share: float, random: np.random.Generator
    ) -> np.ndarray:
        """Replace a `share` of each row's deviation from its centre by a random mix of its `picks`'."""
        weights = random.choice(np.array([-1, 1], np.float32) / _PICKS**0.5, picks.T.shape)[:, :, None]
        noise = sum(w * (self.numbers[k] - centres) * self.is_known[k] for w, k in zip(weights, picks.T, strict=True))
        return centres + (1 - share**2) ** 0.5 * (numbers - centres) + share * noise


def _twins(choices: np.ndarray) -> np.ndarray:
    """For each choice, the first that says the same in other words. They are swapped together."""
    first: dict[bytes, int] = {}
    found = []
    for k, column in enumerate(choices.T):
        _, starts, places = np.unique(column, return_index=True, return_inverse=True)
        found.append(first.setdefault(starts[places].tobytes(), k))
    return np.array(found, int)


def _moments(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.maximum(np.isfinite(numbers).sum(0, dtype=np.float32), 1)
    mean = np.nansum(numbers, 0) / counts
    return mean, np.sqrt(np.nansum(np.square(numbers - mean), 0) / counts)
