"""What keeps the two-step critic smooth between the samples that it is fitted on."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lightning_wgants.errors import require_count, require_non_negative, require_positive
from lightning_wgants.losses.base import Context
from lightning_wgants.losses.scoring import score, score_and_slope
from lightning_wgants.losses.transport import Transport
from lightning_wgants.networks.mlp import FEW_FEATURES


class CriticOutput(NamedTuple):
    """D on the `reals` and then on the generated samples, with its slopes if a penalty needs them."""

    scores: Tensor
    reals: int
    slopes: Tensor | None = None
    is_due: bool = False
    direction: float | None = None


class SlopePenalty(nn.Module):
    """weight · mean ‖∇D‖² over both samples + direction · mean ‖∇D(x) − the cost's slope towards x's partner‖².

    Args:
        weight: None adapts it, to hold the critic's estimate at the share `target` of the exact distance.
        interval: Apply the first term on every k-th update only, at k times the weight.
        direction: With neither weight set, samples of one or two values get this term alone, at 0.03.
            Only there is a batch's matching close to the true one.
    """

    adapted: Tensor

    def __init__(
        self, weight: float | None = None, target: float = 0.07, interval: int = 1, direction: float | None = None
    ) -> None:
        super().__init__()
        require_non_negative(penalty=weight, direction_penalty=direction)
        require_positive(penalty_target=target)
        require_count(penalty_interval=interval)
        self.weight, self.target, self.interval, self.direction = weight, target, interval, direction
        self.register_buffer("adapted", torch.tensor(0.3))

    def evaluate_critic(self, critic: nn.Module, real: Tensor, fake: Tensor, context: Context) -> CriticOutput:
        """Return the critic's scores for real and fake, and its input gradients if a penalty applies on this update."""
        weight, direction, both = self.weight, self.direction, torch.cat([real.detach(), fake.detach()])
        if weight is None and direction is None and both[0].numel() <= FEW_FEATURES:
            weight, direction = 0.0, 0.03
        is_due = weight != 0 and context.is_penalty_due(self.interval)
        if not (is_due or direction):
            return CriticOutput(score(critic, both), len(real))
        scores, slopes = score_and_slope(critic, both)
        return CriticOutput(scores, len(real), slopes, is_due, direction)

    def forward(self, output: CriticOutput, solution: Transport, context: Context) -> Tensor | float:
        penalty: Tensor | float = 0.0
        if output.slopes is not None and output.is_due:
            if self.weight is None and torch.is_grad_enabled():
                self._adapt(solution, output.reals, context)
            penalty = (self.weight or self.adapted) * self.interval * output.slopes.square().sum(1).mean()
        if output.slopes is not None and output.direction:
            penalty = (
                penalty + output.direction * (output.slopes[output.reals :] - solution.slopes()).square().sum(1).mean()
            )
        return penalty

    def _adapt(self, solution: Transport, reals: int, context: Context) -> None:
        """Raise the weight while the critic explains more of the exact distance than its target, or lower it."""
        assert solution.scores is not None
        estimate = solution.scores[:, :reals].mean() - solution.scores[:, reals:].mean()
        distance = torch.full_like(estimate, solution.solution.value)
        if solution.ranks != context.ranks:  # each solved a problem of its own
            estimate, distance = context.ranks.mean(torch.stack([estimate, distance]))
        excess = (estimate / (self.target * distance.clamp(min=1e-12)) - 1).clamp(-2, 2)
        self.adapted = (self.adapted * (0.04 * excess).exp()).clamp(1e-4, 100)
        context.note("penalty", self.adapted)
