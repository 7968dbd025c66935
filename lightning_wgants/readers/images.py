"""Decode an 8-bit image as a viewer shows it: upright, and on white where it is transparent, unless it is RGBA."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from lightning_wgants.errors import InputError

MAX_PIXELS = 500_000_000
MEMORY = 512 * 2**20
"""Bytes of decoded images that all threads hold at once. An image that needs more is decoded alone."""
LARGE = 2**24
"""Pixels above which an image is first shrunk strip by strip, so that it is never copied whole."""
STRIP = 2**20
_BLOCK = 2**26  # glibc keeps freed blocks of up to 32 MiB for the thread that used them
SIDES = range(8, 513)
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_freed, _held = threading.Condition(), [0]

Size = tuple[int, int]


def as_size(size: int | Sequence[int]) -> Size:
    """A side, or (height, width), as (height, width)."""
    sides = (size, size) if isinstance(size, int) else tuple(size)
    if len(sides) != 2 or any(side not in SIDES for side in sides):
        raise InputError(f"image_size must be a side or [height, width], from 8 to 512, not {size}.")
    return sides[0], sides[1]


@contextmanager
def decoding() -> Iterator[None]:
    """While this is open, `room_for` applies its own pixel limit: Pillow's is below that of phones."""
    Image.init()
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    block = Image.core.get_block_size()
    Image.core.set_block_size(_BLOCK)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # damaged metadata, on images that decode
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit
        Image.core.set_block_size(block)


@contextmanager
def room_for(width: int, height: int, bytes_per_pixel: int, opened: Any = None) -> Iterator[None]:
    """Wait until an image fits in memory beside those that other threads are decoding.

    The pixels must be gone when this closes. Those of a Pillow image, `opened`, are dropped here.
    """
    if width * height > MAX_PIXELS * 4 // max(bytes_per_pixel, 4):
        raise InputError(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels, or 2 GB decoded")
    needed = width * height * bytes_per_pixel + 8 * min(width * height, LARGE)
    with _freed:
        _freed.wait_for(lambda: not _held[0] or _held[0] + needed <= MEMORY)
        _held[0] += needed
    try:
        yield
    finally:
        if opened is not None:
            opened.im = None  # `close` would also shut the file, which may have further pages
        with _freed:
            _held[0] -= needed
            _freed.notify_all()


def open_image(file: str | Path | IO[bytes]) -> Image.Image:
    return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])


def decode(image: Image.Image, size: Size, channels: int = 3) -> np.ndarray:
    """An opened image resized with antialiasing and centre-cropped, as uint8 (channels, height, width)."""
    image.draft(None, (4 * max(size), 4 * max(size)))  # JPEG can skip detail that would be lost anyway
    with room_for(image.width, image.height, 4, image):
        image.load()
        is_large = image.width * image.height > LARGE
        flatten = _with_alpha if channels == 4 else _on_white
        small = _shrunk(image, shrinkage(image.width, image.height, size), flatten) if is_large else flatten(image)
        small = fit(small, size, image.getexif().get(ExifTags.Base.Orientation))
        small = small.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
        return np.atleast_3d(np.asarray(small)).transpose(2, 0, 1)


def shrinkage(width: int, height: int, size: Size) -> int:
    """A factor that leaves a large image at least eight times the wanted size."""
    return max(1, min(width, height) // (8 * max(size))) if width * height > LARGE else 1


def fit(image: Image.Image, size: Size, orientation: int | None) -> Image.Image:
    """Turn upright by the EXIF `orientation`, resize and crop."""
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    return image if image.size == size[::-1] else ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC)


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _with_alpha(image: Image.Image) -> Image.Image:
    """Premultiplied, so that a colour which cannot be seen neither bleeds nor stays."""
    return image.convert("RGBA").convert("RGBa")


def _shrunk(image: Image.Image, factor: int, flatten: Callable[[Image.Image], Image.Image]) -> Image.Image:
    width, height = image.size
    small = Image.new(flatten(image.crop((0, 0, 1, 1))).mode, (-(-width // factor), -(-height // factor)))
    rows = factor * -(-STRIP // (factor * width))
    for top in range(0, height, rows):
        small.paste(flatten(image.crop((0, top, width, min(top + rows, height)))).reduce(factor), (0, top // factor))
    return small
