"""What every reader returns."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lightning_wgants.errors import DataChangedError
from lightning_wgants.progress import track
from lightning_wgants.readers.entities import Entity
from lightning_wgants.readers.fields import ExactIntegers, Field
from lightning_wgants.readers.file_array import FileArray, open_fortran_array

IN_MEMORY_BYTES = 512 * 2**20
"""Data up to this size is held in memory. Anything larger is read from disk on demand."""

Range = tuple[float, float]
"""The values of black and white."""


class Store(Protocol):
    """Samples along axis 0, read by an array of indices."""

    def __len__(self) -> int: ...

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Source:
    """Samples, and what is known about them.

    Attributes:
        data: Feature rows, signals of any shape, or NCHW images as uint8 or as floats in [−1, 1].
        labels: A class index for each sample.
        names: A file name for each sample.
        columns: A name for each feature.
        notes: What the reader left out, for the user to be told.
        signals: Whether samples with three axes are something other than images.
        value_range: What −1 and 1 stand for, in images that were deeper than 8 bits or were given a range.
        keys: A uniform uint64 hash of each sample's content, for data that is slow to read in full.
        fields: The columns of a typed table, whose data has the values of those that have some.
        delimiter, has_header: How that table was written.
        classes: The names of the labels 0, 1 and so on. Without them, labels are named by their numbers.
        unlabelled: Why there are no classes, where the data looks as if it had some.
        is_table: Whether the samples are the rows of a table file or a data frame.
        entities: The groups of a typed table's rows that may each be one person.
        large_integers: By column name, the exact values of the integer columns that `data` rounds.
    """

    data: Store
    labels: np.ndarray | None = None
    names: list[str] | None = None
    columns: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    signals: bool = False
    value_range: Range | None = None
    keys: np.ndarray | None = None
    fields: list[Field] | None = None
    delimiter: str = ","
    has_header: bool = True
    classes: list[str] | None = None
    unlabelled: str = ""
    is_table: bool = False
    entities: list[Entity] = field(default_factory=list)
    large_integers: dict[str, ExactIntegers] = field(default_factory=dict)

    def names_of(self, labels: np.ndarray) -> list[str]:
        return [self.classes[label] if self.classes else str(label) for label in labels.tolist()]

    @property
    def has_class_names(self) -> bool:
        """Whether its classes are names, even any among them that look like numbers."""
        return not all(name.isdecimal() for name in self.classes or () if name)

    @cached_property
    def sample_shape(self) -> tuple[int, ...]:
        return self.data[np.zeros(1, int)].shape[1:]

    @property
    def holds_images(self) -> bool:
        return len(self.sample_shape) == 3 and not self.signals

    @cached_property
    def content_keys(self) -> np.ndarray:
        """Samples that are equal in 8-bit pixels or in float32 have equal keys, whatever their names or places."""
        if self.keys is not None:
            return self.keys
        keys, parts = bytearray(), self.parts(np.arange(len(self.data)))
        for part in track(parts, "Fingerprinting", len(self.data) // self._part_size + 1):
            part = self._by_spelling(part) if self.fields else part
            with np.errstate(over="ignore"):  # adding zero takes the sign off −0
                values = as_bytes(part) if self.holds_images else part.astype("<f4") + np.float32(0)
            keys += b"".join(map(content_key, np.ascontiguousarray(values).reshape(len(part), -1)))
        return np.frombuffer(keys, "<u8")

    @cached_property
    def valued_fields(self) -> list[Field]:
        """The fields of a typed table that have a column in `data`."""
        return [field for field in self.fields or () if field.has_values]

    @cached_property
    def _level_keys(self) -> dict[int, np.ndarray]:
        return {
            k: np.array([int.from_bytes(content_key(level.strip().encode())[:3]) for level in field.levels])
            for k, field in enumerate(self.valued_fields)
            if field.kind == "category"
        }

    def _by_spelling(self, rows: np.ndarray) -> np.ndarray:
        """A level's place among the others would change as levels come and go."""
        for k, keys in self._level_keys.items():
            known = ~np.isnan(rows[:, k])
            rows[known, k] = keys[rows[known, k].astype(int)]
        return np.nan_to_num(rows, nan=np.inf)

    def parts(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        """The samples at `indices`, a few megabytes at a time."""
        return (self.data[indices[k : k + self._part_size]] for k in range(0, len(indices), self._part_size))

    @property
    def _part_size(self) -> int:
        return max(1, 2**21 // math.prod(self.sample_shape))


def content_key(content: Any) -> bytes:
    """Eight bytes that depend on all of a buffer. Checkpoints rely on them, so this must never change."""
    return hashlib.sha256(content).digest()[:8]


def as_bytes(images: np.ndarray) -> np.ndarray:
    """Take [−1, 1] to uint8."""
    return images if images.dtype == np.uint8 else ((images + 1) * 127.5).round().clip(0, 255).astype(np.uint8)


def from_bytes(samples: np.ndarray) -> np.ndarray:
    """Take uint8 to [−1, 1]."""
    return samples / np.float32(127.5) - 1 if samples.dtype == np.uint8 else samples


def open_array(
    path: Path, dtype: np.dtype, shape: tuple[int, ...], offset: int = 0, is_fortran_order: bool = False
) -> np.ndarray | FileArray:
    """The array at `offset` bytes into a file: in memory up to `IN_MEMORY_BYTES`, and otherwise read on demand."""
    element_count = math.prod(shape)
    if shape and element_count * dtype.itemsize > IN_MEMORY_BYTES:
        return (open_fortran_array if is_fortran_order else FileArray)(path, dtype, shape, offset)
    elements = np.fromfile(path, dtype, element_count, offset=offset)
    if len(elements) != element_count:
        raise DataChangedError.from_path(path)
    return elements.reshape(shape, order="F" if is_fortran_order else "C")
