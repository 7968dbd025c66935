"""Agree on a space and a held-out split between a module and its Trainer's data."""

from typing import Any

from lightning import Trainer

from lightning_wgants.datamodules.base import GANDataModule
from lightning_wgants.datamodules.samples import encoding_of
from lightning_wgants.engine import internals
from lightning_wgants.spaces import Space, space_of_shape
from lightning_wgants.spaces.classes import Classes

SplitRecord = dict[str, Any] | None


def resolve_space_and_split(
    trainer: Trainer, space: Space | None, split: SplitRecord, is_same_run: bool, conditional: bool, classes: Classes
) -> tuple[Space | None, SplitRecord]:
    """Return the space and the split's record for a module that so far has `space` and `split`.

    A run that is resumed or scored keeps its space, as does any on a plain loader or a typed table.
    Training on a plain loader clears the record, since that loader may hold the held-out samples.
    """
    data = internals.datamodule(trainer)
    is_training = trainer.state.fn == "fit"
    if not isinstance(data, GANDataModule):
        if space is None and (shape := getattr(data, "sample_shape", None)):
            space = space_of_shape(shape).with_classes(classes)
        return space, None if is_training else split
    keeps_space = is_same_run or (space and space.shapes_networks)
    data.follow(split, space if keeps_space else None, conditional, classes or None, is_new_run=not is_same_run)
    if space:
        space.check_shape(data.sample_shape, "The DataModule's")
    return data.space, data.split_record if is_training else split


def resolve_loader_space(dataset: object, space: Space, is_trained: bool) -> Space:
    """Return the space for training on `dataset`, which may be a DataModule's own but passed without it."""
    dataset_space = encoding_of(dataset)
    if dataset_space is None or dataset_space is space:
        return space
    space.check_shape(dataset_space.shape, "The loader's")
    dataset_space = dataset_space.with_classes(space.classes)
    return space.continued_on(dataset_space) if is_trained else dataset_space


def inherit_split(trainer: Trainer, split: SplitRecord, previous_space: Space) -> SplitRecord:
    """Return the record of a run in `previous_space`, as it holds for a new run that starts from its weights."""
    data = internals.datamodule(trainer)
    if isinstance(data, GANDataModule) and previous_space.is_picture(1) and data.sample_shape != previous_space.shape:
        return data.record_from(split, previous_space.shape)
    return split
