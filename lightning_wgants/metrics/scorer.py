"""Score a generator against a fixed set of real samples."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_wgants.files import cached, digest
from lightning_wgants.metrics.by_class import Labelled, class_scores, joined, over_classes
from lightning_wgants.metrics.extractors import Extractor, Features
from lightning_wgants.metrics.scores import all_scores
from lightning_wgants.networks import Sampler
from lightning_wgants.networks.modes import has_bfloat16
from lightning_wgants.networks.sampler import checked_labels
from lightning_wgants.progress import track
from lightning_wgants.ranks import Ranks
from lightning_wgants.spaces import Space

_CHUNK, _OF_A_CLASS = 64, 100


class Scorer:
    """The real samples' features are computed once, and kept on disk if the extractor is slow."""

    def __init__(
        self,
        extractor: Extractor,
        real: Tensor,
        labels: Tensor | None,
        device: torch.device | str = "cpu",
        space: Space | None = None,
    ) -> None:
        """`space` is that of `real`, where a generator might have other units."""
        self.space = space
        self.extractor, self.real, self.labels, self.device = extractor, real, labels, device
        self._spares: list[Labelled | None] = [None, None]
        self._spare_features: dict[tuple[int, bytes], Tensor] = {}

    def top_up(self, space: Space, count: int, scored: Any, train: Any = None) -> None:
        """Give rare classes more real samples, for their own scores: what `real` left of `scored`, then of `train`."""
        labels, self._spares = checked_labels(self.labels, scored.space), [None, None]
        for k, (side, taken) in enumerate([(scored, count), (train, 0)][: 1 if train is None else 2]):
            indices = side.beyond(taken, _shortfall(labels, len(scored.space.classes), count).numpy())
            if not len(indices):
                continue
            if (key := (k, side.members[indices].tobytes())) not in self._spare_features:
                parts = np.split(indices, range(_CHUNK, len(indices), _CHUNK))
                batches = (space.recode(side[part][0], side.space) for part in parts)
                self._spare_features[key] = self.extractor(batches, self.device).values
            self._spares[k] = Labelled(self._spare_features[key], added := torch.from_numpy(side.labels[indices]))
            labels = torch.cat([labels, added])

    @cached_property
    def real_features(self) -> Features:
        def compute() -> Features:
            return self.extractor(track(self.real.split(_CHUNK), "Features of the real data"), self.device)

        def write(target: Path) -> None:
            with target.open("wb") as file:
                torch.save(tuple(compute()), file)

        if not self.extractor.is_slow:
            return compute()
        content = hashlib.sha256(self.real.contiguous().numpy().data).hexdigest()
        device = torch.device(self.device)
        precision = (device.type, has_bfloat16(device))  # real and generated features must be rounded alike
        family = f"features/{digest(self.extractor.name, self.real.shape, content, precision)}"
        return Features(*torch.load(cached(family, f"{self.extractor.fingerprint}.v2.pt", write), weights_only=True))

    def generated_features(self, sampler: Sampler, count: int, seed: int = 0, ranks: Ranks | None = None) -> Features:
        """Features of samples 0 to `count` − 1. The ranks share the work, and all get the result."""
        ranks = ranks or Ranks()
        share = -(-count // ranks.count)
        first, stop = ranks.index * share, (ranks.index + 1) * share
        starts = range(first, stop, _CHUNK)
        shown = track(starts, "Features of the samples") if ranks.index == 0 and self.extractor.is_slow else starts
        batches = (sampler.make(start, min(start + _CHUNK, stop), seed) for start in shown)
        if (space := self.space) and space.is_rescaled:
            batches = (space.recode(batch, sampler.space) for batch in batches)
        features = self.extractor(map(sampler.space.to_signed_range, batches), self.device)
        if ranks.count == 1:
            return features
        whole = ranks.gather(torch.cat(features, dim=1).to(self.device)).cpu()[:count]
        return Features(*whole.split([part.shape[1] for part in features], dim=1))

    def score(self, sampler: Sampler, count: int, seed: int = 0, ranks: Ranks | None = None) -> dict[str, Any]:
        return self.score_with_features(sampler, count, seed, ranks)[0]

    def score_with_features(
        self, sampler: Sampler, count: int, seed: int = 0, ranks: Ranks | None = None
    ) -> tuple[dict[str, Any], Features]:
        """A conditional model's `count` samples have the real ones' classes, and its scores gain "classes"."""
        labels = self._wanted(sampler, count) if sampler.space.classes else None
        more = self.generated_features(sampler.like(labels), count if labels is None else len(labels), seed, ranks)
        made = Features(*(part[:count] for part in more))
        with torch.autocast("cpu", enabled=False):
            scores: dict[str, Any] = all_scores(self.real_features, made, self.labels)
            scores |= {"samples": count, "real_samples": len(self.real)}
            if labels is not None and self.labels is not None:
                real = joined(Labelled(self.real_features.values, self.labels.long()), self._spares[0])
                found = class_scores(sampler.space.classes, real, Labelled(more.values, labels), self._spares[1])
                scores |= over_classes(found) | {"classes": found}
        return scores, made

    def _wanted(self, sampler: Sampler, count: int) -> Tensor:
        """`count` labels like the real ones, and then more of any class that would have too few for its own scores."""
        real, classes = checked_labels(self.labels, sampler.space), len(sampler.space.classes)
        labels = real[torch.arange(count) % len(real)]
        return torch.cat([labels, torch.arange(classes).repeat_interleave(_shortfall(labels, classes, count))])


def _shortfall(labels: Tensor, classes: int, count: int) -> Tensor:
    """How many more samples each class needs."""
    return (min(_OF_A_CLASS, max(2, count // classes)) - labels.bincount(minlength=classes)).clamp(min=0)
