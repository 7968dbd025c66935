"""Prove that rows are ones that a run held out, after the data was edited.

An edited training row gets a new content key, which may fall in the held-out range. So a checkpoint stores a digest
of each five consecutive held-out keys. Only five unchanged rows reproduce one, and no single row can be looked up.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lightning_wgants.datamodules.split import among
from lightning_wgants.readers.entities import MIN_PEOPLE

_WINDOW_SIZE = MIN_PEOPLE
_DISCARDED_BITS = 16
"""A digest drops these low bits of its sum, so that four known keys do not determine the fifth exactly."""


@dataclass(frozen=True)
class HeldOutProof:
    """What a checkpoint stores to recognize its held-out rows in a changed table.

    Attributes:
        digests: One for each window of the sorted held-out keys.
        is_required: Whether the run has since trained on edited data, so that the `Split` alone proves nothing.
        block: The row count and the checksum of the table before rows were added to it, if any were.
    """

    digests: list[int]
    is_required: bool = False
    block: list[int] | None = None

    @classmethod
    def from_keys(cls, held_out_keys: np.ndarray) -> Self:
        digests = _digest_windows(np.unique(held_out_keys))
        # The windows are disjoint, since the difference of two overlapping sums would expose single keys.
        return cls(digests[::_WINDOW_SIZE].tolist())

    def verify(self, candidate_keys: np.ndarray) -> tuple[np.ndarray, Self]:
        """Return the candidates that were held out, and a required proof for only those."""
        keys = np.unique(candidate_keys)
        digests = _digest_windows(keys)
        starts = np.flatnonzero(among(digests, np.array(self.digests, np.uint64)))
        proven_keys = keys[(starts[:, None] + np.arange(_WINDOW_SIZE)).ravel()]
        return proven_keys, type(self)(digests[starts].tolist(), is_required=True)


def find_block(keys: np.ndarray, row_count: int, checksum: int) -> np.ndarray | None:
    """Return the keys of an earlier table among `keys`, which are in file order, or None if it is not intact.

    It is intact if the other rows form one block, or surround it.
    """
    if row_count > len(keys):
        return None
    wrapped_keys = np.concatenate([keys, keys[:row_count]])
    sums = np.concatenate([np.zeros(1, np.uint64), wrapped_keys]).cumsum()  # modulo 2**64, as the checksum
    starts = np.flatnonzero(sums[row_count:] - sums[:-row_count] == np.uint64(checksum))
    return wrapped_keys[starts[0] : starts[0] + row_count] if len(starts) else None


def _digest_windows(sorted_keys: np.ndarray) -> np.ndarray:
    if len(sorted_keys) < _WINDOW_SIZE:
        return np.zeros(0, np.uint64)
    return sliding_window_view(sorted_keys, _WINDOW_SIZE).sum(1) >> np.uint64(_DISCARDED_BITS)
