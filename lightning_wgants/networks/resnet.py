"""Residual networks without normalisation layers, for 32 to 256 pixels."""

import math
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized

from lightning_wgants.networks.pyramid import Crop, Level, Project, pyramid
from lightning_wgants.spaces import Space

_GAIN = 0.125


class Damped(nn.Conv2d):
    """Stores its weights 8 times too large, so they learn 8 times as slowly.

    With nothing to normalise it, a deep stack would blow up at the rates that suit the other networks.
    """

    def __init__(self, inputs: int, outputs: int, size: int, start: float = 1.0) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2)
        nn.init.normal_(self.weight, 0, start / _GAIN / math.sqrt(inputs * size**2))

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, gain(self) * self.weight, self.bias)


def gain(layer: nn.Module) -> float:
    """What any layer's stored weights are multiplied by before they act. Spectral normalisation sets its own scale."""
    return _GAIN if isinstance(layer, Damped) and not is_parametrized(layer) else 1.0


class Block(nn.Module):
    """x + f(x), where f starts near zero, so that depth needs no normalisation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        first, last = Damped(channels, channels, 3), Damped(channels, channels, 3, start=0.1)
        self.branch = nn.Sequential(first, nn.LeakyReLU(0.2, inplace=True), last)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def _levels(sample_shape: tuple[int, ...], width: int) -> list[Level]:
    return [Level(max(width // 2, 1), *sample_shape[1:]), *pyramid(sample_shape, width)]


def generator(latents: int, space: Space, width: int) -> nn.Sequential:
    levels = _levels(space.shape, width)[::-1]
    layers: list[nn.Module] = [Project(latents, levels[0])]
    for coarse, fine in pairwise(levels):
        layers += [
            Block(coarse.channels),
            Damped(coarse.channels, fine.channels, 1),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            Crop(fine.height, fine.width),
        ]
    top = levels[-1].channels
    return nn.Sequential(*layers, Block(top), Damped(top, space.shape[0], 1))


def critic(space: Space, width: int) -> nn.Module:
    levels = _levels(space.shape, width)
    layers: list[nn.Module] = [Damped(space.shape[0], levels[0].channels, 1)]
    for fine, coarse in pairwise(levels):
        layers += [Block(fine.channels), nn.AvgPool2d(2, ceil_mode=True), Damped(fine.channels, coarse.channels, 1)]
    head = [nn.LeakyReLU(0.2), nn.Flatten(), nn.Linear(math.prod(levels[-1]), 1)]
    return nn.Sequential(*layers, Block(levels[-1].channels), *head)
