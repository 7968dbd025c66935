"""Read a user's own LightningDataModule into memory, so that `evaluate` can score against it."""

from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from lightning.pytorch.utilities.model_helpers import is_overridden

from lightning_wgants.batches import unpack
from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.readers.source import IN_MEMORY_BYTES, Source
from lightning_wgants.spaces import Space


class DataModuleAdapter(GANDataModule):
    """The validation loader, or else the test loader, is the held-out data. Each is read up to `IN_MEMORY_BYTES`."""

    def __init__(self, data: LightningDataModule, run_space: Space) -> None:
        super().__init__()
        self.data = data
        self.run_space = run_space

    def read(self) -> tuple[Samples, Samples]:
        data = self.data
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            data.prepare_data()
            data.setup("fit")
            train = self._read_loader(data.train_dataloader(), "train_dataloader")
            if is_overridden("val_dataloader", data):
                return train, self._read_loader(data.val_dataloader(), "val_dataloader")
            if is_overridden("test_dataloader", data):
                data.setup("test")
                return train, self._read_loader(data.test_dataloader(), "test_dataloader")
        raise InputError(
            f"{type(data).__name__} has neither val_dataloader nor test_dataloader, so there is no held-out data to "
            "score against. Add one, or compare samples with the training data by `wgants distance`."
        )

    def _read_loader(self, loader: Any, name: str) -> Samples:
        space = self.run_space
        loaders = list(loader.values()) if isinstance(loader, dict) else loader
        sample_batches = []
        label_batches: list[Any] = []
        byte_count = 0
        for batch in loaders[0] if isinstance(loaders, list | tuple) and loaders else loaders:
            batch = self.data.on_after_batch_transfer(self.data.on_before_batch_transfer(batch, 0), 0)
            samples, labels = unpack(batch, bool(space.classes))
            space.check_shape(tuple(samples.shape[1:]), f"The {name}'s")
            sample_batches.append(space.to_source_values(samples))
            label_batches.append(None if labels is None else labels.numpy(force=True))
            byte_count += sample_batches[-1].nbytes
            if byte_count > IN_MEMORY_BYTES:
                break
        if not sample_batches:
            raise InputError(f"The {name} of {type(self.data).__name__} gives no samples.")
        all_labels = None if label_batches[0] is None else np.concatenate(label_batches)
        classes = list(space.classes) or None
        return Samples.of(
            Source(np.concatenate(sample_batches), all_labels, signals=not space.is_image, classes=classes)
        )
