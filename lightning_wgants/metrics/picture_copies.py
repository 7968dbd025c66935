"""Is a generator copying its training pictures?"""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from lightning_wgants.batches import unpack
from lightning_wgants.networks import Sampler
from lightning_wgants.ot import cost_matrix

FEW = 4000
"""Training pictures, up to which copying is measured."""
_FEW_OF_A_CLASS, _LEAST_RIVAL = 400, 0.4
_QUERIES, _SIDE, _RATIO, _RIVALS, _SHOWN = 500, 16, 0.6, 10, 16


def has_few_pictures(data: Any) -> bool:
    return bool(data.space.is_picture(8) and len(_scarce(data)) > 1)


def _scarce(data: Any) -> np.ndarray:
    """The training pictures if they are few, or else those of a conditional model's smallest classes."""
    count = len(data.train_set)
    if count <= FEW or not data.space.classes:
        return np.arange(count if count <= FEW else 0)
    sizes = np.bincount(data.train_set.labels)
    order = sizes.argsort(kind="stable")
    small = order[(sizes[order].cumsum() <= FEW) & (sizes[order] <= _FEW_OF_A_CLASS)]
    return np.flatnonzero(np.isin(data.train_set.labels, small))


def thumbnails(images: Tensor) -> Tensor:
    return adaptive_avg_pool2d(images.float(), (min(images.shape[2], _SIDE), min(images.shape[3], _SIDE))).cpu()


def closeness(queries: Tensor, train: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's distance to its nearest training picture over that to its tenth nearest, and the nearest's index.

    Mirror images count. Blur brings a sample nearer to all pictures alike, so unlike a distance this ignores it.
    In a burst of near twins the tenth is close too, so a share of the median distance stands in for it.
    """
    costs = torch.minimum(cost_matrix(queries, train), cost_matrix(queries.flip(3), train))
    distances, indices = costs.topk(min(_RIVALS, max(2, len(train) // 2), len(train)), largest=False)
    rivals = torch.maximum(distances[:, -1], _LEAST_RIVAL * costs.median(1)[0])
    return distances[:, 0] / rivals.clamp(min=1e-9), indices[:, 0]


def picture_copies(sampler: Sampler, data: Any, seed: int = 0) -> tuple[dict[str, float | None], Image.Image | None]:
    """The share of near copies among samples and among held-out pictures, and the closest samples above their twins."""
    space, scarce, unseen = sampler.space, _scarce(data), np.arange(len(data.held_out))
    if space.classes:
        sampler = sampler.like(torch.from_numpy(classes := np.unique(data.train_set.labels[scarce])))
        unseen = unseen[np.isin(data.held_out.labels, classes)]

    def small(side: Any, members: np.ndarray) -> Tensor:
        parts = np.split(members, range(64, len(members), 64))
        return torch.cat([thumbnails(space.floats(unpack(side[part])[0])) for part in parts])

    train = small(data.train_set, scarce)
    ratios, twins = closeness(torch.cat([thumbnails(x) for x in sampler.batches(_QUERIES, seed)]), train)
    fresh = closeness(small(data.held_out, unseen[:_QUERIES]), train)[0] if len(unseen) else None
    shares = [None if x is None else float((x < _RATIO).float().mean()) for x in (ratios, fresh)]
    closest = ratios.argsort()[:_SHOWN]
    samples = torch.cat([sampler.make(k, k + 1, seed) for k in closest.tolist()]).cpu()
    picture = space.pairs(samples, unpack(data.train_set[scarce[twins[closest].numpy()]])[0])
    return dict(zip(("near_copies", "near_copies_reference"), shares, strict=True)), picture
