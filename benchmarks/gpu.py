"""The photo recipe on one GPU: five minutes on CIFAR-10, and short trials of its settings at 256 pixels.

python -m benchmarks.gpu --cifar10 FOLDER --bedrooms FOLDER
"""

from functools import partial

from benchmarks.options import parse
from benchmarks.photos import FIRST_SEED, load, summary, train
from lightning_wgants import WGANTS
from lightning_wgants.experiments.store import Store

TRIALS = [{}, {"width": 96}, {"learning_rate": 0.005}, {"critic_rate_ratio": 0.6}, {"latent_shape": (128,)}]


def main():
    options = parse(
        __doc__,
        device={"default": "cuda"},
        seconds={"type": float, "default": 300, "help": "on CIFAR-10; a trial gets a tenth"},
    )
    jobs = [("cifar10", 32, {}, options.seconds)]
    jobs += [("bedrooms", 256, settings, options.seconds / 10) for settings in TRIALS]
    store, rows = Store(options.out), []
    for k, job in enumerate(jobs):
        (name, side, settings, seconds), label = job, f"{options.device}-{k}"
        loaded, make = load(getattr(options, name), side, 3, options.device), partial(WGANTS, **settings)
        result = store.once(label, job, partial(train, store, label, loaded, make, seconds, FIRST_SEED))
        rows.append({"data": f"{name}, {side}", "options": settings, "seconds": seconds, **summary([result])})
    print(store.table("gpu", rows))


if __name__ == "__main__":
    main()
