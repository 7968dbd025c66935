"""Work out what separates the cells of a text table."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from lightning_wgants.errors import InputError
from lightning_wgants.readers.tables.numbers import is_number

SPACES, NONE = " ", "\x1f"
"""The delimiters of aligned columns, and of a single column."""

Record = tuple[int, list[str]]  # its index in the file, and its cells

_SAMPLE = 1000
_DECLARED = re.compile(r'"?sep=(.)"?\W*\n', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    width: int
    records: list[Record]
    """The first ones that are not empty."""


def find_dialect(text: str, delimiter: str | None = None) -> Dialect:
    """The delimiter that splits the most records alike, and of those the one that leaves the most numbers."""
    declared = _DECLARED.match(text)
    single = _split(text, NONE, bool(declared))
    if not single.records:
        raise InputError("there is no data.")
    if delimiter := delimiter or (declared[1] if declared else None):
        return _split(text, delimiter, bool(declared))
    marks = [mark for mark in ("\t", ";", ",", "|", SPACES) if mark in text]
    plausible = list(filter(_is_plausible, (_split(text, mark) for mark in marks)))
    if plausible and plausible[0].delimiter == "\t":  # tabs count as spaces too
        plausible = [dialect for dialect in plausible if dialect.delimiter != SPACES]
    best = max(plausible, key=_merit, default=single)
    named = [cells for _, cells in single.records if not is_number(cells[0])]
    if best.delimiter in (",", SPACES) and named and len(named) < len(single.records):
        # Each line is a number as a whole, such as 1,5 or 1 234, under a name that does not split.
        above = best.records[len(named) - 1][1]
        if len(above) == 1 and named == [cells for _, cells in single.records[: len(named)]]:
            if best.delimiter == "," and all(len(cells) > 1 for _, cells in best.records[len(named) :]):
                raise InputError(
                    "this is either one column with decimal commas, or a title above two columns. "
                    "Set the option `delimiter` to ';' for the first, or to ',' for the second."
                )
            return single
    return best


def _split(text: str, delimiter: str, skip_first: bool = False) -> Dialect:
    lines = io.StringIO(text)
    tidy = (line.replace("\t", " ").strip() for line in lines) if delimiter == SPACES else lines
    records = islice(enumerate(csv.reader(tidy, delimiter=delimiter, skipinitialspace=True)), skip_first, None)
    stripped = ((index, [cell.strip() for cell in cells]) for index, cells in records)
    if delimiter == SPACES:  # numpy.savetxt puts this before its header
        stripped = ((index, cells[cells[:1] == ["#"] :]) for index, cells in stripped)
    try:
        first = list(islice((record for record in stripped if any(record[1])), _SAMPLE))
    except csv.Error:  # under the wrong delimiter, a quote can swallow the rest of the file
        first = [(0, ["?"])]
    votes = [cells for _, cells in reversed(first)]
    numeric = [cells for cells in votes if any(map(is_number, cells))]
    widths = Counter(map(len, numeric if 4 * len(numeric) >= len(votes) else votes))
    return Dialect(delimiter, max(widths, key=widths.__getitem__, default=1), first)


def _body(dialect: Dialect) -> list[str]:
    """Some cells of records that have the usual width."""
    alike = [cells for _, cells in dialect.records if len(cells) == dialect.width]
    return [cell for cells in alike[len(alike) // 2 :][:50] for cell in cells[:50] if cell]


def _is_plausible(dialect: Dialect) -> bool:
    if dialect.width == 1 or dialect.delimiter != SPACES:
        return dialect.width > 1
    # Spaces are common inside cells, so they need more to show.
    cells = _body(dialect)
    others = [cell for cell in cells if not is_number(cell)]
    return len(others) < len(cells) and not any(re.search("[,;|]", cell) for cell in others)


def _merit(dialect: Dialect) -> tuple[bool, int, float]:
    cells = _body(dialect)
    respects_quotes = 10 * sum(cell.count('"') == 1 and ',"' in cell.replace(";", ",") for cell in cells) < len(cells)
    alike = sum(len(record) == dialect.width for _, record in dialect.records)
    return respects_quotes, alike, sum(map(is_number, cells)) / len(cells)
