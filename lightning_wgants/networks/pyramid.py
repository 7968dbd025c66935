"""The resolutions and widths that the convolutional networks pass through."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Level(NamedTuple):
    channels: int
    height: int
    width: int


def pyramid(sample_shape: tuple[int, ...], width: int) -> list[Level]:
    """From half the image's size down to about 4 pixels. Sides round up; channels double, up to 8 × width."""
    _, h, w = sample_shape
    depth = max(1, round(math.log2(min(h, w) / 4)))
    return [Level(width * min(2**k, 8), -(-h // 2 ** (k + 1)), -(-w // 2 ** (k + 1))) for k in range(depth)]


class Crop(nn.Module):
    """Drop the extra row or column that doubling an odd side's half leaves."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2:] == (self.height, self.width):
            return x
        return x[:, :, : self.height, : self.width].contiguous(memory_format=torch.channels_last)


class Project(nn.Linear):
    """Latents to the coarsest level, in channels-last order."""

    def __init__(self, latents: int, level: Level) -> None:
        super().__init__(latents, math.prod(level))
        self.level = level

    def forward(self, input: Tensor) -> Tensor:
        channels, height, width = self.level
        return super().forward(input.flatten(1)).view(-1, height, width, channels).permute(0, 3, 1, 2)
