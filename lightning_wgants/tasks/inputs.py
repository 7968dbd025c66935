"""The data sets of `distance` and `select`: folders, arrays and tables as comparable rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.progress import say, track
from lightning_wgants.readers.arrays import Layout
from lightning_wgants.readers.files import is_table, read_file, require_applicable
from lightning_wgants.readers.folders import count_images, read_folders
from lightning_wgants.readers.images import as_size
from lightning_wgants.readers.listing import is_folder
from lightning_wgants.readers.source import Range, Source, from_bytes
from lightning_wgants.readers.tables.options import TableOptions
from lightning_wgants.weights import JUDGE, JUDGE_MODEL

if TYPE_CHECKING:
    from lightning_wgants.metrics.extractors import Extractor

MAX_VALUES = 2_500_000_000
PIXELS = "pixels"
"""The value of `Reading.extractor` that asks for no features, even where the default would use some."""
_PART = 256


class TooLargeError(InputError):
    """The data is past a limit."""


@dataclass(frozen=True)
class Reading:
    """How to read data sets. Each option means what the flag of that name does for `wgants distance`."""

    extractor: str | None = None
    image_size: int | None = None
    value_range: Range | None = None
    key: str | None = None
    layout: Layout | None = None
    columns: Sequence[str] | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    standardize: bool = False
    delimiter: str | None = None
    encoding: str | None = None

    @property
    def feature_extractor(self) -> str | None:
        return None if self.extractor == PIXELS else self.extractor

    @property
    def table(self) -> TableOptions:
        return TableOptions(self.columns, self.header, self.decimal, self.delimiter, self.encoding)


def read_sources(
    items: Sequence[str | Path | Source],
    options: Reading,
    check: Callable[[list[int], tuple[int, ...]], None] | None,
    most: int | None = None,
    seed: int = 0,
    blanks: bool = False,
) -> list[Source]:
    """`check` sees the sizes and a sample's shape before any folder is decoded, and again after.

    Of a folder, `most` files are read. With `blanks`, an array's rows may hold NaN and infinity.
    """
    sources = {k: item for k, item in enumerate(items) if isinstance(item, Source)}
    paths = {k: local_path(item) for k, item in enumerate(items) if not isinstance(item, Source)}
    folders = {k: path for k, path in paths.items() if is_folder(path)}
    for k in sorted(paths.keys() - folders.keys()):
        sources[k] = read_file(paths[k], options.key, options.layout, options.value_range, options.table, blanks)
    tables = sum(map(is_table, paths.values()))
    names: list[object] = [*paths.values()] or ["arrays"]
    require_applicable(names, options.table, options.key, options.layout, tables > 0, len(sources) > tables)
    image = next((source.sample_shape for source in sources.values() if source.holds_images), None)
    if options.image_size or image is None or options.feature_extractor:
        side = options.image_size or {None: 64, "digits": 28}.get(options.feature_extractor, 224)
        image = (1 if options.feature_extractor == "digits" or (image and image[0] == 1) else 3, *as_size(side))
    shape = image if folders else sources[0].sample_shape

    def require_limits() -> None:
        if check is None:
            return
        sizes = [len(sources[k].data) if k in sources else count_images(paths[k]) for k in range(len(items))]
        if all(sizes):
            check(sizes, shape)
        if not options.feature_extractor and min(max(sizes), most or math.inf) * math.prod(shape) > MAX_VALUES:
            raise TooLargeError(
                f"{max(sizes):,} samples of {math.prod(shape):,} values are over the limit of {MAX_VALUES:,} values. "
                "Use fewer samples, a smaller --image_size or an --extractor."
            )

    require_limits()
    decoded = read_folders(list(folders.values()), (image[1], image[2]), image[0], options.value_range, most, seed)
    sources |= dict(zip(folders, decoded, strict=True))
    for note in dict.fromkeys(note for source in sources.values() for note in source.notes):
        say(note)
    require_limits()
    return [sources[k] for k in range(len(items))]


def comparable_rows(sources: list[Source], chosen: list[np.ndarray], options: Reading) -> list[np.ndarray]:
    """The `chosen` samples of each source, as rows whose columns mean the same."""
    order = _column_order(sources[0].columns, sources[-1].columns)
    if not options.feature_extractor:
        require_same_shape(sources)
    extractor = _extractor(options.feature_extractor, sources) if options.feature_extractor else None
    rows = [_rows(source, indices, extractor) for source, indices in zip(sources, chosen, strict=True)]
    if order is not None:
        rows[-1] = rows[-1][:, order]
    if options.standardize:
        with np.errstate(invalid="ignore"):  # the caller checks for NaN and infinity
            mean, deviation = rows[0].mean(axis=0), (rows[0] - rows[0][0]).std(axis=0)
            rows = [(x - mean) / np.where(deviation > 0, deviation, 1) for x in rows]
    return rows


def require_same_shape(sources: list[Source]) -> None:
    shapes = sources[0].sample_shape, sources[-1].sample_shape
    if shapes[0] != shapes[1]:
        first, second = (f"{shape[0]} columns" if len(shape) == 1 else f"samples of {shape}" for shape in shapes)
        raise InputError(f"The widths differ: the first set has {first} and the second has {second}.")


def _column_order(first: list[str] | None, second: list[str] | None) -> list[int] | None:
    if first is None or second is None or first == second:
        return None
    if all(len({name.casefold() for name in names}) == len(names) for names in (first, second)):
        first, second = ([name.casefold() for name in names] for names in (first, second))
    if set(first) != set(second):
        only = [", ".join(name for name in a if name not in b) or "none" for a, b in ((first, second), (second, first))]
        raise InputError(
            f"The columns differ. Only in the first table: {only[0]}. Only in the second: {only[1]}. "
            "Choose common ones with --columns."
        )
    return [second.index(name) for name in first]


def _extractor(name: str, sources: list[Source]) -> "Extractor":
    import torch

    from lightning_wgants.metrics.extractors import load_extractor
    from lightning_wgants.readers.digits import read_digits
    from lightning_wgants.spaces import Images

    shapes = [source.sample_shape for source in sources]
    if any(not source.holds_images or source.sample_shape[0] not in (1, 3) for source in sources):
        raise InputError("An extractor needs grey or RGB images. Rows are used as they are.")
    if name == JUDGE:  # under this name the network runs in bfloat16 on some machines only
        name = f"timm/{JUDGE_MODEL}@{JUDGE.partition('@')[2]}"
    if name != "digits":
        return load_extractor(name, Images(shapes[0]))
    if any(shape != (1, 28, 28) for shape in shapes):
        raise InputError("The extractor digits needs grey images of 28×28.")
    digits = read_digits()
    return load_extractor(
        "classifier", Images(shapes[0]), lambda _: (torch.tensor(digits.data), torch.tensor(digits.labels))
    )


def _rows(source: Source, indices: np.ndarray, extractor: "Extractor | None") -> np.ndarray:
    starts = range(0, len(indices), _PART if extractor is None else 32)

    def parts() -> Iterator[np.ndarray]:
        return (source.data[indices[start : start + starts.step]] for start in track(starts, "Reading"))

    if extractor is not None:
        import torch

        from lightning_wgants.networks.modes import best_device

        return extractor(map(torch.from_numpy, parts()), best_device()).values.numpy()
    rows = np.empty((len(indices), math.prod(source.sample_shape)), np.result_type(source.data[indices[:1]], "f4"))
    for start, x in zip(starts, parts(), strict=True):
        rows[start : start + len(x)] = from_bytes(x).reshape(len(x), -1)
    return rows
