"""Critics on pixels, for CIFAR-10 in grey at 28×28: python -m benchmarks.grey --cifar10 FOLDER

The default WGAN-TS meets the best of several settings of WGAN-GP, at equal time on one thread.
"""

from functools import partial

import lightning_wgants
from benchmarks.options import parse
from benchmarks.photos import FIRST_SEED, load, summary, train
from benchmarks.timing import one_thread_each
from lightning_wgants.experiments.store import Store

SECONDS, TUNING_SEED = 60, 1
PLAIN = {"optimizer": "adam", "betas": (0.5, 0.9), "penalty": 10.0, "penalty_interval": 1}
TRIALS = [
    {},
    {"penalty": 10.0},
    {"penalty": 0.3},
    {"learning_rate": 0.004, "critic_rate_ratio": 0.5},
    {"weight_decay": 0.0, "critic_weight_decay": 0.0},
    {**PLAIN, "learning_rate": 0.001},
    {**PLAIN, "learning_rate": 0.002, "critic_steps": 2},
    {"optimizer": "adam", "critic_rate_ratio": 2.0},
]


def run(options, job):
    method, settings, seed = job
    store, label = Store(options.out), f"grey-{method}-{seed}"
    make = partial(getattr(lightning_wgants, method), **settings)
    return store.once(label, job, lambda: train(store, label, load(options.cifar10, 28, 1), make, SECONDS, seed))


def main():
    options = parse(__doc__)
    with one_thread_each() as pool:
        tried = list(pool.map(partial(run, options), [("WGANGP", settings, TUNING_SEED) for settings in TRIALS]))
        best = min(zip(TRIALS, tried, strict=True), key=lambda pair: pair[1]["fd"][0])[0]
        rows = []
        for method, settings in (("WGANTS", {}), ("WGANGP", best)):
            jobs = [(method, settings, FIRST_SEED + k) for k in range(3)]
            rows.append({"method": method, "options": settings, **summary(list(pool.map(partial(run, options), jobs)))})
    print(Store(options.out).table("grey", rows))


if __name__ == "__main__":
    main()
