"""The methods' objectives, in plain torch. Each takes a critic and two batches, so it works in any loop."""

from lightning_wgants.losses.base import Context, Loss
from lightning_wgants.losses.clipped import ClippedLoss
from lightning_wgants.losses.fisher import FisherLoss
from lightning_wgants.losses.gradient_penalty import GradientPenaltyLoss
from lightning_wgants.losses.quadratic import QuadraticLoss
from lightning_wgants.losses.relativistic import RelativisticLoss
from lightning_wgants.losses.slope_penalty import SlopePenalty
from lightning_wgants.losses.spectral import SpectralLoss
from lightning_wgants.losses.two_step import TwoStepLoss

__all__ = [
    "ClippedLoss",
    "Context",
    "FisherLoss",
    "GradientPenaltyLoss",
    "Loss",
    "QuadraticLoss",
    "RelativisticLoss",
    "SlopePenalty",
    "SpectralLoss",
    "TwoStepLoss",
]
