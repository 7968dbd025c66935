"""Costs, the solver and the distance, beside torch, SciPy, POT and lapjv."""

from functools import partial

import lapjv
import numpy as np
import ot
import torch
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch_fidelity.metric_prc import prc_features_to_metric

from benchmarks.timing import comparison, fastest
from lightning_wgants.batches import as_floats
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.metrics.neighbours import precision_and_recall
from lightning_wgants.ot import cost_matrix, solve, wasserstein_distance

ITERATIONS = 10**10  # POT stops early, with a wrong plan, at its default


def costs(options, images):
    for n in (64, 256, 1024):
        x, y = images[: 2 * n].chunk(2)
        contenders = {
            "ours": partial(cost_matrix, x, y, "l1"),
            "torch.cdist": partial(torch.cdist, x, y, p=1),
            "SciPy": partial(cdist, x.double().numpy(), y.double().numpy(), "cityblock"),
        }
        yield comparison(f"ℓ1 costs, {n} images", fastest(contenders))


def solver(options, images):
    points, random = GaussiansDataModule().train_set.take(8192)[0], torch.Generator().manual_seed(0)
    families = {
        "images": lambda n: cost_matrix(*images[: 2 * n].chunk(2), "l1"),
        "clusters": lambda n: cost_matrix(*points[: 2 * n].chunk(2)),
        "collapsed": lambda n: cost_matrix(
            images[:n], images[-1] + 0.01 * torch.randn(n, 3072, generator=random), "l1"
        ),
        "uniform": lambda n: torch.rand(n, n, generator=random),
    }
    for family, make in families.items():
        times = {}
        for n in (64, 256, 1024, 4096):
            c = make(n).double().numpy()
            contenders = {
                "ours": partial(solve, c),
                "POT": partial(ot.emd, [], [], c, ITERATIONS, log=True),
                "lapjv": partial(lapjv.lapjv, c, force_doubles=True),
                "SciPy": partial(linear_sum_assignment, c),
            }
            if n == 4096:  # a peer that was far behind the best one at 1,024 would take minutes
                best = min(seconds for name, seconds in times.items() if name != "ours")
                contenders = {name: function for name, function in contenders.items() if times[name] < 3 * best}
            else:
                assert np.isclose(solve(c).value, c[linear_sum_assignment(c)].mean(), rtol=1e-12)
            times = fastest(contenders, 0.15)
            yield comparison(f"`solve`, {family}, n = {n}", times)


def distance(options, images):
    x, y = images[:10_000].chunk(2)
    for cost, p in (("l1", 1), ("l2", 2)):
        contenders = {
            "ours": partial(wasserstein_distance, x, y, cost),
            "cdist + emd2": lambda p=p: ot.emd2([], [], torch.cdist(x, y, p=p).double().numpy(), numItermax=ITERATIONS),
        }
        yield comparison(f"`wasserstein_distance`, 5,000² images, {cost}", fastest(contenders))


def weighted(options, images):
    weights = np.random.default_rng(0).random(2000)
    for what, m, n, a in (
        ("2,000 × 1,999 images", 2000, 1999, None),
        ("2,000² images with weights", 2000, 2000, weights / weights.sum()),
        ("2,000 × 1,300 images", 2000, 1300, None),
        ("300² images with weights", 300, 300, weights[:300] / weights[:300].sum()),
        ("9,000 × 20 images", 9000, 20, None),
    ):
        c = cost_matrix(images[:m], images[m : m + n]).double().numpy()
        contenders = {"ours": partial(solve, c, a), "POT": partial(ot.emd, [] if a is None else a, [], c, ITERATIONS)}
        yield comparison(f"`solve`, {what}", fastest(contenders))


def line(options, images):
    for n in (100, 2000, 1_000_000):
        x, y = np.random.default_rng(0).normal(size=(2, n))
        contenders = {"ours": partial(wasserstein_distance, x, y), "SciPy": partial(stats.wasserstein_distance, x, y)}
        yield comparison(f"`wasserstein_distance`, {n:,} numbers", fastest(contenders))


def neighbours(options, images):
    real, fake = images[:10_000, ::8].contiguous().chunk(2)
    contenders = {
        "ours": partial(precision_and_recall, real, fake),
        "torch-fidelity": partial(prc_features_to_metric, fake, real, verbose=False),
    }
    yield comparison("Precision and recall, 5,000² × 384 features", fastest(contenders, 1))


def image_rows(data):
    return as_floats(data.train_set.take(10_000)[0]).flatten(1)
