"""The two sides of a comparison, read once for both the test and the distance."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_wgants.comparison import Change, row_limit
from lightning_wgants.comparison.array_encoding import encode_arrays
from lightning_wgants.comparison.derived import get_source_name
from lightning_wgants.comparison.large_integers import NO_DISTANCE
from lightning_wgants.comparison.photos import MAX_PICTURES, picture_fields, picture_rows, quantize_images
from lightning_wgants.comparison.pixels import MAX_SCANNED_VALUES, PixelScan
from lightning_wgants.comparison.verdict import MAX_COLUMNS
from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.ot.arrays import is_tensor, to_numpy
from lightning_wgants.progress import say
from lightning_wgants.readers.arrays import array_source
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.files import is_table, read_file, require_applicable
from lightning_wgants.readers.folders import count_images
from lightning_wgants.readers.listing import is_folder
from lightning_wgants.readers.source import Source
from lightning_wgants.tasks.image_files import compare_unreadable_fractions, measure_dropped_channels
from lightning_wgants.tasks.inputs import (
    PIXELS,
    Reading,
    TooLargeError,
    comparable_rows,
    read_sources,
    require_same_shape,
)
from lightning_wgants.weights import JUDGE

if TYPE_CHECKING:
    from lightning_wgants.comparison.table_encoding import TableInput

Data = Any
"""A path, an array, a tensor or a DataFrame."""
Check = Callable[[list[int], tuple[int, ...]], None]
_MIN_FEATURE_SIDE_LENGTH = 16
_MAX_DUPLICATE_COLUMNS = 2000
"""In a wider array, only whole samples are tested for duplicates."""
_NOT_IMAGES = "An extractor needs grey or RGB images. Rows are used as they are."


@dataclass(frozen=True)
class Sides:
    sizes: list[int]
    tested: list[np.ndarray]
    """The rows that the test sees."""
    fields: list[Field]
    space: str
    measured: list[np.ndarray] | str
    """The rows between which the distance is, or why there is none."""
    pictures: list[tuple[Source, np.ndarray]] | None = None
    """For images, each side with the places of those that are tested."""
    pixel_scan: PixelScan | None = None
    changes: dict[str | int, Change] = field(default_factory=dict)
    """Those that need no permutation test, such as changes of schema."""
    column_keys: dict[str | int, list[np.ndarray]] = field(default_factory=dict)
    """For each column, both samples' values, from which its duplicate rates are computed."""
    sample_keys: list[np.ndarray] = field(default_factory=list)
    """A hash of every sample, if `tested` is a subsample. Subsampling lowers the duplicate rate."""
    not_tested: dict[str, str] = field(default_factory=dict)
    invalid_cell_error: str | None = None
    """The error to raise unless the samples are different."""


@dataclass(frozen=True)
class SideReader:
    """`check` raises TooLargeError for sizes that have no distance. `subsample` limits each side."""

    reading: Reading
    check: Check
    subsample: int | None
    level: float
    seed: int

    def read(self, a: Data, b: Data) -> Sides:
        given = [_plain(a), _plain(b)]
        tables = [hasattr(x, "columns") or (isinstance(x, Path) and is_table(x)) for x in given]
        options = self.reading
        names = [x if isinstance(x, Path) else name for x, name in zip(given, "ab", strict=True)]
        if any(tables):
            require_applicable(names, options.table, options.key, options.layout, True, not all(tables))
            return self._tables(given, names, tables)
        items = [x if isinstance(x, Path) else self._array(x, name) for x, name in zip(given, names, strict=True)]
        return self._read_arrays_and_directories(items)

    def _read_arrays_and_directories(self, items: list[Path | Source]) -> Sides:
        options = self.reading
        directories = [item if isinstance(item, Path) and is_folder(item) else None for item in items]
        most, no_distance = self.subsample, None
        try:
            sources = read_sources(items, options, self.check, most, self.seed, blanks=True)
        except TooLargeError as error:
            most, no_distance = min(most or MAX_PICTURES, MAX_PICTURES), str(error)
            sources = read_sources(items, options, None, most, self.seed, blanks=True)
        chosen = self._chosen([len(source.data) for source in sources])
        has_one_shape = sources[0].sample_shape == sources[1].sample_shape
        if not options.feature_extractor and not has_one_shape:
            if not any(directories) and sources[0].holds_images == sources[1].holds_images:
                return _describe_shape_change(sources, chosen)
            require_same_shape(sources)
        measured = no_distance or comparable_rows(sources, chosen, options)
        if not isinstance(measured, str) and not all(np.isfinite(x).all() for x in measured):
            measured = "Some values are NaN or infinite. Remove or fill those samples."
        if not all(source.holds_images for source in sources):
            sides = self._rows(sources, chosen, measured)
        else:
            if not has_one_shape:  # a folder is tested at the size of an array beside it
                plain_options = replace(options, extractor=None, image_size=None)
                sources = read_sources(items, plain_options, None, most, self.seed)
            has_features = has_one_shape and bool(options.feature_extractor) and not options.standardize
            sides = self._pictures(sources, chosen, measured, has_features)
            sides = self._add_file_properties(sides, directories, most)
        totals = [len(source.data) for source in sources]
        if most:  # only `most` files of a directory were read
            file_counts = [count_images(directory) if directory else 0 for directory in directories]
            totals = [count if count > most else total for count, total in zip(file_counts, totals, strict=True)]
        if no_distance:
            sides = replace(sides, sizes=[min(total, self.subsample or total) for total in totals])
        if any(len(rows) < len(indices) for rows, indices in zip(sides.tested, chosen, strict=True)):
            keys = [source.content_keys[indices] for source, indices in zip(sources, chosen, strict=True)]
            sides = replace(sides, sample_keys=keys)
        not_tested = sides.not_tested | _describe_subsample(sides.tested, totals)
        if any(source.labels is not None for source in sources):
            not_tested["(labels)"] = "the class labels"
        return replace(sides, not_tested=not_tested)

    def _array(self, x: np.ndarray | Path, name: Path | str) -> Source:
        options = self.reading
        if isinstance(x, Path):
            return read_file(x, options.key, options.layout, options.value_range, blanks=True)
        return array_source(x, name, options.layout, options.value_range, blanks=True)

    def _chosen(self, sizes: list[int], most: int | None = None) -> list[np.ndarray]:
        """A smaller choice is part of a larger one."""
        random = np.random.default_rng(self.seed)
        return [np.sort(random.permutation(size)[: self.subsample][:most]) for size in sizes]

    def _rows(self, sources: list[Source], chosen: list[np.ndarray], measured: list[np.ndarray] | str) -> Sides:
        if self.reading.feature_extractor:
            raise InputError(_NOT_IMAGES)
        width = math.prod(sources[0].sample_shape)
        some = self._chosen([len(source.data) for source in sources], row_limit(min(width, MAX_COLUMNS), self.level))
        encoded = encode_arrays(sources, some, self.seed)
        column_keys = {
            get_source_name(column): [rows[:, index] for rows in encoded.samples]
            for index, column in enumerate(encoded.fields if width <= _MAX_DUPLICATE_COLUMNS else ())
        }
        return Sides(
            [len(x) for x in chosen],
            encoded.samples,
            encoded.fields,
            "columns",
            NO_DISTANCE if encoded.has_rounded_integers else measured,
            column_keys=column_keys,
            not_tested=encoded.not_tested,
        )

    def _pictures(
        self, sources: list[Source], chosen: list[np.ndarray], measured: list[np.ndarray] | str, has_features: bool
    ) -> Sides:
        """With `has_features`, those of the distance serve the test too."""
        some = self._chosen([len(source.data) for source in sources], MAX_PICTURES)
        extractor = self.reading.feature_extractor if self.reading.extractor else _choose_default_extractor(sources)
        features: Any = [None, None]
        if has_features and not isinstance(measured, str):
            features = [x[np.searchsorted(every, part)] for x, every, part in zip(measured, chosen, some, strict=True)]
        elif extractor:
            features = self._extract_features(sources, some, extractor)
        pictures = list(zip(sources, some, strict=True))
        is_high_depth = all(source.data[np.zeros(1, int)].dtype != np.uint8 for source in sources)
        tested = [
            picture_rows(source.parts(part), x, is_high_depth)
            for (source, part), x in zip(pictures, features, strict=True)
        ]
        sides = Sides(
            [len(x) for x in chosen], tested, picture_fields(tested[0]), extractor or PIXELS, measured, pictures
        )
        shape = sources[0].sample_shape
        if shape != sources[1].sample_shape:
            return replace(sides, not_tested={"(pixels)": "single pixels, because the images differ in shape"})
        batches = (quantize_images(batch, is_high_depth) for source, part in pictures for batch in source.parts(part))
        is_averaged = math.prod(shape) > MAX_SCANNED_VALUES
        not_tested = {"(pixels)": "single pixels, which enter as the means of blocks"} if is_averaged else {}
        return replace(sides, pixel_scan=PixelScan.from_batches(shape, batches), not_tested=not_tested)

    def _extract_features(self, sources: list[Source], indices: list[np.ndarray], extractor: str) -> list[np.ndarray]:
        try:
            return comparable_rows(sources, indices, replace(self.reading, extractor=extractor, standardize=False))
        except InputError as error:
            if self.reading.extractor:
                raise
            cause = str(error).splitlines()[0]
            raise InputError(
                f"{cause}\nColor images are tested in {JUDGE} by default. Offline, use --extractor {PIXELS}."
            ) from error

    def _add_file_properties(self, sides: Sides, directories: list[Path | None], max_file_count: int | None) -> Sides:
        """Add what decoding removed from the images of `directories`, to the test or to `not_tested`."""
        if not sides.pictures or not any(directories):
            return sides
        sources = [source for source, _ in sides.pictures]
        value_range = self.reading.value_range
        measures = measure_dropped_channels(directories, sides.pictures, value_range, max_file_count, self.seed)
        tested = [
            np.column_stack([rows, *(pair[index] for pair in measures.values())])
            for index, rows in enumerate(sides.tested)
        ]
        fields = sides.fields + [Field(name, "number", "float32") for name in measures]
        _, height, width = sources[0].sample_shape
        not_tested = sides.not_tested | {"(resolution)": f"what resizing and cropping to {height}×{width} removes"}
        changes: dict[str | int, Change] = {}
        if unreadable := compare_unreadable_fractions(directories, sources, max_file_count):
            changes["files"] = unreadable
        if notes := dict.fromkeys(note for source in sources for note in source.notes):
            not_tested["(files)"] = " ".join(notes)
        return replace(sides, tested=tested, fields=fields, changes=changes, not_tested=not_tested)

    def _tables(self, given: list[Any], names: list[Any], tables: list[bool]) -> Sides:
        import pandas as pd  # slow to import

        from lightning_wgants.comparison.table_encoding import encode_tables

        if self.reading.extractor:
            raise InputError(_NOT_IMAGES)
        inputs = self._read_tables(given, names, tables)
        encoded = encode_tables(inputs, has_array=not all(tables))
        not_tested = encoded.not_tested
        notes = [note for table in inputs for note in table.cells.notes]
        for note in notes:
            say(note)
        if skipped_lines := [note for note in notes if note.startswith("Not used")]:
            not_tested["(lines)"] = " ".join(skipped_lines)
        totals = [len(rows) for rows in encoded.samples]
        some = self._chosen(totals, row_limit(max(len(encoded.fields), 1), self.level))
        tested = [rows[indices] for rows, indices in zip(encoded.samples, some, strict=True)]
        chosen = self._chosen(totals)
        column_keys = {
            name: [keys[indices] for keys, indices in zip(pair, chosen, strict=True)]
            for name, pair in encoded.keys.items()
        }
        sample_keys = []
        if encoded.fields and any(len(part) < len(indices) for part, indices in zip(some, chosen, strict=True)):
            frames = (pd.DataFrame(rows[indices]) for rows, indices in zip(encoded.samples, chosen, strict=True))
            sample_keys = [pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in frames]
        measured_indices = self._chosen([len(table.cells.lines) for table in inputs])
        return Sides(
            [len(indices) for indices in measured_indices],
            tested,
            encoded.fields,
            "columns",
            encoded.no_distance or self._read_distance_rows(inputs, measured_indices),
            changes=encoded.schema_changes,
            column_keys=column_keys,
            sample_keys=sample_keys,
            not_tested=not_tested | _describe_subsample(tested, totals),
            invalid_cell_error=encoded.invalid_cell_error,
        )

    def _read_tables(self, given: list[Any], names: list[Any], tables: list[bool]) -> "list[TableInput]":
        import pandas as pd

        from lightning_wgants.comparison.table_encoding import TableInput
        from lightning_wgants.readers.tables.lossless import count_empty_rows, read_cells_losslessly
        from lightning_wgants.readers.tables.options import named_in_errors
        from lightning_wgants.readers.tables.pairs import select_names

        a, b = given
        if isinstance(a, pd.DataFrame) and isinstance(b, pd.DataFrame) and a.columns.dtype.kind == "i":
            given = [a, b[a.columns] if set(a.columns) == set(b.columns) else b]
        cells = []
        empty_row_counts = []
        for x, name, table in zip(given, names, tables, strict=True):
            source = None if table or (isinstance(x, Path) and is_folder(x)) else self._array(x, name)
            if not table and (source is None or len(source.sample_shape) > 1):
                raise InputError(f"The widths differ: one set is a table, but {name} does not hold rows.")
            with named_in_errors(name):
                frame = pd.DataFrame(source.data[np.arange(len(source.data))]) if source else x
                cells.append(read_cells_losslessly(frame, self.reading.table))
                is_file = isinstance(frame, Path)
                empty_row_counts.append(count_empty_rows(cells[-1], frame, self.reading.encoding) if is_file else 0)
        selected = select_names(cells, names, [self.reading.columns if table else None for table in tables])
        return [TableInput(*parts) for parts in zip(cells, names, selected, empty_row_counts, strict=True)]

    def _read_distance_rows(self, tables: "list[TableInput]", indices: list[np.ndarray]) -> list[np.ndarray] | str:
        """Return the numeric columns of the rows at `indices`, or the reason why there is no distance."""
        from lightning_wgants.readers.tables.features import features_of, numeric_among

        if any(table.selected == [] for table in tables):
            return "One table has none of the chosen columns."
        try:
            sources = [
                features_of(table.cells, table.origin, numeric_among(table.cells, table.selected), "for the distance")
                for table in tables
            ]
            self.check([len(source.data) for source in sources], sources[0].sample_shape)
            rows = comparable_rows(sources, indices, self.reading)
        except InputError as error:
            return str(error)
        for note in (note for source in sources for note in source.notes):
            say(note)
        return rows


def _describe_shape_change(sources: list[Source], chosen: list[np.ndarray]) -> Sides:
    shape_a, shape_b = (str(source.sample_shape) for source in sources)
    return Sides(
        [len(indices) for indices in chosen],
        [np.empty((0, 0)), np.empty((0, 0))],
        [],
        PIXELS if sources[0].holds_images else "columns",
        f"The sample shapes differ: {shape_a} and {shape_b}.",
        changes={"(samples)": Change.from_schema("shape", shape_a, shape_b)},
        not_tested={"(values)": "all, because the sample shapes differ"},
    )


def _describe_subsample(tested: list[np.ndarray], totals: list[int]) -> dict[str, str]:
    """Return the entry of `not_tested` for the samples that a subsample left out, if there are any."""
    count_a, count_b = (total - len(rows) for total, rows in zip(totals, tested, strict=True))
    if count_a <= 0 and count_b <= 0:
        return {}
    return {"(samples)": f"{count_a:,} of {totals[0]:,} in a and {count_b:,} of {totals[1]:,} in b, at random"}


def _plain(x: Data) -> Any:
    """A Path, a DataFrame or an array of numbers."""
    if isinstance(x, str | os.PathLike):
        return local_path(os.fspath(x))
    if (pandas := sys.modules.get("pandas")) and isinstance(x, pandas.DataFrame | pandas.Series):
        return pandas.DataFrame(x)
    if is_tensor(x):
        return to_numpy(x, "samples") if x.is_floating_point() else x.numpy(force=True)
    if np.ma.is_masked(x):
        return np.ma.filled(x.astype(float), np.nan)
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise InputError("The samples of one side are of unequal lengths.") from error
    if not array.ndim:
        raise InputError(f"A side must be an array, a tensor, a DataFrame or a path, not a {type(x).__name__}.")
    if array.dtype.kind in "biufc" or array.ndim > 2:
        return array
    import pandas as pd

    return pd.DataFrame(array)


def _choose_default_extractor(sources: list[Source]) -> str | None:
    """Return the extractor for RGB images, and None for all others. Only the images' shapes decide."""
    shapes = [source.sample_shape for source in sources]
    return JUDGE if all(shape[0] == 3 and min(shape[1:]) >= _MIN_FEATURE_SIDE_LENGTH for shape in shapes) else None
