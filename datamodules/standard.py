"""The standard image data sets."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision import datasets
from torchvision.transforms.v2.functional import center_crop, resize

from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.readers.digits import read_digits
from lightning_wgants.readers.images import as_size
from lightning_wgants.readers.source import Source


class DigitsDataModule(GANDataModule):
    """5,000 MNIST digits (LeCun, Cortes and Burges) that ship with the package."""

    extractor = "classifier"

    def read(self) -> tuple[Samples, Samples]:
        return Samples.of(read_digits()).split()


class _TorchvisionDataModule(GANDataModule):
    """A torchvision data set, with its test split held out.

    Args:
        path: The folder that holds the data set, or that it is downloaded into.
        image_size: A side or [height, width] to resize to. By default the images keep their size.
        batch_size: Samples in a batch, on each rank. By default 32, or fewer of large photos.
        num_workers: Loader processes.
    """

    dataset: Any

    def __init__(
        self,
        path: str | Path = "data",
        image_size: int | tuple[int, int] | None = None,
        batch_size: int | None = None,
        num_workers: int = 0,
    ) -> None:
        super().__init__(batch_size, num_workers)
        self.path = local_path(path)
        self.size = None if image_size is None else as_size(image_size)

    def read(self) -> tuple[Samples, Samples]:
        return self._part(train=True), self._part(train=False)

    def _part(self, train: bool) -> Samples:
        try:
            dataset = self.dataset(self.path, train=train, download=True)
        except (OSError, RuntimeError) as error:
            cause = error.strerror if isinstance(error, OSError) and error.filename else "the download failed"
            raise InputError(f"Cannot get {self.dataset.__name__}: {cause}. {self._manual_steps()}") from error
        images = torch.as_tensor(dataset.data)
        images = images[:, None] if images.ndim == 3 else images.permute(0, 3, 1, 2)
        if self.size is not None:
            images = torch.cat([self._fit(part, self.size) for part in images.split(1024)])
        names = [name.partition(" - ")[0] for name in dataset.classes]  # MNIST's are as in "7 - seven"
        return Samples.of(Source(images.numpy(), np.asarray(dataset.targets), classes=names))

    @staticmethod
    def _fit(images: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
        return center_crop(resize(images, [max(size)], antialias=True), list(size))

    def _manual_steps(self) -> str:
        names = ", ".join(name for name, _ in self.dataset.resources)
        folder = self.path / self.dataset.__name__ / "raw"
        return f"Put {names} from {self.dataset.mirrors[0]} into the writable folder {folder}."


class MNISTDataModule(_TorchvisionDataModule):
    """MNIST: 60,000 digits of 28×28."""

    dataset, extractor = datasets.MNIST, "classifier"


class FashionMNISTDataModule(_TorchvisionDataModule):
    """Fashion-MNIST: 60,000 garments of 28×28."""

    dataset, extractor = datasets.FashionMNIST, "classifier"


class CIFAR10DataModule(_TorchvisionDataModule):
    """CIFAR-10: 50,000 photos of 32×32."""

    dataset = datasets.CIFAR10

    def _manual_steps(self) -> str:
        return f"Put {self.dataset.filename} from {self.dataset.url} into the writable folder {self.path}."
