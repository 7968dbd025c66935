"""Costs from candidates to the target, in 16 bits each.

A code is a float32 below 2 cut to 5 bits of exponent and 11 of mantissa. Cutting rounds down, so a
lower bound on the coded problem holds for the true one.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit

from lightning_wgants.ot.pairwise import pairwise_sums
from lightning_wgants.ot.threads import split
from lightning_wgants.progress import track

_DROPPED, _OFFSET = 12, 96 << 23
_BLOCK = 2**23


@njit(inline="always")
def decoded(code: int) -> Any:
    return np.uint32((np.uint32(code) << _DROPPED) + _OFFSET).view(np.float32)


def decoded_all(codes: np.ndarray) -> np.ndarray:
    return ((codes.astype(np.uint32) << _DROPPED) + _OFFSET).view(np.float32)


@njit(inline="always")
def _code(cost: float) -> Any:
    bits: Any = np.int32(np.float32(cost).view(np.int32) - _OFFSET)
    return max(bits, 0) >> _DROPPED


@njit(cache=True, nogil=True)
def lower_by_group(table: np.ndarray, rows: np.ndarray, columns: np.ndarray, amounts: np.ndarray) -> None:
    """Take `amounts[rows[i], columns[j]]` off each cost."""
    for i in range(len(table)):
        for j in range(len(columns)):
            table[i, j] = _code(max(decoded(table[i, j]) - amounts[rows[i], columns[j]], 0.0))


@njit(cache=True, nogil=True, fastmath=True)
def _encode(squares: np.ndarray, codes: np.ndarray) -> None:
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            codes[i, j] = _code(np.sqrt(squares[i, j]))


@njit(cache=True, nogil=True)
def fill_columns(costs: np.ndarray, slots: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    """Decode rows of the table into columns of the (N, K) `costs`."""
    for start in range(0, len(costs), 64):
        for k in range(len(slots)):
            for i in range(start, min(start + 64, len(costs))):
                costs[i, slots[k]] = decoded(table[rows[k], i])


def cost_blocks(candidates: np.ndarray, target: np.ndarray, stage: str) -> Iterator[np.ndarray]:
    """The table for float32 points within a ball of diameter 1, some rows at a time."""
    size = max(256, _BLOCK // len(target))
    for start in track(range(0, len(candidates), size), stage):
        yield _coded(pairwise_sums(candidates[start : start + size], target, squared=True))


def fill_table(table: np.ndarray, candidates: np.ndarray, target: np.ndarray, stage: str) -> None:
    start = 0
    for block in cost_blocks(candidates, target, stage):
        table[start : start + len(block)] = block
        start += len(block)


def _coded(squares: np.ndarray) -> np.ndarray:
    codes = np.empty(squares.shape, np.uint16)
    split(lambda a, b: _encode(squares[a:b], codes[a:b]), len(codes), 8 * codes.size)
    return codes
