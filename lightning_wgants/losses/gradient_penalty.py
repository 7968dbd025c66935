"""WGAN-GP (Gulrajani et al., 2017)."""

from typing import Literal

import torch
from torch import Tensor, nn

from lightning_wgants.errors import require_choice, require_count, require_non_negative
from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.scoring import gap, score_and_slope


class GradientPenaltyLoss(Loss):
    """The critic maximises mean D(real) − mean D(fake) − λ · mean (‖∇D(x̂)‖ − 1)², with x̂ between the two.

    λ is `penalty`. For the cost l1, the slope's norm is the maximum norm.
    """

    def __init__(self, penalty: float = 1.0, penalty_interval: int = 1, cost: Literal["l1", "l2"] = "l2") -> None:
        super().__init__()
        require_non_negative(penalty=penalty)
        require_count(penalty_interval=penalty_interval)
        require_choice("cost", cost, ("l1", "l2"))
        self.penalty, self.penalty_interval, self.cost = penalty, penalty_interval, cost

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        loss = -gap(critic, real, fake)
        if not self.context.is_penalty_due(self.penalty_interval):
            return loss
        real, fake = real[: len(fake)], fake[: len(real)]
        slopes = score_and_slope(critic, torch.lerp(real, fake.to(real), self.context.uniform(real)))[1]
        steepness = slopes.norm(torch.inf if self.cost == "l1" else 2, dim=1)
        return loss + self.penalty * self.penalty_interval * (steepness - 1).square().mean()

    def estimates_distance(self, critic: nn.Module) -> bool:
        return self.penalty > 0
