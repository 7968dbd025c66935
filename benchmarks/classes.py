"""Generating by class: python -m benchmarks.classes --mnist PATH --cifar10 FOLDER

Are samples recognised as their class, is a rare class copied, and do its samples help a classifier?
"""

import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from benchmarks.options import parse
from benchmarks.photos import Photos
from benchmarks.timing import one_thread_each
from lightning_wgants import CRITIC, WGANTS
from lightning_wgants.batches import as_floats, as_pixels
from lightning_wgants.datamodules import GANDataModule, MNISTDataModule
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.store import Store
from lightning_wgants.losses.transport import Transport
from lightning_wgants.metrics.picture_copies import has_few_pictures, picture_copies
from lightning_wgants.ot import cost_matrix, solve

RARE, KEPT = {"mnist": 8, "cifar10": 5}, 60  # the eights, and the dogs
STEPS = {"mnist": 8000, "cifar10": 2000}
FIRST_SEED = 401


class Penalised(WGANTS):
    """The alternative to blocks: one problem, in which crossing classes costs the mean cost over again."""

    def update_critic(self, real, fake):
        scale = self.objective._scale(real)
        costs = scale * cost_matrix(real, fake)
        costs += costs.mean() * (self.labels[:, None] != self.labels)
        found = solve(costs.numpy())
        targets = torch.from_numpy(np.r_[found.row_potential, found.column_potential]).to(costs)
        solution = Transport(targets - targets.mean(), "l2", scale, real, fake, costs, found, self.ranks)
        self.descend(CRITIC, self.objective.regress(self.head, real, fake, solution))


METHODS = {"blocks": WGANTS, "penalty": Penalised}


class Cut(GANDataModule):
    """Another DataModule's data, with few training images of the class `rare`."""

    def __init__(self, whole, rare, seed):
        super().__init__()
        self.whole, self.rare, self.seed = whole, rare, seed

    def read(self):
        train = self.whole.train_set
        dropped = np.random.default_rng(self.seed).permutation(np.flatnonzero(train.labels == self.rare))[KEPT:]
        return replace(train, members=np.delete(train.members, dropped)), self.whole.held_out


@cache
def load(name, path):
    return MNISTDataModule(path) if name == "mnist" else Photos(path, 32)


def trained_classifier(images, labels, seed, steps=1500):
    """It shares no weights or code with the package's own."""
    torch.manual_seed(seed)
    layers = []
    for before, after in ((images.shape[1], 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, 1 if after == 16 else 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(128), nn.ReLU(), nn.Linear(128, 10))
    network(as_floats(images[:2]))
    optimizer = torch.optim.Adam(network.to(memory_format=torch.channels_last).parameters(), fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - step / steps)
        chosen = torch.randint(len(images), (64,))
        optimizer.zero_grad()
        cross_entropy(network(as_floats(images[chosen])), labels[chosen]).backward()
        optimizer.step()
    return network.eval().requires_grad_(False)


def recalls(network, images, labels):
    guesses = torch.cat([network(as_floats(part)).argmax(1) for part in images.split(500)])
    return (labels.bincount((guesses == labels).double()) / labels.bincount()).tolist()


@cache
def judge(name, path):
    return trained_classifier(*load(name, path).train_set.take(60_000), 0, 3000)


def usefulness(module, data, rare, seed):
    """A classifier's recall of the rare test images, and its accuracy, by what fills that class up to the others."""
    images, labels = data.train_set.take(60_000)
    count = int(labels.bincount().median()) - KEPT
    repeated = images[labels == rare][torch.arange(count) % KEPT]
    made = as_pixels(module.sample(count, seed, label=rare))
    halves = torch.cat([repeated[: count // 2], made[count // 2 :]])
    found = {}
    for name, added in {"nothing": made[:0], "repeats": repeated, "samples": made, "both": halves}.items():
        both = torch.cat([images, added]), torch.cat([labels, torch.full((len(added),), rare)])
        shares = recalls(trained_classifier(*both, seed), *data.held_out.take(10_000))
        found |= {f"recall with {name}": shares[rare], f"accuracy with {name}": np.mean(shares)}
    return found


def train(store, label, path, name, case, method, seed):
    torch.set_num_threads(1)
    whole, rare = load(name, path), RARE[name]
    data = Cut(whole, rare if case == "rare" else None, seed)
    torch.manual_seed(seed)
    module = METHODS[method](conditional=True)
    bare_trainer(accelerator="cpu", max_steps=STEPS[name]).fit(module, datamodule=data)
    store.figure(f"runs/{label}", module.sampler.picture(module.sample(160, 0)))
    shares, real = (
        recalls(judge(name, path), *pair)
        for pair in ((module.sample(5000, 0), module.sampler.labels(0, 5000)), whole.held_out.take(10_000))
    )
    found = {"recognised": np.mean(shares), "real": np.mean(real), "that class": shares[rare], "its real": real[rare]}
    if has_few_pictures(data):
        found["its near copies"] = picture_copies(module.sampler, data)[0]["near_copies"]
    return found | (usefulness(module, data, rare, seed) if (case, method) == ("rare", "blocks") else {})


def run(options, job):
    store, label = Store(options.out), "-".join(map(str, job))
    return store.once(label, job, partial(train, store, label, getattr(options, job[0]), *job))


def main():
    options = parse(
        __doc__,
        only={"default": "", "help": "a pattern for the runs, as in 'mnist rare blocks'"},
        seeds={"type": int, "default": 3},
    )
    cases = [("mnist", case, method) for case in ("whole", "rare") for method in METHODS]
    cases = [case for case in (*cases, ("cifar10", "rare", "blocks")) if re.search(options.only, " ".join(case))]
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    with one_thread_each() as pool:
        pending = {case: pool.map(partial(run, options), [(*case, seed) for seed in seeds]) for case in cases}
        results = {" ".join(case): list(runs) for case, runs in pending.items()}

    def cell(runs, key):
        values = 100 * np.array([run.get(key, np.nan) for run in runs])
        return "" if np.isnan(values).any() else f"{values.mean():.1f} ({values.min():.1f} to {values.max():.1f})"

    keys = dict.fromkeys(key for runs in results.values() for key in runs[0])
    rows = [{"%": key} | {case: cell(runs, key) for case, runs in results.items()} for key in keys]
    print(Store(options.out).table("classes", rows))


if __name__ == "__main__":
    main()
