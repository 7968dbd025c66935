"""Whether a first row that holds numbers names the columns: years, or the 0, 1, 2 of a file from pandas."""

import re
from itertools import pairwise

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.readers.tables.dialect import Record
from lightning_wgants.readers.tables.numbers import NO_NUMBER, is_number

_YEARS = range(1800, 2101)
_MOST_CELLS = 20_000


def names_columns(records: list[Record], numeric: list[int]) -> bool:
    """Where it could be either, this raises. `numeric` lists the columns of numbers."""
    (line, first), *rest = records[: max(10, _MOST_CELLS // len(records[0][1]))]
    if not rest or not numeric:
        return False
    cells = {k: first[k] for k in numeric if k < len(first) and first[k] not in NO_NUMBER}
    has_words = any(cell[0].isalpha() for cell in cells.values())
    places = [k for k, cell in cells.items() if is_number(cell)]
    heads = [_roughly(first[k]) for k in places]
    below = [np.array([_roughly(row[k]) for _, row in rest if k < len(row) and is_number(row[k])]) for k in places]
    values = np.concatenate([[], *below])
    if not len(values):
        return False
    are_whole, in_order = all(first[k].isdecimal() for k in places), sorted(set(heads)) in (heads, heads[::-1])
    are_years = are_whole and all(head in _YEARS for head in heads) and len(set(heads)) == len(heads)
    like_years, fractions = np.mean(abs(values - 1950) < 350), np.mean(values % 1 > 0)
    counts, counts_again = _counts(first, places), _counts(rest[0][1], places)

    if are_years and (has_words or like_years ** len(heads) < 0.01) and (len(first) > 1 or fractions):
        return True
    if counts and (has_words or (first[0] == "" and rest[0][1][0]) or (fractions and heads[0] == 0)):
        return True
    is_doubtful = has_words or (counts and (fractions or (not counts_again and (len(heads) > 2 or are_years))))
    if in_order and len(first) > 1 and len(rest) > 2:
        is_round = are_whole and len(heads) > 1 and (fractions > 0.8 or (are_years and not any(np.mod(heads, 5))))
        is_doubtful = is_doubtful or is_round or all(map(_is_far, heads, below))
    if is_doubtful:
        raise InputError(
            f"line {line + 1} ({', '.join(first[:4])}) could be column names or data. "
            "Set the option `header` to true or false."
        )
    return False


def _roughly(number: str) -> float:
    """Near enough to compare sizes, before a column's decimal mark is known."""
    try:
        return float(re.sub(r"[^-\d.eE]", "", number.replace(",", ".")))
    except ValueError:
        return float(re.sub(r"\D", "", number))


def _counts(cells: list[str], places: list[int]) -> bool:
    """Whether those cells go up in equal steps, or down as years may."""
    values = [cells[k] for k in places if k < len(cells) and cells[k]]
    if not values or not all(value.isdecimal() for value in values):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(values)}
    if steps == {-1} and int(values[0]) in _YEARS:
        return True
    return steps == {1} or (len(values) > 3 and len(steps) == 1 and min(steps) > 0) or values == ["0"]


def _is_far(head: float, column: np.ndarray) -> bool:
    return len(column) > 2 and not column.min() - np.ptp(column) <= head <= column.max() + np.ptp(column)
