"""Tables, with all their columns."""

from pathlib import Path
from typing import Any, Literal

from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.readers.tables.options import SUFFIXES, TableOptions
from lightning_wgants.spaces.table_description import describe_columns, describe_disclosure


class TableDataModule(GANDataModule):
    """Numbers, categories, booleans, dates and blanks, which samples give back in the same form.

    Args:
        path: A .csv, .tsv, .txt or .parquet file. In Python, also a DataFrame.
        types: What some columns are: number, integer, category, boolean, date, identifier or text,
            or a date's pattern such as "%d/%m/%Y". For example {zip: category}, which also releases that column's
            real values, however many or rare they are.
        columns: The ones to model, by name, or by position from 1 if there is no header. By default, all.
        header: Whether there is a header, where that is ambiguous.
        decimal: The decimal mark, where it is ambiguous.
        delimiter: What separates cells, where it is ambiguous: a character, tab or space.
        encoding: That of a text file in neither UTF-8, UTF-16 nor Windows-1252.
        batch_size: Rows in a batch, on each rank.
        num_workers: Loader processes.
        allow_copies: Let the generator learn few rows by heart, which training otherwise prevents.
        entity: The column, or the columns together, that identify a person. A real value is kept only if five people
            have it. By default it is inferred. An empty list makes each row a person.
    """

    def __init__(
        self,
        path: str | Path,
        types: dict[str | int, str] | None = None,
        columns: list[str | int] | None = None,
        header: bool | None = None,
        decimal: Literal[".", ","] | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        batch_size: int = 512,
        num_workers: int = 0,
        allow_copies: bool = False,
        entity: str | int | list[str | int] | None = None,
    ) -> None:
        super().__init__(batch_size, num_workers)
        self.path: Any = local_path(path) if isinstance(path, str | Path) else path
        self.types = {str(name): kind for name, kind in (types or {}).items()}
        names = [str(name) for name in columns] if columns else None
        self.options = TableOptions(names, header, decimal, delimiter, encoding)
        self.allow_copies = allow_copies
        entity_columns = [entity] if isinstance(entity, str | int) else entity
        self.entity = None if entity_columns is None else [str(name) for name in entity_columns]

    def read(self) -> tuple[Samples, Samples]:
        import pandas as pd

        from lightning_wgants.readers.tables.kinds import read_typed

        if not isinstance(self.path, Path | pd.DataFrame):
            raise InputError(f"A table must be a path or a pandas DataFrame, not a {type(self.path).__name__}.")
        if isinstance(self.path, Path) and not self.path.exists():
            raise InputError(f"{self.path} does not exist.")
        if isinstance(self.path, Path) and not (self.path.is_file() and self.path.suffix.lower() in SUFFIXES):
            raise InputError(f"{self.path} is not a .csv, .tsv, .txt or .parquet file. Arrays have the array recipe.")
        source = read_typed(self.path, self.options, self.types, self.entity)
        return Samples.of(source, not self.allow_copies).split()

    def describe(self) -> str:
        space = self.space.require_table()
        heading = f"Training on {len(self.train_set):,} rows, with {len(self.held_out):,} held out. The columns are:"
        disclosure = describe_disclosure(space, self.train_set.source.entities)
        return "\n".join([heading, *describe_columns(space), *disclosure])
