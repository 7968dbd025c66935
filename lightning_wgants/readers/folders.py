"""A folder or a zip file of images, decoded once into a cache.

A cache file holds the NCHW pixels, then a JSON index, then the index's length in 8 bytes. A folder with
deep images has two: the first finds their extremes, and the second holds float32 pixels for one range.
"""

import errno
import json
import os
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import UnidentifiedImageError

from lightning_wgants.cores import cores
from lightning_wgants.errors import InputError, import_extra, require_choice
from lightning_wgants.files import cached, digest, local_path
from lightning_wgants.progress import track
from lightning_wgants.readers.depth import Span, common_range
from lightning_wgants.readers.images import Size, decoding
from lightning_wgants.readers.labels import folder_labelling
from lightning_wgants.readers.listing import File, list_files, opener
from lightning_wgants.readers.pages import Page, PageReader
from lightning_wgants.readers.source import Range, Source, from_bytes, open_array

_HEIC = {".heic", ".heif", ".hif"}
_UNSUPPORTED = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".jxl", ".psd", ".svg", ".exr"}
_IMAGES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif", *_HEIC}
_NAMED = 20
_SMALL_FILE = 8192  # bytes below which decoding holds the GIL for most of its time
_PASSING = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO)
_FILES_AHEAD, _PAGES_AHEAD = 128, 4


class _Index(NamedTuple):
    names: list[str]
    keys: str
    spans: list[Span]
    unreadable: list[str]


def count_images(path: Path) -> int:
    """Files, by their extensions alone, which is quick."""
    return sum(file.suffix in _IMAGES for file in list_files(path))


def read_folder(path: str | Path, size: Size, channels: int = 3, value_range: Range | None = None) -> Source:
    """Every image below `path`, with its class."""
    return read_folders([path], size, channels, value_range)[0]


def read_folders(
    paths: Sequence[str | Path],
    size: Size,
    channels: int = 3,
    value_range: Range | None = None,
    most: int | None = None,
    seed: int = 0,
) -> list[Source]:
    """The images of each folder, or `most` of its files at random. All deep images share one range."""
    require_choice("channels", channels, (1, 3, 4))
    folders = [_Folder(local_path(path), size, channels, most, seed) for path in paths]
    spans = [span for folder in folders for span in folder.index.spans]
    value_range = common_range(spans, value_range) if spans else None
    return [folder.source(value_range) for folder in folders]


class _Folder:
    def __init__(self, root: Path, size: Size, channels: int, most: int | None, seed: int) -> None:
        self.root, self.size, self.channels, self.most = root, size, channels, most
        self.files = list_files(root)
        images = [file for file in self.files if file.suffix in _IMAGES]
        if most is not None and len(images) > most:
            self.files = sorted(images[k] for k in np.random.default_rng(seed).choice(len(images), most, replace=False))
        heic = [file.name for file in self.files if file.suffix in _HEIC]
        if heic:
            purpose = f"Reading the {len(heic)} HEIC file(s) in {root}, such as {heic[0]},"
            import_extra("pillow_heif", "heic", purpose).register_heif_opener()
        self.cache, self.index = self._decoded(None)

    def source(self, value_range: Range | None) -> Source:
        value_range = value_range if self.index.spans else None
        cache, index = self._decoded(value_range) if value_range else (self.cache, self.index)
        shape, dtype = (len(index.names), self.channels, *self.size), np.float32 if value_range else np.uint8
        return Source(
            open_array(cache, np.dtype(dtype), shape),
            names=index.names,
            notes=[f"Skipped {_describe(index.unreadable, cache)}"] if index.unreadable else [],
            value_range=value_range,
            keys=np.frombuffer(bytes.fromhex(index.keys), "<u8"),
            **folder_labelling(self.root, self.files, index.names),
        )

    def _decoded(self, value_range: Range | None) -> tuple[Path, _Index]:
        family = f"folders/{digest(str(self.root.resolve()), self.size, self.channels, self.most, bool(value_range))}"
        write = partial(self._write, PageReader(self.size, self.channels, value_range))
        cache = cached(family, f"{digest(self.files, value_range)}.v2", write)
        with cache.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            length = int.from_bytes(file.read(), "little")
            file.seek(-8 - length, os.SEEK_END)
            return cache, _Index(*json.loads(file.read(length)))

    def _write(self, reader: PageReader, target: Path) -> None:
        names, keys, spans, unreadable = [], bytearray(), [], []
        threads = ThreadPoolExecutor(min(8, cores()))
        with decoding(), opener(self.root) as self._open, threads as pool, target.open("wb") as out:
            for name, page in chain.from_iterable(track(self._all(reader, pool), "Decoding images", len(self.files))):
                if isinstance(page, str):
                    unreadable.append(f"{name} ({page})")
                    continue
                names.append(name)
                keys += page.key
                spans += [page.span] if page.span else []
                if page.pixels is not None:
                    out.write((from_bytes(page.pixels) if reader.value_range else page.pixels).tobytes())
            index = json.dumps(_Index(names, keys.hex(), spans, unreadable)).encode()
            out.write(index + len(index).to_bytes(8, "little"))
        if not names:
            kinds = Counter(file.suffix or "without extension" for file in self.files).most_common(8)
            found = ", ".join(f"{count} {kind}" for kind, count in kinds) or "no files"
            detail = f" There are {_describe(unreadable)}" if unreadable else ""
            raise InputError(f"No usable image in {self.root}. Found {found}.{detail}")

    def _all(self, reader: PageReader, pool: ThreadPoolExecutor) -> Iterator[Iterator[tuple[str, Page | str]]]:
        """Threads decode the first pages of many files. The rest of a long stack follows as it is written."""

        def begin(file: File) -> Iterator[tuple[str, Page | str]]:
            with closing(self._pages(reader, file)) as pages:  # so that no file or page is held while it waits
                first = list(islice(pages, _PAGES_AHEAD))
            return chain(first, self._pages(reader, file, len(first)) if len(first) == _PAGES_AHEAD else ())

        for start in range(0, len(self.files), _FILES_AHEAD):
            part = self.files[start : start + _FILES_AHEAD]
            small = sum(file.size for file in part) < _SMALL_FILE * len(part)
            yield from map(begin, part) if small else pool.map(begin, part)

    def _pages(self, reader: PageReader, file: File, skip: int = 0) -> Generator[tuple[str, Page | str], None, None]:
        """Each page's name, with the page or the reason that it has no pixels. Files are tried by content."""
        if file.suffix in _UNSUPPORTED:
            yield file.name, "export this format as JPEG, PNG or TIFF"
            return
        try:
            for number, read in islice(enumerate(reader.pages(self._open(file.name)), 1), skip, None):
                name = f"{file.name}#{number}" if number > 1 else file.name
                try:
                    yield name, read()
                except Exception as error:
                    yield name, _reason(error)
        except Exception as error:
            if file.suffix in _IMAGES or not isinstance(error, UnidentifiedImageError):  # strays go unreported
                yield file.name, _reason(error)


def _reason(error: Exception) -> str:
    """Damaged files raise many types."""
    if isinstance(error, MemoryError | ImportError) or getattr(error, "errno", None) in _PASSING:
        raise error  # no fault of the file, so it must not be remembered as one
    if isinstance(error, UnidentifiedImageError):
        return "not a valid image"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _describe(unreadable: list[str], cache: Path | None = None) -> str:
    text = f"{len(unreadable)} unreadable image(s): {', '.join(unreadable[:_NAMED])}"
    if len(unreadable) <= _NAMED:
        return f"{text}."
    if cache is None:
        return f"{text}, and more."
    report = cache.with_name("unreadable.txt")
    report.write_text("\n".join(unreadable), "utf-8", "backslashreplace")
    return f"{text}, and more. All are listed in {report}."
