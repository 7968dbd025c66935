"""Race the default WGAN-TS against tuned rivals on MNIST: python -m benchmarks.race --mnist PATH

Every method gets the same networks, optimisers, averaging and batch size. A rival runs with the best of six trials.
"""

from functools import partial

import numpy as np

from benchmarks.heats import Heat, run_heat
from benchmarks.options import parse
from benchmarks.timing import one_thread_each
from lightning_wgants.experiments.store import Store
from lightning_wgants.pictures import render, subplots


def trials(base, *changes):
    return [{"learning_rate": 2e-3, "critic_rate_ratio": 1.0, **base, **change} for change in ({}, *changes)]


TRIALS = {
    "WGANGP": trials(
        {"penalty": 10.0, "penalty_interval": 4},
        {"penalty": 1.0},
        {"penalty_interval": 1},
        {"penalty": 3.0, "penalty_interval": 8},
        {"learning_rate": 1e-3},
        {"optimizer": "adam"},
    ),
    "SNWGAN": trials(
        {"critic_steps": 1},
        {"critic_rate_ratio": 4.0},
        {"critic_steps": 3},
        {"learning_rate": 5e-4, "critic_rate_ratio": 4.0},
        {"learning_rate": 5e-3},
        {"optimizer": "adam"},
    ),
    "RpGAN": trials(
        {"penalty": 0.1},
        {"penalty": 0.03},
        {"penalty": 0.4},
        {"penalty": 1.5},
        {"learning_rate": 1e-3},
        {"penalty": 0.4, "learning_rate": 4e-3},
    ),
}
SEEDS = (101, 102, 103)


def tune(run, store, path, seconds):
    """The options that each rival races with."""
    heats = [Heat(path, method, options, seconds, 0, tuning=True) for method in TRIALS for options in TRIALS[method]]
    rows = [
        {"method": heat.method, "trial": heat.options, "distance": curve[-1]["fd"]}
        for heat, curve in zip(heats, run(heats), strict=True)
    ]
    print(store.table("tuning", rows))
    return {row["method"]: row["trial"] for row in sorted(rows, key=lambda row: -row["distance"])}


def race(run, store, path, chosen, seconds):
    entries = {"WGANTS": {}, "TwoMeans": {}, **chosen}
    pending = {name: run([Heat(path, name, entries[name], seconds, seed) for seed in SEEDS]) for name in entries}
    (figure, (axes,)), rows = subplots(size=(5.5, 4)), []
    for method, curves in pending.items():
        times, steps, scores = np.array([[list(point.values()) for point in curve] for curve in curves]).T
        final = scores[-1]
        distance = f"{final.mean():.1f} ({final.min():.1f} to {final.max():.1f})"
        rows.append({"method": method, "options": entries[method], "distance": distance, "steps": steps[-1].mean()})
        (line,) = axes.plot(times.mean(1), scores.mean(1), "o-", label=method)
        axes.fill_between(times.mean(1), scores.min(1), scores.max(1), color=line.get_color(), alpha=0.12)
    axes.set(title="MNIST", xlabel="seconds on one core", ylabel="Fréchet distance", ylim=(0, None))
    axes.legend(frameon=False)
    store.figure("race", render(figure))
    print(store.table("race", rows))


def main():
    options = parse(
        __doc__,
        seconds={"type": float, "default": 80},
        trial_seconds={"type": float, "default": 25},
    )
    store = Store(options.out)
    with one_thread_each() as pool:
        run = partial(pool.map, partial(run_heat, store))
        chosen = tune(run, store, options.mnist, options.trial_seconds)
        race(run, store, options.mnist, chosen, options.seconds)


if __name__ == "__main__":
    main()
