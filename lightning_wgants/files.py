"""Where derived files live, and how files are replaced without ever being half-written."""

import glob
import hashlib
import os
import re
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from lightning_wgants.errors import InputError

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")  # `Path` makes one slash of two, and a drive has one letter
_CHECKSUM_CHUNK_BYTES = 2**20


def local_path(path: str | Path) -> Path:
    """With ~ expanded. A URL is refused, as it would become a local folder of that name."""
    if _URL.match(str(path)):
        raise InputError(f"{path} is a URL, but only local paths work. Mount the store, or copy to and from it.")
    return Path(path).expanduser()


def is_run_folder(folder: Path) -> bool:
    return (folder / "config.yaml").exists() and (folder / "pictures").is_dir()


def numbered(path: Path) -> Iterator[Path]:
    """name.png, name-2.png, name-3.png and so on."""
    return (path.with_stem(f"{path.stem}-{k}") if k > 1 else path for k in count(1))


def partial_name(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")


@contextmanager
def atomic(target: str | Path, settle: Callable[[], Path] | None = None) -> Iterator[Path]:
    """Yield a path beside `target`, which replaces it only once it is whole and on the disk.

    `settle` is asked at that moment for another name to take instead.
    """
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(target)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(settle() if settle else target)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(target: Path) -> None:
    """Delete what killed writers of `target` left behind. Only its sole writer may call this."""
    for partial in target.parent.glob(f".{glob.escape(target.name[:50])}.*.partial"):
        partial.unlink()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached(family: str, version: str, write: Callable[[Path], None]) -> Path:
    """A verified file in the cache directory, written by `write` in one process while any others wait.

    A file that is missing or does not match its stored checksum is rebuilt. A new version of a family replaces the
    older ones.
    """
    directory = local_path(os.environ.get("WGANTS_CACHE") or user_cache_path("lightning-wgants")) / family
    path = directory / version
    checksum_path = directory / f"{version}.crc32"
    if not _has_valid_checksum(path, checksum_path):
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / "lock"):
            if not _has_valid_checksum(path, checksum_path):
                for stale in set(directory.iterdir()) - {directory / "lock"}:
                    stale.unlink()
                with atomic(path) as partial:
                    write(partial)
                    checksum_path.write_bytes(_compute_checksum(partial))
    return path


def _compute_checksum(path: Path) -> bytes:
    """The file's CRC-32 and size, as ASCII."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHECKSUM_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
        return f"{checksum:08x} {file.tell()}".encode()


def _has_valid_checksum(path: Path, checksum_path: Path) -> bool:
    try:
        return checksum_path.read_bytes() == _compute_checksum(path)
    except OSError:
        return False


def decode_text(content: bytes) -> str:
    """Decode UTF-8, Windows-1252, or any Unicode encoding that has a byte order mark."""
    from bs4.dammit import UnicodeDammit  # slow to import

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
