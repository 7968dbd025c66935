"""Read an array or a table, by the file's extension."""

from collections.abc import Sequence
from pathlib import Path

from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.readers.arrays import Layout, read_array
from lightning_wgants.readers.source import Range, Source
from lightning_wgants.readers.tables.options import SUFFIXES, TableOptions


def is_table(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in SUFFIXES


def require_applicable(
    paths: Sequence[object], table: TableOptions, key: object, layout: object, tables: bool, arrays: bool
) -> None:
    """Refuse an option that none of the inputs would heed, since the result would not be what was asked for."""
    for kind, is_present, options in (
        ("tables", tables, vars(table)),
        ("arrays", arrays, {"key": key, "layout": layout}),
    ):
        for name, value in options.items():
            if value is not None and not is_present:
                raise InputError(f"The option `{name}` is for {kind}, not for {' or '.join(map(str, paths))}.")


def read_file(
    path: str | Path,
    key: str | None = None,
    layout: Layout | None = None,
    value_range: Range | None = None,
    table: TableOptions | None = None,
    blanks: bool = False,
) -> Source:
    """`key`, `layout`, `value_range` and `blanks` apply to arrays."""
    path = local_path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file() and path.suffix.lower() in (".npy", ".npz"):
        return read_array(path, key, layout, value_range, blanks)
    if is_table(path):
        from lightning_wgants.readers.tables.features import read_features  # pandas is slow to import

        return read_features(path, table or TableOptions())
    raise InputError(f"{path} is not a .npy, .npz, .csv, .tsv or .parquet file. Images go in a folder.")
