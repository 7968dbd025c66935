"""Read a large array from disk on demand, and detect any change to it.

A memory map is unsuitable: the process receives SIGBUS if the file is truncated, and reads different values if it is
rewritten in place.
"""

import math
import os
import weakref
import zlib
from array import array
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from lightning_wgants.errors import DataChangedError
from lightning_wgants.files import cached, digest

_BLOCK_BYTES = 2048
_SCAN_BYTES = 4 * 2**20
_TRANSPOSE_BYTES = 256 * 2**20


class FileArray:
    """A read-only C-ordered array at `offset` bytes into a file, indexed along axis 0.

    The constructor computes a checksum for each block of samples, and every later read is verified against it. The
    file stays open, so renaming, deleting or atomically replacing it has no effect. It can be forked and pickled.
    """

    def __init__(self, path: Path, dtype: np.dtype, shape: tuple[int, ...], offset: int = 0) -> None:
        self.path = path.absolute()
        self.dtype = dtype
        self.shape = shape
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.itemsize = dtype.itemsize
        self.checksums = array("I")
        self._offset = offset
        self._sample_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._samples_per_block = max(1, _BLOCK_BYTES // self._sample_bytes)
        self._block_bytes = self._samples_per_block * self._sample_bytes
        self._chunk_extremes: list[Any] = []
        self._scan_file()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        """`index` is a slice, an integer or an array of integers."""
        if isinstance(index, slice):
            index = np.arange(*index.indices(len(self)))
        indices = np.asarray(index)
        indices = np.where(indices < 0, indices + len(self), indices).ravel()
        if not len(indices):
            return np.empty((0, *self.shape[1:]), self.dtype)
        if not 0 <= indices.min() <= indices.max() < len(self):
            raise IndexError(f"An index is out of bounds for {len(self)} samples.")
        block_indices, inverse = np.unique(indices // self._samples_per_block, return_inverse=True)
        blocks = np.empty((len(block_indices), self._block_bytes), np.uint8)
        self._read_verified_blocks(block_indices.tolist(), blocks.data.cast("B"))
        samples = blocks.view(self.dtype).reshape(len(blocks), self._samples_per_block, *self.shape[1:])
        return samples[inverse, indices % self._samples_per_block].reshape((*np.shape(index), *self.shape[1:]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_descriptor"}

    def min(self) -> Any:
        return np.min(self._chunk_extremes)

    def max(self) -> Any:
        return np.max(self._chunk_extremes)

    @cached_property
    def _descriptor(self) -> int:
        try:
            file = self.path.open("rb", buffering=0)
        except FileNotFoundError as error:
            raise DataChangedError.from_path(self.path) from error
        weakref.finalize(self, file.close)
        return file.fileno()

    def _scan_file(self) -> None:
        blocks_per_chunk = max(1, _SCAN_BYTES // self._block_bytes)
        for first_block in range(0, math.ceil(len(self) / self._samples_per_block), blocks_per_chunk):
            chunk = memoryview(self._read_blocks(first_block, blocks_per_chunk))
            starts = range(0, len(chunk), self._block_bytes)
            self.checksums.extend(zlib.crc32(chunk[start : start + self._block_bytes]) for start in starts)
            if self.dtype.kind in "biuf":
                values = np.frombuffer(chunk, self.dtype)
                self._chunk_extremes += [values.min(), values.max()]

    def _read_verified_blocks(self, block_indices: list[int], target: memoryview) -> None:
        for start, block_index in zip(range(0, len(target), self._block_bytes), block_indices, strict=True):
            content = self._read_blocks(block_index, 1)
            if zlib.crc32(content) != self.checksums[block_index]:
                raise DataChangedError.from_path(self.path)
            target[start : start + len(content)] = content

    def _read_blocks(self, first_block: int, block_count: int) -> bytes:
        """The last block of the array may be shorter than the others."""
        start = first_block * self._block_bytes
        byte_count = min(block_count * self._block_bytes, self.size * self.itemsize - start)
        if hasattr(os, "pread"):  # forked workers share the file position
            content = os.pread(self._descriptor, byte_count, self._offset + start)
        else:
            os.lseek(self._descriptor, self._offset + start, os.SEEK_SET)
            content = os.read(self._descriptor, byte_count)
        if len(content) != byte_count:
            raise DataChangedError.from_path(self.path)
        return content


def open_fortran_array(path: Path, dtype: np.dtype, shape: tuple[int, ...], offset: int) -> FileArray:
    """Read from a C-ordered copy in the cache, since each sample of a Fortran-ordered array spans the whole file."""
    elements = FileArray(path, dtype, (math.prod(shape),), offset)
    version = digest(dtype.str, shape, elements.checksums.tobytes())
    copy_path = cached(f"arrays/{digest(str(path.resolve()))}", version, partial(_write_c_order, elements, shape))
    return FileArray(copy_path, dtype, shape)


def _write_c_order(elements: FileArray, shape: tuple[int, ...], target: Path) -> None:
    sample_count = shape[0]
    sample_size = math.prod(shape[1:])
    samples_per_chunk = max(1, _TRANSPOSE_BYTES // (sample_size * elements.itemsize))
    with target.open("wb") as file:
        for start in range(0, sample_count, samples_per_chunk):
            chunk = np.empty((sample_size, min(samples_per_chunk, sample_count - start)), elements.dtype)
            for column_index, column in enumerate(chunk):
                first_element = column_index * sample_count + start
                column[:] = elements[first_element : first_element + len(column)]
            file.write(chunk.reshape(*shape[:0:-1], -1).T.tobytes())
