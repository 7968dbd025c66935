"""Images of more than 8 bits. Their files do not say what is black and white, so one range serves a whole set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from lightning_wgants.errors import InputError
from lightning_wgants.readers.images import STRIP, Size, fit, shrinkage
from lightning_wgants.readers.source import Range

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_FAINT = 1 / 32  # of the range


class Deep(NamedTuple):
    """(H, W, C) values as they are stored. A second or a fourth channel is opacity."""

    values: np.ndarray
    orientation: int | None = None
    inverted: bool = False

    @property
    def colours(self) -> np.ndarray:
        return self.values[..., : 1 if self.values.shape[2] < 3 else 3]


class Span(NamedTuple):
    """The extremes of one image, and the width of its usual values, which hot pixels and fill values are not."""

    low: float
    high: float
    whole: bool
    width: float


def span(image: Deep) -> Span:
    low, high = float(image.colours.min()), float(image.colours.max())
    if not np.isfinite([low, high]).all():
        raise InputError("it holds NaN or infinity")
    step = max(1, min(image.values.shape[:2]) // 64)
    inner = (values := image.colours[::step, ::step])[(values > low) & (values < high)].astype(np.float64)
    width = float(np.ptp(np.percentile(inner, [0.5, 99.5]))) if inner.size else 0.0
    return Span(low, high, image.values.dtype.kind != "f", width or high - low)


def common_range(spans: Sequence[Span], given: Range | None = None) -> Range:
    """Whole numbers fill the least even number of bits that holds them, and floats that suit [0, 1] keep it.

    Any other values run from zero, or from their minimum if that is negative, to their maximum.
    """
    lows, highs, whole, widths = np.array(spans).T
    low, high = float(lows.min()), float(highs.max())
    if given is not None:
        if not given[0] < given[1] or high < given[0] or low > given[1]:
            raise InputError(f"The images run from {low:g} to {high:g}, outside value_range {list(given)}.")
        return float(given[0]), float(given[1])
    if low >= 0 and whole.all():
        black, white = 0.0, _full_scale(high)
    else:
        black, white = min(low, 0.0), 1.0 if low >= 0 and (not high or 1 / 8 <= high <= 1) else max(high, 0.0)
    varied = widths[widths > 0]
    if len(varied) and np.median(varied) < _FAINT * (white - black):
        raise InputError(
            f"The images run from {low:g} to {high:g}, but most of a typical one spans only {np.median(varied):g}, "
            "and would have no contrast. Set the option `value_range` to black and white."
        )
    return black, white


def _full_scale(highest: float) -> float:
    """The top of the least even number of bits that holds a value, or 1."""
    return 1.0 if highest <= 1 else 4.0 ** -(-int(highest).bit_length() // 2) - 1


def scale(image: Deep, value_range: Range, size: Size, channels: int) -> np.ndarray:
    """As float32 (channels, height, width) in [−1, 1], resized as 8-bit images are."""
    height, width, _ = image.values.shape
    factor = shrinkage(width, height, size)
    rows = factor * -(-STRIP // (factor * width))
    strips = (image._replace(values=image.values[top : top + rows]) for top in range(0, height, rows))
    # Opacity may use as few of its bits as the colours do.
    opaque = _full_scale(float(image.values[..., -1].max())) if image.values.shape[2] in (2, 4) else None
    planes = np.concatenate([_planes(strip, value_range, opaque, channels, factor) for strip in strips], axis=1)
    fitted = np.stack([np.asarray(fit(Image.fromarray(plane), size, image.orientation)) for plane in planes])
    return np.broadcast_to(fitted.clip(-1, 1), (channels, *size))


def _planes(image: Deep, value_range: Range, opaque: float | None, channels: int, factor: int) -> np.ndarray:
    black, white = value_range[::-1] if image.inverted else value_range
    x = ((image.colours.astype(np.float64) - black) * (2 / (white - black)) - 1).clip(-1, 1).astype(np.float32)
    if channels == 4:  # what cannot be seen is black, as in 8-bit images
        alpha = image.values[..., -1:] / opaque if opaque else np.ones_like(x[..., :1])
        x = np.dstack([np.where(alpha > 0, x, -1).repeat(3 // x.shape[2], 2), 2 * alpha - 1]).astype(np.float32)
    elif opaque:
        x = 1 + (x - 1) * (image.values[..., -1:] / np.float32(opaque)).astype(np.float32)
    planes = [x @ _LUMA] if channels < x.shape[2] else x.transpose(2, 0, 1)
    return np.stack([np.asarray(Image.fromarray(plane).reduce(factor)) for plane in planes])
