"""The pictures in one file: every page of a TIFF, and the first frame of anything else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

from lightning_wgants.errors import InputError
from lightning_wgants.readers.depth import Deep, Span, scale, span
from lightning_wgants.readers.images import Size, decode, open_image, room_for
from lightning_wgants.readers.source import Range, content_key

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG, _PNG_DEPTH = b"\x89PNG", 24  # the header's byte that counts a channel's bits


@dataclass(frozen=True)
class Page:
    """`pixels` are uint8, or float32 for a deep image. They are None while its range is not known."""

    key: bytes
    pixels: np.ndarray | None
    span: Span | None = None


@dataclass(frozen=True)
class PageReader:
    size: Size
    channels: int
    value_range: Range | None

    def pages(self, opened: IO[bytes]) -> Iterator[Callable[[], Page]]:
        """A call for each page, so that a damaged one costs no others. Make each before taking the next."""
        with opened as file:
            header = file.read(_PNG_DEPTH + 1)
            if header.startswith(_TIFF):
                yield from self._tiff_pages(file, cache(partial(open_image, file)))
                return
            image = open_image(file)
            if header.startswith(_PNG) and header[_PNG_DEPTH] == 16:  # Pillow would cut colour to 8 bits
                yield partial(self._deep, *image.size, 4 * len(image.getbands()), partial(_deep_png, file, image))
            elif image.mode == "F" or image.mode.startswith("I"):
                yield partial(self._deep, *image.size, 12, lambda: Deep(np.asarray(image)[..., None]), image)
            else:
                yield partial(self._shallow, image)

    def _tiff_pages(self, file: IO[bytes], opened: Callable[[], Image.Image]) -> Iterator[Callable[[], Page]]:
        import tifffile

        with tifffile.TiffFile(file, offset=0) as tiff:
            first = tiff.pages.first
            is_stack = len(tiff.pages) == 1 and (tiff.is_imagej or tiff.is_shaped or tiff.is_stk)
            if first.imagedepth > 1 or (is_stack and tiff.series[0].size > first.size):
                raise InputError("this stack has many images in one page: save it with a page for each")
            for index, entry in enumerate(tiff.pages):
                page = entry.aspage()
                if index and (page.is_reduced or page.is_mask):
                    continue
                if np.max(page.bitspersample) > 8 or page.sampleformat != tifffile.SAMPLEFORMAT.UINT:
                    depth = page.nbytes // (page.imagewidth * page.imagelength)
                    yield partial(self._deep, page.imagewidth, page.imagelength, depth, partial(_deep_tiff, page))
                else:
                    yield partial(self._shallow_page, opened, index)

    def _shallow_page(self, opened: Callable[[], Image.Image], index: int) -> Page:
        opened().seek(index)
        return self._shallow(opened())

    def _shallow(self, image: Image.Image) -> Page:
        pixels = np.ascontiguousarray(decode(image, self.size, self.channels))
        return Page(content_key(pixels), pixels)

    def _deep(self, width: int, height: int, depth: int, load: Callable[[], Deep], opened: Any = None) -> Page:
        with room_for(width, height, depth, opened):
            return self._deep_page(load())

    def _deep_page(self, image: Deep) -> Page:
        """The key is of the stored values, since the range depends on the other images."""
        extremes = span(image)
        pixels = scale(image, self.value_range, self.size, self.channels) if self.value_range else None
        return Page(content_key(np.ascontiguousarray(image.values)), pixels, extremes)


def _deep_png(file: IO[bytes], opened: Image.Image) -> Deep:
    import imagecodecs

    exif = Image.Exif()
    exif.load(opened.info.get("exif", b""))
    file.seek(0)
    return Deep(np.atleast_3d(imagecodecs.png_decode(file.read())), exif.get(ExifTags.Base.Orientation))


def _deep_tiff(page: Any) -> Deep:
    kind = getattr(page.photometric, "name", page.photometric)
    colours = page.samplesperpixel - [int(extra) in (1, 2) for extra in page.extrasamples].count(True)
    if (kind, colours) not in (("MINISBLACK", 1), ("MINISWHITE", 1), ("RGB", 3)):
        raise InputError(f"deep images must be grey or RGB, not {kind} with {page.samplesperpixel} channels")
    values = page.asarray(maxworkers=1)
    if values.dtype.kind == "c":
        raise InputError("it holds complex numbers")
    values = np.moveaxis(values, 0, -1) if page.axes.startswith("S") else np.atleast_3d(values)
    return Deep(values, page.tags.valueof("Orientation"), inverted=kind == "MINISWHITE")
