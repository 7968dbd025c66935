"""Put a cloud's points in units that suit its critic."""

import torch
from torch import Tensor, nn

from lightning_wgants.ranks import Ranks

BATCHES = (1, 8, 40)
"""The counts of batches after which the units are set anew. After the last they stay."""


class Whitening(nn.Module):
    """x ↦ (x − μ) Σ^(−1/4), scaled to a mean square length of 1 on the real points of the first batches.

    Going half of the way to white lets faint directions count without drowning the strong ones.
    """

    mean: Tensor
    basis: Tensor
    running_mean: Tensor
    covariance: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        for vector, matrix in (("mean", "basis"), ("running_mean", "covariance")):
            self.register_buffer(vector, torch.zeros(features))
            self.register_buffer(matrix, torch.eye(features))
        self.seen = 0

    def forward(self, points: Tensor) -> Tensor:
        return (points - self.mean.to(points.dtype)) @ self.basis.to(points.dtype)

    @property
    def is_settled(self) -> bool:
        return self.seen >= BATCHES[-1]

    @torch.no_grad()
    def observe(self, real: Tensor, ranks: Ranks) -> None:
        self.seen += 1
        real, share = ranks.gather(real).to(torch.promote_types(real.dtype, torch.float32)), 1 / self.seen
        shift = real.mean(0) - self.running_mean
        batch = real.T.cov(correction=0) + (1 - share) * shift.outer(shift)
        self.covariance.lerp_(batch.to(self.covariance), share)
        self.running_mean += share * shift
        if self.seen in BATCHES:
            variances, axes = torch.linalg.eigh(self.covariance.to(real).nan_to_num())
            variances = variances.clamp(min=0) + 1e-4  # for a cloud that does not vary
            gains = (variances + 0.01 * variances.mean()) ** -0.25
            self.basis.copy_(axes * gains / (variances * gains**2).sum().sqrt() @ axes.T)
            self.mean.copy_(self.running_mean)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.seen)

    def set_extra_state(self, state: Tensor) -> None:
        self.seen = int(state)
