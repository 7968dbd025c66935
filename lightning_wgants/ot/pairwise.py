"""CPU kernels for sums of |x − y| and (x − y)² over all pairs of rows."""

from typing import Any

import numpy as np
from numba import njit

from lightning_wgants.ot.threads import UNCOUNTED, WORK_PER_CALL, split

_VECTORISED: dict[str, Any] = {**UNCOUNTED, "fastmath": {"reassoc", "contract", "nsz"}}  # sums may be reordered
_DEPTH = 1024  # features summed at once: a tile's eight rows then fit in the first-level cache
_PANEL = 128  # rows of y that stay in the second-level cache while x passes by
_NARROW = 24  # up to this many features, vectorise across pairs instead of along a row
_DIRECT_WORK = 60_000_000  # beyond this, a matrix product is the faster way to squared distances
_CANCELLATION = 1 / 16  # ‖x − y‖² / (‖x‖² + ‖y‖²) below which that product has lost too many digits


@njit(inline="always")
def _term(difference: float, squared: bool) -> float:
    return difference * difference if squared else abs(difference)


@njit(inline="always")
def _add_pair(sums: tuple, a: float, b: tuple, squared: bool) -> tuple:
    return (
        sums[0] + _term(a - b[0], squared),
        sums[1] + _term(a - b[1], squared),
        sums[2] + _term(a - b[2], squared),
        sums[3] + _term(a - b[3], squared),
    )


@njit(inline="always")
def _four_rows(x: np.ndarray, i: int, k: int) -> tuple:
    """Features k onwards of rows i to i + 3. Past the end, the last row stands in."""
    last, end = len(x) - 1, k + _DEPTH
    return x[i, k:end], x[min(i + 1, last), k:end], x[min(i + 2, last), k:end], x[min(i + 3, last), k:end]


@njit(inline="always")
def _tiles(x: np.ndarray, y: np.ndarray, out: np.ndarray, squared: bool) -> None:
    zero = out.dtype.type(0)
    for panel in range(0, len(y), _PANEL):
        for k in range(0, x.shape[1], _DEPTH):
            for i in range(0, len(x), 4):
                x0, x1, x2, x3 = _four_rows(x, i, k)
                for j in range(panel, min(panel + _PANEL, len(y)), 4):
                    y0, y1, y2, y3 = _four_rows(y, j, k)
                    s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
                    for f in range(len(x0)):
                        b = (y0[f], y1[f], y2[f], y3[f])
                        s0 = _add_pair(s0, x0[f], b, squared)
                        s1 = _add_pair(s1, x1[f], b, squared)
                        s2 = _add_pair(s2, x2[f], b, squared)
                        s3 = _add_pair(s3, x3[f], b, squared)
                    sums = (s0, s1, s2, s3)
                    for p in range(min(4, len(x) - i)):
                        for q in range(min(4, len(y) - j)):
                            out[i + p, j + q] += sums[p][q]


@njit(**_VECTORISED)
def _wide_absolute(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    _tiles(x, y, out, False)


@njit(**_VECTORISED)
def _wide_squared(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    _tiles(x, y, out, True)


@njit(cache=True, nogil=True)
def _narrow(x: np.ndarray, y_transposed: np.ndarray, out: np.ndarray, squared: bool) -> None:
    for i in range(len(x)):
        row = out[i]
        for f in range(x.shape[1]):
            a, b = x[i, f], y_transposed[f]
            for j in range(len(row)):
                row[j] += _term(a - b[j], squared)


@njit(**_VECTORISED)
def _from_products(x: np.ndarray, y: np.ndarray, xx: np.ndarray, yy: np.ndarray, out: np.ndarray) -> None:
    """Turn ⟨x, y⟩ into ‖x − y‖² in place, summing again directly wherever the terms cancel."""
    share = out.dtype.type(_CANCELLATION)
    for i in range(len(x)):
        for start in range(0, len(y), _PANEL):
            part, norms, cancels = out[i, start : start + _PANEL], yy[start : start + _PANEL], False
            for j in range(len(part)):
                part[j] = xx[i] + norms[j] - (part[j] + part[j])
                cancels |= part[j] < share * (xx[i] + norms[j])
            for j in range(len(part) if cancels else 0):
                if part[j] < share * (xx[i] + norms[j]):
                    total, other = out.dtype.type(0), y[start + j]
                    for f in range(len(other)):
                        total += _term(x[i, f] - other[f], True)
                    part[j] = total


def pairwise_sums(x: np.ndarray, y: np.ndarray, squared: bool) -> np.ndarray:
    """Σ_f |x_if − y_jf|, or the sum of squares, for contiguous (m, d) and (n, d) of one dtype."""
    work = x.size * len(y)
    if squared and x.shape[1] > _NARROW and work > _DIRECT_WORK:
        centre = y.mean(axis=0)
        u, v = x - centre, y - centre
        out, uu, vv = np.empty((len(x), len(y)), x.dtype), np.vecdot(u, u), np.vecdot(v, v)
        step = max(256, 16 * WORK_PER_CALL // y.size)
        for start in range(0, len(x), step):
            np.matmul(u[start : start + step], v.T, out=out[start : start + step])
        split(lambda a, b: _from_products(x[a:b], y, uu[a:b], vv, out[a:b]), len(x), 16 * out.size)
        return out
    out = np.zeros((len(x), len(y)), x.dtype)
    if x.shape[1] <= _NARROW:
        transposed = np.ascontiguousarray(y.T)
        split(lambda a, b: _narrow(x[a:b], transposed, out[a:b], squared), len(x), work)
    else:
        kernel = _wide_squared if squared else _wide_absolute
        split(lambda a, b: kernel(x[a:b], y, out[a:b]), len(x), work)
    return out
