"""An exclusive lock on a run directory, which the operating system releases if the process is killed."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class RunLock:
    """Forked processes, such as loader workers, do not inherit the lock."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._lock = FileLock(self.directory / ".lock", thread_local=False)
        self._created_directories: list[Path] = []

    def try_acquire(self) -> bool:
        """Return False if another run holds the lock."""
        missing_directories = [path for path in (self.directory, *self.directory.parents) if not path.exists()]
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        except OSError:  # training needs no lock support, and an unwritable directory is reported on the first write
            pass
        self._created_directories = missing_directories
        return True

    def release(self) -> None:
        """Remove the lock file, and any directory that was created only to hold it."""
        if self._lock.is_locked:
            with suppress(OSError):  # before unlocking: filelock retries if it locks a file that has been unlinked
                Path(self._lock.lock_file).unlink()
            self._lock.release()
        with suppress(OSError):
            while self._created_directories:
                self._created_directories.pop(0).rmdir()
