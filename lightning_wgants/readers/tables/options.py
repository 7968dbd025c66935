"""The options for reading a table, and the one way in."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lightning_wgants.errors import InputError, require_choice

if TYPE_CHECKING:
    from pandas import DataFrame

    from lightning_wgants.readers.tables.cells import Cells

PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET)
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class TableOptions:
    """`columns` picks by name, or by position from 1 without a header. The rest settle what is ambiguous."""

    columns: Sequence[str] | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    encoding: str | None = None


def name_of(table: object) -> str:
    return str(table) if isinstance(table, Path | str) else "the data frame"


@contextmanager
def named_in_errors(table: object) -> Iterator[None]:
    import pandas as pd
    import pyarrow as pa

    try:
        yield
    except (InputError, csv.Error, pd.errors.ParserError, pa.ArrowInvalid) as error:
        raise InputError(f"In {name_of(table)}: {str(error).rpartition('C error: ')[2].strip()}") from error


def read_cells(table: "Path | DataFrame", options: TableOptions) -> "Cells":
    from lightning_wgants.readers.tables import frames, text

    require_choice("decimal", options.decimal, (None, ".", ","))
    delimiter = _DELIMITERS.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'):
        raise InputError(f"the delimiter must be one character, or tab or space, not {delimiter!r}.")
    if not isinstance(table, Path):
        return frames.read_frame(table, options.decimal)
    if table.suffix.lower() in PARQUET:
        return frames.read_parquet(table, options.decimal)
    return text.read_text(table, options.header, options.decimal, delimiter, options.encoding)
