"""Leave out what stands below a table: totals, means and notes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.readers.tables.cells import Cells, Column

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum)( \(.*\))?:?", re.IGNORECASE)
_STATISTIC = re.compile(r"(?i)(mean|average|avg|moyenne|mittelwert|median?|(min|max)(imum)?|count|n|sd|std ?(dev)?)\W?")
_MOST_ROWS = 8


def without_footer(cells: Cells, path: Path) -> Cells:
    """A total that comes first, as in official statistics, is left out too."""
    count = len(cells.lines)
    numeric = [c for c in cells.columns if 2 * np.isfinite(c.numbers[: max(count // 2, 1)]).sum() > count // 2]
    if not numeric or count < 3:
        return cells
    tail = range(max(count - _MOST_ROWS, 2), count)
    end = next((row for row in tail if _is_summary(cells, numeric, row, row)), count)
    for row in range(end + 1, count):
        if not (_is_note(cells, row) or _has_label(cells, row, _STATISTIC) or _is_summary(cells, numeric, row, end)):
            raise InputError(f"line {cells.lines[end]} holds totals, but more rows follow. Remove it.")
    while end > tail.start and _is_note(cells, end - 1):
        end -= 1
    kept = np.arange(count) < end
    kept[0] = not _has_label(cells, 0, _TOTAL)
    if kept.all():
        return cells
    note = f"Not used in {path}: line {', '.join(map(str, cells.lines[~kept]))}, with totals or notes."
    return replace(cells.rows(kept), notes=[*cells.notes, note])


def _has_label(cells: Cells, row: int, word: re.Pattern) -> bool:
    """One that no other row has."""
    return any(word.fullmatch(c.cell(row)) and (c.codes == c.codes[row]).sum() == 1 for c in cells.columns)


def _is_note(cells: Cells, row: int) -> bool:
    """Words in the first cell alone, which are set apart or unlike the cells above."""
    first, *others = cells.columns
    words = first.cell(row)
    if re.fullmatch(r"(?i)(sources?|notes?): .*|\(\d+ rows?( affected)?\)", words):
        return (first.codes == first.codes[row]).sum() == 1
    if not others or np.isfinite(first.numbers[row]) or any(column.cell(row) for column in others):
        return False
    is_apart = cells.lines[row] > cells.lines[row - 1] + 1
    return (first.codes == first.codes[row]).sum() == 1 and (
        is_apart or bool(re.search(r"^[#*`]|^[-=_]{3}|:|( .*){3}", words))
    )


def _is_summary(cells: Cells, numeric: list[Column], row: int, end: int) -> bool:
    """Whether `row` sums up the rows before `end`, by its numbers or by its label."""

    filled = [column for column in numeric if np.isfinite(column.numbers[row])]
    if _has_label(cells, row, _TOTAL):
        return True
    if _has_label(cells, row, _STATISTIC):
        columns = [(c, c.numbers[:end][np.isfinite(c.numbers[:end])]) for c in filled]
        return any(all(_agrees(c, row, f(x), 1) for c, x in columns) for f in (np.mean, np.median, np.min, np.max))
    terms = [_terms_of_sum(column, row, end) for column in filled]
    return max(terms, default=0) >= 5 or (len(terms) > 1 and min(terms) >= 2 and sum(terms) >= 6)


def _terms_of_sum(column: Column, row: int, end: int) -> int:
    """How many numbers add up to that row's, if they do and it could be no ordinary value. Else 0."""
    above = column.numbers[:end]
    above = above[np.isfinite(above) & (above != 0)]
    if not len(above) or not _agrees(column, row, above.sum(), len(above) ** 0.5):
        return 0
    is_exact = column.numbers[row] != 0 and np.isclose(column.numbers[row], above.sum(), 1e-9, 0)
    is_outside = abs(column.numbers[row]) > 1.5 * np.abs(above).max()
    return len(above) if is_outside or (is_exact and len(re.findall(r"\d", column.cell(row))) >= 4) else 0


def _agrees(column: Column, row: int, expected: float, units: float) -> bool:
    """To so many `units` of the cell's last digit, since a spreadsheet adds up before it rounds."""
    fraction = re.search(rf"[{column.mark}](\d+)", column.cell(row))
    digit = 10.0 ** -len(fraction[1]) if fraction else 1.0
    slack = min(digit * units / 2, digit / 2 + 0.002 * abs(expected))
    return bool(abs(column.numbers[row] - expected) <= slack + 1e-9 * abs(expected))
