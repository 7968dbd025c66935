"""WGAN-QC (Liu, Gu and Samaras, 2019)."""

from typing import Any

from lightning_wgants.losses import QuadraticLoss
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.losses.transport import Scope
from lightning_wgants.modules.gan import GAN


class WGANQC(GAN):
    """The two-step method under a quadratic cost.

    Args:
        penalty: The weight that ties the critic's slope at a generated sample to the distance to its partner.
        scope: Under DDP, solve one problem over the global batch, or one on each rank.
    """

    method_name = "wgan_qc"
    objective: QuadraticLoss

    def __init__(self, penalty: float = 0.1, scope: Scope = "global", **shared: Any) -> None:
        super().__init__(**shared)
        self.set_method_options(penalty=penalty, scope=scope)

    def build_objective(self) -> QuadraticLoss:
        normalize_cost = self.config.backbone == "none"  # features are whitened to unit length
        return QuadraticLoss(self.config.penalty, self.config.scope, normalize_cost)

    def update_heads(self, inputs: list[CriticInput]) -> list[CriticInput]:
        inputs = self.objective.solve_transport(inputs)
        with self.engine.time_section("regression"):
            return super().update_heads(inputs)
