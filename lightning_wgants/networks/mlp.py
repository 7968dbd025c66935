"""Fully connected networks, for feature rows."""

import torch
from torch import Tensor, nn

from lightning_wgants.spaces import Space

FEW_FEATURES = 2
_WAVES = 32


class Waves(nn.Module):
    """Appends fixed plane waves to a row. Without them, an MLP is very slow to resolve nearby modes."""

    frequencies: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        directions = nn.functional.normalize(torch.randn(features, _WAVES), dim=0)
        self.register_buffer("frequencies", directions * torch.logspace(0, 1.1, _WAVES))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # 16 bits would blur the phases
            phases = x @ self.frequencies
        return torch.cat([x, phases.sin(), phases.cos()], dim=1)


class Components(nn.Module):
    """A linear layer plus one of 256 learned offsets, picked by the signs of the first eight latents.

    A continuous generator must smear mass across the gaps between modes. This one can jump.
    """

    def __init__(self, latents: int, width: int) -> None:
        super().__init__()
        self.bits = min(latents, 8)
        self.linear, self.offsets = nn.Linear(latents, width), nn.Embedding(2**self.bits, width)

    def forward(self, z: Tensor) -> Tensor:
        index = ((z[:, : self.bits] > 0) * 2 ** torch.arange(self.bits, device=z.device)).sum(1)
        return self.offsets(index) + 0.5 * self.linear(z)


def hidden(inputs: int, width: int) -> list[nn.Module]:
    return [layer for size in (inputs, width, width) for layer in (nn.Linear(size, width), nn.LeakyReLU(0.2))]


def generator(latents: int, space: Space, width: int) -> nn.Sequential:
    output = [nn.Linear(width, space.size), nn.Unflatten(1, space.shape)]
    if not space.has_gaps:
        return nn.Sequential(nn.Flatten(), *hidden(latents, width), *output)
    return nn.Sequential(nn.Flatten(), Components(latents, width), *hidden(latents, width)[1:], *output)


def critic(space: Space, width: int) -> nn.Module:
    features = space.size
    waves = [Waves(features)] if features <= FEW_FEATURES else []
    layers = hidden(features + 2 * _WAVES * len(waves), width)
    return nn.Sequential(nn.Flatten(), *waves, *layers, nn.Linear(width, 1))
