"""Tell float images in [0, 1] from images in [−1, 1], including bright ones that have no negative value."""

import numpy as np

_MAX_LEVEL = 255
_LEVEL_TOLERANCE = 0.1  # covers the rounding of float16
_BLACK_TOLERANCE = 0.02
_MAX_UNIT_VALUE = 1.05
_MAX_INSPECTED_VALUES = 2**16


def is_unit_range(images: np.ndarray) -> bool:
    """Whether black is 0 and white is 1.

    8-bit pixels decide it exactly: level k is k/255 in [0, 1], but (2k − 255)/255 in [−1, 1], always an odd multiple
    of 1/255. Other values are in [0, 1] if their minimum is about 0, which is mid-grey in [−1, 1].

    >>> pixels = np.arange(200, 256) / 255
    >>> is_unit_range(pixels), is_unit_range(2 * pixels - 1)
    (True, False)
    """
    minimum = float(images.min())
    maximum = float(images.max())
    if not -_BLACK_TOLERANCE <= minimum < maximum <= _MAX_UNIT_VALUE:
        return False
    if has_8_bit_levels(images):
        return not has_signed_8_bit_levels(images)
    return minimum <= _BLACK_TOLERANCE


def has_8_bit_levels(images: np.ndarray) -> bool:
    """Whether the values are multiples of 1/255, as 8-bit pixels are in either range."""
    levels = _sample_levels(images)
    return bool(np.abs(levels - levels.round()).max() < _LEVEL_TOLERANCE)


def has_signed_8_bit_levels(images: np.ndarray) -> bool:
    """Whether the values are 8-bit pixels that were scaled to [−1, 1]."""
    return has_8_bit_levels(images) and bool((_sample_levels(images).round() % 2 == 1).all())


def _sample_levels(images: np.ndarray) -> np.ndarray:
    """A seeded subsample of the values, multiplied by 255."""
    values = images.ravel()
    if len(values) > _MAX_INSPECTED_VALUES:
        indices = np.random.default_rng(0).integers(len(values), size=_MAX_INSPECTED_VALUES)
        values = np.append(values[indices], values.min())  # a subsample of sparse drawings may be all white
    return _MAX_LEVEL * values.astype(np.float64)
