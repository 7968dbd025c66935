"""WGAN-TS (Liu, Gu and Samaras, 2018)."""

from dataclasses import replace
from typing import Any, Literal

from torch import nn

from lightning_wgants.engine import CRITIC
from lightning_wgants.errors import require_count
from lightning_wgants.losses import SlopePenalty, TwoStepLoss
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.losses.transport import Scope
from lightning_wgants.modules.gan import GAN
from lightning_wgants.modules.ground_cost import resolve_cost
from lightning_wgants.networks import WeightScaler
from lightning_wgants.ot.costs import CostFunction


class WGANTS(GAN):
    """The two-step Wasserstein GAN: solve the batch's transport problem, then regress the critic onto its potentials.

    Args:
        cost: The ground cost: l1, l2, or a function from (m, ...) and (n, ...) tensors to an (m, n) tensor.
        normalize_cost: Scale the regression's cost to suit the dimension. Logged distances never are.
        regression_steps: Optimizer steps on each solution (n_r).
        offset_weight: The weight of an error common to all samples, which says nothing about transport.
            1 gives the plain mean square.
        weight_scaling: Divide the critic by its Lipschitz constant on the batch, so its estimate is a lower bound.
        penalty: The weight of mean ‖∇D‖² over both samples. By default "adaptive", or 0.1 with a backbone
            and 0.03 for a typed table.
        penalty_target: The fraction of the exact distance at which an adaptive penalty holds the critic's estimate.
        penalty_interval: Apply the penalty on every k-th update only, at k times the weight.
            By default 8, or 4 with a backbone.
        direction_penalty: The weight of mean ‖∇D(x) − the direction in which x's matched cost falls‖².
            With neither penalty set, samples of one or two values get this one, at 0.03, instead of the other.
        scope: Under DDP, solve one problem over the global batch, or one on each rank.
        plan_weight: The weight of the generator's displacement along the exact plan, beside the critic's gradient.
            By default 1 for a typed table or standardized rows of over two values, and otherwise 0.
        learning_rate: The generator's peak learning rate. By default 0.003, or 0.01 with a backbone.
        critic_rate_ratio: The critic's learning rate over the generator's. By default 0.5, or 0.3 with a backbone.
    """

    method_name = "wgan_ts"
    objective: TwoStepLoss

    def update_heads(self, inputs: list[CriticInput]) -> list[CriticInput]:
        """The paper's critic update. `GAN.training_step` then steps the generator on −mean D(fake)."""
        # Step 1: the linear program gives each real and each generated sample a potential T.
        inputs = self.objective.solve_transport(inputs)

        # Step 2: regress D onto T. `critic_loss` is mean (D − T)², plus the gradient regularizer.
        with self.engine.time_section("regression"):
            for _ in range(self.config.regression_steps):
                self.descend(CRITIC, self.hook_binder.sum_losses(self.critic_loss, inputs))
                inputs = [replace(critic_input, output=None) for critic_input in inputs]

        # Weight scaling: divide D so that D(y) − D(x) ≤ cost(y, x) holds on the batch.
        if self.config.weight_scaling and self.engine.is_update_batch:
            with self.engine.time_section("scaling"):
                for critic_input in inputs:
                    self.objective.scale_weights(self._get_weight_scaler(critic_input), critic_input)
        return inputs

    def __init__(
        self,
        cost: Literal["l1", "l2"] | CostFunction = "l2",
        normalize_cost: bool = True,
        regression_steps: int = 1,
        offset_weight: float = 0.01,
        weight_scaling: bool = False,
        penalty: float | Literal["adaptive"] | None = None,
        penalty_target: float = 0.07,
        penalty_interval: int | None = None,
        direction_penalty: float | None = None,
        scope: Scope = "global",
        learning_rate: float | None = None,
        critic_rate_ratio: float | None = None,
        plan_weight: float | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, critic_rate_ratio=critic_rate_ratio, **shared)
        require_count(regression_steps=regression_steps)
        self.cost = resolve_cost(cost)
        self._weight_scalers: dict[nn.Module, WeightScaler] = {}
        self.set_method_options(
            cost=self.cost,
            normalize_cost=normalize_cost,
            regression_steps=regression_steps,
            offset_weight=offset_weight,
            weight_scaling=weight_scaling,
            penalty=penalty,
            penalty_target=penalty_target,
            penalty_interval=penalty_interval,
            direction_penalty=direction_penalty,
            scope=scope,
            plan_weight=plan_weight,
        )

    def build_objective(self) -> TwoStepLoss:
        config = self.config
        weight = None if config.penalty == "adaptive" else config.penalty
        penalty = SlopePenalty(weight, config.penalty_target, config.penalty_interval, config.direction_penalty)
        normalize_cost = config.normalize_cost and config.backbone == "none"  # features are whitened to unit length
        return TwoStepLoss(config.cost, penalty, normalize_cost, config.offset_weight, config.scope, config.plan_weight)

    def on_train_end(self) -> None:
        super().on_train_end()
        self._weight_scalers = {}  # layers may be frozen before the next fit

    def _get_weight_scaler(self, critic_input: CriticInput) -> WeightScaler:
        if critic_input.head not in self._weight_scalers:
            self._weight_scalers[critic_input.head] = WeightScaler(critic_input.critic, critic_input.real)
        return self._weight_scalers[critic_input.head]
