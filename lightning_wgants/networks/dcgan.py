"""DCGAN: 4×4 convolutions of stride 2. At 64 pixels and width 64 these are the paper's networks."""

from torch import nn

from lightning_wgants.networks.pyramid import Crop, Level, Project, pyramid
from lightning_wgants.spaces import Space


def generator(latents: int, space: Space, width: int) -> nn.Sequential:
    levels = pyramid(space.shape, width)[::-1]
    layers: list[nn.Module] = [Project(latents, levels[0])]
    for coarse, fine in zip(levels, [*levels[1:], Level(*space.shape)], strict=True):
        layers += [
            nn.BatchNorm2d(coarse.channels),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(coarse.channels, fine.channels, 4, 2, 1, bias=coarse is levels[-1]),
            Crop(fine.height, fine.width),
        ]
    return nn.Sequential(*layers)


def critic(space: Space, width: int) -> nn.Module:
    channels, h, w = space.shape
    layers: list[nn.Module] = []
    for level in pyramid(space.shape, width):
        layers += [nn.Conv2d(channels, level.channels, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)]
        channels, h, w = level.channels, h // 2, w // 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * h * w, 1))
