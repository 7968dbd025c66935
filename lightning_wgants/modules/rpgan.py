"""RpGAN with both zero-centred penalties: the loss of R3GAN (Huang et al., 2024)."""

from typing import Any

from lightning_wgants.losses import RelativisticLoss
from lightning_wgants.modules.gan import GAN


class RpGAN(GAN):
    """The relativistic logistic loss, with the critic's slopes on both samples pulled to zero.

    Args:
        penalty: The weight of that pull, γ. By default 1.5, or 0.1 with a backbone.
        penalty_interval: Apply the penalty on every k-th update only, at k times the weight.
            By default 8, or 4 with a backbone.
    """

    objective: RelativisticLoss
    method_name = "rpgan"

    def __init__(self, penalty: float | None = None, penalty_interval: int | None = None, **shared: Any) -> None:
        super().__init__(**shared)
        self.set_method_options(penalty=penalty, penalty_interval=penalty_interval)

    def build_objective(self) -> RelativisticLoss:
        return RelativisticLoss(self.config.penalty, self.config.penalty_interval)
