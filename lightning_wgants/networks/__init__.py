"""Networks that size themselves to the data, and what acts on them. Plain torch."""

from lightning_wgants.networks.design import Architecture, Design
from lightning_wgants.networks.sampler import Sampler
from lightning_wgants.networks.scaling import WeightScaler

__all__ = ["Architecture", "Design", "Sampler", "WeightScaler"]
