"""Rounds of choosing digits to label and training a classifier on them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.experiments import baselines
from lightning_wgants.experiments.settings import Settings, load_data
from lightning_wgants.experiments.trained import run_key
from lightning_wgants.pictures import render, subplots
from lightning_wgants.selection import select

_CHOOSERS: dict[str, Callable[..., np.ndarray]] = {
    "Wasserstein": lambda pool, budget, labeled, seed: select(pool, budget, labeled, seed=seed).indices,
    "k-means": baselines.k_means,
    "k-centre": baselines.k_centre,
    "Random": baselines.at_random,
}


def _predict(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Logistic regression with a unit ridge penalty."""
    x, y = torch.from_numpy(train), torch.from_numpy(labels)
    weights, bias = torch.zeros(x.shape[1], 10, requires_grad=True), torch.zeros(10, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights, bias], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = cross_entropy(x @ weights + bias, y, reduction="sum") + weights.square().sum() / 2
        value.backward()
        return value.detach()

    optimizer.step(loss)
    return (torch.from_numpy(test) @ weights + bias).argmax(1).numpy()


def _accuracies(features: np.ndarray, labels: np.ndarray, chooser: str, totals: list[int], seed: int) -> list[float]:
    """The seed also decides which fifth of the data is the test set."""
    test, pool = np.split(np.random.default_rng(seed).permutation(len(features)), [len(features) // 5])
    chosen: list[int] = []
    accuracies = []
    for total in totals:
        chosen += _CHOOSERS[chooser](features[pool], total - len(chosen), chosen, seed).tolist()
        predicted = _predict(features[pool[chosen]], labels[pool[chosen]], features[test])
        accuracies.append(float((predicted == labels[test]).mean()))
    return accuracies


def run(settings: Settings) -> None:
    source = (load_data("mnist", settings.paths["mnist"]) if settings.full else DigitsDataModule()).train_set.source
    assert source.labels is not None
    used = np.arange(len(source.data))[:: settings.pick(tiny=10, cpu=1, full=1)]
    features, labels = baselines.principal_components(source.data[used]), source.labels[used]
    totals = settings.pick(tiny=[10, 20], cpu=[20, 50, 100, 200], full=[20, 50, 100, 200, 500, 1000])
    figure, (axes,) = subplots(size=(5.5, 4))
    rows, raw = [], {}
    for chooser in _CHOOSERS:
        raw[chooser] = [
            settings.store.once(
                f"active-learning-{chooser}-{seed}",
                run_key(settings, "mnist") if settings.full else (),
                partial(_accuracies, features, labels, chooser, totals, seed),
            )
            for seed in range(settings.pick(tiny=2, cpu=5, full=5))
        ]
        mean, deviation = 100 * np.mean(raw[chooser], axis=0), 100 * np.std(raw[chooser], axis=0)
        axes.errorbar(totals, mean, deviation, marker="o", capsize=3, label=chooser)
        cells = {f"{total} labels": f"{m:.1f} ± {d:.1f}" for total, m, d in zip(totals, mean, deviation, strict=True)}
        rows.append({"Accuracy, %": chooser, **cells})
    axes.set(xlabel="labels", ylabel="test accuracy, %")
    axes.legend()
    settings.store.table("active-learning", rows, {"labels": totals, **raw})
    settings.store.figure("active-learning", render(figure))
