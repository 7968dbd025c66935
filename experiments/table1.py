"""Table 1: Inception Scores on MNIST and CIFAR-10, both from an ImageNet network as in the paper."""

from functools import partial
from typing import Any

from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.experiments.settings import LABELS, Settings
from lightning_wgants.experiments.trained import experiment_data, run_key, trained_sampler
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.scores import inception_score
from lightning_wgants.networks.modes import best_device
from lightning_wgants.spaces import Images

_PAPER = {
    "mnist": {"wgan": "1.64 ± 0.09", "wgan_gp": "2.34 ± 0.19", "sn": "2.22 ± 0.23", "wgan_ts": "2.35 ± 0.20"},
    "cifar10": {
        "wgan": "2.77 ± 0.18",
        "wgan_gp": "2.99 ± 0.22",
        "fisher": "1.00 ± 0.00",
        "sn": "2.96 ± 0.18",
        "wgan_ts": "3.13 ± 0.15",
    },
}


def _score(settings: Settings, name: str, data: GANDataModule, method: str, scorer: Scorer, count: int) -> Any:
    features = scorer.generated_features(trained_sampler(settings, name, data, method), count)
    return {**inception_score(features.logits), "extractor": scorer.extractor.name, "samples": count}


def run(settings: Settings) -> None:
    count, raw = settings.pick(tiny=20, cpu=400, full=50_000), {}
    rows = {method: {"Inception Score": label} for method, label in LABELS.items()}
    extractor = load_extractor(settings.extractor, Images((3, 32, 32)))
    for name, published in _PAPER.items():
        data = experiment_data(settings, name)
        scorer = Scorer(extractor, *data.held_out.take(2), best_device())
        for method in LABELS:
            compute = partial(_score, settings, name, data, method, scorer, count)
            key = run_key(settings, name), settings.extractor, count
            score = raw[f"{name}/{method}"] = settings.store.once(f"table1-{name}-{method}", key, compute)
            measured = f"{score['inception_score']:.2f} ± {score['inception_score_std']:.2f}"
            rows[method] |= {name: measured, f"{name}, paper": published.get(method, "–")}
    settings.store.table("table1", list(rows.values()), raw)
