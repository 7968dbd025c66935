"""A table as it was read, before anything is decided about its columns."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import FORMULA
from lightning_wgants.readers.tables.numbers import BLANKS, NO_NUMBER, Numerals, matches

_INVISIBLE = " \t\r\n\u00a0\u202f\u200b\ufeff"


@dataclass(eq=False)
class Column:
    """Cell i is `spellings[codes[i]]`, so the work on text is done once for each distinct cell.

    A column of a frame that holds no text has `native` values instead.
    """

    name: str
    spellings: pa.Array
    codes: np.ndarray
    native: pd.Series | None = None
    dtype: str | None = None
    """The type that it had in a frame."""
    declared: pd.CategoricalDtype | None = None
    places: int | None = None
    """Those of a frame's Decimals."""
    mark: str = "."
    doubt: str | None = None
    """A cell whose decimal mark could be a thousands separator."""

    @classmethod
    def of_text(cls, name: str, cells: pa.Array | pa.ChunkedArray, dtype: str | None = None) -> "Column":
        whole = pa.chunked_array([cells]) if isinstance(cells, pa.Array) else cells
        coded = pc.dictionary_encode(whole.cast(pa.large_string()).fill_null("").combine_chunks())
        return cls(name, coded.dictionary.cast(pa.string()), coded.indices.to_numpy(), dtype=dtype)

    @cached_property
    def texts(self) -> pa.Array:
        """The spellings, stripped."""
        texts = pc.utf8_trim(self.spellings, _INVISIBLE)
        if not pc.all(pc.string_is_ascii(texts)).as_py():  # an accent may be part of its letter, or follow it
            texts = pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()], pa.string())
        if pc.any(pc.starts_with(texts, "'")).as_py():
            return pc.replace_substring_regex(texts, f"^'({FORMULA})", r"\1")
        return texts

    @cached_property
    def numerals(self) -> Numerals:
        return Numerals(pc.if_else(pc.is_in(self.texts, pa.array(sorted(NO_NUMBER))), None, self.texts))

    @cached_property
    def numbers(self) -> np.ndarray:
        """For each row, with NaN for whatever is no finite number."""
        if self.native is None:
            return self.numerals.values(self.mark)[self.codes]
        if self.native.dtype.kind in "mM":
            return np.full(len(self.native), np.nan)
        values = self.native.to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    @cached_property
    def is_absent(self) -> np.ndarray:
        """For each row, whether it is blank, if this is a column of numbers or dates."""
        if self.native is not None:
            return self.native.isna().to_numpy()
        return self.numerals.texts.is_null().to_numpy(zero_copy_only=False)[self.codes]

    @cached_property
    def blanks(self) -> np.ndarray:
        """For each spelling, whether it is blank in a column of text. Beside empty cells, NA is a word."""
        is_empty = pc.equal(self.texts, "").to_numpy(zero_copy_only=False)
        if self.dtype or is_empty[self.codes].any():
            return is_empty
        return pc.is_in(self.texts, pa.array(BLANKS)).to_numpy(zero_copy_only=False)

    @cached_property
    def truths(self) -> np.ndarray | None:
        """For each row 1, 0 or NaN, if all that it holds is true or false."""
        if self.native is not None:
            return self.numbers if self.native.dtype.kind == "b" else None
        if len(self.texts) > 50:
            return None
        true, false = (matches(self.texts, f"(?i)^{word}$")[self.codes] for word in ("true", "false"))
        is_boolean = (true | false).any() and (true | false | self.is_absent).all()
        return np.where(self.is_absent, np.nan, true) if is_boolean else None

    def cell(self, row: int) -> str:
        if self.native is not None:
            return "" if pd.isna(value := self.native.iloc[row]) else str(value)
        return self.texts[int(self.codes[row])].as_py()

    def rows(self, kept: np.ndarray) -> "Column":
        if self.native is not None:
            return replace(self, native=self.native[kept])
        used, codes = np.unique(self.codes[kept], return_inverse=True)
        return replace(self, spellings=self.spellings.take(used), codes=codes)

    def require_clear_numbers(self) -> None:
        if self.doubt:
            raise InputError(
                f"{self.doubt} in column {self.name} could have a decimal mark or a thousands separator. "
                "Set the option `decimal`."
            )
        if self.native is None and len(self.numerals.affixes) > 1:
            first, second = ("".join(affix).strip() for affix in self.numerals.affixes[:2])
            raise InputError(f"column {self.name} mixes {first} and {second}. Convert it to one of them.")


@dataclass(frozen=True)
class Cells:
    columns: list[Column]
    lines: np.ndarray
    """Where each row is, for messages."""
    place: str = "line"
    named: bool = True
    """Whether there was a header. If not, columns are named by their positions from 1."""
    delimiter: str = ","
    notes: list[str] = field(default_factory=list)
    labels: Sequence[int] | None = None
    """A frame's own names for its columns, if they are numbers."""

    def rows(self, kept: np.ndarray) -> "Cells":
        return replace(self, columns=[column.rows(kept) for column in self.columns], lines=self.lines[kept])

    def chosen(self, names: Sequence[str] | None) -> list[Column]:
        """The columns of those names in that order, or all."""
        self.require_known(names or ())
        return [c for name in dict.fromkeys(names) for c in self.columns if c.name == name] if names else self.columns

    def require_known(self, names: Sequence[str]) -> None:
        known = [column.name for column in self.columns]
        for name in names:
            if name not in known:
                raise InputError(f"there is no column {name!r}. The columns are {', '.join(known[:30])}.")

    def refuse(self, column: Column, faulty: np.ndarray, kind: str, advice: str) -> None:
        """Name the first of the `faulty` rows, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            cause = f"'{cell[:40]}', a missing or invalid {kind}" if (cell := column.cell(row)) else "a missing value"
            raise InputError(f"{self.place} {self.lines[row]}, column {column.name}, has {cause}. {advice}")


def require_distinct(names: Sequence[str]) -> None:
    repeated = pd.Index(names)[pd.Index(names).duplicated()]
    if len(repeated):
        raise InputError(f"two columns are named {repeated[0]!r}. Rename one.")


def settle_marks(columns: list[Column], delimiter: str, decimal: str | None) -> None:
    """Give each column of text its decimal mark. `decimal` is for those that do not show their own."""
    texts = [column for column in columns if column.native is None]
    shown = {column.numerals.mark for column in texts if column.numerals.shows_fractions}
    others = shown.pop() if len(shown) == 1 else None
    for column in texts:
        numerals = column.numerals
        column.mark, column.doubt = (numerals.mark or decimal, None) if decimal else numerals.settle(delimiter, others)
