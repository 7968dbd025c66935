"""A user's own photos."""

from pathlib import Path
from typing import Literal

import numpy as np

from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.readers.folders import read_folder
from lightning_wgants.readers.images import as_size
from lightning_wgants.spaces import Shape


class ImageFolderDataModule(GANDataModule):
    """Every image in a folder and its subfolders, decoded once.

    Args:
        path: The folder, or a zip file. The names of its subfolders serve as labels.
        image_size: A side or [height, width], from 8 to 512. Images are resized and centre-cropped.
        channels: 3 for colour, 1 for grey, 4 to keep transparency.
        value_range: The values of black and white in images of more than 8 bits. By default, from the values.
        batch_size: Samples in a batch, on each rank. By default 32, or fewer of large photos.
        num_workers: Loader processes.
    """

    def __init__(
        self,
        path: str | Path,
        image_size: int | tuple[int, int] = 64,
        channels: Literal[1, 3, 4] = 3,
        value_range: tuple[float, float] | None = None,
        batch_size: int | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size, num_workers)
        self.path, self.size, self.channels, self.value_range = path, as_size(image_size), channels, value_range

    def read(self) -> tuple[Samples, Samples]:
        source = read_folder(self.path, self.size, self.channels, self.value_range)
        if self.value_range and not source.value_range:
            raise InputError(f"The option `value_range` is for images of more than 8 bits, and {self.path} has none.")
        return Samples.of(source).split()

    def keys_at(self, shape: Shape) -> np.ndarray | None:
        return read_folder(self.path, (shape[1], shape[2]), self.channels, self.value_range).content_keys
