"""Keep a generator from copying the rows of a small table.

Every few steps the guard measures how near the samples come to the training rows. While they come nearer than
new real rows would, it trains on ever stronger blends of those rows. Otherwise it eases off.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lightning_wgants.batches import unpack
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.engine import Trainee
from lightning_wgants.metrics.copying import NEAR, Nearness
from lightning_wgants.spaces import Rows, Table
from lightning_wgants.spaces.blending import STRONGEST, Blender

MOST_ROWS = 20_000
"""From this many distinct rows there is no guard, since the generators cannot hold them."""

# The shares of the training rows' own gaps that are watched, and the shares of samples that may be nearer.
_WATCHED, _ALLOWED = np.array([NEAR, 0.25]), np.array([0.06, 0.33])
_NEIGHBOURS, _PROBES = 64, 1024
_EASING = 1 / 3000
"""The most that the strength falls in an update. It rises over five times as fast."""


class CopyGuard:
    """Guards the rows as a whole, or in a conditional model each class that has few."""

    def __init__(self, gan: Trainee, groups: dict[int, "_Group"]) -> None:
        self.engine, self.sampler, self.groups = gan.engine, gan.sampler, groups
        self.blending = gan.blending
        self.interval = max(25, sum(len(group.nearness.distinct) for group in groups.values()) // 100, len(groups))
        for group in groups.values():  # the fewer the rows, the sooner they are learnt by heart
            start = np.clip(np.log(8000 / len(group.nearness.distinct)) / np.log(80), 0, 1)
            self.blending.setdefault(group.name, float(start))

    @classmethod
    def of(cls, gan: Trainee, data: object) -> "CopyGuard | None":
        if not (isinstance(data, Samples) and data.is_guarded and data.space and data.space.has_rows):
            return None
        space = data.space.require_rows()
        classes, groups = gan.sampler.space.classes, {}
        for label, name in enumerate(classes or [""]):
            rows = data.part(data.labels == label) if classes and data.labels is not None else data
            if 1 < len(np.unique(rows.content_keys)) < MOST_ROWS:
                nearness = Nearness(space.values_of(rows.source, rows.members), space.has_levels)
                if len(nearness.distinct) > 1:
                    groups[label] = _Group(name, rows, space, nearness)
        return cls(gan, groups) if groups else None

    def __call__(self, batch: Tensor, labels: Tensor | None) -> Tensor:
        """The encoded batch, with blends in the guarded rows' places. Those depend on the seed and the update alone."""
        engine, ranks = self.engine, self.engine.ranks
        counters = engine.counters
        if counters.critic_updates % self.interval == self.interval - 1 and not counters.accumulated_batches:
            self._adjust(batch.device)
        if not any(self.blending.values()):
            return batch
        random = np.random.default_rng([engine.counters.batch_seed, 1])
        if labels is None:
            blends = self.groups[0].blender(ranks.count * len(batch), self.blending[""], random)
            return ranks.mine(blends).to(batch, non_blocking=True)
        everyone, whole = ranks.gather(labels).cpu(), batch.cpu().repeat(ranks.count, 1)
        for label in everyone.unique().tolist():
            if (group := self.groups.get(label)) and (strength := self.blending[group.name]):
                places = everyone == label
                whole[places] = group.blender(int(places.sum()), strength, random).to(whole)
        return ranks.mine(whole).to(batch.device, non_blocking=True)

    def _adjust(self, device: torch.device) -> None:
        engine, count, found = self.engine, max(_PROBES // len(self.groups), 128), []
        for label, group in self.groups.items():
            sampler = self.sampler.like(torch.tensor([label]))
            samples = sampler.sample(count, engine.counters.batch_seed, count)
            found.append(group.shares(group.nearness.distances(samples.cpu().double().numpy())))
        agreed = engine.ranks.gather(torch.tensor(np.stack(found), device=device)[None])[0].numpy(force=True)
        for group, shares in zip(self.groups.values(), agreed, strict=True):
            excess = min((shares / group.allowed).max() - 1, 2)
            change = self.interval * _EASING * (excess + 2 * max(excess - 0.25, 0))
            self.blending[group.name] = float(np.clip(self.blending[group.name] + change, 0, STRONGEST))
        engine.recorder.record_metric("copying/near_copies", torch.tensor(agreed[:, 0].max()))
        engine.recorder.record_metric("copying/blending", torch.tensor(max(self.blending.values())))


class _Group:
    def __init__(self, name: str, rows: Samples, space: Rows | Table, nearness: Nearness) -> None:
        self.name, self.rows, self.space, self.nearness = name, rows, space, nearness
        self.marks = np.quantile(nearness.gaps[1], _WATCHED)
        self.allowed = np.maximum(self.shares(nearness.fresh_distances()), _ALLOWED)

    @cached_property
    def blender(self) -> Blender:
        neighbours = self.nearness.neighbours(min(_NEIGHBOURS, len(self.nearness.distinct) // 2))
        return Blender(self.space, unpack(self.rows[np.arange(len(self.rows))])[0], neighbours)

    def shares(self, distances: np.ndarray) -> np.ndarray:
        return (distances[:, None] < self.marks).mean(0)
