"""What a column of a table is, and how its values are written."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

Kind = Literal["number", "integer", "category", "boolean", "date", "identifier", "text"]
KINDS = get_args(Kind)
FORMULA = r"[-=+@\t\r]"
"""What makes a spreadsheet run a cell, unless an apostrophe comes first."""
MAX_EXACT_INTEGER = 2**53
"""float64 holds every integer up to this magnitude."""
_SIGNED = re.compile(r"[-+]([\d.,]*)")


def as_text(word: str) -> str:
    """A cell that a spreadsheet will not run."""
    return f"'{word}" if re.match(FORMULA, word.lstrip(" ")) and not _SIGNED.fullmatch(word.strip()) else word


class ExactIntegers(NamedTuple):
    """Row i of a column holds `values[codes[i]]`, or a missing value if its code is −1."""

    codes: np.ndarray
    values: list[int]


@dataclass(frozen=True)
class Field:
    """Values are floats with NaN for a blank: numbers, seconds since 1970, or places among the `levels`.

    Identifiers and free text have no values.
    """

    name: str | int
    kind: Kind
    dtype: str
    """In a data frame."""
    levels: tuple[str, ...] = ()
    """The spellings of a category or a boolean."""
    level_dtype: str | None = None
    """That of the levels of a pandas Categorical, which may be `ordered`."""
    ordered: bool = False
    keeps_rare: bool = False
    """Whether the user declared the column a category, which releases all of its levels."""
    pattern: str | None = None
    """In text: strftime's for a date, or str.format's for a number or an identifier."""
    mark: str = "."
    blank: str = ""
    first: int = 1
    """The number of the first fresh identifier."""
    has_pseudonyms: bool = False
    """Whether `levels` holds pseudonyms in place of the real levels."""
    pooled_level: str | None = None
    """The one of `levels` that stands for all levels that too few people have."""
    integer_offset: int | None = None
    """Set if the column has integers that float64 would round. A value v then means offset + v × step."""
    integer_step: int = 1
    integer_point_masses: tuple[int, ...] = ()
    """In such a column, the frequent integers in ascending order, which are restored exactly."""

    @property
    def has_values(self) -> bool:
        return self.kind not in ("identifier", "text")

    @property
    def is_duration(self) -> bool:
        return self.dtype.startswith(("timedelta", "duration"))
