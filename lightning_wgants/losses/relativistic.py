"""RpGAN with both zero-centred penalties: the loss of R3GAN (Huang et al., 2024)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from lightning_wgants.errors import require_count, require_non_negative
from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.scoring import held_fixed, score, score_and_slope, scores


class RelativisticLoss(Loss):
    """The critic minimises mean softplus(D(fake) − D(real)) + (γ/2)(mean ‖∇D(real)‖² + mean ‖∇D(fake)‖²).

    The generator minimises mean softplus(D(real) − D(fake)). γ is `penalty`.
    """

    def __init__(self, penalty: float = 1.5, penalty_interval: int = 1) -> None:
        super().__init__()
        require_non_negative(penalty=penalty)
        require_count(penalty_interval=penalty_interval)
        self.penalty, self.penalty_interval = penalty, penalty_interval

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        if not self.context.is_penalty_due(self.penalty_interval):
            real_scores, fake_scores = scores(critic, real.detach(), fake.detach())
            return _lead(fake_scores, real_scores)
        both, slopes = score_and_slope(critic, torch.cat([real, fake]))
        weight = self.penalty * self.penalty_interval
        return _lead(both[len(real) :], both[: len(real)]) + weight * slopes.square().sum(1).mean()

    def generator_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        with held_fixed(critic):
            return _lead(score(critic, real), score(critic, fake))


def _lead(first: Tensor, second: Tensor) -> Tensor:
    """mean softplus(first − second), over as many pairs as there are."""
    return softplus(first[: len(second)] - second[: len(first)]).mean()
