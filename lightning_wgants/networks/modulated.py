"""The generator for feature clouds: the latent also scales and shifts every level (Chen et al., 2019)."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from lightning_wgants.networks import dcgan
from lightning_wgants.networks.pyramid import Crop, Level, Project, pyramid
from lightning_wgants.spaces import Space

_MODULATION = 0.3
_CHANNELS = (4, 2, 1, 2 / 3, 1 / 3)  # from the coarsest level, so that models of two sizes share their first levels


class Stage(nn.Module):
    """Normalise, modulate, and double the size."""

    def __init__(self, latents: int, coarse: Level, fine: Level, is_last: bool) -> None:
        super().__init__()
        self.norm, self.style = nn.BatchNorm2d(coarse.channels), nn.Linear(latents, 2 * coarse.channels)
        nn.init.zeros_(self.style.weight)
        nn.init.zeros_(self.style.bias)
        self.up = nn.ConvTranspose2d(coarse.channels, fine.channels, 4, 2, 1, bias=is_last)
        self.crop = Crop(fine.height, fine.width)

    def forward(self, x: Tensor, latents: Tensor) -> Tensor:
        scale, shift = (_MODULATION * self.style(latents))[..., None, None].chunk(2, 1)
        return self.crop(self.up(leaky_relu_(torch.addcmul(shift, self.norm(x), 1 + scale), 0.2)))


class Modulated(nn.Module):
    def __init__(self, latents: int, levels: list[Level]) -> None:
        super().__init__()
        self.project = Project(latents, levels[0])
        self.stages = nn.ModuleList(Stage(latents, a, b, b is levels[-1]) for a, b in pairwise(levels))

    def forward(self, latents: Tensor) -> Tensor:
        x = self.project(latents)
        for stage in self.stages:
            x = stage(x, latents)
        return x


def generator(latents: int, space: Space, width: int) -> nn.Sequential:
    sizes = pyramid(space.shape, width)[::-1]
    widths = (math.ceil(width * _CHANNELS[min(k, len(_CHANNELS) - 1)]) for k in range(len(sizes)))
    levels = [level._replace(channels=channels) for level, channels in zip(sizes, widths, strict=True)]
    return nn.Sequential(nn.Flatten(), Modulated(latents, [*levels, Level(*space.shape)]))


def critic(space: Space, width: int) -> nn.Module:
    return dcgan.critic(space, width)
