"""Arrays and tables."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.readers.arrays import Layout
from lightning_wgants.readers.files import is_table, read_file, require_applicable
from lightning_wgants.readers.tables.options import TableOptions


class ArrayDataModule(GANDataModule):
    """Images, rows or signals in one file. Rows and signals are standardised, and sampled back in their own units.

    Args:
        path: A .npy, .npz, .csv, .tsv or .parquet file.
        key: The array to use, in a .npz that holds several.
        layout: The axes of an array, where its shape is ambiguous.
        value_range: The values of black and white in an image array, where they are ambiguous.
        columns: The features of a table, by name, or by position from 1 if it has no header.
        header: Whether a table has a header, where that is ambiguous.
        decimal: A table's decimal mark, where it is ambiguous.
        batch_size: Samples in a batch, on each rank. By default 256 rows, fewer of large photos, or 32.
        num_workers: Loader processes.
        delimiter: What separates a table's cells, where it is ambiguous: a character, tab or space.
        encoding: That of a table in neither UTF-8, UTF-16 nor Windows-1252.
        allow_copies: Let the generator learn few rows by heart, which training otherwise prevents.
    """

    standardises = True

    def __init__(
        self,
        path: str | Path,
        key: str | None = None,
        layout: Layout | None = None,
        value_range: tuple[float, float] | None = None,
        columns: list[str | int] | None = None,
        header: bool | None = None,
        decimal: Literal[".", ","] | None = None,
        batch_size: int | None = None,
        num_workers: int = 0,
        delimiter: str | None = None,
        encoding: str | None = None,
        allow_copies: bool = False,
    ) -> None:
        super().__init__(batch_size, num_workers)
        self._row_batch_size = batch_size or 256
        self.path, self.key, self.layout, self.value_range = local_path(path), key, layout, value_range
        names = [str(name) for name in columns] if columns else None
        self.table_options, self.allow_copies = TableOptions(names, header, decimal, delimiter, encoding), allow_copies

    def read(self) -> tuple[Samples, Samples]:
        source = read_file(self.path, self.key, self.layout, self.value_range, self.table_options)
        table = is_table(self.path)
        require_applicable([self.path], self.table_options, self.key, self.layout, table, not table)
        if self.value_range and not source.holds_images:
            raise InputError(f"The option `value_range` is for images, but {self.path} is not read as images.")
        if len(source.sample_shape) == 1:
            self.batch_size = self._row_batch_size
        return Samples.of(replace(source, is_table=table), not self.allow_copies).split()
