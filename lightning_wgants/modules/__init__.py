"""The methods: one thin class each, over the shared step in `gan`."""

from lightning_wgants.engine import CRITIC, GENERATOR
from lightning_wgants.modules.fisher import FisherGAN
from lightning_wgants.modules.gan import GAN
from lightning_wgants.modules.loading import load
from lightning_wgants.modules.rpgan import RpGAN
from lightning_wgants.modules.sn import SNWGAN
from lightning_wgants.modules.wgan import WGAN
from lightning_wgants.modules.wgan_gp import WGANGP
from lightning_wgants.modules.wgan_qc import WGANQC
from lightning_wgants.modules.wgan_ts import WGANTS

__all__ = ["CRITIC", "GAN", "GENERATOR", "SNWGAN", "WGAN", "WGANGP", "WGANQC", "WGANTS", "FisherGAN", "RpGAN", "load"]
