"""WGAN-GP (Gulrajani et al., 2017)."""

from typing import Any, Literal

from lightning_wgants.losses import GradientPenaltyLoss
from lightning_wgants.modules.gan import GAN


class WGANGP(GAN):
    """The critic maximises mean D(real) − mean D(fake), with its slopes between the two pulled to 1.

    Args:
        penalty: The weight of that pull. By default 1, or 0.1 with a backbone.
        penalty_interval: Apply the penalty on every k-th update only, at k times the weight.
        cost: The cost whose distance the critic estimates.
    """

    method_name = "wgan_gp"

    def __init__(
        self, penalty: float | None = None, penalty_interval: int = 4, cost: Literal["l1", "l2"] = "l2", **shared: Any
    ) -> None:
        super().__init__(**shared)
        self.cost = cost
        self.set_method_options(penalty=penalty, penalty_interval=penalty_interval, cost=cost)

    def build_objective(self) -> GradientPenaltyLoss:
        return GradientPenaltyLoss(self.config.penalty, self.config.penalty_interval, self.config.cost)
