"""5,000 MNIST digits (LeCun, Cortes and Burges), 500 of each class, as sampled by the mlxtend project."""

from pathlib import Path

import numpy as np

from lightning_wgants.readers.source import Source


def read_digits() -> Source:
    with np.load(Path(__file__).with_name("digits.npz")) as archive:
        return Source(archive["images"][:, None], archive["labels"].astype(np.int64))
