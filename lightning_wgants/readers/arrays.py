"""Images, feature rows or signals in .npy and .npz files. Nothing is ever unpickled."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast, get_args

import numpy as np

from lightning_wgants.errors import InputError, require_choice
from lightning_wgants.readers.labels import Labelling, archive_labelling
from lightning_wgants.readers.pixel_range import has_signed_8_bit_levels
from lightning_wgants.readers.source import Range, Source, Store, open_array

Layout = Literal["NHW", "NHWC", "NCHW", "rows", "signals"]
_CHANNELS = (1, 3, 4)
_ANNOTATIONS = ("labels", "y", "classes", "names")
_NOT_IMAGES = ("rows", "signals")
_INSPECTED_IMAGE_COUNT = 32


@dataclass(frozen=True)
class _Converted:
    """Converts each batch as it is read, so that a large file is never copied."""

    raw: Store
    layout: Layout
    value_range: Range | None

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        x = self.raw[indices]
        if self.layout in _NOT_IMAGES:
            x = x.reshape(len(x), -1) if self.layout == "rows" or x.ndim == 1 else x
            return x.astype(np.float32 if x.dtype == np.float32 else np.float64, copy=False)
        x = x[:, None] if self.layout == "NHW" else x.transpose(0, 3, 1, 2) if self.layout == "NHWC" else x
        if self.value_range is None:
            return x
        low, high = self.value_range
        return ((x.astype(np.float32) - low) * (2 / (high - low)) - 1).clip(-1, 1)


def read_array(
    path: Path,
    key: str | None = None,
    layout: Layout | None = None,
    value_range: Range | None = None,
    blanks: bool = False,
) -> Source:
    """Read `path`. The options are needed only where the file is ambiguous. With `blanks`, rows may hold NaN."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        array, labels = (loaded, Labelling()) if isinstance(loaded, np.ndarray) else _from_archive(loaded, key, path)
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        cause = "it is pickled or damaged" if "pickle" in str(error) or "objects" in str(error) else error
        raise InputError(f"Cannot read {path}: {cause}. Save a plain numeric array with numpy.save.") from error
    if isinstance(array, np.memmap):  # only its header has been read
        array = cast(np.ndarray, open_array(path, array.dtype, array.shape, array.offset, np.isfortran(array)))
    return replace(array_source(array, path, layout, value_range, blanks), **labels)


def array_source(
    array: np.ndarray,
    path: Path | str,
    layout: Layout | None = None,
    value_range: Range | None = None,
    blanks: bool = False,
) -> Source:
    """`path` names the array in errors.

    With `blanks`, rows and signals may hold NaN and infinity, and integers above 2**53 keep their dtype.
    """
    require_choice("layout", layout, (None, *get_args(Layout)))
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} has dtype {array.dtype}. Convert it to uint8 or float with astype.")
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{path} holds no samples: its shape is {array.shape}.")
    low, high = _extremes(array, path, blanks and (array.ndim <= 2 or layout in _NOT_IMAGES))
    layout = _layout(array, layout, value_range, path)
    stated = None if layout in _NOT_IMAGES or not value_range else (float(value_range[0]), float(value_range[1]))
    if layout not in _NOT_IMAGES:
        value_range = _value_range(array, low, high, value_range, path)
    elif blanks and array.dtype.kind in "iu" and max(-low, high) >= 2**53:
        is_flat = layout == "rows" or array.ndim == 1
        return Source(array.reshape(len(array), -1) if is_flat else array, signals=layout == "signals")
    converted = _Converted(array, layout, value_range)
    return Source(converted, signals=layout == "signals", value_range=stated)


def _from_archive(archive: np.lib.npyio.NpzFile, key: str | None, path: Path) -> tuple[np.ndarray, Labelling]:
    with archive:
        if key is None:
            keys = [name for name in archive if name not in _ANNOTATIONS]
            keys = keys if len(keys) == 1 else [name for name in keys if archive[name].ndim > 1]
            key = keys[0] if len(keys) == 1 else None
            if {"mu", "sigma"} <= set(archive) if key is None else _is_covariance(key, archive):
                raise InputError(
                    f"{path} holds FID statistics ({', '.join(archive)}), a mean and a covariance, which are not "
                    "samples. Pass the images or their features. If it has samples too, name them with `key`."
                )
            if key and "y" in archive and (y := archive["y"]).ndim > 1 and y.shape == archive[key].shape:
                key = None  # a pair, of which either could be the samples
        if key not in archive.files:
            raise InputError(f"{path} holds the arrays {archive.files}. Choose one with the option `key`.")
        array = archive[key]
        return array, archive_labelling(archive, len(np.atleast_1d(array)))


def _is_covariance(key: str, archive: np.lib.npyio.NpzFile) -> bool:
    """Whether the array is a symmetric matrix beside a mean, under whatever names."""
    others = [name for name in archive if name not in (key, *_ANNOTATIONS)]
    if not others or (matrix := archive[key]).ndim != 2 or matrix.dtype.kind != "f":
        return False
    has_mean = any(archive[name].shape * 2 == matrix.shape for name in others)
    return has_mean and (key == "sigma" or np.allclose(matrix, matrix.T))


def _layout(array: np.ndarray, layout: Layout | None, value_range: Range | None, path: Path | str) -> Layout:
    shape = array.shape
    if layout is not None:
        if layout not in _NOT_IMAGES and len(layout) != len(shape):
            raise InputError(f"The layout {layout} does not fit {path}, which has shape {shape}.")
        return layout
    if len(shape) <= 2:
        return "rows"
    if len(shape) == 3 and min(shape[1:]) > max(_CHANNELS):
        # Grey images and signals of several channels differ in nothing but their usual shapes and values.
        if array.itemsize == 1 or value_range or shape[1] == shape[2] or _has_8_bit_levels(array):
            return "NHW"
    elif len(shape) == 4 and (shape[1] in _CHANNELS) != (shape[3] in _CHANNELS):
        channels, *sides = shape[1:] if shape[1] in _CHANNELS else shape[:0:-1]
        if (
            channels > 1
            or max(sides) <= 4 * min(sides)
            or array.itemsize == 1
            or value_range
            or _has_8_bit_levels(array)
        ):
            return "NCHW" if shape[1] in _CHANNELS else "NHWC"
    raise InputError(
        f"The axes of {path}, with shape {shape}, are ambiguous. Set the option `layout` to NHW, NHWC or NCHW "
        "for images, to signals to keep the shape and the values, or to rows to flatten them."
    )


def _has_8_bit_levels(array: np.ndarray) -> bool:
    """Whether the first values are 8-bit pixels in another type: in [0, 255], [0, 1] or [−1, 1]."""
    values = array[: 1 + 2**16 // array[0].size].astype(np.float64)
    levels = values if values.max() > 1 else 255 * values
    fits = (values.min() >= -1 and values.max() <= 1) or (values.min() >= 0 and values.max() <= 255)
    return bool(fits and len(np.unique(levels)) > 3 and np.abs(levels - levels.round()).max() < 1e-3)


def _parts(array: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    step = max(1, 2**24 * len(array) // array.size)
    return ((start, array[start : start + step]) for start in range(0, len(array), step))


def _extremes(array: np.ndarray, path: Path | str, blanks: bool) -> tuple[float, float]:
    if array.dtype == np.uint8:
        return 0, 255
    low, high = float(array.min()), float(array.max())
    for start, part in () if blanks or np.isfinite([low, high]).all() else _parts(array):
        if (bad := ~np.isfinite(part)).any():
            first, kind = start + np.nonzero(bad)[0][0], "NaN" if np.isnan(part[bad][0]) else "infinity"
            raise InputError(f"{path} contains {kind}, first in sample {first}. Remove or fill those samples.")
    return low, high


def _subsample_images(array: np.ndarray) -> np.ndarray:
    return array[:: max(1, len(array) // _INSPECTED_IMAGE_COUNT)]


def _value_range(array: np.ndarray, low: float, high: float, given: Range | None, path: Path | str) -> Range | None:
    """The values of black and white, or None for ordinary uint8."""
    if given is not None:
        low, high = float(array.min()), float(array.max())
        overshoot = (given[1] - given[0]) / 4  # clipped later
        if overshoot <= 0 or low < given[0] - overshoot or high > given[1] + overshoot:
            raise InputError(f"{path} runs from {low:g} to {high:g}, outside value_range {list(given)}.")
        return given
    if array.dtype == np.uint8:
        return (0, 1) if array.max() == 1 else None  # a binary mask
    # Just below zero could be [0, 1] with a filter's overshoot, or bright images in [−1, 1].
    if array.dtype.kind in "bf" and low >= -1.001 and high <= 1.001 and not -0.5 < low < -0.001:
        is_signed = low < -0.001 or (0 < low < high and has_signed_8_bit_levels(_subsample_images(array)))
        return (-1, 1) if is_signed else (0, 1)
    if array.dtype.kind != "u" and array.itemsize >= 4 and low >= 0 and 128 <= high <= 255:
        return 0, 255
    raise InputError(
        f"The images in {path} are {array.dtype} from {low:g} to {high:g}, so black and white are ambiguous. "
        "Set the option `value_range`, such as [0,1], [-1,1] or [0,65535]. For other data, set `layout` to signals."
    )
