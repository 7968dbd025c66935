"""Determine whether a user's training loader gives images in [0, 1] or in [−1, 1]."""

from dataclasses import replace

import torch
from lightning import Trainer
from torch import Tensor

from lightning_wgants.callbacks.held_out import is_indexable, read_batches
from lightning_wgants.engine import trainee
from lightning_wgants.errors import InputError
from lightning_wgants.readers.pixel_range import is_unit_range
from lightning_wgants.spaces.images import UNIT_RANGE_MESSAGE, Images

_INSPECTED_IMAGE_COUNT = 64


def resolve_image_range(trainer: Trainer, space: Images, first_batch: Tensor) -> Images:
    """Return `space` with the loader's range. A built-in generator cannot take [0, 1]. All ranks must call this."""
    gan = trainee(trainer.lightning_module)
    images = space.floats(first_batch).cpu()
    loader = trainer.train_dataloader
    if first_batch.is_floating_point() and images.min() >= 0 and is_indexable(loader):  # the batch may be a bright one
        subsample, _ = read_batches(trainer, loader, _INSPECTED_IMAGE_COUNT)
        images = torch.cat([images, space.floats(subsample)])
    is_local_unit_range = is_unit_range(images.numpy(force=True))
    evidence = torch.tensor([[is_local_unit_range, images.min() < 0]], device=gan.device)
    is_unit, has_negative = gan.engine.ranks.gather(evidence).unbind(1)
    is_loader_unit_range = bool(is_unit.any() and not (has_negative & ~is_unit).any())
    if space.is_unit_range and not has_negative.any():
        return space
    if is_loader_unit_range and not gan.has_user_generator:
        raise InputError(UNIT_RANGE_MESSAGE.format(loader="training"))
    return replace(space, is_unit_range=is_loader_unit_range)
