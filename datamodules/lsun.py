"""LSUN, streamed from its official databases."""

from pathlib import Path
from typing import Any

from lightning_wgants.checkpoints.migration import BY_POSITION
from lightning_wgants.cores import cores
from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.readers.images import as_size
from lightning_wgants.readers.lsun import LSUNStore
from lightning_wgants.readers.source import Source


class LSUNDataModule(GANDataModule):
    """One LSUN category. A part of its training database is held out, since the official 300 are too few to score on.

    Args:
        path: The folder that holds `<category>_train_lmdb`, or that database itself.
        category: The scene or object.
        image_size: A side or [height, width], from 8 to 512.
        num_workers: Processes that decode images. By default one for each core, up to 4.
        batch_size: Samples in a batch, on each rank. By default 32, or fewer of large photos.
    """

    def __init__(
        self,
        path: str | Path,
        category: str = "bedroom",
        image_size: int | tuple[int, int] = 64,
        num_workers: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        workers = min(4, cores()) if num_workers is None else num_workers
        super().__init__(batch_size, workers)
        self.path, self.category, self.size = local_path(path), category, as_size(image_size)
        self._older: dict[str, Any] | None = None

    def read(self) -> tuple[Samples, Samples]:
        train = self.path if (self.path / "data.mdb").exists() else self.path / f"{self.category}_train_lmdb"
        if not (train / "data.mdb").exists():
            raise InputError(f"{train / 'data.mdb'} does not exist. Unzip {train.name}.zip into {self.path}.")
        samples, official = self._samples(train), train.with_name(train.name.replace("_train_", "_val_"))
        if self._older and official != train and (official / "data.mdb").exists():
            sides = samples, self._samples(official)
            if BY_POSITION in self._older or sum(self._older["fingerprint"]["counts"]) == sum(map(len, sides)):
                return sides
        return samples.split()

    def follow(self, record: dict[str, Any] | None, *arguments: Any, **options: Any) -> None:
        """A run that began in format 1 trained on all of the first database, if it found the official one beside it."""
        older = record if record and (BY_POSITION in record or not record["split"]["by_content"]) else None
        if older != self._older:
            self._older = older
            for name in ("_splits", "_own_sides"):
                vars(self).pop(name, None)
        super().follow(record, *arguments, **options)

    def _samples(self, database: Path) -> Samples:
        store = LSUNStore(database, self.size)
        return Samples.of(Source(store, keys=store.content_keys))
