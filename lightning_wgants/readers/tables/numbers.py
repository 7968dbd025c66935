"""Read a column of text as numbers: with either decimal mark, thousands separators, a currency or a unit."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N")
_MARKERS = ("na", "n.a.", "n.d.", "none", "unknown", "missing", "?", "-", "--", "–", "—", ".", "..")
NO_NUMBER = frozenset((*BLANKS, "NAN", *(case(word) for word in _MARKERS for case in (str, str.upper, str.title))))
"""What else stands for a blank among numbers and dates, though it could be a category."""

SPREADSHEET_ERROR = r"^(#[A-Z/0]+[!?]|#{3,}|Err:\d+)$"
"""What a spreadsheet writes for a formula that failed, or for a value too wide for its cell."""

_GAP = "[ \u00a0\u202f]"
_MONEY = "[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿₱]|USD|EUR|GBP|CHF|JPY|CNY|INR"
_UNIT = "%|‰|°[CF]?|kr|zł|Kč|[km]?g|[kcm]m|ml|ms|lbs?"
_PARTS = (
    rf"^(?P<sign>[-+−(]?)(?P<prefix>(?:(?:{_MONEY}){_GAP}*)?)(?P<inner>[-+−(]?)"
    rf"(?P<digits>[.,]?[0-9](?:(?:[0-9.,'’]|{_GAP})*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<suffix>(?:{_GAP}?(?:{_MONEY}|{_UNIT}))?)(?P<close>\)?)$"
)
_GROUPS = {".": rf"(?:[,'’]|{_GAP})", ",": rf"(?:[.'’]|{_GAP})"}
_VALID = {
    mark: rf"^(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}|[0-9]*)"
    rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?$"
    for mark, group in _GROUPS.items()
}
_VALID[","] = _VALID[","].replace("|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}", "")  # lakhs and crores go with a point
_ADDRESS = r"^(?:(?:1?[0-9]?[0-9]|2[0-4][0-9]|25[0-5])\.){3}[0-9]{1,3}$"
_FIRST = 200


def is_number(cell: str) -> bool:
    parts = re.match(_PARTS, cell)
    return parts is not None and any(re.match(valid, parts["digits"]) for valid in _VALID.values())


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


@dataclass
class Numerals:
    """Some distinct cells, stripped, with nulls for the blanks."""

    texts: pa.Array

    @cached_property
    def _plain(self) -> np.ndarray | None:
        """The values, if all are written as a program would write them."""
        try:
            return pc.cast(self.texts, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _parts(self) -> dict[str, pa.Array]:
        present, pattern = self.texts.drop_null(), _PARTS
        unit = re.fullmatch(r"[-+]?[\d.,]+ ([^\W\d][\w/%²³]{0,9})", present[0].as_py()) if len(present) else None
        if unit and pc.all(pc.ends_with(present, f" {unit[1]}")).as_py():  # any unit, if all cells have it
            pattern = _PARTS.replace(_UNIT, unit[1])
        parts = pc.extract_regex(pc.if_else(matches(present, _ADDRESS).all(), None, self.texts), pattern)
        return dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))

    @cached_property
    def _valid(self) -> dict[str, np.ndarray]:
        return {mark: matches(self._parts["digits"], valid) for mark, valid in _VALID.items()}

    @cached_property
    def affixes(self) -> list[tuple[str, str]]:
        """What stands before and after the digits, with one spelling for each currency or unit."""
        if self._plain is not None:
            return []
        joined = pc.binary_join_element_wise(self._parts["prefix"], self._parts["suffix"], "|").drop_null()
        spellings = {
            re.sub(rf"\||{_GAP}", "", text): re.sub(" +", " ", text).partition("|")[::2]
            for text in joined.unique().to_pylist()
        }
        return [affix for symbol, affix in spellings.items() if symbol]

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if the column itself shows which it is."""
        if self._plain is not None:
            pointed = self.texts.filter(pc.match_substring(self.texts, "."))
            either = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
            return None if matches(pointed[:_FIRST], either).all() and matches(pointed, either).all() else "."
        point, comma = self._valid["."].sum(), self._valid[","].sum()
        return None if point == comma else "." if point > comma else ","

    @cached_property
    def shows_fractions(self) -> bool:
        """Whether this is a column of numbers in which `mark` is seen at work."""
        if self.mark is None or self._plain is not None:
            return self.mark is not None
        is_numeric = self._valid[self.mark].sum() >= 0.9 * (len(self.texts) - self.texts.null_count)
        return bool(is_numeric and matches(self._parts["digits"], f"[{self.mark}]").any())

    def settle(self, delimiter: str, others: str | None) -> tuple[str, str | None]:
        """The decimal mark, and a cell that leaves it in doubt. `others` is the mark of the rest of the file.

        That counts only for numbers such as 1,234, where it can make a doubt or lift one.
        """
        usual = "," if delimiter == ";" else "."
        if self.mark or (self._plain is not None and delimiter == ","):
            return self.mark or ".", None
        digits = (self.texts if self._plain is not None else self._parts["digits"]).drop_null()
        marked = digits.filter(matches(digits, r"^[-+]?[0-9]*[.,][0-9]+$"))
        if not len(marked):
            return others or usual, None
        example, symbol = marked[0].as_py(), "".join(self.affixes[0]) if self.affixes else ""
        seen, other = (".", ",") if "." in example else (",", ".")
        on_all = len(marked) == len(digits)  # a fixed format, if it is a decimal mark
        if seen == "," and delimiter != ";" and re.search("[$£¥₹€]" if delimiter == "," else "[$£¥₹]", symbol):
            return ".", None
        if seen == usual and delimiter in ";," and not (seen == "." and "€" in symbol):
            return seen, None
        if others == other:
            return other, example if on_all and delimiter != "," else None
        is_clear = others == seen or (seen == "." and "€" not in symbol and (on_all or usual == "."))
        return seen, None if is_clear else example

    def values(self, mark: str) -> np.ndarray:
        """As float64, with NaN for whatever is no finite number."""
        if self._plain is not None and (mark == "." or not matches(self.texts, r"\.").any()):
            values = self._plain
        else:
            parts = self._parts
            signs = pc.binary_join_element_wise(parts["sign"], parts["inner"], "")
            is_valid = self._valid[mark] & (matches(signs, r"\(") == matches(parts["close"], r"\)"))
            digits = pc.replace_substring_regex(pc.if_else(is_valid, parts["digits"], None), _GROUPS[mark], "")
            sizes = pc.cast(pc.replace_substring(digits, mark, "."), pa.float64()).to_numpy(zero_copy_only=False)
            values = np.where(matches(signs, "[-−(]"), -sizes, sizes)
            values[matches(self.texts, rf"^(?:{_MONEY}){_GAP}*-$")] = 0  # in Excel's format for accounts
        return np.where(np.isfinite(values), values, np.nan)

    def fixed_places(self, mark: str) -> int | None:
        """The number of digits after the mark, if the first cells all have the same."""
        first = self.texts[:_FIRST].drop_null().to_pylist()
        places = Counter(len(found[1]) if (found := re.search(rf"[{mark}](\d+)\D*$", cell)) else 0 for cell in first)
        return next(iter(places)) if len(places) == 1 and not re.search(r"\d[eE][-+]?\d", "".join(first)) else None
