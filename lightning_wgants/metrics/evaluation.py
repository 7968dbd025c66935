"""Everything that `wgants evaluate` measures."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lightning_wgants.batches import unpack
from lightning_wgants.comparison import Verdict, row_limit, two_sample_test
from lightning_wgants.comparison.photos import MAX_PICTURES, as_pictures, picture_fields, picture_rows
from lightning_wgants.errors import InputError
from lightning_wgants.metrics.distance import sampler_distance
from lightning_wgants.metrics.extractors import load_extractor, offline_extractor
from lightning_wgants.metrics.neighbours import nearest
from lightning_wgants.metrics.picture_copies import has_few_pictures, picture_copies
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.table_report import row_measures, table_measures
from lightning_wgants.networks import Sampler
from lightning_wgants.ot import Cost
from lightning_wgants.progress import say, track
from lightning_wgants.spaces import Space

_DISTANCE_SAMPLES, _QUERIES, _SEARCHED, _SHOWN, _FEW = 2000, 500, 100_000, 16, 100


class Sides(NamedTuple):
    """A DataModule's data, in the space of one run."""

    train_set: Any
    held_out: Any
    extractor: str | None

    @property
    def space(self) -> Space:
        return self.train_set.space


@dataclass
class Yardstick:
    """Measures generators against the "held_out" or "train" `reference` of the first, whose features it keeps."""

    extractor: str | None
    count: int
    reference: str
    cost: Cost
    seed: int = 0
    target: str | None = None
    _first: tuple[Any, Scorer] | None = None

    def measure(self, sampler: Sampler, data: Sides) -> tuple[dict[str, Any], Image.Image | None]:
        """The scores, and a picture of neighbours or of columns."""
        space, count, seed = sampler.space, self.count, self.seed
        if space.is_table:
            if self.extractor or self.reference != "held_out":
                raise InputError("A typed table has scores of its own, which take neither `extractor` nor `reference`.")
            return table_measures(sampler, data, count, seed, self.target)
        if len(data.held_out) < 2:
            raise InputError(
                "Scoring needs at least two held-out samples, which the run has certainly not trained on, but this "
                f"data has {len(data.held_out)}. To compare with all of it, use `wgants distance` on samples."
            )
        if self.target is not None:
            raise InputError("The option `target` is for runs of the table recipe.")
        scorer = self._scorer(sampler, data)
        found, made = scorer.score_with_features(sampler, count, seed)
        classes = {"classes": found.pop("classes")} if space.classes else {}
        scores: dict[str, Any] = {"extractor": scorer.extractor.name, "reference": self.reference}
        scores |= dict.fromkeys(("fid", "kid", "inception_score")) | found
        scores |= _verdict(sampler.like(scorer.labels), scorer, made.values, seed).summary()
        held_out, labels = data.held_out.take(2 * min(count, _DISTANCE_SAMPLES))
        alike = sampler.like(labels)
        distances = {key: x.item() for key, x in sampler_distance(alike, held_out, self.cost, seed).items()}
        copying, picture = _nearest_training_samples(alike, data.train_set, held_out[:_QUERIES], seed)
        copying |= row_measures(alike, data, count, seed) if space.has_rows else {}
        if has_few_pictures(data):
            shares, picture = picture_copies(sampler, data, seed)
            copying |= shares
        return scores | {"cost": self.cost} | distances | copying | classes, picture

    def _scorer(self, sampler: Sampler, data: Sides) -> Scorer:
        space = sampler.space
        if self._first is None:
            if len(data.held_out) < _FEW and self.reference == "held_out":
                say(f"Only {len(data.held_out)} samples are held out, too few to rely on. Try --reference train.")
            name = self.extractor or offline_extractor(data, space) or space.usual_extractor
            extractor = load_extractor(name, space, data.train_set.take)
            side = data.held_out if self.reference == "held_out" else data.train_set
            self._first = side, Scorer(extractor, side.take(self.count)[0], None, sampler.device, space)
        side, scorer = self._first
        side = replace(side, space=space)
        scorer.labels = side.take(self.count)[1]
        if space.classes:
            train = data.train_set if self.reference == "held_out" else None
            scorer.top_up(scorer.space or space, self.count, side, train)
        return scorer


def _verdict(sampler: Sampler, scorer: Scorer, made: Tensor, seed: int) -> Verdict:
    """The test of `wgants distance`, between the scorer's real samples and those whose features are `made`."""
    space = sampler.space
    most = MAX_PICTURES if space.is_image else row_limit(space.size)
    real = space.recode(scorer.real[:most], scorer.space) if space.is_rescaled else scorer.real[:most]
    sides = space.floats(real).split(64), sampler.batches(min(most, len(made)), seed)
    if not space.is_image:
        a, b = (space.decode(torch.cat(list(side))).flatten(1).numpy(force=True) for side in sides)
        return two_sample_test(a, b, seed=seed)
    features = [
        None if scorer.extractor.name == "raw" else x[:most].numpy() for x in (scorer.real_features.values, made)
    ]
    a, b = (picture_rows(map(space.require_images().pixels, side), x) for side, x in zip(sides, features, strict=True))
    return as_pictures(two_sample_test(a, b, picture_fields(a), seed=seed))


def _nearest_training_samples(
    sampler: Sampler, train: Any, held_out: Tensor, seed: int
) -> tuple[dict[str, Any], Image.Image | None]:
    """A generator that copies lies closer to the training data than unseen real data does."""
    space, fake = sampler.space, torch.cat(list(sampler.batches(_QUERIES, seed))).cpu()
    searched = np.arange(min(len(train), _SEARCHED))
    parts = np.array_split(searched, 1 + len(searched) * space.size // 2**23)
    batches = (space.floats(unpack(train[part])[0]) for part in track(parts, "Searching the training data"))
    distances, indices = nearest(torch.cat([fake, space.floats(held_out)]), batches)
    from_samples, from_held_out = (float(part.median()) for part in distances.split([len(fake), len(held_out)]))
    result = {
        "nearest_train_from_samples": from_samples,
        "nearest_train_from_held_out": from_held_out,
        "closer_than_held_out": from_samples < from_held_out,
    }
    closest = distances[: len(fake)].argsort()[:_SHOWN]
    return result, space.pairs(fake[closest], unpack(train[indices[closest].numpy()])[0])
