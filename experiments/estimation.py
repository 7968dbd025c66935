"""Fit a method's critic between two given distributions, with no generator to chase."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn
from torch.utils.data import DataLoader

from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.engine import Trainee, trainee
from lightning_wgants.experiments.methods import build_method
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.modules import GAN
from lightning_wgants.networks.modes import evaluating

Pair = tuple[Tensor, Tensor]
UPDATES_PER_POINT = 20
_AS_ESTIMATOR: dict[str, dict[str, Any]] = {
    "wgan_ts": {"penalty": 0.0, "normalize_cost": False, "offset_weight": 1.0},
    "wgan_gp": {"penalty_interval": 1},
    "wgan": {"clip": 0.01},
}


class _Replay(nn.Module):
    """Stands in for the generator, and returns the batch's second sample."""

    def __init__(self, fake: Tensor) -> None:
        super().__init__()
        self.fake, self.idle = fake, nn.Parameter(torch.zeros(()))

    def forward(self, latents: Tensor) -> Tensor:
        return self.fake + 0 * self.idle


class _Watch(Callback):
    """Hands each batch's second sample to the generator, and notes the estimates."""

    def __init__(self, replay: _Replay) -> None:
        self.replay = replay
        self.estimates: list[float] = []

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        self.replay.fake = batch["pair"][1]

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        gan = trainee(pl_module)
        if gan.result.stepped:
            self.estimates.append(estimate(gan, (gan.result.real, gan.result.fake)))


def estimate(module: Trainee, pair: Pair) -> float:
    with evaluating(module.critic):
        return float(module.estimate(*pair))


@cache
def _load_gaussian_points() -> Tensor:
    """Cached, since splitting the data set hashes its 100,000 rows."""
    return GaussiansDataModule().train_set.take(100_000)[0]


def gaussian_pair(seed: int, size: int = 256) -> Pair:
    """Eight Gaussians, and the same points plus N(0, I)."""
    random, points = torch.Generator().manual_seed(seed), _load_gaussian_points()
    real = points[torch.randint(len(points), (size,), generator=random)]
    return real, real + torch.randn(real.shape, generator=random)


def fit_critic(
    method: str, cost: str, draw: Callable[[int], Pair], steps: int, **options: Any
) -> tuple[GAN, list[float]]:
    """Update k uses the pair `draw(k)`. Returns the module, and its estimate after every 20 updates.

    All methods get one plain ReLU network and one optimiser, Adam with a decaying rate.
    """
    torch.manual_seed(0)
    fake = draw(0)[1]
    layers = [layer for size in (fake.shape[1], 128, 128) for layer in (nn.Linear(size, 128), nn.ReLU())]
    shared = {"optimizer": "adam", "learning_rate": 3e-3, "critic_rate_ratio": 1.0, "betas": (0.5, 0.99)}
    options = {**shared, **_AS_ESTIMATOR.get(method, {}), **options}
    options |= {"cost": cost} if method in ("wgan_ts", "wgan_gp") else {}
    critic = nn.Sequential(*layers, nn.Linear(128, 1))
    watch = _Watch(_Replay(fake))
    module = build_method(method, generator=watch.replay, critic=critic, critic_steps=UPDATES_PER_POINT, **options)

    def batch(update: Any) -> dict[str, Any]:
        pair = draw(update)
        return {"x": pair[0], "pair": pair}

    updates: Any = range(steps)
    trainer = bare_trainer(accelerator="cpu", max_steps=steps // UPDATES_PER_POINT, callbacks=[watch])
    trainer.fit(module, DataLoader(updates, batch_size=None, collate_fn=batch))
    return module, watch.estimates
