"""Scores that rest on nearest neighbours."""

from collections.abc import Iterable

import torch
from torch import Tensor

from lightning_wgants.ot import cost_matrix

_NEIGHBOURS = 3
_MOST = 10_000
_ROWS = 2048


def nearest(queries: Tensor, batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Each query's ℓ2 distance to the closest sample in a stream of batches, and that sample's index."""
    distance, index = (
        torch.full((len(queries),), torch.inf).to(queries),
        torch.zeros(len(queries), dtype=torch.long),
    )
    start = 0
    for batch in batches:
        closest, where = cost_matrix(queries, batch).min(1)
        distance, index = distance.minimum(closest), torch.where(closest < distance, where + start, index)
        start += len(batch)
    return distance, index


def precision_and_recall(real: Tensor, fake: Tensor) -> tuple[float, float]:
    """The share of each set within the other's 3-nearest-neighbour balls (Kynkäänniemi et al., 2019).

    The balls shrink as a set grows, so both are cut to the same size, of at most 10,000.
    torch-fidelity gives the same values, but more slowly: see the speed benchmark.
    """
    size = min(len(real), len(fake), _MOST)
    real, fake = real[:size], fake[:size]
    real_radii, fake_radii = (
        torch.cat(
            [cost_matrix(part, x).topk(min(_NEIGHBOURS + 1, size), largest=False)[0][:, -1] for part in x.split(_ROWS)]
        )
        for x in (real, fake)
    )
    precise, recalled = torch.zeros(size, dtype=torch.bool), []
    for part, radii in zip(real.split(_ROWS), real_radii.split(_ROWS), strict=True):
        distances = cost_matrix(part, fake)
        precise |= (distances <= radii[:, None]).any(0)
        recalled.append((distances <= fake_radii).any(1))
    return float(precise.float().mean()), float(torch.cat(recalled).float().mean())


def class_coverage(real: Tensor, labels: Tensor, fake: Tensor) -> float:
    """The share of classes that get at least a fifth of their due of the generated samples.

    A sample belongs to the class of its nearest real neighbour, if it lies within three times that
    class's root-mean-square radius of its centre.
    """
    _, classes, sizes = labels.unique(return_inverse=True, return_counts=True)
    centres = real.new_zeros(len(sizes), real.shape[1]).index_add_(0, classes, real) / sizes[:, None]
    variances = classes.bincount((real - centres[classes]).square().sum(1)) / (sizes - 1)
    assigned = classes[nearest(fake, real.split(_ROWS))[1]]
    far = (fake - centres[assigned]).square().sum(1) > 9 * variances[assigned]  # never, for a class of one
    shares = assigned[~far].bincount(minlength=len(sizes)) / len(fake)
    return float((shares >= 0.2 * sizes / len(real)).float().mean())
