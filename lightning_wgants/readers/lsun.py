"""An LSUN database: encoded images in an LMDB, decoded as they are read."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from lightning_wgants.errors import DataChangedError, InputError, import_extra
from lightning_wgants.files import cached, digest
from lightning_wgants.progress import say, track
from lightning_wgants.readers.images import Size, decode, decoding, open_image
from lightning_wgants.readers.source import content_key

_END = b"$"  # closes each stored key, since NumPy drops trailing zero bytes


class LSUNStore:
    """Images in key order. It holds no open handle, so it can be forked or pickled at any time."""

    def __init__(self, folder: Path, size: Size) -> None:
        self.folder, self.size = folder.resolve(), size
        self.reported: set[bytes] = set()
        self._data_path = self.folder / "data.mdb"
        self._signature = self._get_signature()
        version = f"{digest(*self._signature)}.v2.npy"
        keys = cached(f"lsun/{digest(str(self.folder))}", version, self._write_keys)
        self.keys = np.load(keys)

    def _get_signature(self) -> tuple[int, int]:
        status = self._data_path.stat()
        return status.st_size, status.st_mtime_ns

    def _require_unmodified(self) -> None:
        """Call before each access. LMDB maps the file, so reading a rewritten one would end in SIGBUS or SIGSEGV."""
        if not self._data_path.exists() or self._get_signature() != self._signature:
            raise DataChangedError.from_path(self._data_path)

    def _open(self) -> Any:
        lmdb = import_extra("lmdb", "lsun", "Reading LSUN")
        self._require_unmodified()
        try:
            return lmdb.open(str(self.folder), readonly=True, lock=False, readahead=False, meminit=False)
        except lmdb.Error as error:
            raise InputError(f"Cannot open the LMDB database {error}") from error

    def _write_keys(self, target: Path) -> None:
        with self._open() as database, database.begin() as transaction:
            expected_size = (database.info()["last_pgno"] + 1) * database.stat()["psize"]
            if self._data_path.stat().st_size < expected_size:
                raise InputError(f"{self._data_path} is truncated: expected {expected_size:,} bytes. Unzip it again.")
            count = transaction.stat()["entries"]
            keys = []
            for key, image in track(transaction.cursor(), "Indexing", count):
                keys.append((key + _END, content_key(image)))
                self._require_unmodified()
        if not keys:
            raise InputError(f"The database {self.folder} holds no images.")
        with target.open("wb") as file:
            np.save(file, np.array(keys, [("key", f"S{max(len(key) for key, _ in keys)}"), ("content", "S8")]))

    @property
    def content_keys(self) -> np.ndarray:
        """Of the encoded images."""
        return np.array(self.keys["content"]).view("<u8")

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        with self._open() as database, database.begin() as transaction, decoding():
            return np.stack([self._image(transaction, index) for index in indices])

    def _image(self, transaction: Any, index: int) -> np.ndarray:
        """Millions of images cannot be checked beforehand, so the next one stands in for a damaged one."""
        for offset in range(100):
            key = self.keys["key"][(index + offset) % len(self)].removesuffix(_END)
            self._require_unmodified()
            try:
                return decode(open_image(io.BytesIO(transaction.get(key))), self.size)
            except (OSError, ValueError, SyntaxError):
                if key not in self.reported:
                    self.reported.add(key)
                    say(f"Skipped the unreadable image {key!r} in {self.folder}.")
        raise InputError(f"{self.folder} has 100 unreadable images in a row. Is it an LSUN database?")
