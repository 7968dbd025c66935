"""WGAN (Arjovsky, Chintala and Bottou, 2017)."""

import torch
from torch import Tensor, nn

from lightning_wgants.errors import require_positive
from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.scoring import gap
from lightning_wgants.networks.resnet import gain


class ClippedLoss(Loss):
    """The critic maximises mean D(real) − mean D(fake), with its trainable weights within ±`clip`."""

    def __init__(self, clip: float = 0.05) -> None:
        super().__init__()
        require_positive(clip=clip)
        self.clip = clip

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        return -gap(critic, real, fake)

    @torch.no_grad()
    def constrain(self, critic: nn.Module) -> None:
        for layer in critic.modules():
            for name, weight in layer.named_parameters(recurse=False):
                if weight.requires_grad:
                    limit = self.clip / gain(layer) if name == "weight" else self.clip
                    weight.clamp_(-limit, limit)
