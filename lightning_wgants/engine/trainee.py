"""A GAN as callbacks see it. The module adds callbacks of its own, so they cannot import it."""

from typing import Protocol, cast

import torch
from lightning import LightningModule
from torch import Tensor, nn

from lightning_wgants.engine.engine import Engine
from lightning_wgants.engine.result import StepResult
from lightning_wgants.networks import Sampler
from lightning_wgants.ot import Cost
from lightning_wgants.spaces import Space


class Trainee(Protocol):
    engine: Engine
    sampler: Sampler
    critic: nn.Module
    cost: Cost
    blending: dict[str, float]

    @property
    def result(self) -> StepResult: ...

    @property
    def space(self) -> Space: ...

    @property
    def backbone(self) -> str | None: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def has_user_generator(self) -> bool: ...

    @property
    def estimates_distance(self) -> bool: ...

    def estimate(self, real: Tensor, fake: Tensor) -> Tensor: ...

    def score(self, samples: Tensor) -> Tensor: ...


def trainee(module: LightningModule) -> Trainee:
    return cast(Trainee, module)
