"""What `wgants evaluate` measures on rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from lightning_wgants.comparison import Verdict, row_limit, two_sample_test
from lightning_wgants.comparison.histograms import histograms
from lightning_wgants.errors import InputError
from lightning_wgants.metrics import tabular
from lightning_wgants.metrics.copying import Nearness
from lightning_wgants.networks import Sampler
from lightning_wgants.progress import say
from lightning_wgants.readers.fields import Field

_MOST_CLASSES, _FEW = 20, 200
_MOST_VALUES = 2**22


def likeness(real: np.ndarray, fake: np.ndarray, has_levels: np.ndarray) -> dict[str, float | None]:
    return {
        "detection": tabular.detection(real, fake, has_levels),
        "column_error": float(tabular.column_errors(real, fake, has_levels).mean()),
        "correlation_error": tabular.correlation_error(real, fake, has_levels),
    }


def copying(train: np.ndarray, fake: np.ndarray, has_levels: np.ndarray) -> dict[str, float | None]:
    """The share of near copies, beside that which new real rows would have."""
    nearness = Nearness(train, has_levels)
    if len(nearness.distinct) < 2:
        return {"near_copies": None, "near_copies_reference": None}
    distances = nearness.distances(fake[: nearness.affordable]), nearness.fresh_distances()
    return dict(zip(("near_copies", "near_copies_reference"), map(nearness.share_near, distances), strict=True))


def row_measures(sampler: Sampler, data: Any, count: int, seed: int) -> dict[str, Any]:
    """For feature rows, beside their other scores."""
    space = sampler.space.require_rows()
    train = space.values_of(data.train_set.source, data.train_set.members[: 64 * _MOST_VALUES // space.size])
    fake = sampler.sample(count, seed).cpu().numpy()
    error = tabular.correlation_error(train[: max(count, _MOST_VALUES // space.size)], fake, space.has_levels)
    return {"correlation_error": error} | copying(train, fake, space.has_levels)


def table_measures(
    sampler: Sampler, data: Any, count: int, seed: int, target: str | None
) -> tuple[dict[str, Any], Image.Image]:
    """Detection and utility are on the held-out rows. Columns and correlations are against the training rows."""
    space = sampler.space.require_table()
    names, has_levels = [str(field.name) for field in space.valued], space.has_levels
    if target is not None and target not in names:
        raise InputError(f"There is no column {target!r} to predict. Choose from {', '.join(names[:30])}.")
    place = names.index(target) if target else len(names) - 1
    train, held_out = (space.values_of(side.source, side.members) for side in (data.train_set, data.held_out))
    some, held_out = (x[np.random.default_rng(0).permutation(len(x))] for x in (train[:50_000], held_out))
    fake = sampler.sample(count, seed).numpy()
    errors = tabular.column_errors(some, fake, has_levels)
    scores: dict[str, Any] = {
        "detection": tabular.detection(held_out, fake, has_levels),
        "column_error": float(errors.mean()),
        "correlation_error": tabular.correlation_error(some, fake, has_levels),
        "target": names[place],
    }
    options = len(np.unique(some[:, place]))
    if options <= _MOST_CLASSES or not has_levels[place]:
        classifies, size = has_levels[place] or options <= 2, min(len(some), count)
        for key, rows in (("", fake), ("_reference", some)):
            value = tabular.utility(rows[:size], held_out, has_levels, place, classifies)
            scores[f"{'accuracy' if classifies else 'r2'}{key}"] = value
    most = row_limit(len(names))
    if len(held_out):
        scores |= _test_rows(held_out[:most], fake[:most], space.valued, seed).summary()
    scores |= copying(train, fake, has_levels) | {"samples": count, "real_samples": min(count, len(held_out))}
    if len(held_out) < _FEW:
        say(f"Only {len(held_out)} rows are held out, so detection and the model's score are rough or missing.")
    elif (scores["near_copies_reference"] or 0) > 0.25:
        say("Many rows repeat. Those held out are the rarer ones, so even perfect samples would be detected.")
    scores["column_errors"] = dict(zip(names, errors.tolist(), strict=True))
    # Passing the real rows through the bins keeps their exact values out of a picture that may be shared.
    binned = space.decode(space.floats(space.encode(torch.from_numpy(some)))).numpy()
    return scores, histograms(space.valued, {"real": binned, "generated": fake})


def _test_rows(held_out: np.ndarray, fake: np.ndarray, fields: list[Field], seed: int) -> Verdict:
    """Run the two-sample test. Held-out levels that the run lacks, coded −1, become one additional level."""
    level_counts = np.array([len(field.levels) for field in fields])
    is_unseen = (held_out == -1) & np.array([field.kind == "category" for field in fields])
    fields = [
        replace(field, levels=(*field.levels, "(unseen)")) if has_unseen else field
        for field, has_unseen in zip(fields, is_unseen.any(0), strict=True)
    ]
    return two_sample_test(np.where(is_unseen, level_counts, held_out), fake, fields, seed=seed)
