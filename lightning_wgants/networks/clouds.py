"""A critic that sees images as clouds of points, with one small head for each cloud."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pixel_unshuffle

from lightning_wgants.batches import as_rgb
from lightning_wgants.networks.backbone import Backbone, backbones, pooled
from lightning_wgants.networks.conditional import Conditional, Projection
from lightning_wgants.networks.whitening import BATCHES, Whitening
from lightning_wgants.ranks import Ranks

_HIDDEN, _PATCH, _THUMBNAIL, _CELLS = 128, 4, 4, 2
_SUMMARY_WEIGHT = 0.3


class Head(Conditional):
    """One cloud's critic. With `in_bfloat16` it works in that even inside a penalty, which fp16 could not."""

    def __init__(self, features: int, classes: int) -> None:
        layers = nn.Linear(features, _HIDDEN), nn.ReLU(True), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU(True)
        super().__init__(*layers, Projection(_HIDDEN, classes) if classes else nn.Linear(_HIDDEN, 1))
        self.gain, self.in_bfloat16 = features**0.5, False

    def forward(self, input: Tensor, labels: Tensor | None = None) -> Tensor:
        if not self.in_bfloat16:
            return super().forward(self.gain * input, labels)
        with torch.autocast(input.device.type, torch.bfloat16, cache_enabled=False):
            return super().forward(self.gain * input.bfloat16(), labels)


class Cloud(NamedTuple):
    place: int
    """That of its head."""
    values: Tensor
    """(images, locations, features)."""
    weight: float
    """In the generator's loss."""


class CloudCritic(nn.Module):
    """Each backbone gives clouds: the locations of each of its maps but the finest, and two summaries of the picture.
    With the first go 4×4 patches of pixels, and a thumbnail. D(image) sums its points' mean score in each cloud.

    It is empty until it is `filled` from the backbones or from a state, so a checkpoint loads without them.
    """

    def __init__(self, backbone: str, channels: int, classes: int) -> None:
        super().__init__()
        self.backbone_name, self.channels, self.classes = backbone, channels, classes
        self.whitenings, self.heads = nn.ModuleList(), nn.ModuleList()
        self.in_bfloat16 = False

    @cached_property
    def backbones(self) -> list[Backbone]:
        return backbones(self.backbone_name)

    def _sizes(self, turn: int) -> list[int]:
        """The features in each of one backbone's clouds."""
        maps = self.backbones[turn].channels
        pixels = [] if turn else [self.channels * _PATCH**2, self.channels * _THUMBNAIL**2]
        return [*pixels, *maps[1:], maps[-1] * _CELLS**2, maps[-3] + maps[-2]]

    def fill(self, state: Mapping[str, Tensor] | None = None) -> None:
        """Make the heads, if there are none, to fit a stored `state` or else the backbones."""
        if state is None:
            sizes = [size for turn in range(len(self.backbones)) for size in self._sizes(turn)]
        else:
            sizes = [len(value) for key, value in state.items() if key.endswith(".basis")]
        if not self.heads:
            self.whitenings.extend(map(Whitening, sizes))
            self.heads.extend(Head(size, self.classes) for size in sizes)

    def use_bfloat16(self, enabled: bool) -> None:
        layer: Any
        for layer in self.modules():
            if isinstance(layer, CloudCritic | Head):
                layer.in_bfloat16 = enabled

    def look(self, images: Tensor, turn: int) -> list[Cloud]:
        """Through one of the backbones. A summary has one point a picture, so its head overfits, and counts less."""
        device = images.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else images.dtype
        with torch.autocast(device, enabled=False):
            maps = self.backbones[turn](as_rgb(images), dtype := torch.bfloat16 if self.in_bfloat16 else dtype)
            local = [_locations(x) for x in maps]
            cells = _locations(pooled(maps[-1], (_CELLS, _CELLS))).flatten(1)
            means = torch.cat([x.mean(1) for x in local[-3:-1]], 1)
            found = [
                *((x, 1.0) for x in local[1:]),
                *((x[:, None], _SUMMARY_WEIGHT) for x in (cells, means)),
            ]
            if not turn:
                height, width = (side - side % _PATCH for side in images.shape[2:])
                patches = _locations(pixel_unshuffle(images[:, :, :height, :width].to(dtype), _PATCH))
                thumbnails = pooled(images, (_THUMBNAIL, _THUMBNAIL)).to(dtype).flatten(1)[:, None]
                found = [(patches, 1.0), (thumbnails, _SUMMARY_WEIGHT), *found]
        first = sum(len(self._sizes(earlier)) for earlier in range(turn))
        return [Cloud(place, *parts) for place, parts in enumerate(found, first)]

    def start_observing(self) -> None:
        """For new data. The old units count as the first few batches, so that they change gently."""
        whitening: Any
        for whitening in self.whitenings:
            whitening.seen = min(whitening.seen, BATCHES[1])

    def observe(self, clouds: list[Cloud], ranks: Ranks) -> None:
        """Learn the units from the clouds of real images."""
        for place, cloud, _ in clouds:
            whitening: Any = self.whitenings[place]
            if not whitening.is_settled:
                locations = cloud.shape[1]  # a stride that divides the width would see only some columns
                stride = next(k for k in count(1 + locations // 37) if math.gcd(k, locations) == 1)
                with torch.autocast(cloud.device.type, enabled=False):
                    whitening.observe(cloud[:, ::stride].flatten(0, 1), ranks)

    def points(self, clouds: list[Cloud], each: int, draw: Callable[[int, int], Tensor]) -> list[Tensor]:
        """Whitened points, at most `each` from an image: one from each of as many strips of its locations."""
        uniform = draw(len(clouds[0].values), each).float().clamp(max=0.999)
        fractions, found = (torch.arange(each, device=uniform.device) + uniform) / each, []
        for place, cloud, _ in clouds:
            (images, locations, _), whitening = cloud.shape, self.whitenings[place]
            points = cloud.flatten(0, 1)
            if locations > each:
                starts = locations * torch.arange(images, device=cloud.device)[:, None]
                points = points.index_select(0, (starts + (locations * fractions).long()).flatten())
            found.append(whitening(points).to(whitening.get_buffer("mean").dtype))
        return found

    def forward(self, samples: Tensor, labels: Tensor | None = None) -> Tensor:
        if not self.heads:
            self.fill()
        means = []
        for turn in range(len(self.backbones)):
            for place, cloud, _ in self.look(samples, turn):
                points = self.whitenings[place](cloud.flatten(0, 1)).to(samples)
                scores = self.heads[place](points, labels_of(points, labels))
                means.append(scores.to(samples).view(len(samples), -1).mean(1))
        return torch.stack(means).sum(0)


def _locations(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def labels_of(points: Tensor, labels: Tensor | None) -> Tensor | None:
    """Each point has the label of its image."""
    return None if labels is None else labels[:, None].expand(-1, len(points) // len(labels)).flatten()
