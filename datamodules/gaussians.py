"""The usual two-dimensional toys."""

from typing import Literal

import numpy as np

from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.errors import InputError
from lightning_wgants.readers.source import Source


class GaussiansDataModule(GANDataModule):
    """100,000 points from narrow Gaussians, labelled by mode.

    Args:
        modes: 8 on a ring of radius √2, with σ = 0.014, or 25 on a grid out to ±√2, with σ = 0.018.
        batch_size: Samples in a batch, on each rank.
        num_workers: Loader processes.
    """

    def __init__(self, modes: Literal[8, 25] = 8, batch_size: int = 256, num_workers: int = 0) -> None:
        super().__init__(batch_size, num_workers)
        if modes == 8:
            angles = np.arange(8) * np.pi / 4
            self.centres, self.deviation = 2**0.5 * np.c_[np.cos(angles), np.sin(angles)], 0.014
        elif modes == 25:
            self.centres, self.deviation = np.mgrid[-2:3, -2:3].reshape(2, -1).T / 2**0.5, 0.018
        else:
            raise InputError(f"modes must be 8 or 25, not {modes}.")

    def read(self) -> tuple[Samples, Samples]:
        random = np.random.default_rng(0)
        labels = random.integers(len(self.centres), size=100_000)
        points = self.centres[labels] + random.normal(0, self.deviation, (len(labels), 2))
        return Samples.of(Source(points.astype(np.float32), labels)).split()
