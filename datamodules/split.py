"""Which samples are held out, and the record of that which a checkpoint keeps. It works on content keys alone.

A sample is held out if its key is below a cut. So names, places and seeds play no part, and copies stay
together. The record is that cut, with no list of the training samples, since such a list would tell
anyone who has the checkpoint whether a given row was in the data.
"""

from dataclasses import dataclass

import numpy as np

MIN_HELD_OUT, MAX_HELD_OUT = 2, 10_000
_ALL, _TENTH = 2**64 - 1, 2**64 // 10
_COMMON_COPIES, _COMMON_SHARE = 10, 1 / 200


def among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin`, which on millions of keys is several times slower than one sort."""
    if not len(others) or not len(keys):
        return np.zeros(len(keys), bool)
    others = np.sort(others)
    return others[np.searchsorted(others, keys).clip(max=len(others) - 1)] == keys


def choose_held_out(keys: np.ndarray) -> np.ndarray:
    """A mask of about a tenth of the samples.

    A value that is common, as in a table of a few small integers, always trains: without it the
    data would be another distribution. If there are no others, the two rarest are held out, if they are rare.
    """
    values, counts = np.unique(keys, return_counts=True)
    is_common = (counts >= _COMMON_COPIES) & (counts > _COMMON_SHARE * len(keys))
    if len(values) < 2 * MIN_HELD_OUT:
        return np.zeros(len(keys), bool)
    if (~is_common).sum() < MIN_HELD_OUT:
        rarest = counts.argsort(kind="stable")[:MIN_HELD_OUT]
        return among(keys, values[rarest[counts[rarest] <= len(keys) / 20]])
    rare = values[~is_common]
    most = min(len(values) // 2, int(np.searchsorted(counts[~is_common].cumsum(), MAX_HELD_OUT, "right")))
    return among(keys, rare[: max(MIN_HELD_OUT, min(int((rare < _TENTH).sum()), most))])


@dataclass(frozen=True)
class Split:
    """Keys below `cut` are held out, except those in `trained`. So are those in `held`.

    The exceptions are few, unless the data came with a split of its own or the run began in format 1.
    """

    cut: int
    trained: list[int]
    held: list[int]
    by_content: bool
    """Whether samples are in the order of their keys, as opposed to the order of the data."""

    @classmethod
    def of(cls, train: np.ndarray, held_out: np.ndarray, by_content: bool, earlier: "Split | None" = None) -> "Split":
        """The record for these keys. What an `earlier` stage of the run may have trained on stays marked."""
        earlier = earlier or cls(_TENTH, [], [], by_content)
        cut = min(earlier.cut, _cut(train, held_out, by_content))
        trained = np.union1d(train[train < cut], _keys(earlier.trained))
        held = np.union1d(held_out[held_out >= cut], _keys(earlier.held))
        return cls(cut, trained[trained < cut].tolist(), held[~among(held, train)].tolist(), by_content)

    def holds_out(self, keys: np.ndarray) -> np.ndarray:
        """A mask of the samples that the run has certainly not trained on."""
        return ((keys < self.cut) & ~among(keys, _keys(self.trained))) | among(keys, _keys(self.held))

    def holds_out_of_other(self, keys: np.ndarray) -> np.ndarray:
        """Those of them that the limits and the rule on common values leave, in data that has changed."""
        return self.holds_out(keys) & (choose_held_out(keys) | among(keys, _keys(self.held)))


def _cut(train: np.ndarray, held_out: np.ndarray, by_content: bool) -> int:
    """A tenth of the range, or less where that would hold out too many. Any cut is safe, but brings exceptions."""
    if not by_content:
        return min(_TENTH, _ALL // len(train) * MAX_HELD_OUT)
    if len(held_out) <= MAX_HELD_OUT // 2:
        return _TENTH
    top = int(held_out[held_out < _TENTH].max(initial=0))
    above = int(train[train > top].min(initial=_ALL))
    return _TENTH if above >= _TENTH else (top + above + 1) // 2


def _keys(numbers: list[int]) -> np.ndarray:
    return np.array(numbers, np.uint64)
