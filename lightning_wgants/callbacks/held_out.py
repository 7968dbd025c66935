"""The real data that validation callbacks compare with."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from lightning_wgants.batches import unpack
from lightning_wgants.datamodules.samples import Samples, encoding_of
from lightning_wgants.engine import Trainee, internals, trainee
from lightning_wgants.engine.reporting import report
from lightning_wgants.errors import InputError
from lightning_wgants.progress import say
from lightning_wgants.ranks import Ranks
from lightning_wgants.readers.pixel_range import is_unit_range
from lightning_wgants.spaces import Images, Space
from lightning_wgants.spaces.images import UNIT_RANGE_MESSAGE

_PROBE_SAMPLE_COUNT = 16


def read_held_out(trainer: Trainer, loader: Any, count: int, loader_index: int) -> tuple[Tensor, Tensor | None]:
    """Up to `count` of a loader's samples, encoded, and their labels: the same on every rank, at any batch size."""
    gan = trainee(trainer.lightning_module)
    data = loader.dataset if isinstance(loader, DataLoader) else None
    if isinstance(data, Samples) and not loader.batch_sampler and not _is_unit_range_space(gan.space):
        batch, classes = data.take(count)
        return gan.space.recode(batch, data.space), classes
    values, labels = read_batches(trainer, loader, count, loader_index)
    if len(values) < 2:
        raise InputError(f"Scoring needs at least two validation samples, but there are {len(values)}.")
    samples = gan.space.floats(gan.space.recode(values, encoding_of(data)))
    if gan.space.is_picture(1):
        is_signed = values.dtype == torch.uint8 or encoding_of(data) is not None
        samples = _match_generator_range(gan, gan.space.require_images(), samples, is_signed)
    return samples, labels


def is_indexable(loader: Any) -> bool:
    """Whether `read_batches` can subsample the loader's dataset without consuming the loader."""
    if not isinstance(loader, DataLoader) or not loader.batch_sampler:
        return False
    return isinstance(loader.dataset, Sized) and not isinstance(loader.dataset, IterableDataset)


def read_batches(trainer: Trainer, loader: Any, count: int, loader_index: int = 0) -> tuple[Tensor, Tensor | None]:
    """Up to `count` samples and their labels, on the CPU, after the batch transfer hooks."""
    module = trainer.lightning_module
    is_conditional = bool(trainee(module).space.classes)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if is_indexable(loader):
            indices = sorted(set(map(int, islice(internals.whole_sampler(loader), len(loader.dataset)))))
            order = np.random.default_rng(0).permutation(indices)[:count].tolist()
            loader = DataLoader(loader.dataset, batch_size=256, sampler=order, collate_fn=loader.collate_fn)
        batches, seen = [], 0
        for batch in loader:
            samples, labels = unpack(internals.apply_batch_hooks(module, batch, loader_index), is_conditional)
            batches.append((samples.cpu(), labels))
            seen += len(samples)
            if seen >= count:
                break
    if not batches:
        return torch.empty(0), None
    all_samples, all_labels = zip(*batches, strict=True)
    return torch.cat(all_samples)[:count], None if all_labels[0] is None else torch.cat(all_labels)[:count].cpu()


def _is_unit_range_space(space: Space) -> bool:
    return space.is_image and space.require_images().is_unit_range


def _match_generator_range(gan: Trainee, space: Images, images: Tensor, is_signed: bool) -> Tensor:
    """Return validation images in the generator's range, or raise `InputError`."""
    is_unit = not is_signed and is_unit_range(images.numpy(force=True))
    if space.is_unit_range:
        return space.from_signed_range(images) if is_signed or (images.min() < 0 and not is_unit) else images
    if not gan.has_user_generator:
        space.require_reachable(images, Ranks())
    if is_unit:
        # A generator that was trained elsewhere has no recorded range.
        if not gan.has_user_generator or gan.sampler.sample(_PROBE_SAMPLE_COUNT, 0).min() < 0:
            raise InputError(UNIT_RANGE_MESSAGE.format(loader="validation"))
        gan.sampler.space = replace(space, is_unit_range=True)
    return images


class Validator(Callback):
    """Scores the averaged generator whenever the Trainer validates or tests. A subclass implements `scores`.

    The keys of any loaders after the first end in their index.
    """

    def scores(self, trainer: Trainer, gan: Trainee, loader: Any, index: int) -> Mapping[str, Tensor | float]:
        raise NotImplementedError

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.limit_val_batches and trainer.val_dataloaders == [] and trainer.is_global_zero:
            say(f"{type(self).__name__} logged nothing, as there is no validation data.")

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        gan = trainee(pl_module)
        gan.engine.check_finite()
        loaders: Any = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        loaders = list(loaders.values()) if isinstance(loaders, Mapping) else loaders
        scores = {
            f"{key}/dataloader_idx_{index}" if index else key: value
            for index, loader in enumerate(loaders if isinstance(loaders, list | tuple) else [loaders])
            for key, value in self.scores(trainer, gan, loader, index).items()
        }
        if trainer.state.fn == "fit":
            report(trainer, scores)
        else:  # `validate` and `test` return what is logged this way.
            pl_module.log_dict(
                {key: float(value) for key, value in scores.items()},
                batch_size=1,
                sync_dist=True,
                add_dataloader_idx=False,
            )

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.on_validation_epoch_end(trainer, pl_module)
