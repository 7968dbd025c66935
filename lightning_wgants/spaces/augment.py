"""Differentiable augmentation (Zhao et al., 2020): colour, translation and cut-out."""

import torch
from torch import Tensor
from torch.nn.functional import pad

DRAWS = 7


def augment(images: Tensor, draws: Tensor) -> Tensor:
    """Transform each of the NCHW `images` as its row of `draws`, (N, DRAWS) uniform numbers, dictates."""
    count, channels, height, width = images.shape
    brightness, saturation, contrast, down, right, hole_y, hole_x = draws.T[..., None, None, None]

    x = images + 0.5 * (brightness - 0.5)
    x = torch.lerp(x.mean(1, keepdim=True), x, 0.5 + saturation)
    x = torch.lerp(x.mean((1, 2, 3), keepdim=True), x, 0.75 + 0.5 * contrast)

    rows = torch.arange(height, device=x.device)[:, None]
    columns = torch.arange(width, device=x.device)
    dy, dx = height // 8, width // 8
    source = (rows + (down * (2 * dy + 1)).long()) * (width + 2 * dx) + columns + (right * (2 * dx + 1)).long()
    x = pad(x, (dx, dx, dy, dy)).flatten(2).gather(2, source.flatten(2).expand(count, channels, -1)).view(x.shape)

    return x * (((rows - hole_y * height).abs() > height / 4) | ((columns - hole_x * width).abs() > width / 4))
