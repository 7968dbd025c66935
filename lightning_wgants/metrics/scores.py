"""Scores of generated features against real ones."""

import torch
from torch import Tensor
from torch_fidelity import metric_fid, metric_isc, metric_kid

from lightning_wgants.errors import InputError
from lightning_wgants.metrics.extractors import Features
from lightning_wgants.metrics.neighbours import class_coverage, precision_and_recall

MAX_FEATURES = 4096


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    """‖μ₁ − μ₂‖² + tr(Σ₁ + Σ₂ − 2(Σ₁Σ₂)^½)."""
    both = torch.cat([real, fake]).double()
    both -= both.mean(0)
    if len(both) < both.shape[1]:  # coordinates in the samples' own span keep every distance
        both = torch.linalg.qr(both.T, mode="r").R.T
    if both.shape[1] > MAX_FEATURES:
        raise InputError(f"FID takes up to {MAX_FEATURES:,} features, not {real.shape[1]:,}. Name an extractor.")
    both = torch.nn.functional.pad(both, (0, 1)) if both.shape[1] == 1 else both  # its covariance must be a matrix
    statistics = map(metric_fid.fid_features_to_statistics, both.split([len(real), len(fake)]))
    return max(metric_fid.fid_statistics_to_metric(*statistics, verbose=False)[metric_fid.KEY_METRIC_FID], 0.0)


def kernel_distance(real: Tensor, fake: Tensor) -> float:
    """The mean over ten subsets of up to 1,000."""
    size = min(1000, len(real), len(fake))
    options = {"kid_subsets": 10 if size < max(len(real), len(fake)) else 1, "kid_subset_size": size, "verbose": False}
    return metric_kid.kid_features_to_metric(real.double(), fake.double(), **options)[metric_kid.KEY_METRIC_KID_MEAN]


def inception_score(logits: Tensor) -> dict[str, float]:
    """The mean and the deviation over ten splits."""
    result = metric_isc.isc_features_to_metric(logits, min(10, len(logits)))
    mean, deviation = result[metric_isc.KEY_METRIC_ISC_MEAN], result[metric_isc.KEY_METRIC_ISC_STD]
    return {"inception_score": mean, "inception_score_std": deviation}


def all_scores(real: Features, fake: Features, labels: Tensor | None) -> dict[str, float]:
    """Every score that these features allow. All samples are here, so nothing is synchronised."""
    if min(len(real.values), len(fake.values)) < 2:
        raise InputError("Scores need at least two real and two generated samples.")
    scores = {
        "fid": frechet_distance(real.values, fake.values),
        "kid": kernel_distance(real.values, fake.values),
    }
    if fake.logits.shape[1]:
        scores |= inception_score(fake.logits)
    scores["precision"], scores["recall"] = precision_and_recall(real.values, fake.values)
    if labels is not None:
        scores["coverage"] = class_coverage(real.values, labels, fake.values)
    return scores
