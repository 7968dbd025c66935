"""Read the dates and durations of two matched columns, so that equal times get equal values in any format."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.readers.tables.cells import Column
from lightning_wgants.readers.tables.dates import as_seconds, read_dates
from lightning_wgants.readers.tables.numbers import matches

_ZONED_TIME = r"^(?P<time>.*\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)$"
_DURATION = r"^-?\d+ days?\b.*:"
_CLOCK_TIME = r"^\d+:\d\d:\d\d(\.\d+)?$"
_ISO = "ISO8601"
_COMPACT = "%Y%m%d"
_QUANTILES = np.linspace(0, 1, 21)


class Times(NamedTuple):
    seconds: np.ndarray
    """For each row, with NaN where the cell is no date or duration."""
    is_duration: bool = False
    is_ambiguous: bool = False
    """Whether the order of day and month had to be assumed."""


class _LocalTimes(NamedTuple):
    texts: pa.Array
    """The distinct cells without their time zones. Null for missing values and numbers."""
    utc_offsets: np.ndarray | None
    """In seconds, for each row. None if the column has no time zone."""


def read_time_pair(columns: Sequence[Column]) -> list[Times]:
    """Times are UTC instants if both columns have time zones, and wall-clock times otherwise."""
    if not any(_may_hold_times(column) for column in columns):
        return [Times(np.full(len(column.is_absent), np.nan)) for column in columns]
    local_times = [_split_time_zones(column) for column in columns]
    has_durations = any(
        column.native.dtype.kind == "m" if column.native is not None else matches(local.texts, _DURATION).any()
        for column, local in zip(columns, local_times, strict=True)
    )
    patterns = _find_patterns(columns, local_times)
    candidates = [
        _read_candidates(column, local.texts, patterns, has_durations)
        for column, local in zip(columns, local_times, strict=True)
    ]
    times = _choose_readings(candidates)
    if any(local.utc_offsets is None for local in local_times):
        return times
    return [
        entry._replace(seconds=entry.seconds - local.utc_offsets)
        for entry, local in zip(times, local_times, strict=True)
    ]


def _may_hold_times(column: Column) -> bool:
    if column.native is not None:
        return column.native.dtype.kind in "mM"
    has_words = (np.isnan(column.numbers) & ~column.is_absent).any()
    return bool(has_words and matches(column.texts, r"[0-9]{2}|[0-9][-/.][0-9]").any())


def _split_time_zones(column: Column) -> _LocalTimes:
    if column.native is not None:
        if column.native.dtype.kind != "M" or column.native.dt.tz is None:
            return _LocalTimes(column.spellings, None)
        offsets = as_seconds(column.native) - as_seconds(column.native.dt.tz_convert("UTC"))
        return _LocalTimes(column.spellings, offsets.round())
    is_number = np.zeros(len(column.texts), bool)
    is_number[column.codes] = np.isfinite(column.numbers)
    texts = pc.if_else(is_number, None, column.numerals.texts)
    time, hours, minutes = pc.extract_regex(texts, _ZONED_TIME).flatten()
    if time.null_count == len(time):
        return _LocalTimes(texts, None)
    hour_counts, minute_counts = (
        np.nan_to_num(pd.to_numeric(part.to_pandas(), errors="coerce").to_numpy(float)) for part in (hours, minutes)
    )
    offsets = np.where(matches(hours, "^-"), -1, 1) * (3600 * np.abs(hour_counts) + 60 * minute_counts)
    return _LocalTimes(pc.coalesce(time, texts), offsets[column.codes])


def _find_patterns(columns: Sequence[Column], local_times: Sequence[_LocalTimes]) -> list[str]:
    """Return the strftime patterns that fit either column. There are none unless one column holds dates."""
    readings = [read_dates(local.texts) for local in local_times if local.texts.null_count < len(local.texts)]
    patterns = [pattern for dates in readings if dates for pattern in (dates.pattern, dates.rival) if pattern]
    has_native_dates = any(column.native is not None and column.native.dtype.kind == "M" for column in columns)
    return list(dict.fromkeys([*patterns, _ISO])) if patterns or has_native_dates else []


def _read_candidates(column: Column, texts: pa.Array, patterns: Sequence[str], has_durations: bool) -> dict[str, Times]:
    """Return the readings that parse the most cells, by pattern."""
    if column.native is not None and column.native.dtype.kind in "mM":
        return {"native": Times(as_seconds(column.native), column.native.dtype.kind == "m")}
    if has_durations and (is_duration := matches(texts, f"{_DURATION}|{_CLOCK_TIME}")).any():
        durations = pd.to_timedelta(pc.if_else(is_duration, texts, None).to_pandas(), errors="coerce")
        return {"duration": Times(as_seconds(durations)[column.codes], True)}
    if not patterns:
        return {"none": Times(np.full(len(column.is_absent), np.nan))}
    if 2 * np.isfinite(column.numbers).sum() > (~column.is_absent).sum():
        is_compact = (column.numbers >= 10**7) & (column.numbers < 10**8)
        digits = np.where(is_compact, column.numbers, 0).astype(np.int64).astype(str)
        return {_COMPACT: Times(_parse_dates(pd.Series(digits), _COMPACT))}
    if column.native is not None:
        return {"none": Times(np.full(len(column.is_absent), np.nan))}
    readings = {pattern: _parse_dates(texts.to_pandas(), pattern) for pattern in patterns}
    counts = {pattern: np.isfinite(seconds).sum() for pattern, seconds in readings.items()}
    candidates = {}
    for pattern, seconds in readings.items():
        if counts[pattern] == max(counts.values()):
            for other_seconds in readings.values():  # for the cells that are in another format
                seconds = np.where(np.isnan(seconds), other_seconds, seconds)
            candidates[pattern] = Times(seconds[column.codes])
    return candidates


def _parse_dates(texts: pd.Series, pattern: str) -> np.ndarray:
    return as_seconds(pd.to_datetime(texts, format=pattern, errors="coerce", utc=True))


def _choose_readings(candidates: Sequence[dict[str, Times]]) -> list[Times]:
    """Use a pattern that fits both columns. Without one, use the readings that are closest to each other."""
    first, second = candidates
    shared = [(first[pattern], second[pattern]) for pattern in first if pattern in second]
    pairs = shared or sorted(product(first.values(), second.values()), key=_compute_quantile_distance)
    return [
        chosen._replace(
            is_ambiguous=any(not np.array_equal(chosen.seconds, pair[index].seconds, equal_nan=True) for pair in pairs)
        )
        for index, chosen in enumerate(pairs[0])
    ]


def _compute_quantile_distance(pair: tuple[Times, Times]) -> float:
    if any(np.isnan(times.seconds).all() for times in pair):
        return np.inf
    first, second = (np.nanquantile(times.seconds, _QUANTILES) for times in pair)
    return float(np.abs(first - second).sum())
