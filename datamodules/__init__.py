"""DataModules. Each gives training batches, held-out data, and labels where there are some."""

from lightning_wgants.datamodules.array import ArrayDataModule
from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.folder import ImageFolderDataModule
from lightning_wgants.datamodules.gaussians import GaussiansDataModule
from lightning_wgants.datamodules.lsun import LSUNDataModule
from lightning_wgants.datamodules.standard import (
    CIFAR10DataModule,
    DigitsDataModule,
    FashionMNISTDataModule,
    MNISTDataModule,
)
from lightning_wgants.datamodules.table import TableDataModule

__all__ = [
    "ArrayDataModule",
    "CIFAR10DataModule",
    "DigitsDataModule",
    "FashionMNISTDataModule",
    "GANDataModule",
    "GaussiansDataModule",
    "ImageFolderDataModule",
    "LSUNDataModule",
    "MNISTDataModule",
    "TableDataModule",
]
