"""Does any seed collapse, and does augmentation help? python -m benchmarks.stability --bedrooms FOLDER

WGAN-TS on pixels, five seeds. A run has collapsed if its samples spread less than 70% as widely as
real ones do. Dropped classes are counted beside that.
"""

from functools import partial

import numpy as np
import torch

from benchmarks.options import parse
from benchmarks.timing import one_thread_each
from lightning_wgants import WGANTS
from lightning_wgants.batches import as_floats
from lightning_wgants.datamodules import DigitsDataModule, GaussiansDataModule, ImageFolderDataModule
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.settings import load_data
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.extractors import load_extractor, offline_extractor
from lightning_wgants.metrics.scorer import Scorer

STEPS = {"digits": 2000, "25 Gaussians": 2000, "MNIST": 2000, "CIFAR-10": 2000, "bedrooms": 4000}
SEEDS = range(201, 206)


def measure(options, name, seed, augment):
    data = {
        "digits": DigitsDataModule,
        "25 Gaussians": partial(GaussiansDataModule, 25),
        "MNIST": partial(load_data, "mnist", options.mnist),
        "CIFAR-10": partial(load_data, "cifar10", options.cifar10),
        "bedrooms": partial(ImageFolderDataModule, options.bedrooms, 32),
    }[name]()
    torch.manual_seed(seed)
    module, trainer = WGANTS(augment=augment, backbone="none"), bare_trainer(accelerator="cpu", max_steps=STEPS[name])
    trainer.fit(module, datamodule=data)
    trainer.save_checkpoint(options.out / "runs" / f"{name}-{seed}-{augment}.ckpt")
    extractor = offline_extractor(data, data.space) or "timm/resnet18.a1_in1k@64"
    real, labels = data.train_set.take(1000)  # a few hundred photos leave too few to hold out
    scores = Scorer(load_extractor(extractor, data.space, data.train_set.take), real, labels).score(
        module.sampler, 1000
    )
    spread = (module.sample(1000, seed=0).var(0).sum() / as_floats(real).var(0).sum()).sqrt().item()
    return {**scores, "spread": spread}


def run(options, job):
    return Store(options.out).once("-".join(map(str, job)), STEPS[job[0]], partial(measure, options, *job))


def main():
    options = parse(__doc__)
    groups = {name: [(name, seed, None) for seed in SEEDS] for name in STEPS}
    groups["bedrooms, no augmentation"] = [("bedrooms", seed, False) for seed in SEEDS[:3]]
    rows = []
    with one_thread_each() as pool:
        pending = {label: pool.map(partial(run, options), jobs) for label, jobs in groups.items()}
        for label, results in pending.items():
            runs, row = list(results), {"data": label}
            for key, form in (("fid", ".3g"), ("recall", ".2f"), ("coverage", ".2f"), ("spread", ".2f")):
                if key in runs[0]:
                    values = np.array([result[key] for result in runs])
                    row[key] = f"{values.min():{form}} to {values.max():{form}}"
            collapsed = sum(result["spread"] < 0.7 for result in runs)
            rows.append({**row, "collapsed": f"{collapsed} of {len(runs)}"})
    print(Store(options.out).table("stability", rows))


if __name__ == "__main__":
    main()
