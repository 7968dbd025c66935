"""Find a text table's header and first row, below any titles."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from lightning_wgants.errors import InputError
from lightning_wgants.readers.tables.dialect import SPACES, Dialect
from lightning_wgants.readers.tables.numbers import NO_NUMBER, is_number
from lightning_wgants.readers.tables.numeric_header import names_columns
from lightning_wgants.readers.tables.personal import match_personal_values

_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+([ T].*)?")
_FAULTY = re.compile(r"[<>≤≥~] ?[\d.,]+|#[A-Z/0]+[!?]|-?inf", re.IGNORECASE)
_MOST_TITLES = 50


@dataclass(frozen=True)
class Header:
    names: list[str] | None
    first_record: int


def find_header(dialect: Dialect, header: bool | None) -> Header:
    """`header` settles whether the first full record names the columns."""
    top, records, width = _Top(dialect), dialect.records, dialect.width
    place = top.worded_header() if top.typed else None
    if place is None:
        start = top.first_row()
        if header is None:
            header = names_columns(records[start:], top.numeric) if top.typed else not top.looks_like_data(start)
        place = start if header else None
    if place is not None:
        start = top.below_units(place)
    if start == len(records):
        raise InputError("there is a header, but no data.")
    if place is None or header is False:
        return Header(None, records[start][0])
    first, *others = records[place][1]
    names = [re.sub(r"^# *(?=\S)(?! *of )", "", first), *others]
    if len(names) < width:  # R leaves out the name of the index; otherwise the data has a trailing delimiter
        names = ["", *names] if top.filled == width else [*names, ""]
    return Header(names[:width] + [name for name in names[width:] if name], records[start][0])


class _Top:
    """The first records, by their places. The later half of them tells which columns hold numbers or dates."""

    def __init__(self, dialect: Dialect) -> None:
        self.lines, self.rows = zip(*dialect.records, strict=True)
        self.width, self.is_spaced = dialect.width, dialect.delimiter == SPACES
        alike = [cells for cells in self.rows if len(cells) == self.width]
        columns = list(zip(*alike[len(alike) // 2 :], strict=True))
        self.filled = sum(map(any, columns))
        self.numeric = [k for k, cells in enumerate(columns) if _holds(cells, is_number)]
        self.typed = self.numeric or [k for k, cells in enumerate(columns) if _holds(cells, _DATE.fullmatch)]

    def worded_header(self) -> int | None:
        """The record with words above the columns of values. A title may have numbers, but fills no row."""
        found: list[int] = []
        for place, cells in enumerate(self.rows[:_MOST_TITLES]):
            if self._has_values(place) and (found or sum(map(bool, cells)) >= self.filled):
                break
            if self._typed_cells(place) and self._is_full(place) and not self._has_values(place):
                found += [] if found and (self._is_units(place) or self.looks_like_data(place)) else [place]
        if len(found) > 1 and self.lines[found[-1]] == self.lines[found[-2]] + 1:
            upper, line = self.rows[found[-2]], self.lines[found[-1]]
            is_title = self.width <= 2 and (self.is_spaced or len(upper) == 1 or " ".join(upper).count(" ") >= 3)
            if len(upper) >= self.width and all(upper[1 : self.filled]) and not is_title:
                raise InputError(f"lines {line} and {line + 1} both look like the header. Keep one.")
        return found[-1] if found else None

    def first_row(self) -> int:
        def is_row(place: int) -> bool:
            cells, values = self.rows[place], self._typed_cells(place)
            if not self.typed:
                return self._is_full(place)
            if len(cells) >= self.width and (self._is_full(place) or sum(map(bool, cells)) > 1):
                return not values or self._has_values(place)
            return bool(values) and all(map(_is_value, values)) and (len(values) > 1 or _is_value(cells[0]))

        return next(filter(is_row, range(len(self.rows))), 0)

    def below_units(self, header: int) -> int:
        return next((k for k in range(header + 1, len(self.rows)) if not self._is_units(k)), len(self.rows))

    def looks_like_data(self, place: int) -> bool:
        """Its cells are met again in their columns, as names would not be."""
        cells = self.rows[place]
        rest = [row for row in self.rows[place + 1 :] if row != cells]
        recurs = (sum(row[k : k + 1] == [cell] for row in rest) > 1 for k, cell in enumerate(cells) if cell)
        return any(recurs) or bool(match_personal_values(pa.array(cells, pa.string())).any())

    def _typed_cells(self, place: int) -> list[str]:
        cells = self.rows[place]
        return [cells[k] for k in self.typed if k < len(cells) and cells[k] not in NO_NUMBER]

    def _has_values(self, place: int) -> bool:
        return any(map(_is_value, self._typed_cells(place)))

    def _is_full(self, place: int) -> bool:
        cells = self.rows[place]
        count = sum(map(bool, cells))
        if len(cells) == self.width and not cells[0] and all(cells[-count:]):  # pandas, with indices of no name
            return True
        fits = self.width - 1 <= len(cells) <= self.width + (not self.is_spaced)
        return fits and count >= max(self.filled - 1, min(self.filled, 2))

    def _is_units(self, place: int) -> bool:
        """Brackets, a rule of dashes, or words under only some of the names."""
        cells = [cell for cell in self.rows[place] if cell]
        if self._has_values(place) or (len(cells) == self.width == 1 and not self.typed):
            return False
        if all(cell[0] in "([" or not cell.strip("-–—=:+") for cell in cells):
            return not self.looks_like_data(place)
        return len(cells) < self.filled and len(self._typed_cells(place)) == len(cells)


def _holds(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    present = [cell for cell in cells if cell not in NO_NUMBER][:100]
    return bool(present) and 2 * sum(map(bool, map(test, present))) >= len(present)


def _is_value(cell: str) -> bool:
    """Even a faulty one, such as <0.5."""
    return is_number(cell) or bool(_DATE.fullmatch(cell) or _FAULTY.fullmatch(cell))
