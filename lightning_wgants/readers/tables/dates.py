"""Read a column of text as dates or times."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from lightning_wgants.readers.tables.numbers import SPREADSHEET_ERROR, matches

_LIKELY = re.compile(r"\d+[-/.]\d+[-/.]\d|\d{4}[-/]\d\d$|^\d\d/\d{4}$|\d\d?:\d\d|[A-Za-z]{3}(\W+\d+)?\W*\d{2,4}$")
# pandas guesses neither two-digit years nor times on their own.
_DAYS = ("%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%y-%m-%d", "%d-%b-%y", "%d%b%Y")
_SHORT = [*(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")), "%b-%y", "%m/%Y"]
_TIMES = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"]
_ISO = "ISO8601"
_MAX_INVALID = 3


@dataclass(frozen=True)
class Dates:
    seconds: np.ndarray
    """Since 1970, with NaN for whatever is no date."""
    pattern: str
    rival: str | None = None
    """Another pattern that fits as well, and gives other dates."""


def as_seconds(times: pd.Series) -> np.ndarray:
    """By the clock on the wall, for times with a zone."""
    if times.dtype.kind == "M":
        times = times.dt.tz_localize(None) - np.datetime64(0, "s")
    return times.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def read_dates(texts: pa.Array, pattern: str | None = None) -> Dates | None:
    """Parse the distinct `texts` by `pattern`, or else by the one that fits the most.

    Without `pattern`, return None unless 90% fit, or 70% do and at most `_MAX_INVALID` do not.
    """
    present = texts.filter(~matches(texts, SPREADSHEET_ERROR)).drop_null()
    some = [present[k].as_py() for k in np.linspace(0, len(present) - 1, min(len(present), 8), dtype=int)]
    patterns = [pattern] if pattern else _patterns([cell for cell in some if _LIKELY.search(cell)])
    patterns = [pattern] if pattern else [p for p in patterns if 2 * _count(_parse(some, p)) >= len(some)]
    readings = [Dates(_parse(texts.to_pandas(), p), p) for p in patterns]
    best = max(readings, key=lambda dates: _count(dates.seconds), default=None)
    min_count = min(0.9 * len(present), max(len(present) - _MAX_INVALID, 0.7 * len(present)))
    if best is None or (not pattern and _count(best.seconds) < min_count):
        return None
    if best.pattern == _ISO:
        return Dates(best.seconds, "%Y-%m-%d %H:%M:%S")
    if best.pattern.endswith("%z") and (zone := re.search(r"(Z|[-+]\d\d:?\d\d)$", some[0])):
        literal = best.pattern.replace("%z", zone[0])  # one offset throughout keeps its clock and its spelling
        if _count(seconds := _parse(texts.to_pandas(), literal)) == _count(best.seconds):
            return Dates(seconds, literal)
    for other in readings:
        differs = not np.array_equal(other.seconds, best.seconds, equal_nan=True)
        if differs and _count(other.seconds) == _count(best.seconds) and other.pattern != _ISO:
            return Dates(best.seconds, best.pattern, other.pattern)
    return best


def _patterns(cells: list[str]) -> list[str]:
    if not cells:
        return []
    with warnings.catch_warnings(action="ignore"):  # that the day comes first, or does not
        guesses = [guess_datetime_format(cell, dayfirst=first) for cell in cells for first in (True, False)]
    usual = [p for p in guesses if p and "%Y" in p and not re.match(r"%Y.%d|%m\.%d", p)]
    dotted = ["%d.%m.%y"] if all(re.fullmatch(r"\d\d\.\d\d\.\d\d", cell) for cell in cells) else []
    return list(dict.fromkeys([*usual, *dotted, *_SHORT, *_TIMES, _ISO]))


def _parse(cells: list[str] | pd.Series, pattern: str) -> np.ndarray:
    return as_seconds(pd.to_datetime(pd.Series(cells), format=pattern, errors="coerce", utc=True))


def _count(seconds: np.ndarray) -> int:
    return int(np.isfinite(seconds).sum())
