"""Find the files of a folder, or of a zip file, that may be a user's images."""

import io
import os
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from lightning_wgants.errors import InputError
from lightning_wgants.files import is_run_folder

MAX_MEMBER = 256 * 2**20
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found"}


class File(NamedTuple):
    name: str  # relative to the folder, with forward slashes
    size: int
    modified: int
    mode: int
    ctime_ns: int = 0
    """Detects a replacement that preserves the size and the modification time."""

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.name)[1].lower()


def is_folder(path: Path) -> bool:
    return path.is_dir() or (path.suffix.lower() == ".zip" and path.is_file())


@contextmanager
def opener(root: Path) -> Iterator[Callable[[str], IO[bytes]]]:
    """What opens the files that `list_files` names. Threads may share it. Nothing is unpacked to disk."""
    if root.is_dir():
        yield lambda name: (root / name).open("rb")
        return
    with _archive(root) as archive:

        def member(name: str) -> IO[bytes]:
            if archive.getinfo(name).file_size > MAX_MEMBER:
                raise InputError(f"it is over the limit of {MAX_MEMBER // 2**20} MiB for a file in a zip")
            return io.BytesIO(archive.read(name))

        yield member


def _archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file. Was its download cut short?") from error


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _members(path: Path) -> list[File]:
    """A checksum stands for the time of change."""
    with _archive(path) as archive:
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
    shown = (name for name in entries if not any(map(_is_hidden, PurePosixPath(name).parts)))
    return sorted(File(name, entries[name].file_size, entries[name].CRC, 0) for name in shown)


def list_files(root: Path) -> list[File]:
    """Every visible file below `root`, by name. Links are followed, and no folder is entered twice.

    Broken or circular links and closed folders are listed too, so that reading them reports the cause.
    """
    if not is_folder(root):
        raise InputError(f"{root} {'is a file, not a folder of images' if root.exists() else 'does not exist'}.")
    if not root.is_dir():
        return _members(root)
    files, seen, pending = [], set(), [""]
    while pending:
        prefix = pending.pop()
        try:
            folder = (root / prefix).resolve()
            # A run folder inside the data would feed the generator its own pictures.
            if folder in seen or (prefix and is_run_folder(folder)):
                continue
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError:
            files.append(File(prefix, 0, 0, 0))
            continue
        seen.add(folder)
        for entry in entries:
            if _is_hidden(entry.name):
                continue
            try:
                status = entry.stat()
            except OSError:
                files.append(File(prefix + entry.name, 0, 0, 0))
                continue
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{prefix}{entry.name}/")
            elif stat.S_ISREG(status.st_mode):
                files.append(
                    File(prefix + entry.name, status.st_size, status.st_mtime_ns, status.st_mode, status.st_ctime_ns)
                )
    return sorted(files)
