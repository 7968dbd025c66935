"""Turn training batches into the samples that the critic takes."""

from typing import Any

import torch
from lightning import Trainer
from torch import Tensor

from lightning_wgants.batches import unpack
from lightning_wgants.datamodules.samples import encoding_of
from lightning_wgants.engine import Trainee
from lightning_wgants.modules.copy_guard import CopyGuard
from lightning_wgants.modules.image_range import resolve_image_range
from lightning_wgants.networks.sampler import checked_labels


class BatchPreprocessor:
    """This package's data comes encoded. A user's own does not, and refines the space as its batches arrive."""

    def __init__(self, trainer: Trainer, gan: Trainee, mirror: bool) -> None:
        dataset = getattr(trainer.train_dataloader, "dataset", ())
        self.gan = gan
        self.mirror = mirror
        self.encoded_in = encoding_of(dataset)
        self.guard = CopyGuard.of(gan, dataset)
        self.trainer = trainer
        self._is_first_batch = True

    def preprocess_batch(self, batch: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
        """Return the real samples, and their labels if the model is conditional."""
        gan = self.gan
        space = gan.space
        values, labels = unpack(batch, bool(space.classes))
        if not space.classes:
            labels = None
        elif not (self.encoded_in and self.encoded_in.classes):
            labels = checked_labels(labels, space)
        if values.shape[1:] != space.encoded_shape:
            space.check_shape(tuple(values.shape[1:]), "The batch's")
        if self.encoded_in is None:
            if self._is_first_batch and space.is_picture(1):
                space = resolve_image_range(self.trainer, space.require_images(), values)
            gan.sampler.space = space = space.observed(values, gan.engine.ranks)
        if self.guard:
            values = self.guard(values, labels)
        draw = gan.engine.random.draw
        real = space.for_training(space.recode(values, self.encoded_in), dtype, draw)
        if self.mirror:
            real = torch.where(draw(len(real), 1, 1, 1) < 0.5, real, real.flip(3))
        if self._is_first_batch and not gan.has_user_generator:
            space.require_reachable(real, gan.engine.ranks)
        self._is_first_batch = False
        if len(real) == 1:  # BatchNorm cannot take one sample
            return torch.cat([real, real]), None if labels is None else labels.repeat(2)
        return real, labels
