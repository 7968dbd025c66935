"""Photos at equal time on one thread, by the Fréchet distance in DINOv2's features at 70 pixels.

python -m benchmarks.photos --cifar10 FOLDER --bedrooms FOLDER --only "^WGAN-TS cifar10"
"""

import re
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.heats import Clock, TwoMeans
from benchmarks.options import parse
from benchmarks.timing import one_thread_each
from lightning_wgants import WGANTS, RpGAN
from lightning_wgants.datamodules import ImageFolderDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.metrics.picture_copies import has_few_pictures, picture_copies
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.scores import frechet_distance
from lightning_wgants.pictures import render, subplots
from lightning_wgants.readers.folders import read_folder
from lightning_wgants.weights import BACKBONE, JUDGE

METHODS = {
    "WGAN-TS": WGANTS,
    "WGAN-TS by class": partial(WGANTS, conditional=True),
    "Two means": partial(TwoMeans, backbone=BACKBONE),
    "RpGAN": RpGAN,
    "Pixel WGAN-TS": partial(WGANTS, backbone="none"),
    "Pixel RpGAN": partial(RpGAN, backbone="none"),
}
CASES = [
    *(("cifar10", 32, "WGAN-TS", seconds) for seconds in (20, 40, 160, 640, 2560)),
    *(("cifar10", 32, method, seconds) for method in list(METHODS)[2:] for seconds in (40, 160)),
    ("cifar10", 32, "Pixel WGAN-TS", 640),
    ("cifar10", 32, "WGAN-TS by class", 160),
    *(("bedrooms", side, "WGAN-TS", t) for side, times in ((64, (75, 150)), (128, (120, 240))) for t in times),
]
SAMPLES, REAL, FIRST_SEED = 1500, 4000, 301


class Photos(ImageFolderDataModule):
    """It trains on all of a folder. With train/ and test/ in it, the second is the real side, and otherwise all."""

    def read(self):
        parts = ("train", "test") if (Path(self.path) / "test").is_dir() else ("", "")
        return tuple(Samples.of(read_folder(Path(self.path) / part, self.size, self.channels)) for part in parts)


@cache
def load(path, side, channels=3, device="cpu"):
    data = Photos(path, side, channels)
    return data, Scorer(load_extractor(JUDGE, data.space), data.held_out.take(REAL)[0], None, device)


def train(store, label, loaded, make, seconds, seed):
    data, scorer = loaded

    def score(module):
        store.figure(f"runs/{label}", module.sampler.picture(module.sample(module.sampler.usual_count, 0)))
        made = scorer.generated_features(module.sampler, SAMPLES).values
        copies = picture_copies(module.sampler, data)[0]["near_copies"] if has_few_pictures(data) else None
        return frechet_distance(scorer.real_features.values, made), copies

    on_cpu = scorer.device == "cpu"
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    clock = Clock(seconds, [1], score, time.process_time if on_cpu else time.perf_counter)
    bare_trainer(accelerator=scorer.device, benchmark=not on_cpu, callbacks=[clock]).fit(make(), datamodule=data)
    return clock.curve[-1]


def run(options, job):
    name, side, method, *rest = job
    store, label = Store(options.out), "-".join(map(str, job))
    return store.once(
        label, job, lambda: train(store, label, load(getattr(options, name), side), METHODS[method], *rest)
    )


def summary(runs):
    scores, copies = zip(*(result["fd"] for result in runs), strict=True)
    row = {"distance": f"{np.mean(scores):.0f} ({min(scores):.0f} to {max(scores):.0f})", "seeds": len(runs)}
    row["steps"] = round(np.mean([result["step"] for result in runs]))
    return row | ({} if copies[0] is None else {"near copies": f"{np.mean(copies):.0%}"})


def chart(results):
    figure, (axes,) = subplots(size=(5.2, 4.2))
    for method in (name for name in METHODS if "class" not in name):
        cases = [case for case in results if case[:3] == ("cifar10", 32, method)]
        if cases:
            scores = np.array([[run["fd"][0] for run in results[case]] for case in cases])
            seconds, style = [case[3] for case in cases], "o--" if "Pixel" in method else "o-"
            (line,) = axes.plot(seconds, scores.mean(1), style, markersize=4, label=method)
            axes.fill_between(seconds, scores.min(1), scores.max(1), color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(xscale="log", xlabel="seconds on one CPU thread", ylabel="Fréchet distance in DINOv2's features", ylim=0)
    axes.set_xticks(times := sorted({case[3] for case in results if case[0] == "cifar10"}), list(map(str, times)))
    axes.minorticks_off()
    axes.set_title("CIFAR-10: lower is better")
    axes.legend(frameon=False)
    return render(figure)


def main():
    options = parse(
        __doc__,
        only={"default": "", "help": "a pattern for the runs, as in '^WGAN-TS cifar10 32 (40|160)$'"},
        seeds={"type": int, "default": 3},
    )
    cases = [case for case in CASES if re.search(options.only, "{2} {0} {1} {3}".format(*case))]
    store, seeds = Store(options.out), range(FIRST_SEED, FIRST_SEED + options.seeds)
    with one_thread_each() as pool:
        pending = {case: pool.map(partial(run, options), [(*case, seed) for seed in seeds]) for case in cases}
        results = {case: list(runs) for case, runs in pending.items()}
    rows = [
        {"data": f"{name}, {side}", "method": method, "seconds": seconds, **summary(runs)}
        for (name, side, method, seconds), runs in results.items()
    ]
    print(store.table("photos", rows))
    store.figure("photos", chart(results))


if __name__ == "__main__":
    main()
