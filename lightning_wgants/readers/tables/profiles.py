"""What a single column's name and values say about whether each value belongs to one person."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from lightning_wgants.readers.entities import MIN_PEOPLE
from lightning_wgants.readers.fields import MAX_EXACT_INTEGER
from lightning_wgants.readers.tables import lexicon, names, personal
from lightning_wgants.readers.tables.keys import KeyColumn

_MAX_SAMPLED_VALUES = 64
_GAP_TOLERANCE = 0.15
"""A gap that differs from the median gap by at most this fraction is regular, as the lengths of months are."""
_MIN_REGULAR_GAPS = 3
_MIN_BIRTH_DATE_RANGE_SECONDS = 5 * 365 * 86_400
_PRICE = re.compile(r"\d{1,3}\.\d\d?|\d+\.(99|95|49)")
_SHORT_CODE = re.compile(r"[A-Z\d]{1,3}|[\W\d]{1,7}")
_SENTINEL_NUMBER = re.compile(r"-?(0|9{3,})|-1")
_MAX_ROUND_DIGITS = 2
_MAX_DIGITS = 12
_LATTICE_TOLERANCE = 1e-4


class ColumnProfile(KeyColumn):
    """A key column with the evidence that needs no other column. Each property is computed on first use."""

    @cached_property
    def row_counts(self) -> np.ndarray:
        """The number of rows with each of `distinct_values`."""
        return np.bincount(self.codes + 1, minlength=self.value_count + 1)[1:]

    @cached_property
    def is_subject_key(self) -> bool:
        """Whether the name says that the column identifies the person whom a row describes."""
        is_row_id = not self.has_repeats and names.split_words(self.name) == "id"
        return self._is_categorical and not is_row_id and personal.is_subject_key_name(self.name, self.value_count)

    @cached_property
    def has_personal_name(self) -> bool:
        is_person_number = self.field.kind == "integer" and personal.is_person_number_name(self.name)
        return (self._is_categorical or is_person_number) and personal.is_personal_name(self.name, self.value_count)

    @cached_property
    def is_personal_value(self) -> np.ndarray:
        """A mask of the `distinct_values` that are formatted like contact or account details."""
        if not self.is_text or not self._is_categorical or self.has_short_codes:
            return np.zeros(self.value_count, bool)
        return personal.match_personal_values(self.distinct_values)

    @cached_property
    def has_personal_values(self) -> bool:
        """Whether the values are people's names or contact details."""
        if not self._sampled_texts or not self._is_categorical or self.has_short_codes:
            return False
        if lexicon.has_person_names(self._sampled_texts) or lexicon.has_name_format(self._sampled_texts):
            return True
        return bool(self.is_personal_value.mean() > 0.5)

    @cached_property
    def has_ordinary_terms(self) -> bool:
        return lexicon.has_ordinary_terms(self._sampled_texts) and not self.has_personal_values

    @cached_property
    def has_short_codes(self) -> bool:
        """Whether the values are abbreviations such as NY, or a numbering of levels."""
        if self.is_text:
            return all(map(_SHORT_CODE.fullmatch, self._sampled_texts))
        return self.field.kind != "date" and bool(np.isin(self.distinct_values, np.arange(2 * self.value_count)).all())

    @cached_property
    def is_sex(self) -> bool:
        return 2 <= self.value_count < MIN_PEOPLE and personal.is_sex_column(self.name, self._sampled_texts)

    @cached_property
    def is_age(self) -> bool:
        return not self.is_text and personal.is_age_name(self.name)

    @cached_property
    def is_birth_date(self) -> bool:
        """Whether the dates are named as birth dates, or are scattered over many years."""
        if self.field.kind != "date" or not self.value_count:
            return False
        if personal.is_birth_date_name(self.name):
            return True
        is_long_range = np.ptp(self.distinct_values) > _MIN_BIRTH_DATE_RANGE_SECONDS
        return bool(is_long_range) and self.value_count >= MIN_PEOPLE and self.is_scattered

    @cached_property
    def is_scattered(self) -> bool:
        """Whether the numbers or dates are irregularly spaced, unlike a scale or a calendar."""
        if self.is_text or self.value_count < 2 or self.distinct_values.dtype.kind not in "iuf":
            return False
        gaps = np.diff(self.distinct_values.astype(float))
        median_gap = np.sort(gaps)[(len(gaps) - 1) // 2]
        regular_count = np.count_nonzero(np.abs(gaps - median_gap) <= _GAP_TOLERANCE * median_gap)
        return bool(regular_count < max(_MIN_REGULAR_GAPS, len(gaps) / 2))

    @cached_property
    def significant_digits(self) -> float:
        """The median number of significant digits of scattered numbers. It is 0 for prices and other columns."""
        if self.field.kind == "date" or self.value_count < MIN_PEOPLE or not self.is_scattered:
            return 0
        values = self.distinct_values[self._sampled_codes].astype(float)
        if np.abs(values).max() >= MAX_EXACT_INTEGER:  # bit masks and sentinels
            return 0
        single_values = values.astype(np.float32)
        # In float64, the float32 nearest to 3.99 has 16 digits.
        shortest_values = single_values if (single_values == values).all() else values
        digit_count = float(np.median([_count_digits(value) for value in shortest_values]))
        if digit_count < _MAX_DIGITS:
            return digit_count
        # Standardized values have all digits, but only as much precision as their lattice has.
        gaps = np.diff(self.distinct_values)
        step_counts = gaps / gaps.min()
        is_lattice = np.abs(step_counts - step_counts.round()).max() < _LATTICE_TOLERANCE
        return float(np.ceil(np.log10(step_counts.sum()))) if is_lattice else digit_count

    def is_placeholder(self, code: int) -> bool:
        """Whether the value with this `code` is written like a default, such as "guest", 0 or 1900-01-01."""
        if self.is_text:
            return personal.is_placeholder_text(self.distinct_values[code].as_py())
        value = self.distinct_values[code]
        if self.field.kind == "date":
            date = pd.Timestamp(int(value), unit="s")
            return date.is_year_start or date.is_year_end
        is_round = _count_digits(value) <= _MAX_ROUND_DIGITS and self.significant_digits > 2 * _MAX_ROUND_DIGITS
        return is_round or _SENTINEL_NUMBER.fullmatch(str(value).removesuffix(".0")) is not None

    def has_unusual_format(self, code: int) -> bool:
        """Whether the text with this `code` is a single word among codes or full names."""
        if not self.is_text or re.search(r"[\d\s]", self.distinct_values[code].as_py()):
            return False
        return 2 * sum(bool(re.search(r"[\d\s]", text)) for text in self._sampled_texts) > len(self._sampled_texts)

    @property
    def _is_categorical(self) -> bool:
        return self.field.kind in ("identifier", "category")

    @property
    def _sampled_codes(self) -> np.ndarray:
        return np.linspace(0, self.value_count - 1, min(self.value_count, _MAX_SAMPLED_VALUES)).round().astype(int)

    @cached_property
    def _sampled_texts(self) -> list[str]:
        texts = self.distinct_values.take(self._sampled_codes).tolist() if self.is_text else []
        return [text for text in texts if not personal.is_placeholder_text(text)]


def _count_digits(value: np.floating) -> int:
    text = np.format_float_positional(abs(value), precision=_MAX_DIGITS, fractional=False, trim="-")
    return 0 if _PRICE.fullmatch(text) else len(text.replace(".", "").strip("0"))
