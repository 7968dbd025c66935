"""What an experiment is told, and the data sets that it runs on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning_wgants import datamodules
from lightning_wgants.experiments.store import Store
from lightning_wgants.progress import say

LABELS = {
    "wgan": "WGAN",
    "wgan_gp": "WGAN-GP",
    "fisher": "FisherGAN",
    "sn": "SN-WD",
    "wgan_ts": "WGAN-TS",
}
"""The methods that the paper compares."""

_OFFICIAL = {
    "mnist": (datamodules.MNISTDataModule, "MNIST"),
    "cifar10": (datamodules.CIFAR10DataModule, "cifar-10-*"),
    "lsun": (datamodules.LSUNDataModule, "*_lmdb"),
}


@dataclass(frozen=True)
class Settings:
    store: Store
    size: str
    """tiny, which only shows that an experiment runs; cpu, for minutes; or full, the paper's scale for a GPU."""
    paths: dict[str, str]
    extractor: str

    @property
    def full(self) -> bool:
        return self.size == "full"

    def pick[T](self, **by_size: T) -> T:
        return by_size[self.size]


def load_data(name: str, path: str, **options: Any) -> datamodules.GANDataModule:
    """The official data set under `path`. Failing that, a named folder of JPEG files stands in for it."""
    kind, marker = _OFFICIAL[name]
    if path != "data" and not any(Path(path).glob(marker)) and any(Path(path).rglob("*.jpg")):
        say(f"The images in {path} stand in for {name}.")
        return datamodules.ImageFolderDataModule(path, **{"image_size": 32, **options})
    return kind(path, **options)
