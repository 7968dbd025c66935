"""The one writer of results. It is atomic, and replaces a user's file only when told to."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lightning_wgants.errors import InputError
from lightning_wgants.files import atomic, local_path, numbered, partial_name

if TYPE_CHECKING:
    from PIL.Image import Image

_FORCE = "Choose another name, or pass --force (in Python, force=True)"


@dataclass
class Output:
    """Where a result goes. If `path` is taken when the result is ready, it changes to the next free number.

    So `Output(path)` is a default name, and `claim` makes one from a name that the user chose.
    """

    path: Path
    force: bool = False

    @contextmanager
    def file(self) -> Iterator[Path]:
        """Yield a path to write to. The file appears once it is whole."""
        with atomic(self.path, None if self.force else self._reserve) as partial:
            yield partial

    def png(self, picture: "Image") -> None:
        with self.file() as partial:
            picture.save(partial, "PNG")

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Yield a folder to fill. Its files appear once all are written. Files of other names are left alone."""
        exists = self.path.is_dir()
        partial = partial_name(self.path / "files" if exists else self.path)
        partial.mkdir(parents=True)
        try:
            yield partial
            if exists:
                for file in [file for file in partial.rglob("*") if file.is_file()]:
                    target = Output(self.path / file.relative_to(partial))
                    target.path.parent.mkdir(exist_ok=True)
                    file.replace(target.path if self.force else target._reserve())
            else:
                self.path = partial.rename(next(name for name in numbered(self.path) if not os.path.lexists(name)))
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def _reserve(self) -> Path:
        """Create the first free name, in a way that no other process can match."""
        for name in numbered(self.path):
            try:
                name.touch(exist_ok=False)
            except FileExistsError:
                continue
            self.path = name
            break
        return self.path


Destination = str | Path | Output


def claim(out: Destination, force: bool = False, inputs: Iterable[str | Path] = (), folder: bool = False) -> Output:
    """Check, before any work, that writing a file or a `folder` at `out` destroys nothing.

    Not even `force` replaces one of the job's `inputs`.
    """
    if isinstance(out, Output):
        return out
    path = local_path(out)
    if path.exists() and any(os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise InputError(f"{path} exists and is not a {'folder' if folder else 'regular file'}. Choose another name.")
    if folder and path.exists() and not force and any(path.iterdir()):
        raise InputError(f"{path} exists and is not an empty folder. {_FORCE} to write into it.")
    if not folder and os.path.lexists(path) and not force:
        raise InputError(f"{path} already exists. {_FORCE} to replace it.")
    home = next(parent for parent in (path, *path.absolute().parents)[not folder :] if parent.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise InputError(f"Cannot write {path}: {home} is not a writable folder.")
    return Output(path, force)
