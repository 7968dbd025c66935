"""A few photos, with and without augmentation: python -m benchmarks.few_photos --cifar10 FOLDER --bedrooms FOLDER

Each seed draws its own photos. Samples are scored against photos that the run has not seen.
"""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.options import parse
from benchmarks.photos import FIRST_SEED, SAMPLES, summary
from benchmarks.timing import one_thread_each
from lightning_wgants import WGANTS
from lightning_wgants.datamodules import ImageFolderDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.metrics.picture_copies import picture_copies, thumbnails
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.scores import frechet_distance
from lightning_wgants.readers.folders import read_folder
from lightning_wgants.weights import JUDGE

CASES = [("bedrooms", 30), ("bedrooms", 60), ("bedrooms", 200), ("horses", 60)]
STEPS, UNSEEN = 2000, 335


class Drawn(ImageFolderDataModule):
    """`count` photos of a folder. A seed holds out the same others at any count."""

    def __init__(self, path, side, count, seed):
        super().__init__(path, side)
        self.count, self.seed = count, seed

    def read(self):
        photos = Samples.of(read_folder(self.path, self.size, self.channels))
        order = np.random.default_rng(self.seed).permutation(len(photos))
        return photos.part(order[UNSEEN:][: self.count]), photos.part(order[:UNSEEN])


def likeness(images):
    """The mean correlation between two pictures' grey thumbnails, which is near 1 if all share one layout."""
    correlations = torch.corrcoef(thumbnails(images).mean(1).flatten(1))
    return float(correlations[~torch.eye(len(images), dtype=torch.bool)].mean())


def train(options, label, name, count, steps, augment, seed):
    folder = (options.bedrooms, 64) if name == "bedrooms" else (Path(options.cifar10) / "test/horse", 32)
    data = Drawn(*folder, count, seed)
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    module = WGANTS(augment=augment)
    bare_trainer(accelerator=options.device, max_steps=steps).fit(module, datamodule=data)
    sampler, shown = module.sampler, module.sample(64, 0)
    Store(options.out).figure(f"runs/{label}", sampler.picture(shown))
    scorer = Scorer(load_extractor(JUDGE, data.space), data.held_out.take(UNSEEN)[0], None, options.device)
    distance = frechet_distance(scorer.real_features.values, scorer.generated_features(sampler, SAMPLES).values)
    copies = picture_copies(sampler, data)[0]["near_copies"]
    return {"step": steps, "fd": (distance, copies), "likeness": likeness(shown)}


def run(options, job):
    label = "few-" + "-".join(map(str, job))
    return Store(options.out).once(label, (options.device, *job), partial(train, options, label, *job))


def main():
    options = parse(__doc__, device={"default": "cpu"}, seeds={"type": int, "default": 3})
    cases = [(name, count, STEPS, augment) for name, count in CASES for augment in (False, True)]
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    with one_thread_each() as pool:
        pending = {case: pool.map(partial(run, options), [(*case, seed) for seed in seeds]) for case in cases}
        results = {case: list(runs) for case, runs in pending.items()}
    rows = [
        {"data": name, "photos": count, "augment": augment, **summary(runs)}
        | {"likeness": round(float(np.mean([result["likeness"] for result in runs])), 2)}
        for (name, count, _, augment), runs in results.items()
    ]
    print(Store(options.out).table("few-photos", rows))


if __name__ == "__main__":
    main()
