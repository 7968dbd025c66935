"""The exact distance between real and generated samples, beside its reference."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from lightning_wgants.batches import as_floats
from lightning_wgants.errors import InputError
from lightning_wgants.networks import Sampler
from lightning_wgants.ot import Cost, wasserstein_distance
from lightning_wgants.readers.pixel_range import has_8_bit_levels, has_signed_8_bit_levels, is_unit_range
from lightning_wgants.spaces import Space

MAX_SAMPLES = 20_000
_NCHW_NDIM = 4
_CLEARLY_NEGATIVE = -0.25


def distance_and_reference(real: Tensor, fake: Tensor, cost: Cost) -> dict[str, Tensor]:
    """Split `real` in two. Compare one half with as many generated samples, and with the other half.

    Rows are first put in an order that depends on their values alone, so the result does not depend
    on batch sizes or on ranks.
    """
    size = min(len(real) // 2, len(fake))
    if not 1 <= size <= MAX_SAMPLES:
        raise InputError(
            f"The distance compares from 1 to {MAX_SAMPLES:,} generated samples with twice as many real ones, "
            f"but there are {len(fake):,} generated and {len(real):,} real."
        )
    real, fake = _shuffled(real), _shuffled(fake)
    return {
        "wasserstein": wasserstein_distance(real[:size], fake[:size], cost),
        "wasserstein_reference": wasserstein_distance(real[:size], real[size : 2 * size], cost),
        "wasserstein_samples": torch.tensor(size),
    }


def sampler_distance(sampler: Sampler, real: Tensor, cost: Cost, seed: int = 0) -> dict[str, Tensor]:
    """`distance_and_reference` for a generator and encoded real samples, in the data's own units."""
    space, fake = sampler.space, torch.cat(list(sampler.batches(max(len(real) // 2, 1), seed)))
    real = to_cost_units(space.floats(real), space, cost)
    fake = to_cost_units(fake, space, cost)
    real = real.to(fake) if callable(cost) else real  # the function may hold tensors on the generator's device
    return distance_and_reference(real, fake.to(real.device), cost)


def to_cost_units(samples: Tensor, space: Space, cost: Cost) -> Tensor:
    """A named cost is logged in the data's own units. A user's function takes the samples as it does in training."""
    return samples if callable(cost) else space.comparable(samples)


def _shuffled(x: Tensor) -> Tensor:
    rows = x.flatten(1).numpy(force=True)
    ranked = sorted(range(len(rows)), key=lambda i: rows[i].tobytes())
    return x[torch.tensor(ranked)[torch.randperm(len(x), generator=torch.Generator().manual_seed(0))]]


def _require_same_image_range(real: Tensor, fake: Tensor) -> None:
    """Refuse images in [0, 1] against images in [−1, 1], where 8-bit levels show that they are images."""
    if real.ndim != _NCHW_NDIM or fake.shape[1:] != real.shape[1:]:
        return
    images = {"real": real.numpy(force=True), "generated": fake.numpy(force=True)}
    for unit_name, signed_name in (("real", "generated"), ("generated", "real")):
        signed = images[signed_name]
        is_signed = has_signed_8_bit_levels(signed) or -1 <= signed.min() < _CLEARLY_NEGATIVE < signed.max() <= 1
        if is_signed and is_unit_range(images[unit_name]) and any(map(has_8_bit_levels, images.values())):
            raise InputError(
                f"The {unit_name} images are in [0, 1], but the {signed_name} ones are uint8 or in [−1, 1]. "
                f"Pass 2 * x - 1 for the {unit_name} images, or x.flatten(1) to compare the values as they are."
            )


class WassersteinDistance(Metric):
    """The exact distance between all real and all generated samples seen, on all ranks.

    `compute` gives the distance. With `reference=True` it gives a dictionary instead, in which half
    of the real samples are compared with as many generated ones, and with the other half.

    >>> metric = WassersteinDistance()
    >>> metric.update(torch.zeros(4, 1), real=True)
    >>> metric.update(torch.ones(4, 1), real=False)
    >>> metric.compute()
    tensor(1.)
    """

    higher_is_better, is_differentiable, full_state_update = False, False, False
    real: list[Tensor]
    fake: list[Tensor]

    def __init__(self, cost: Cost = "l2", reference: bool = False, **metric_options: Any) -> None:
        super().__init__(**metric_options)
        self.cost, self.reference = cost, reference
        self.add_state("real", [], dist_reduce_fx="cat")
        self.add_state("fake", [], dist_reduce_fx="cat")

    def update(self, samples: Tensor, real: bool) -> None:
        dtype = torch.promote_types(samples.dtype, torch.float32)
        (self.real if real else self.fake).append(as_floats(samples.detach().clone(), dtype))

    def compute(self) -> Tensor | dict[str, Tensor]:
        if not (len(self.real) and len(self.fake)):
            raise InputError("The distance needs both real and generated samples.")
        real, fake = dim_zero_cat(self.real), dim_zero_cat(self.fake)
        _require_same_image_range(real, fake)
        if self.reference:
            return distance_and_reference(real, fake, self.cost)
        return wasserstein_distance(real, fake, self.cost)
