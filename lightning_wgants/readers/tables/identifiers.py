"""Find the columns whose values must never be passed on: identifiers and free text."""

import numpy as np
import pyarrow.compute as pc

from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables import names
from lightning_wgants.readers.tables.cells import Cells, Column
from lightning_wgants.readers.tables.large_integers import read_large_integers
from lightning_wgants.readers.tables.numbers import matches

_STEM = "synthetic-"
_FEW = 20
# An e-mail address, a UUID or a hash, an IP address, a telephone or a social security number.
_HANDLE = r"^(\S+@\S+\.\w+|[0-9a-fA-F-]{24,}|(\d{1,3}\.){3}\d{1,3}|\+?[\d(][\d()]+([ -][\d()]{2,}){2,})$"


def _counts(column: Column) -> np.ndarray:
    """Of each spelling that is not blank."""
    return np.bincount(column.codes, minlength=len(column.texts)) * ~column.blanks


def is_mostly_unique(column: Column) -> bool:
    counts = _counts(column)
    return bool(2 * (counts == 1).sum() > counts.sum())


def is_identifier(column: Column) -> bool:
    """Most cells are the only one of their kind, or they look like, or are named as, a way to find someone."""
    counts = _counts(column)
    if is_mostly_unique(column) or 2 * counts[matches(column.texts, _HANDLE)].sum() > counts.sum():
        return True
    is_many = bool(np.count_nonzero(counts) > _FEW)
    return names.is_persons_name(column.name) or (is_many and names.is_personal(column.name))


def is_free_text(column: Column) -> bool:
    counts = _counts(column)
    if not counts.any():
        return False
    words = np.average(pc.count_substring(column.texts, " ").to_numpy() + 1, weights=counts)
    sentences = np.average(matches(column.texts, r"[a-z][.!?]$"), weights=counts)
    once = (counts == 1).sum() / counts.sum()
    is_prose = names.is_prose(column.name) or (once > 0 and "description" in column.name.lower())
    if is_prose and (words >= 2 or once > 0.5):
        return True
    return bool(words >= 4 and (once > 0.2 or (once > 0 and sentences > 0.5)))


def identifies(column: Column, cells: Cells) -> bool:
    """By its name or its place, before its cells are taken for numbers or categories."""
    if column.is_absent.all() or column.truths is not None:
        return False
    if column.declared is not None and (is_identifier(column) or is_free_text(column)):
        return True
    if names.is_secret(column.name) and len(np.unique(column.codes if column.native is None else column.numbers)) > 3:
        return not (column.numbers[np.isfinite(column.numbers)] < 1000).any()  # not the count of someone's phones
    if not cells.named:
        return column is cells.columns[0] and names.counts_rows(column.numbers)
    return names.is_numeric_id(column.name, column.numbers) or _numbers_people(column)


def _numbers_people(column: Column) -> bool:
    """Many whole numbers under a name such as `patient`, or long, repeated ones of one length that are no times."""
    values = np.unique(column.numbers[~column.is_absent])
    if not len(values) or not (values % 1 == 0).all() or values[0] < 0:
        return False
    integers = read_large_integers(column)
    value_count = len(integers.values if integers else values)
    if value_count < 5:
        return False
    digits = len(f"{values[0]:.0f}")
    is_long = digits >= 9 and digits == len(f"{values[-1]:.0f}") and (values % 10).any()
    is_time = digits in (10, 13, 16, 19) and values[-1] < 2.2 * 10 ** (digits - 1)
    return names.numbers_people(column.name) or (is_long and not is_time and 2 * value_count <= len(column.numbers))


def fresh_identifier(column: Column) -> Field:
    """Fresh values have more digits than any real one, or another stem, so that none can be real."""
    numbers = column.numbers[~column.is_absent]
    is_numeric = column.native is not None or (column.dtype is None and not matches(column.texts, r"^0\d").any())
    if is_numeric and len(numbers) and np.isfinite(numbers).all() and np.abs(numbers).max() < 1e15:
        first = 10 ** len(str(int(np.abs(numbers).max())))
        roomy = ("Int64", "uint64", "float64", *(("int32", "Int32", "uint32") if first <= 10**9 else ()))
        dtype = str(column.dtype) if column.dtype in roomy else "int64"
        return Field(column.name, "identifier", dtype, pattern="{}", first=first)
    stem = _STEM
    while matches(column.texts, f"^{stem}").any():
        stem = f"new-{stem}"
    is_text = column.dtype and column.native is None and column.declared is None
    return Field(column.name, "identifier", str(column.dtype) if is_text else "str", pattern=f"{stem}{{:06d}}")
