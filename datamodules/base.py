"""What all DataModules share: the space, the two sides, the loaders, and a position that survives a restart."""

import signal
import sys
import warnings
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from lightning.pytorch.strategies import ParallelStrategy
from torch.utils.data import DataLoader

from lightning_wgants.checkpoints.migration import BY_POSITION
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.datamodules.sides import Sides, resized, settle
from lightning_wgants.datamodules.split import MIN_HELD_OUT
from lightning_wgants.datamodules.stream import Stream
from lightning_wgants.engine import internals
from lightning_wgants.engine.signals import get_stop_signals, start_resource_tracker
from lightning_wgants.errors import InputError, require_count, require_non_negative
from lightning_wgants.progress import say
from lightning_wgants.spaces import Shape, Space, space_of_source
from lightning_wgants.spaces.classes import Classes, classes_for, classes_in, require_known, tally

# Lightning's advice on loaders, none of which applies to batches that are sliced from an array.
_ADVICE = ".*(does not have many workers|smaller than the logging interval|dataloader is not resumable)"
_HELD_OUT_BATCH = 1024


class GANDataModule(LightningDataModule):
    """A subclass implements `read`.

    Args:
        batch_size: Samples in a batch, on each rank. By default 32, or fewer of large photos.
        num_workers: Loader processes. Only data that is decoded as it is read gains from them.
    """

    extractor: str | None = None
    """The features that suit this data, where the space's choice is not right."""
    standardises = False
    """Whether rows and signals are scaled to zero mean and unit deviation for training."""

    def __init__(self, batch_size: int | None = None, num_workers: int = 0) -> None:
        super().__init__()
        require_count(batch_size=batch_size)
        require_non_negative(num_workers=num_workers)
        self.batch_size, self.num_workers, self._has_own_batch_size = batch_size or 32, num_workers, bool(batch_size)
        self._stream: Stream | None = None
        self._followed: Sides | None = None

    def read(self) -> tuple[Samples, Samples]:
        """The training data and the held-out data."""
        raise NotImplementedError

    def keys_at(self, shape: Shape) -> np.ndarray | None:
        """The content keys that the source's samples would have if they were read at another size."""
        return None

    def describe(self) -> str | None:
        """What the user is told before training."""
        classes, labels = self.space.classes, self._balanced
        return None if labels is None else f"Training on {len(classes):,} classes: {tally(classes, labels)}."

    @cached_property
    def _splits(self) -> tuple[Samples, Samples]:
        splits = self.read()
        for note in splits[0].source.notes:
            self._say(note)
        return splits

    @cached_property
    def _own_sides(self) -> Sides:
        return self._in_space(settle(*self._splits, None), None)

    @property
    def _sides(self) -> Sides:
        return self._followed or self._own_sides

    @property
    def train_set(self) -> Samples:
        return self._sides.train

    @property
    def held_out(self) -> Samples:
        return self._sides.held_out

    @property
    def space(self) -> Space:
        assert self.train_set.space is not None
        return self.train_set.space

    @property
    def sample_shape(self) -> Shape:
        return self.space.shape

    @property
    def split_record(self) -> dict[str, Any]:
        """What a checkpoint keeps of the data, for `follow`."""
        return self._sides.record

    @property
    def data_change(self) -> str | None:
        """How the data differs from the record that was last passed to `follow`."""
        return self._sides.change

    def follow(
        self,
        record: dict[str, Any] | None,
        space: Space | None = None,
        conditional: bool = False,
        classes: Classes | None = None,
        is_new_run: bool = False,
    ) -> None:
        """Hold out only what the run with this `record` never trained on.

        With a `space` that same run is resumed or scored: batches are in its units, and any change in
        the data is reported. Without one a new run starts from its weights, perhaps on other data.
        A new run that is `conditional` has those `classes`, or else the data's.
        `is_new_run` marks one that keeps the `space` of its weights, as a typed table's must.
        """
        self._followed = None
        if record or space or conditional:
            sides = settle(*self._splits, record, conditional and not space, bool(space) and not is_new_run)
            self._followed = self._in_space(sides, space, conditional, classes)
        change, count = self._sides.change, len(self.held_out)
        if change and (space or count < MIN_HELD_OUT):
            left = f"None of the {count:,} now held out equals a sample that was trained on"
            left = left if count else "Nothing can be held out"
            self._say(f"The data has changed since the checkpoint: {change}. {left}.")
        elif record and BY_POSITION in record and not record[BY_POSITION] and self.train_set.divided:
            self._say(
                "This checkpoint has format 1. Its held-out part follows names and places, which must be unchanged."
            )
        if self._stream is not None:
            self._stream.cover(len(self.train_set), self._balanced)

    def record_from(self, record: dict[str, Any] | None, shape: Shape) -> dict[str, Any] | None:
        """The `record` of a run on pictures of another `shape`, as it holds for these."""
        keys = self.keys_at(shape) if record and BY_POSITION not in record else None
        return record and resized(*self._splits, record, keys)

    def _in_space(
        self, sides: Sides, run: Space | None, conditional: bool = False, classes: Classes | None = None
    ) -> Sides:
        source, members = sides.train.source, sides.train.members
        space = space_of_source(source, members, self.standardises)
        if conditional and space.shapes_networks:
            raise InputError("A typed table needs no conditional model. Fix its columns with `wgants sample --where`.")
        if run and run.classes:
            advice = " To learn other classes from a run's weights, use init_from."
            require_known(run.classes, classes_in(source, members), advice, source.has_class_names)
        if run:
            space = run.continued_on(space)
        elif conditional:
            space = space.with_classes(classes_for(source, members, classes))
        train, held_out = (replace(side, space=space) for side in (sides.train, sides.held_out))
        if space.classes and held_out.labels is not None:
            held_out = held_out.part(held_out.labels >= 0)
        return sides._replace(train=train, held_out=held_out)

    def _say(self, message: str) -> None:
        if self.trainer is None or self.trainer.is_global_zero:
            say(message)

    def prepare_data(self) -> None:
        """Download and decode in one process, so that the other ranks find the result."""
        _ = self._splits

    def setup(self, stage: str | None = None) -> None:
        seed = torch.initial_seed()
        if self.trainer is not None:
            warnings.filterwarnings("ignore", _ADVICE)
            seed = self.trainer.strategy.broadcast(seed)
        count = len(self.train_set)  # reading may settle the batch size
        if not self._has_own_batch_size and self.space.is_picture(64) and self.sample_shape[0] > 1:
            on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
            self.batch_size = ((12, 32), (8, 16))[self.space.is_picture(256)][on_gpu]
        if self._stream is None or stage in (None, "fit"):  # scoring between two saves must not lose the position
            self._stream = Stream(count, self.batch_size, seed, self._balanced)

    @property
    def _balanced(self) -> np.ndarray | None:
        """The labels by which rare classes get more training."""
        return self.train_set.labels if self.space.classes else None

    @property
    def stream(self) -> Stream:
        if self._stream is None:
            self.setup()
        assert self._stream is not None
        return self._stream

    def train_dataloader(self) -> DataLoader:
        managed = self.stream.tracked = self.trainer is not None and self.trainer.training
        if managed and (description := self.describe()):
            self._say(description)
        if self.trainer and self.num_workers and self._get_start_method() == "spawn":
            start_resource_tracker(self.trainer)
        return DataLoader(
            self.train_set,
            batch_size=None,
            sampler=self.stream,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
            multiprocessing_context=self._get_start_method() if self.num_workers else None,
            worker_init_fn=partial(_ignore_signals, get_stop_signals(self.trainer))
            if self.trainer and managed
            else None,
            pin_memory=self.trainer is not None and self.trainer.strategy.root_device.type == "cuda",
        )

    def _get_start_method(self) -> str:
        """A forked worker starts quickly, but can deadlock under NCCL, which is not fork-safe.

        Python's default, a fork server, dies of a signal to the process group, and the run could then not be saved.
        """
        is_distributed = self.trainer is not None and isinstance(self.trainer.strategy, ParallelStrategy)
        return "fork" if sys.platform == "linux" and not is_distributed else "spawn"

    def val_dataloader(self) -> DataLoader | list:
        count = len(self.held_out)
        batches = np.split(np.arange(count), range(_HELD_OUT_BATCH, count, _HELD_OUT_BATCH))
        return DataLoader(self.held_out, batch_size=None, sampler=batches) if count >= MIN_HELD_OUT else []

    def test_dataloader(self) -> DataLoader | list:
        return self.val_dataloader()

    def predict_dataloader(self) -> DataLoader:
        """Only a count: `Trainer.predict` makes as many samples as are held out, and at least a batch."""
        numbers: Any = range(max(len(self.held_out), self.batch_size))
        return DataLoader(numbers, batch_size=self.batch_size)

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if self.trainer is not None and self.trainer.training:
            self.stream.position += self.stream.stride
        return batch

    def on_exception(self, exception: BaseException) -> None:
        if self.trainer is not None:
            internals.stop_loader_workers(self.trainer)

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.stream.seed, "position": self.stream.position}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.stream.seed, self.stream.position = state_dict["seed"], state_dict["position"]


def _ignore_signals(stop_signals: list[signal.Signals], worker: int) -> None:
    """A signal to the whole process group must leave the workers alive until the run is saved."""
    for stop in stop_signals:
        signal.signal(stop, signal.SIG_IGN)
