"""SN-WD: the Wasserstein loss under spectral normalisation (Miyato et al., 2018)."""

from typing import Any

from lightning_wgants.losses import SpectralLoss
from lightning_wgants.modules.gan import GAN


class SNWGAN(GAN):
    """The critic maximises mean D(real) − mean D(fake), with every trainable layer spectrally normalised.

    Args:
        learning_rate: The generator's peak rate. By default 0.005, or 0.01 with a backbone.
    """

    method_name = "sn"

    def __init__(self, learning_rate: float | None = None, **shared: Any) -> None:
        super().__init__(learning_rate=learning_rate, **shared)
        self.use(SpectralLoss())
