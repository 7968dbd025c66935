"""Scores for each class of a conditional model."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_wgants.metrics.scores import frechet_distance, kernel_distance

ClassScores = dict[str, dict[str, float | None]]
_SHRINKAGE = 0.1


class Labelled(NamedTuple):
    features: Tensor
    labels: Tensor


def joined(first: Labelled, second: Labelled | None) -> Labelled:
    return first if second is None else Labelled(*map(torch.cat, zip(first, second, strict=True)))


def recognised(real: Tensor, labels: Tensor, fake: Tensor) -> Tensor:
    """The class that linear discriminants, fitted to the real features with equal priors, give each generated one."""
    present, own, sizes = labels.unique(return_inverse=True, return_counts=True)
    real, fake = (x.double() - real.mean(0) for x in (real, fake))
    if len(real) < real.shape[1]:  # coordinates in the real samples' span
        span = torch.linalg.qr(real.T).Q
        real, fake = real @ span, fake @ span
    centres = real.new_zeros(len(present), real.shape[1]).index_add_(0, own, real) / sizes[:, None]
    within = real - centres[own]
    covariance = within.T @ within / len(real)
    shrinkage = _SHRINKAGE + real.shape[1] / len(real)  # few samples understate their smallest variances
    covariance.diagonal().add_(shrinkage * covariance.diagonal().mean() + 1e-9 * real.square().mean() + 1e-30)
    weights = torch.linalg.solve(covariance, centres.T)
    return present[(fake @ weights - (centres.T * weights).sum(0) / 2).argmax(1)]


def class_scores(
    classes: tuple[str, ...], held_out: Labelled, fake: Labelled, trained: Labelled | None = None
) -> ClassScores:
    """Each class's FID and KID, and the share of its samples that are recognised. With too few real ones, None.

    Samples that were `trained` on only help to recognise.
    """
    known = joined(held_out, trained)
    hits, found = (recognised(*known, fake.features) == fake.labels).double(), {}
    present = set(known.labels.tolist())
    for label, name in enumerate(classes):
        theirs, ours = (side.features[side.labels == label] for side in (held_out, fake))
        has_spread, can_tell = min(len(theirs), len(ours)) > 1, label in present and len(present) > 1 and len(ours)
        found[name] = {
            "fid": frechet_distance(theirs, ours) if has_spread else None,
            "kid": kernel_distance(theirs, ours) if has_spread else None,
            "recognised": float(hits[fake.labels == label].mean()) if can_tell else None,
            "real_samples": len(theirs),
        }
    return found


def over_classes(scores: ClassScores) -> dict[str, float]:
    shares = [share for part in scores.values() if (share := part["recognised"]) is not None]
    return {"recognised": sum(shares) / len(shares), "least_recognised": min(shares)} if shares else {}
