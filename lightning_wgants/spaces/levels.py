"""Decide which levels of a category are stored: the real ones, a pooled one, or pseudonyms."""

import hashlib
from dataclasses import replace

import numpy as np

from lightning_wgants.readers.entities import PeopleCounter
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces.bins import Bins

TEXT_DTYPES = ("str", "string", "object", "string[pyarrow]", "large_string[pyarrow]")
_POOLED_LEVEL = "(other)"
_PSEUDONYM_PREFIX = "synthetic-"
_MAX_INTEGER_DIGITS = 17
_MAX_POOLED_FRACTION = 0.5
"""If more of a column's values would be pooled, it gets pseudonyms instead."""


def summarize_levels(source: Source, index: int, column: np.ndarray, people: PeopleCounter) -> tuple[Field, Bins]:
    """Return the field and the level counts to store for the source's valued column `index`.

    `column` holds the level indices of the training rows, which `people` counts.
    """
    field = source.valued_fields[index]
    codes = np.nan_to_num(column, nan=-1).astype(int)
    is_present = codes >= 0
    counts = np.bincount(codes[is_present], minlength=len(field.levels))
    is_released = counts > 0 if field.keeps_rare else people.find_shared_codes(codes, len(field.levels))
    pooled_rows = np.flatnonzero(is_present & ~np.append(is_released, False)[codes])
    has_pool = people.select_rows(pooled_rows).has_min_people(0, len(pooled_rows))
    if field.kind == "boolean":
        counts = counts * is_released
    elif len(pooled_rows) > _MAX_POOLED_FRACTION * counts.sum():
        pseudonyms = np.array(make_pseudonyms(source, index))
        order = pseudonyms.argsort()
        order = order[counts[order] > 0]
        field = _replace_levels(field, pseudonyms[order].tolist())
        counts = counts[order]
    else:
        levels = [level for level, is_kept in zip(field.levels, is_released, strict=True) if is_kept]
        counts = counts[is_released]
        if has_pool and _has_text_dtype(field) and not field.ordered and _POOLED_LEVEL not in levels:
            levels.append(_POOLED_LEVEL)
            counts = np.append(counts, len(pooled_rows))
            field = replace(field, pooled_level=_POOLED_LEVEL)
        field = replace(field, levels=tuple(levels))
    missing_count = int((~is_present).sum()) if counts.any() else len(column)
    return field, Bins.of_levels(counts, missing_count)


def map_levels(source: Source, index: int, field: Field) -> np.ndarray:
    """Return, for each level of the source's valued column `index`, its index in `field.levels` or −1."""
    level_indices = {level.strip(): level_index for level_index, level in enumerate(field.levels)}
    default_index = level_indices[field.pooled_level] if field.pooled_level else -1
    source_levels = make_pseudonyms(source, index) if field.has_pseudonyms else source.valued_fields[index].levels
    return np.array([level_indices.get(level.strip(), default_index) for level in source_levels], int)


def make_pseudonyms(source: Source, index: int) -> list[str]:
    """Return a pseudonym for each level of the source's valued column `index`, numbered by descending frequency.

    A checkpoint stores no mapping, which is instead derived from the table. Ties are ordered by a hash that is keyed
    by all rows, so that a list of names is not enough to reproduce the order.
    """
    levels = [level.strip() for level in source.valued_fields[index].levels]
    codes = source.data[np.arange(len(source.data))][:, index]
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(levels))
    secret = hashlib.sha256(np.sort(source.content_keys).tobytes()).digest()
    tie_breakers = [hashlib.blake2b(level.encode(), key=secret, digest_size=8).hexdigest() for level in levels]
    ranks = np.lexsort((np.array(tie_breakers), -counts)).argsort()
    if _has_integer_levels(source.valued_fields[index]):
        # More digits than any real level has, so that no pseudonym is real.
        first = 10 ** max(len(str(len(levels))), *map(len, levels))
        return [str(first + rank) for rank in ranks]
    prefix = _PSEUDONYM_PREFIX
    while any(level.startswith(prefix) for level in levels):
        prefix = f"new-{prefix}"
    return [f"{prefix}{rank + 1:06d}" for rank in ranks]


def _has_text_dtype(field: Field) -> bool:
    return (field.level_dtype or field.dtype) in TEXT_DTYPES


def _has_integer_levels(field: Field) -> bool:
    """Whether `field` is a Categorical of integers that leave room for pseudonyms in int64."""
    is_integer = (field.level_dtype or "").lower().startswith(("int", "uint"))
    return is_integer and all(len(level) <= _MAX_INTEGER_DIGITS for level in field.levels)


def _replace_levels(field: Field, pseudonyms: list[str]) -> Field:
    level_dtype = field.level_dtype and ("int64" if _has_integer_levels(field) else "str")
    return replace(field, levels=tuple(pseudonyms), level_dtype=level_dtype, has_pseudonyms=True, ordered=False)
