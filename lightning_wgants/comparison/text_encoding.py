"""Encode a pair of text or identifier columns for the test.

A category is tested by its levels. Identifiers and free text differ between any two samples, so they are
tested by their missing fraction, duplicate rate, format and frequent values.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.comparison.columns import RARE
from lightning_wgants.comparison.derived import derive_field
from lightning_wgants.comparison.encoded_column import EncodedColumn
from lightning_wgants.comparison.overlap import MIN_COUNT_PER_VALUE
from lightning_wgants.comparison.pool import MIN_SPIKE_COUNT
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.names import is_id
from lightning_wgants.readers.tables.numbers import matches
from lightning_wgants.readers.tables.text_pairs import encode_levels

MAX_PLAIN_LEVELS = 20
"""A column with at most this many distinct values is a category, whatever its name."""
_MAX_RARE_FRACTION = 0.2
"""If more rows than this have rare levels, a category's format is tested too."""
_SPIKE_QUANTILE = 0.9
_SPIKE_RATIO = 5
_MIN_PROSE_WORDS = 3
_PREFIX_LENGTH = 2
_MAX_FORMAT_LENGTH = 24
_ENTITIES = "user|customer|client|patient|person|member|employee|student|passenger|account|order|invoice|ticket"
_IDENTIFIER_NAME = re.compile(
    rf"({_ENTITIES}|session|transaction)( ?(no|nr|num|number|code|name))?|(first|last|full|sur|file)? ?name|"
    r"(.* )?(key|ref|reference|token|hash|serial|ssn|iban|e ?mail|(tele)?phone)( ?(no|nr|num|number))?"
)
_POSTCODE_NAME = re.compile(r"(.* )?((zip|post|postal|pin) ?codes?|zip\d?|plz|cep)")
_EMAIL_OR_UUID = r"^(\S+@\S+\.\w+|[0-9a-fA-F-]{24,})$"
_FIXED_WIDTH_TOKEN = r"^([0-9a-fA-F-]{20,}|[0-9A-Za-z]{20,})$"
_CHARACTER_CLASSES = {"letters": r"\pL", "digits": r"\pN", "non-ASCII": r"[^\x00-\x7f]"}


def has_identifier_name(name: str | int) -> bool:
    return isinstance(name, str) and (is_id(name) or _IDENTIFIER_NAME.fullmatch(_split_words(name)) is not None)


def encode_texts(
    name: str | int, texts: pa.Array, size_a: int, is_identifier: bool, is_selected: bool
) -> EncodedColumn:
    """`texts` holds `size_a` cells of a and then those of b. The values of a selected column are always tested."""
    codes, levels = encode_levels(texts)
    counts = np.stack(
        [np.bincount(part[~np.isnan(part)].astype(int), minlength=len(levels)) for part in np.split(codes, [size_a])]
    )
    totals = counts.sum(0)
    encoded = EncodedColumn(codes)
    is_postcode = _POSTCODE_NAME.fullmatch(_split_words(str(name))) is not None
    has_many_levels = len(levels) > MAX_PLAIN_LEVELS
    is_category = not has_many_levels or is_selected or _is_category(levels, counts, is_identifier)
    if is_category:
        encoded.features.append((Field(name, "category", "str", tuple(levels.to_pylist())), codes))
    else:
        encoded.not_tested = "the values of an identifier or free text, other than their format and frequencies"
    if has_many_levels and (not is_category or totals[totals < RARE].sum() > _MAX_RARE_FRACTION * totals.sum()):
        is_prose = np.average(pc.count_substring(levels, " ").to_numpy() + 1, weights=totals) >= _MIN_PROSE_WORDS
        formats = _describe_formats(levels, bool(is_prose))
        if not is_category:
            min_count = max(MIN_SPIKE_COUNT, _SPIKE_RATIO * np.quantile(totals, _SPIKE_QUANTILE, method="lower"))
            formats = pc.if_else(totals >= min_count, levels, formats)
        encoded.features.append(_derive_category(name, "format", formats, codes))
        if is_prose or np.average(matches(levels, r"\d"), weights=totals) < 0.5:
            lengths = pc.utf8_length(pc.replace_substring_regex(levels, r"\d+", "0"))  # a counter's width grows
            encoded.features.append((derive_field(name, "length"), _look_up(lengths.to_numpy(), codes)))
        if is_postcode:
            encoded.features.append(_derive_category(name, "prefix", _extract_prefixes(levels), codes))
    return encoded


def _split_words(name: str) -> str:
    return " ".join(re.sub(r"[_.:-]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())


def _is_category(levels: pa.Array, counts: np.ndarray, is_identifier: bool) -> bool:
    """Whether the values repeat. An identifier must also refer to the same entities, such as stores, in both tables."""
    totals = counts.sum(0)
    if totals.sum() <= MIN_COUNT_PER_VALUE * len(levels):
        return False
    if not is_identifier and np.average(matches(levels, _EMAIL_OR_UUID), weights=totals) < 0.5:
        return True
    is_shared = counts.all(0)
    return bool(np.median(totals) >= RARE and (2 * counts[:, is_shared].sum(1) > counts.sum(1)).any())


def _describe_formats(levels: pa.Array, is_prose: bool) -> pa.Array:
    """Return a description such as "x@x.x with letters, digits". It ignores what varies along a sequence of ids."""
    if is_prose:
        formats = pa.array(np.where(matches(levels, r"\p{Ll}"), "text", "uppercase text"), pa.large_string())
    else:
        skeletons = pc.replace_substring_regex(levels, r"[\pL\pN]+", "x")
        formats = pc.utf8_slice_codeunits(skeletons, 0, _MAX_FORMAT_LENGTH)
        widths = _join_strings(formats, " of length ", pc.utf8_length(levels).cast(pa.large_string()))
        formats = pc.if_else(matches(levels, _FIXED_WIDTH_TOKEN), widths, formats)
        is_uppercase = matches(levels, r"\p{Lu}") & ~matches(levels, r"\p{Ll}")
        formats = pc.if_else(is_uppercase, _join_strings(formats, ", uppercase"), formats)
    for label, pattern in _CHARACTER_CLASSES.items():
        formats = pc.if_else(matches(levels, pattern), _join_strings(formats, f", {label}"), formats)
    return formats


def _join_strings(*parts: pa.Array | str) -> pa.Array:
    arguments = (pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*arguments)


def _extract_prefixes(levels: pa.Array) -> pa.Array:
    """Return the first characters of the sorted `levels`, through `_PREFIX_LENGTH` after those that all share."""
    first, last = (levels[index].as_py() for index in (0, -1))
    common_length = next((index for index, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), 0)
    return pc.utf8_slice_codeunits(levels, 0, common_length + _PREFIX_LENGTH)


def _derive_category(name: str | int, aspect: str, labels: pa.Array, codes: np.ndarray) -> tuple[Field, np.ndarray]:
    """`labels` has one entry for each level that `codes` refers to."""
    label_codes, label_levels = encode_levels(labels)
    return derive_field(name, aspect, tuple(label_levels.to_pylist())), _look_up(label_codes, codes)


def _look_up(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.append(values.astype(float), np.nan)[np.nan_to_num(codes, nan=-1).astype(int)]
