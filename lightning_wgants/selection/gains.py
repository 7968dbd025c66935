"""What a candidate is worth to a target whose points already have offers."""

from typing import Any

import numpy as np
from numba import njit

from lightning_wgants.ot.threads import split
from lightning_wgants.selection.cost_table import decoded

_VECTORISE = {"reassoc", "nsz"}


@njit(cache=True, nogil=True, fastmath=_VECTORISE)
def cheapest_share(
    codes: np.ndarray, offers: np.ndarray, share: float, level: float, margins: np.ndarray
) -> tuple[float, float]:
    """The sum of the `share` smallest margins c_i − offers_i, from below, and the level that they lie under.

    For every level p, share · p + Σ_i min(margin_i − p, 0) is at most that sum, and equal at the right
    p. So the search for p, which starts at `level`, may stop early.
    """
    for i in range(len(codes)):
        margins[i] = decoded(codes[i]) - offers[i]
    low, high, step = -np.inf, np.inf, 0.02 * max(abs(offers[0]), abs(level)) + 1e-9
    p: Any = np.float32(level)
    for _ in range(60):
        count = np.int32(0)
        for i in range(len(margins)):
            count = np.int32(count + np.int32(margins[i] < p))
        if abs(count - share) < 1 + 0.03 * share:
            break
        low, high = (p, high) if count < share else (low, p)
        p = np.float32((low + high) / 2 if high - low < np.inf else p + (step if count < share else -step))
        step *= 2
        if p in (low, high):
            break
    total = np.float32(0)
    for i in range(len(margins)):
        total += margins[i] - p if margins[i] < p else np.float32(0)
    return share * p + total, p


@njit(cache=True, nogil=True)
def _gains(
    table: np.ndarray, rows: np.ndarray, offers: np.ndarray, share: float, levels: np.ndarray, out: np.ndarray
) -> None:
    margins = np.empty(len(offers), np.float32)
    for k, row in enumerate(rows):
        out[k], levels[row] = cheapest_share(table[row], offers, share, levels[row], margins)


def gains(table: np.ndarray, rows: np.ndarray, offers: np.ndarray, share: float, levels: np.ndarray) -> np.ndarray:
    """`cheapest_share` for the given rows of the table. Their `levels` are updated."""
    out = np.empty(len(rows))
    split(
        lambda a, b: _gains(table, rows[a:b], offers, share, levels, out[a:b]),
        len(rows),
        8 * len(rows) * len(offers),
    )
    return out
