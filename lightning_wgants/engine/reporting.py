"""Send numbers and pictures to the loggers and the run folder, on the axis of generator steps."""

import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger, WandbLogger
from PIL import Image
from torch import Tensor

from lightning_wgants.engine.run_lock import RunLock
from lightning_wgants.files import local_path
from lightning_wgants.pictures import save_png
from lightning_wgants.progress import say

_folders: WeakKeyDictionary[Trainer, Path] = WeakKeyDictionary()
_locks: WeakKeyDictionary[Trainer, RunLock | None] = WeakKeyDictionary()
"""None if the caller of `run_folder` chose the directory and holds its lock."""


def report(trainer: Trainer, values: Mapping[str, Tensor | float]) -> None:
    """Log values that all ranks agree on. `self.log` would put them on an axis of batches."""
    numbers = {key: float(value) for key, value in values.items()}
    trainer.callback_metrics.update({key: torch.tensor(number) for key, number in numbers.items()})
    for logger in trainer.loggers:
        logger.log_metrics(numbers, step=trainer.global_step)


def report_picture(
    trainer: Trainer, folder: Path, name: str, picture: Image.Image, has_training_data: bool = False
) -> None:
    """Call on rank zero only. With `has_training_data`, the image is not uploaded to W&B."""
    try:
        save_png(picture, folder / "pictures" / f"{name}-{trainer.global_step:07d}.png")
    except OSError as error:
        say(f"Could not write a picture into {folder}: {error.strerror}. Training goes on.")
    for logger in trainer.loggers:
        if isinstance(logger, WandbLogger) and not has_training_data:
            logger.log_image(f"pictures/{name}", [picture], step=trainer.global_step)
        elif isinstance(logger, TensorBoardLogger):
            pixels = np.asarray(picture.convert("RGB"))
            logger.experiment.add_image(f"pictures/{name}", pixels, trainer.global_step, dataformats="HWC")


def new_folder(root: str | Path, name: str) -> Path:
    """A path under `root` that no other run has, even one that starts in the same second."""
    return local_path(root) / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-{secrets.token_hex(2)}"


def run_folder(trainer: Trainer, folder: Path | None = None) -> Path:
    """The run's folder, which the first call settles. All ranks must call this.

    Unless it is given, it is the logger's if that has one for each run, and otherwise a new one.
    A caller that passes `folder` must hold its `RunLock`.
    """
    if trainer not in _folders:
        if folder is not None:
            _locks[trainer] = None
        if folder is None and isinstance(trainer.logger, CSVLogger | TensorBoardLogger):
            folder = local_path(trainer.logger.log_dir)
        _folders[trainer] = trainer.strategy.broadcast(folder or new_folder(trainer.default_root_dir, "run"))
    return _folders[trainer]


def lock_run_directory(trainer: Trainer) -> None:
    """Lock the run's directory, or switch to a new one if another run is using it. All ranks must call this."""
    directory = run_folder(trainer)
    if trainer in _locks:
        return
    lock = RunLock(directory)
    while trainer.is_global_zero and not lock.try_acquire():
        lock = RunLock(new_folder(trainer.default_root_dir, "run"))
        say(f"Another run is using {directory}, so this run's checkpoints and images go to {lock.directory}")
    _locks[trainer] = lock
    _folders[trainer] = trainer.strategy.broadcast(lock.directory)


def unlock_run_directory(trainer: Trainer) -> None:
    if lock := _locks.get(trainer):
        lock.release()
        del _locks[trainer]
