"""Split a CSV, TSV or space-aligned file into cells."""

import codecs
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit

from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import FORMULA
from lightning_wgants.readers.tables.cells import Cells, Column, settle_marks
from lightning_wgants.readers.tables.dialect import SPACES, Dialect, find_dialect
from lightning_wgants.readers.tables.footer import without_footer
from lightning_wgants.readers.tables.header import find_header

_HEAD_LINES, _TITLES = 3000, 20
_CELLS_AT_ONCE = 2**20


def decode(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text with plain line ends, and a note if its encoding had to be guessed."""
    try:
        stated = [codecs.lookup(encoding).name] if encoding else []
    except LookupError as error:
        raise InputError(f"there is no encoding {encoding!r}.") from error
    decoded = UnicodeDammit(path.read_bytes(), stated, user_encodings=["utf-8", "cp1252"])
    text, found = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text or (text and found not in (stated or [found]) and not found.startswith("utf-16")):
        raise InputError(f"this is not {encoding or 'UTF-8'} text. Name its encoding with the option `encoding`.")
    is_guess = not (encoding or found.startswith("utf"))
    notes = [f"Read {path} as {found}. If its letters look wrong, set the option `encoding`."] if is_guess else []
    return text.replace("\r\n", "\n").replace("\r", "\n"), notes


def read_text(
    path: Path, header: bool | None, decimal: str | None, delimiter: str | None, encoding: str | None
) -> Cells:
    text, notes = decode(path, encoding)
    head = re.match(rf"(?:[\s,;]*.*\n?){{1,{_HEAD_LINES}}}+", text)
    dialect = find_dialect(head[0] if head else text, delimiter)
    found = find_header(dialect, header)
    padded = dialect.delimiter != SPACES and f'{dialect.delimiter} "' in text
    parts = _split(text, dialect, found.first_record, padded)
    del text, head
    names = [re.sub(f"^'(?={FORMULA})", "", name) for name in found.names or ()]
    names = names or [str(k + 1) for k in range(dialect.width)]
    names = [*names, *[""] * (len(parts) - len(names))]
    columns = [Column.of_text(name, parts.pop(0)) for name in names[: len(parts)]]
    cells = Cells(columns, found.first_record + 1 + np.arange(len(columns[0].codes)), named=bool(found.names))

    def holding(column: Column, word: str) -> np.ndarray:
        return pc.equal(column.texts, word).to_numpy(zero_copy_only=False)[column.codes]

    if (surplus := ~holding(columns[-1], "")).any() and not names[len(columns) - 1]:
        raise InputError(f"line {cells.lines[surplus][0]} has more than the {dialect.width} cells of the others.")
    columns[:] = [c for c in columns if (cells.named and c.name) or not holding(c, "").all()]
    is_empty, is_header = np.ones((2, len(cells.lines)), bool)
    for column in columns:
        is_empty &= holding(column, "")
        is_header &= holding(column, column.name) if cells.named and len(columns) > 1 else False
    if is_empty.any() or is_header.any():  # files that were joined repeat their header
        cells = cells.rows(~(is_empty | is_header))
    settle_marks(cells.columns, dialect.delimiter, decimal)
    return without_footer(replace(cells, delimiter=dialect.delimiter, notes=notes), path)


def read_list(path: Path, names: Sequence[str]) -> tuple[str | None, list[str]]:
    """The first of those columns that the file has, with its name. Or else None, and the file's lines."""
    text = decode(path)[0]
    lines = [line for line in text.split("\n") if line.strip(",;\t ")]
    if not lines:
        return None, []
    dialect = find_dialect(text)
    for name in names:
        for index, cells in dialect.records[:_TITLES]:
            if name in (header := [cell.lower() for cell in cells]):
                if index == dialect.records[-1][0]:
                    return name, []
                parts = _split(text, replace(dialect, width=max(dialect.width, len(cells))), index + 1, False)
                return name, [cell for cell in parts[header.index(name)].to_pylist() if cell and cell.strip()]
    return None, [line.strip() for line in lines]


def _split(text: str, dialect: Dialect, first_record: int, padded: bool) -> list[pa.ChunkedArray]:
    """The columns, and one more for any cell after the last."""
    width = dialect.width + 1
    chunks = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if dialect.delimiter == SPACES else dialect.delimiter,
        header=None,
        names=range(width),
        index_col=False,
        dtype=object,
        na_filter=False,
        skiprows=first_record,
        skip_blank_lines=False,
        skipinitialspace=padded,
        chunksize=max(2000, _CELLS_AT_ONCE // width),
        low_memory=False,
    )
    with chunks, warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
        arrays = [[pa.array(cells, pa.string(), from_pandas=True) for cells in x.to_numpy().T] for x in chunks]
    return [pa.chunked_array(column) for column in zip(*arrays, strict=True)]
