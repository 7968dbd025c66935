"""Model integers above 2**53, which float64 would round, as float64 values that decode exactly.

An offset and a step bring most values of a column into the exact range. Frequent integers outside it, such as a
sentinel or a bit mask, each get a float of their own.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lightning_wgants.readers.entities import PeopleCounter
from lightning_wgants.readers.fields import MAX_EXACT_INTEGER, ExactIntegers, Field
from lightning_wgants.readers.source import Source

_OFFSET_RESOLUTION = 2**50
"""The offset is the median rounded to a multiple of this, so that it is not a real value."""
_MAX_POINT_MASSES = 2048


def fit_integer_encoding(field: Field, integers: ExactIntegers, people: PeopleCounter) -> Field:
    """Return `field` with the encoding for the training rows' `integers`, which `people` counts."""
    values = np.array(integers.values, object)
    present_rows = np.flatnonzero(integers.codes >= 0)
    if not people.select_rows(present_rows).has_min_people(0, len(present_rows)):
        return replace(field, integer_offset=0)
    counts = np.bincount(integers.codes[present_rows], minlength=len(values))
    is_shared = people.find_shared_codes(integers.codes, len(values))
    shared_codes = np.flatnonzero(is_shared)
    point_masses = sorted(values[shared_codes[(-counts[shared_codes]).argsort(kind="stable")[:_MAX_POINT_MASSES]]])
    rare_rows = present_rows[~is_shared[integers.codes[present_rows]]]
    has_bins = people.select_rows(rare_rows).has_min_people(0, len(rare_rows))
    # Point masses are restored exactly anyway, so the offset and the step are fitted to the other values.
    binned_values = values[integers.codes[rare_rows]] if has_bins else np.array([0], object)
    step = math.gcd(*binned_values) or 1
    median = int(np.median(binned_values.astype(float)))
    offset = round(median / (step * _OFFSET_RESOLUTION)) * step * _OFFSET_RESOLUTION
    return replace(field, integer_offset=offset, integer_step=step, integer_point_masses=tuple(point_masses))


def encode_integers(source: Source, index: int, field: Field) -> np.ndarray:
    """Return the source's valued column `index` in the encoding of `field`, with NaN for a missing value."""
    integers = source.large_integers.get(str(field.name))
    if integers is None:  # in this version of the table, float64 holds all of them
        column = source.data[np.arange(len(source.data))][:, index]
        values, codes = np.unique(column, return_inverse=True)
        integers = ExactIntegers(np.where(np.isnan(column), -1, codes), [int(x) for x in np.nan_to_num(values)])
    return np.append(encode_integer_list(field, integers.values), np.nan)[integers.codes]


def encode_integer_list(field: Field, integers: Sequence[int]) -> np.ndarray:
    point_masses = _encode_point_masses(field)
    return np.array([point_masses.get(integer, _scale_integer(field, integer)) for integer in integers], float)


def decode_integers(field: Field, values: np.ndarray) -> list[int | None]:
    """Return the integer that each of `values` stands for, or None for NaN."""
    point_masses = {value: integer for integer, value in _encode_point_masses(field).items()}
    return [
        None if math.isnan(value) else point_masses.get(value, _unscale_value(field, value))
        for value in values.tolist()
    ]


def _scale_integer(field: Field, integer: int) -> float:
    return (integer - (field.integer_offset or 0)) / field.integer_step


def _unscale_value(field: Field, value: float) -> int:
    step_count = round(value)
    if abs(value) >= MAX_EXACT_INTEGER:  # float64 has zeros for the lowest bits, so copy higher bits into them
        spacing = int(math.ulp(value))
        step_count -= int(math.copysign(step_count // spacing % spacing, value))
    return (field.integer_offset or 0) + step_count * field.integer_step


def _encode_point_masses(field: Field) -> dict[int, float]:
    """Return a distinct value for each point mass, in the same order."""
    values = {}
    previous = -math.inf
    for integer in field.integer_point_masses:
        # Two steps leave a float between neighbors, which `Bins.find` needs as their boundary.
        min_value = math.nextafter(previous, math.inf, steps=2)
        previous = values[integer] = max(_scale_integer(field, integer), min_value)
    return values
