"""Batches from the DataModules, beside torchvision's data sets with the usual transforms."""

import json
import os
import subprocess
import sys
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from benchmarks.timing import comparison, fastest
from lightning_wgants.batches import as_floats, as_pixels
from lightning_wgants.datamodules import ImageFolderDataModule, MNISTDataModule

FIRST_READ = """
import json, sys, time, tracemalloc
from lightning_wgants.readers.folders import read_folder
start = time.perf_counter()
read_folder(sys.argv[1], (64, 64))
middle = time.perf_counter()
tracemalloc.start()
read_folder(sys.argv[1], (64, 64))
print(json.dumps([middle - start, tracemalloc.get_traced_memory()[1]]))
"""


def batches(loader):
    endless = chain.from_iterable(repeat(loader))
    return lambda: [as_floats(next(endless)[0]) for _ in range(20)]


def loading(options, images):
    usual = [transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]
    with TemporaryDirectory() as scratch:
        folder, pixels = Path(scratch, "images"), as_pixels(images[:6000]).view(-1, 3, 32, 32).permute(0, 2, 3, 1)
        (folder / "0").mkdir(parents=True)
        for k, image in enumerate(np.asarray(pixels)):
            Image.fromarray(image).save(folder / "0" / f"{k}.jpg")
        pairs = {
            "MNIST": (
                MNISTDataModule(options.mnist, batch_size=64),
                datasets.MNIST(options.mnist, transform=transforms.Compose(usual), download=True),
            ),
            "a folder": (
                ImageFolderDataModule(folder, 32, batch_size=64),
                datasets.ImageFolder(
                    folder, transforms.Compose([transforms.Resize(32), transforms.CenterCrop(32), *usual])
                ),
            ),
        }
        for name, (ours, theirs) in pairs.items():
            contenders = {"ours": batches(ours.train_dataloader())}
            for workers in (0, 2):
                loader = DataLoader(theirs, 64, shuffle=True, num_workers=workers, persistent_workers=workers > 0)
                contenders[f"torchvision, {workers} workers"] = batches(loader)
            yield comparison(f"20 batches of 64 from {name}", fastest(contenders, 1))

        for copies in (1, 10):
            for k in range(1, copies):
                (folder / str(k)).mkdir()
                for file in (folder / "0").iterdir():
                    os.link(file, folder / str(k) / file.name)
            environment = {**os.environ, "WGANTS_CACHE": f"{scratch}/cache"}
            seconds, peak = json.loads(
                subprocess.check_output([sys.executable, "-c", FIRST_READ, folder], env=environment)
            )
            what = f"First read of {6000 * copies:,} files at 64×64"
            yield {"what": what, "ours, ms": 1000 * seconds, "result": f"{peak / 2**20:.0f} MiB held"}
