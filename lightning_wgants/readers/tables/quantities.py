"""Read each cell of a column as a number with a unit, including infinities and integers that float64 rounds."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.readers.tables.cells import Column
from lightning_wgants.readers.tables.lossless import MAX_EXACT_INTEGER
from lightning_wgants.readers.tables.numbers import Numerals, matches

_SPACE = "[ \u00a0\u202f]"
_DIGITS = rf"[.,]?[0-9](?:(?:[0-9.,'’]|{_SPACE})*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?"
_UNIT_CHARACTERS = r"A-Za-z$%/\"\x{a1}-\x{10ffff}"
_QUANTITY = (
    rf"^(?P<sign>[-+−]?)(?:(?:[A-Z]{{0,3}}\p{{Sc}}|[A-Z]{{3}}{_SPACE}){_SPACE}*)?(?P<digits>[-+−]?{_DIGITS})"
    rf"{_SPACE}*(?:[{_UNIT_CHARACTERS}][{_UNIT_CHARACTERS}. ]*(?:\^?[23])?)?$"
)
_INFINITY = r"(?i)^[-+−]?(inf|infinity|∞|1\.#INF0*|[1-9][0-9.]*e\+?(309|3[1-9][0-9]|[4-9][0-9]{2}))$"
_MAX_UNKNOWN_UNITS = 8
"""More distinct suffixes than this are parts of codes, as in "1012 AB"."""
_UNIT_SYNONYMS = {"EUR": "€", "GBP": "£", "USD": "$", "US$": "$", "JPY": "¥", "INR": "₹", "lbs": "lb"}


class Quantities(NamedTuple):
    numbers: np.ndarray
    """For each row, with NaN where the cell is missing or is no number."""
    units: np.ndarray | None
    """For each row, with "" for none. None if no cell has a unit."""


def read_quantities(column: Column) -> Quantities:
    if column.truths is not None:
        return Quantities(column.truths, None)
    if column.native is not None:
        is_time = column.native.dtype.kind in "mM"
        return Quantities(column.numbers if is_time else column.native.to_numpy(np.float64, na_value=np.nan), None)
    texts = column.numerals.texts
    numbers = np.full(len(texts), np.nan)
    numbers[column.codes] = column.numbers
    unparsed = np.flatnonzero(np.isnan(numbers) & texts.is_valid().to_numpy(zero_copy_only=False))
    has_units = bool(column.numerals.affixes)
    if len(unparsed):
        numbers[unparsed] = _read_unknown_units(texts.take(unparsed), column.mark)
        has_units |= bool(np.isfinite(numbers[unparsed]).any())
        infinite = unparsed[matches(texts.take(unparsed), _INFINITY)]
        numbers[infinite] = np.where(matches(texts.take(infinite), "^[-−]"), -np.inf, np.inf)
    if not has_units:
        return Quantities(numbers[column.codes], None)
    units = np.where(np.isfinite(numbers), _extract_units(texts), "")
    return Quantities(numbers[column.codes], units[column.codes])


def _read_unknown_units(texts: pa.Array, mark: str) -> np.ndarray:
    """Return the numbers in cells such as "5mi" or "CAD 5", whose units the general reader does not know."""
    if not matches(texts, r"^[^0-9]{0,6}[0-9]").any():  # much faster than compiling _QUANTITY
        return np.full(len(texts), np.nan)
    sign, digits = pc.extract_regex(texts, _QUANTITY).flatten()
    is_quantity = digits.is_valid()
    if not 0 < len(set(_extract_units(texts.filter(is_quantity)))) <= _MAX_UNKNOWN_UNITS:
        return np.full(len(texts), np.nan)
    numerals = Numerals(pc.binary_join_element_wise(sign, digits, ""))
    return numerals.values(numerals.mark or mark)


def _extract_units(texts: pa.Array) -> np.ndarray:
    remainders = pc.replace_substring_regex(texts.fill_null(""), _DIGITS, "", max_replacements=1)
    encoded = pc.replace_substring_regex(remainders, rf"[-+−()]|{_SPACE}", "").dictionary_encode()
    units = [_UNIT_SYNONYMS.get(unit, unit) for unit in encoded.dictionary.to_pylist()]
    return np.array(units, object)[encoded.indices.to_numpy()]


def read_exact_integers(column: Column, numbers: np.ndarray) -> list[int] | None:
    """Return the finite `numbers` without rounding, or None if the column does not store them as exact integers."""
    is_finite = np.isfinite(numbers)
    if (numbers[is_finite] % 1).any():
        return None
    if (np.abs(numbers[is_finite]) < MAX_EXACT_INTEGER).all():
        return numbers[is_finite].astype(np.int64).tolist()
    if column.native is not None:
        return column.native[is_finite].tolist() if column.native.dtype.kind in "iu" else None
    texts = column.texts.take(column.codes[is_finite])
    if matches(texts, "[0-9.][eE][-+]?[0-9]").any():
        return None
    magnitudes = (re.sub(r"[^0-9]", "", text.partition(column.mark)[0]) for text in texts.to_pylist())
    signs = np.where(numbers[is_finite] < 0, -1, 1).tolist()
    return [sign * int(magnitude or 0) for sign, magnitude in zip(signs, magnitudes, strict=True)]
