"""The trained generators that the sample grids and Table 1 share."""

from pathlib import Path
from typing import Any

import torch

from lightning_wgants import checkpoints
from lightning_wgants.callbacks import RunLogger, SafeCheckpoint, StepProgress
from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.experiments.methods import build_method
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.recipes import recipe
from lightning_wgants.experiments.settings import Settings, load_data
from lightning_wgants.networks import Sampler
from lightning_wgants.networks.modes import best_device
from lightning_wgants.progress import say


def experiment_data(settings: Settings, name: str) -> GANDataModule:
    small: dict[str, Any] = {"image_size": 32} if name == "lsun" else {}
    options = recipe(f"paper/{name}/wgan_ts")["data"]["init_args"] if settings.full else small
    return load_data(name, settings.paths[name], **options)


def run_key(settings: Settings, name: str) -> tuple[bool, str]:
    return settings.full, str(Path(settings.paths[name]).resolve())


def trained_sampler(settings: Settings, name: str, data: GANDataModule, method: str) -> Sampler:
    """The published settings at full size, and otherwise the defaults. An unfinished run is resumed."""
    steps = settings.pick(tiny=2, cpu=1500, full=recipe(f"paper/{name}/{method}")["trainer"]["max_steps"])
    folder = settings.store.path(f"{name}-{method}", run_key(settings, name), "")
    last = folder / "last.ckpt"
    done = checkpoints.read(last)["global_step"] if last.exists() else 0
    if done < steps:
        say(f"Training {name}/{method}")
        torch.manual_seed(0)
        options = {
            "logger": RunLogger(folder, done),
            "enable_checkpointing": True,
            "enable_progress_bar": True,
        }
        saver = SafeCheckpoint()
        trainer = bare_trainer(max_steps=steps, callbacks=[saver, StepProgress()], **options)
        trainer.fit(build_method(method, settings.full), datamodule=data, ckpt_path=last if done else None)
        last = saver.path  # in another directory if a concurrent run was using this one
    return checkpoints.load_sampler(last).to(best_device())
