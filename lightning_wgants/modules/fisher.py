"""Fisher GAN (Mroueh and Sercu, 2017)."""

from typing import Any

from lightning_wgants.losses import FisherLoss
from lightning_wgants.modules.gan import GAN


class FisherGAN(GAN):
    """The critic maximises mean D(real) − mean D(fake), with its second moment held at 1.

    Args:
        rho: The weight of the augmented Lagrangian, and the rate of its multiplier.
    """

    method_name = "fisher"

    def __init__(self, rho: float = 1e-3, **shared: Any) -> None:
        super().__init__(**shared)
        self.use(FisherLoss(rho))
