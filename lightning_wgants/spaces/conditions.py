"""A value that one column of the samples must have."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.dates import as_seconds
from lightning_wgants.readers.tables.numbers import Numerals
from lightning_wgants.spaces.channels import Channels
from lightning_wgants.spaces.large_integers import encode_integer_list
from lightning_wgants.spaces.table import Table

_WINDOW = 0.01
_SHOWN = 20


@dataclass(frozen=True)
class Condition:
    """A rare number or level is met by the rows nearest to it in rank, a hundredth of all, which are then given it."""

    place: int
    value: float
    option: int | None
    span: tuple[float, float] | None

    @classmethod
    def of(cls, space: Table, name: str, given: Any) -> "Condition":
        names = [str(field.name) for field in space.valued]
        if name not in names:
            raise InputError(f"There is no column {name!r} to fix. Choose from {', '.join(names[:30])}.")
        place = names.index(name)
        field, channels = space.valued[place], space.channels[place]
        value = _value(field, given)
        _require_possible(field, channels, value, given)
        (option,), (rank,) = channels.encode(np.array([value]))
        span = None
        if rank >= 0:
            low, high = channels.edges[rank : rank + 2]
            middle = np.clip((low + high) / 2, _WINDOW / 2, 1 - _WINDOW / 2)
            span = min(low, middle - _WINDOW / 2), max(high, middle + _WINDOW / 2)
        return cls(place, value, int(option) if len(channels.shares) else None, span)

    def holds(self, options: Mapping[int, np.ndarray], ranks: Mapping[int, np.ndarray]) -> np.ndarray:
        agrees: Any = self.option is None or options[self.place] == self.option
        if self.span:
            agrees &= (self.span[0] <= ranks[self.place]) & (ranks[self.place] <= self.span[1])
        return agrees


def _value(field: Field, given: Any) -> float:
    text = "" if pd.isna(given) else str(given).strip()
    levels = [level.strip() for level in field.levels]
    if text in levels:
        return levels.index(text)
    if text in ("", field.blank):
        return np.nan
    if levels:
        folded = [level.casefold() for level in levels]
        if folded.count(text.casefold()) == 1:
            return folded.index(text.casefold())
        if field.kind == "boolean" and text.lower() in ("false", "true", "0", "1"):
            return float(text.lower() in ("true", "1"))
        listed = ", ".join(sorted(levels)[:_SHOWN]) + (", ..." if len(levels) > _SHOWN else "")
        hint = f" For the real ones, train with `types` set to {{{field.name}: category}}." * field.has_pseudonyms
        raise InputError(f"{field.name} has no level {text!r}. Its levels are {listed}.{hint}")
    if field.kind == "date":
        for pattern in (field.pattern or "ISO8601", "ISO8601"):
            with suppress(ValueError):
                return float(as_seconds(pd.to_datetime(pd.Series([text]), format=pattern))[0])
        raise InputError(f"{field.name} holds dates, but {text!r} is none. Write it as in 2024-01-31.")
    if field.integer_offset is not None:
        if not re.fullmatch(r"[-+]?[0-9]+", text):
            raise InputError(f"{field.name} holds integers, but {text!r} is none.")
        return float(encode_integer_list(field, [int(text)])[0])
    numerals = Numerals(pa.array([text]))
    value = float(numerals.values((numerals.mark or field.mark) if isinstance(given, str) else ".")[0])
    if np.isnan(value) or (field.kind == "integer" and value % 1):
        raise InputError(f"{field.name} holds {field.kind}s, but {text!r} is none.")
    return value


def _require_possible(field: Field, channels: Channels, value: float, given: Any) -> None:
    bins = channels.bins
    if np.isnan(value):
        if not bins.blanks:
            raise InputError(f"{field.name} is never blank.")
    elif (field.levels or not len(channels.ranked)) and value not in bins.lows:
        raise InputError(f"Too few training rows have {field.name}={given}.")
    elif not bins.lows[0] <= value <= bins.highs[-1]:
        raise InputError(f"{field.name}={given} is outside the range that was learnt.")
