"""Whole commands, from start to exit, with warm caches."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from lightning_wgants.batches import as_pixels

TRAINED = {
    "digits": "fit --trainer.max_steps 1",
    "photos": "fit --config folder/wgan_ts --data.path a --trainer.max_steps 1",
    "table": "fit --config table/wgan_ts --data.path a.csv --trainer.max_steps 1",
}
LINES = (
    "recipes",
    "fit --help",
    *TRAINED.values(),
    "sample digits.ckpt",
    "sample digits.ckpt --count 50000 --out x.npy",
    "sample photos.ckpt --count 1000 --out made",
    "sample table.ckpt --count 100000 --out made.csv",
    "evaluate digits.ckpt",
    "evaluate photos.ckpt",
    "evaluate table.ckpt",
    "export photos.ckpt",
    "distance a.npy b.npy",
    "distance a.csv b.csv",
    "select a.npy --budget 100",
)


def write_inputs(folder, images):
    """Two arrays and a folder of 2,000 pictures each, and two tables of 5,000 rows."""
    halves = as_pixels(images[:4000]).view(2, -1, 3, 32, 32).numpy()
    (folder / "a").mkdir()
    for k, image in enumerate(halves[0]):
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / "a" / f"{k}.png")
    random = np.random.default_rng(0)
    for name, half in zip("ab", halves, strict=True):
        np.save(folder / name, half)
        numbers = pd.DataFrame(random.lognormal(size=(5000, 8)).round(2), columns=list("stuvwxyz"))
        kinds = {f"kind {k}": random.choice(list("ABCDE"), 5000) for k in range(4)}
        numbers.assign(**kinds).to_csv(folder / f"{name}.csv", index=False)


def commands(options, images):
    with TemporaryDirectory() as scratch:

        def run(line):
            start = time.perf_counter()
            command = [sys.executable, "-m", "lightning_wgants", *line.split()]
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            return {"what": f"`wgants {line}`", "ours, ms": 1000 * (time.perf_counter() - start)}

        write_inputs(Path(scratch), images)
        for name, line in TRAINED.items():
            run(f"{line} --trainer.default_root_dir {name}")
            next(Path(scratch).glob(f"{name}/*/last.ckpt")).rename(Path(scratch, f"{name}.ckpt"))
        yield from map(run, LINES)
