"""Fisher GAN (Mroueh and Sercu, 2017)."""

import torch
from torch import Tensor, nn

from lightning_wgants.errors import require_non_negative
from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.scoring import scores


class FisherLoss(Loss):
    """The critic maximises Δ + λ(1 − Ω) − (ρ/2)(1 − Ω)², and then λ ← λ − ρ(1 − Ω).

    Δ = mean D(real) − mean D(fake), and Ω = ½ mean D(real)² + ½ mean D(fake)².
    """

    multiplier: Tensor

    def __init__(self, rho: float = 1e-3) -> None:
        super().__init__()
        require_non_negative(rho=rho)
        self.rho = rho
        self.register_buffer("multiplier", torch.zeros(()))

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        real_scores, fake_scores = scores(critic, real.detach(), fake.detach())
        slack = 1 - self.context.ranks.mean((real_scores.square().mean() + fake_scores.square().mean()) / 2)
        objective = real_scores.mean() - fake_scores.mean() + self.multiplier * slack - self.rho / 2 * slack**2
        if torch.is_grad_enabled():  # a loss that is only being looked at changes nothing
            self.multiplier = self.multiplier - self.rho * slack.detach()
        return -objective
