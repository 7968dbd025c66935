"""WGAN-TS (Liu, Gu and Samaras, 2018): solve the batch's transport problem, then regress the critic onto it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor, nn

from lightning_wgants.errors import require_choice, require_non_negative
from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.losses.scoring import scores
from lightning_wgants.losses.slope_penalty import CriticOutput, SlopePenalty
from lightning_wgants.losses.transport import SCOPES, Scope, Transport, transports, unbiased_steps
from lightning_wgants.networks.scaling import WeightScaler
from lightning_wgants.ot.costs import CostFunction


class TwoStepLoss(Loss):
    """For real samples y, generated samples x and a cost c. The options are those of `WGANTS`."""

    def __init__(
        self,
        cost: Literal["l1", "l2"] | CostFunction = "l2",
        penalty: float | SlopePenalty = 1.0,
        normalize_cost: bool = False,
        offset_weight: float = 1.0,
        scope: Scope = "global",
        plan_weight: float = 0.0,
    ) -> None:
        super().__init__()
        if not callable(cost):
            require_choice("cost", cost, ("l1", "l2"))
        require_choice("scope", scope, SCOPES)
        require_non_negative(offset_weight=offset_weight, plan_weight=plan_weight)
        self.cost = cost
        self.normalize_cost = normalize_cost
        self.offset_weight = offset_weight
        self.scope = scope
        self.penalty = penalty if isinstance(penalty, SlopePenalty) else SlopePenalty(penalty)
        self.plan_weight = plan_weight

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        return self.regress(critic, real, fake, self.solve(real, fake))

    def solve(self, real: Tensor, fake: Tensor) -> Transport:
        """Step 1. Maximize mean_i T_i − mean_j T_j subject to T_i − T_j ≤ c(y_i, x_j), and center T."""
        return transports([(real, fake, self.context.labels)], self.cost, self._scale, self.scope, self.context)[0]

    def solve_transport(self, inputs: Sequence[CriticInput]) -> list[CriticInput]:
        """Step 1 for all of a batch's inputs at once.

        The heads are evaluated first, so that their scores travel to the other ranks in the samples' collective.
        """
        with self.context.timed("regression"):
            outputs = [self.penalty.evaluate_critic(item.critic, item.real, item.fake, self.context) for item in inputs]
        problems = [(item.real, item.fake, item.condition) for item in inputs]
        scores = [output.scores for output in outputs]
        solutions = transports(problems, self.cost, self._scale, self.scope, self.context, scores)
        return [
            replace(item, solution=solution, output=output)
            for item, solution, output in zip(inputs, solutions, outputs, strict=True)
        ]

    def regress(self, critic: nn.Module, real: Tensor, fake: Tensor, solution: Transport) -> Tensor:
        """Step 2. The mean of (D − T)² over both samples, in which an error common to all may count for less."""
        output = self.penalty.evaluate_critic(critic, real, fake, self.context)
        return self.compute_regression_loss(
            output, replace(solution, scores=solution.ranks.gather(output.scores[None]))
        )

    def compute_regression_loss(self, output: CriticOutput, solution: Transport) -> Tensor:
        """variance(D − T) + w · offset², written so that the offset, which spans the ranks, needs no gradient."""
        assert solution.scores is not None
        w = self.offset_weight
        errors = output.scores - solution.potentials
        offset = solution.scores.mean(dtype=errors.dtype)  # that of the errors, since T is centered
        loss = (errors - (1 - w) * offset).square().mean() + w * (1 - w) * offset.square()
        return loss + self.penalty(output, solution, self.context)

    def compute_critic_loss(self, critic_input: CriticInput) -> Tensor:
        if critic_input.solution is None:
            return super().compute_critic_loss(critic_input)
        if critic_input.output is None:
            return self.regress(critic_input.critic, critic_input.real, critic_input.fake, critic_input.solution)
        return self.compute_regression_loss(critic_input.output, critic_input.solution)

    def compute_generator_loss(self, critic_input: CriticInput) -> Tensor:
        return self.generator_loss(critic_input.critic, critic_input.real, critic_input.fake, critic_input.solution)

    def generator_loss(
        self, critic: nn.Module, real: Tensor, fake: Tensor, solution: Transport | None = None
    ) -> Tensor:
        """−mean D(x). With a `plan_weight`, each x also steps towards its partner in the plan."""
        loss = super().generator_loss(critic, real, fake)
        if not self.plan_weight:
            return loss
        steps = unbiased_steps(solution or self.solve(real, fake), self.context)
        return loss - self.plan_weight * (fake.flatten(1) * steps).sum(1).mean()

    def scale_weights(self, scaler: WeightScaler, critic_input: CriticInput) -> None:
        """Replace D by D / s if s, its Lipschitz constant over the pairs of a y and an x, exceeds 1."""
        assert critic_input.solution is not None
        with torch.no_grad(), torch.autocast(critic_input.real.device.type, enabled=False):
            steepest = critic_input.solution.steepest(
                *scores(critic_input.critic, critic_input.real, critic_input.fake)
            )
        scaler.divide(self.context.ranks.gather(steepest[None]).max().clamp(min=1))

    def estimate(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        return super().estimate(critic, real, fake) / self._scale(real)

    def estimates_distance(self, critic: nn.Module) -> bool:
        return True

    def _scale(self, real: Tensor) -> float:
        """Four times the mean, or root mean square, difference of a value keeps the potentials near ±1."""
        return 4 / real[0].numel() ** (1 if self.cost == "l1" else 0.5) if self.normalize_cost else 1.0
