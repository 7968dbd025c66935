"""The ways in which a loss calls a critic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from lightning_wgants.errors import InputError
from lightning_wgants.networks.compiled import eagerly


def score(critic: nn.Module, samples: Tensor) -> Tensor:
    """D(x) as (N,). A critic that scores patches is averaged over them."""
    values = critic(samples)
    if values.ndim == 2 and values.shape[1] > 1:
        raise InputError(f"The critic must give one number for each sample, not {values.shape[1]}.")
    return values.reshape(len(samples), -1).to(samples.dtype).mean(1)


def scores(critic: nn.Module, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
    """D(real) and D(fake), from one pass."""
    both = score(critic, torch.cat([real, fake]))
    return both[: len(real)], both[len(real) :]


def gap(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """Δ = mean D(real) − mean D(fake), as a function of the critic alone."""
    real_scores, fake_scores = scores(critic, real.detach(), fake.detach())
    return real_scores.mean() - fake_scores.mean()


def score_and_slope(critic: nn.Module, samples: Tensor) -> tuple[Tensor, Tensor]:
    """D(x) as (N,) and ∇D(x) as (N, features), ready for a penalty's backward pass.

    It runs in full precision, and eagerly, since a compiled network has no second derivative.
    """
    device = samples.device.type
    if samples.element_size() < 4 and torch.is_autocast_enabled(device):
        samples = samples.float()
    with torch.autocast(device, enabled=False), torch.inference_mode(False), torch.enable_grad(), eagerly():
        samples = (samples.clone() if samples.is_inference() else samples.detach()).requires_grad_()
        values = score(critic, samples)
        return values, torch.autograd.grad(values.sum(), samples, create_graph=True)[0].flatten(1)


@contextmanager
def held_fixed(critic: nn.Module) -> Iterator[None]:
    """What is computed inside gives no gradient to the critic's weights."""
    weights = [weight for weight in critic.parameters() if weight.requires_grad]
    for weight in weights:
        weight.requires_grad = False
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad = True
