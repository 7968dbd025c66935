"""A starting choice: k-medoids by eager swaps, which ignores the centres' equal masses."""

import numpy as np
from numba import njit

from lightning_wgants.ot.threads import UNCOUNTED, WORK_PER_CALL
from lightning_wgants.selection.cost_table import decoded

_SPAN = 32


@njit(inline="always")
def _two_nearest(table: np.ndarray, centres: np.ndarray, i: int, codes: np.ndarray, slots: np.ndarray) -> None:
    codes[:, i], slots[:, i] = 65535, 0
    for slot, row in enumerate(centres):
        _offer(table[row, i], slot, i, codes, slots)


@njit(inline="always")
def _offer(code: int, slot: int, i: int, codes: np.ndarray, slots: np.ndarray) -> None:
    if code < codes[0, i]:
        codes[1, i], slots[1, i] = codes[0, i], slots[0, i]
        codes[0, i], slots[0, i] = code, slot
    elif code < codes[1, i]:
        codes[1, i], slots[1, i] = code, slot


@njit(**UNCOUNTED)
def _swap_changes(row: np.ndarray, codes: np.ndarray, nearest: np.ndarray, change: np.ndarray) -> float:
    """Correct each centre's cost of removal for the arrival of `row`, and return the gain common to all."""
    common = 0.0
    for start in range(0, codes.shape[1], _SPAN):
        seconds = codes[1, start : start + _SPAN]
        part, matters = row[start : start + _SPAN], False
        for k in range(len(seconds)):
            matters |= part[k] < seconds[k]
        for i in range(start, start + len(seconds) if matters else start):
            if row[i] < codes[1, i]:
                new, first = decoded(row[i]), decoded(codes[0, i])
                common += min(new - first, 0.0)
                change[nearest[i]] += max(new, first) - decoded(codes[1, i])
    return common


def swap_medoids(table: np.ndarray, centres: np.ndarray, fixed: int, points: int, order: np.ndarray) -> None:
    """Try the rows in `order` in place of the best centre to lose, judging on the first `points` columns.

    One pass over a row prices its swap with every centre at once (Schubert and Rousseeuw, 2021).
    """
    codes, slots = np.full((2, points), 65535, np.uint16), np.zeros((2, points), np.int64)
    _offer_all(table, centres, codes, slots)
    for part in np.array_split(order, 1 + 64 * len(order) * points // WORK_PER_CALL):
        _try_rows(table, centres, fixed, part, codes, slots)


@njit(cache=True, nogil=True)
def _offer_all(table: np.ndarray, centres: np.ndarray, codes: np.ndarray, slots: np.ndarray) -> None:
    for slot, row in enumerate(centres):
        for i in range(codes.shape[1]):
            _offer(table[row, i], slot, i, codes, slots)


@njit(cache=True, nogil=True)
def _try_rows(
    table: np.ndarray, centres: np.ndarray, fixed: int, order: np.ndarray, codes: np.ndarray, slots: np.ndarray
) -> None:
    points = codes.shape[1]
    chosen, removal, changed = np.zeros(len(table), np.bool_), np.zeros(len(centres)), True
    chosen[centres] = True
    for row in order:
        if chosen[row]:
            continue
        if changed:
            removal[:], changed = 0, False
            for i in range(points):
                removal[slots[0, i]] += decoded(codes[1, i]) - decoded(codes[0, i])
        change = removal.copy()
        common = _swap_changes(table[row], codes, slots[0], change)
        slot = fixed + int(change[fixed:].argmin())
        if common + change[slot] < 0:
            chosen[centres[slot]], chosen[row], centres[slot], changed = False, True, row, True
            for i in range(points):
                if slot in (slots[0, i], slots[1, i]):
                    _two_nearest(table, centres, i, codes, slots)
                else:
                    _offer(table[row, i], slot, i, codes, slots)
