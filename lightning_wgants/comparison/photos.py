"""Pictures as rows for the test, and the pictures that stand out."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lightning_wgants.comparison.changes import Change
from lightning_wgants.comparison.verdict import Verdict
from lightning_wgants.ot import cost_matrix
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import as_bytes, from_bytes

MAX_PICTURES = 2000
MEASURES = ("brightness", "contrast", "saturation", "warmth", "fine detail", "medium detail", "sharpness")
_THUMBNAIL, _NEIGHBOURS = 14, 3
_HALF_16_BIT_RANGE = 65535 / 2


def quantize_images(images: np.ndarray, is_high_depth: bool) -> np.ndarray:
    """Return float32 in [−1, 1], rounded to 8 or 16 bits so that rounding errors are no difference."""
    if not is_high_depth:
        return from_bytes(as_bytes(images))
    return (np.round((images.astype(float) + 1) * _HALF_16_BIT_RANGE) / _HALF_16_BIT_RANGE - 1).astype(np.float32)


def picture_rows(
    batches: Iterable[np.ndarray], features: np.ndarray | None = None, is_high_depth: bool = False
) -> np.ndarray:
    """The `MEASURES` of quantized NCHW images, and then their `features`, or else their thumbnails' pixels."""
    parts = (quantize_images(images, is_high_depth) for images in batches)
    rows = np.concatenate([np.c_[_measures(x), _thumbnails(x)] for x in parts])
    if features is None:
        return rows
    _, first, copies = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return np.c_[rows[:, : len(MEASURES)], features[first[copies]]]  # rounding can tell a picture's copies apart


def picture_fields(rows: np.ndarray) -> list[Field]:
    """Only the measures have words for names."""
    return [Field(name, "number", "float32") for name in (*MEASURES, *range(rows.shape[1] - len(MEASURES)))]


def as_pictures(verdict: Verdict) -> Verdict:
    """Without what it says of single features, which mean nothing to a reader."""
    columns: dict[str | int, Change] = {
        name: change for name, change in verdict.columns.items() if isinstance(name, str)
    }
    return replace(verdict, columns=columns, only_links=False, links=[])


def _measures(x: np.ndarray) -> np.ndarray:
    grey = x.mean(1)
    fine, medium = _roughness(grey, 1), _roughness(grey, 2)
    colour = x.std(1).mean((1, 2)), (x[:, 0] - x[:, min(2, x.shape[1] - 1)]).mean((1, 2))
    return np.stack([grey.mean((1, 2)), grey.std((1, 2)), *colour, fine, medium, fine / (medium + 1e-6)], axis=1)


def _roughness(grey: np.ndarray, step: int) -> np.ndarray:
    """The root mean square of the second differences at that spacing."""
    bends = (x[:, 2 * step :] - 2 * x[:, step:-step] + x[:, : -2 * step] for x in (grey, grey.swapaxes(1, 2)))
    return np.sqrt(np.sum([np.square(bend).sum((1, 2)) for bend in bends], axis=0) / (2 * grey[0].size))


def _thumbnails(x: np.ndarray) -> np.ndarray:
    side = _THUMBNAIL if x.shape[1] == 1 else 8
    for axis in (2, 3):
        starts = np.unique(np.arange(side) * x.shape[axis] // side)
        x = np.add.reduceat(x, starts, axis)
    return x.reshape(len(x), -1)


def least_alike(a: np.ndarray, b: np.ndarray, count: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """The places in each side of the rows that lie farthest from their nearest ones in the other."""
    both = np.concatenate([a, b])
    both = (both - both.mean(0)) / (both.std(0) + 1e-9)
    both[:, : len(MEASURES)] *= np.sqrt(both.shape[1] / len(MEASURES)) / 2
    costs = cost_matrix(both[: len(a)], both[len(a) :])
    first, second = (np.argsort(-np.sort(c, axis=1)[:, :_NEIGHBOURS].mean(1))[:count] for c in (costs, costs.T))
    return first, second
