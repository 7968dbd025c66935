"""Read integers that float64 would round."""

import re

import numpy as np
import pandas as pd

from lightning_wgants.readers.fields import MAX_EXACT_INTEGER, ExactIntegers
from lightning_wgants.readers.tables.cells import Column
from lightning_wgants.readers.tables.numbers import matches


def read_large_integers(column: Column) -> ExactIntegers | None:
    """Return the exact values of a column of integers, or None if float64 holds all of them."""
    if not (np.abs(column.numbers) >= MAX_EXACT_INTEGER).any():
        return None
    if column.native is not None:
        codes, distinct_values = pd.factorize(column.native)
        return ExactIntegers(codes, [int(value) for value in distinct_values])
    rounded_values = column.numerals.values(column.mark)
    cells = zip(column.texts.to_pylist(), rounded_values, strict=True)
    integers = [None if np.isnan(rounded) else _parse_integer(text, rounded, column.mark) for text, rounded in cells]
    codes, distinct_values = pd.factorize(np.array(integers, object))
    return ExactIntegers(codes[column.codes], distinct_values.tolist())


def has_rounded_integers(column: Column) -> bool:
    """Whether a text column has only zeros after its decimal marks, and an integer that float64 would round."""
    integers = read_large_integers(column)
    if integers is None or matches(column.texts, rf"[{column.mark}]\d*[1-9]").any():
        return False
    return any(float(value) != value for value in integers.values)


def _parse_integer(text: str, rounded: float, decimal_mark: str) -> int:
    """Return the digits before the decimal mark if they round to `rounded`. With an exponent, they do not."""
    magnitude = int(re.sub(r"\D", "", text.partition(decimal_mark)[0]) or 0)
    if float(magnitude) != abs(rounded):
        return int(rounded)
    return -magnitude if rounded < 0 else magnitude
