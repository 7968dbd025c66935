"""Draw the samples and the critic as training goes."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from PIL import Image
from torch import Tensor

from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.engine import Trainee, internals, trainee
from lightning_wgants.engine.reporting import report_picture, run_folder
from lightning_wgants.engine.signals import Stopped
from lightning_wgants.errors import require_count
from lightning_wgants.networks.modes import evaluating
from lightning_wgants.ot import cost_matrix, solve
from lightning_wgants.pictures import render, subplots

_CLASSES_SHOWN = 32


class _Pictures(Callback):
    name: str

    def __init__(self, every_n_steps: int = 500) -> None:
        """
        Args:
            every_n_steps: Generator steps between pictures. There is always one at the end, or on a signal.
        """
        require_count(every_n_steps=every_n_steps)
        self.every_n_steps = every_n_steps

    def draw(self, gan: Trainee) -> Image.Image | None:
        raise NotImplementedError

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._folder, self._drawn = run_folder(trainer), trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if trainee(pl_module).result.is_due(self.every_n_steps):
            self._report(trainer, trainee(pl_module))

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.global_step > self._drawn:
            self._report(trainer, trainee(pl_module))

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if isinstance(exception, Stopped):
            self.on_train_end(trainer, pl_module)

    def _report(self, trainer: Trainer, gan: Trainee) -> None:
        self._drawn = trainer.global_step
        gan.engine.check_finite()
        gan.sampler.calibrate()  # on all ranks, in case BatchNorm is synchronised
        if trainer.is_global_zero and (picture := self.draw(gan)) is not None:
            report_picture(trainer, self._folder, self.name, picture, _shows_table_rows(trainer, gan))


def _shows_table_rows(trainer: Trainer, gan: Trainee) -> bool:
    """Whether the plots show real rows of a table. A typed table's show only its stored bins and levels."""
    data = internals.datamodule(trainer)
    return isinstance(data, GANDataModule) and data.train_set.source.is_table and not gan.space.is_table


class SampleGrid(_Pictures):
    """The same latents' samples, as their space draws them, in pictures/samples-STEP.png."""

    name = "samples"

    def draw(self, gan: Trainee) -> Image.Image:
        sampler, count = gan.sampler, gan.space.picture_count
        if shown := min(len(gan.space.classes), _CLASSES_SHOWN):
            sampler, count = sampler.like(torch.arange(shown)), shown * max(8, count // shown)
        return sampler.picture(torch.cat(list(sampler.batches(count, 0))), gan.result.real)


class CriticSurface(_Pictures):
    """For 2-D data: the critic's values, a batch and its optimal matching, in pictures/surface-STEP.png."""

    name = "surface"

    def draw(self, gan: Trainee) -> Image.Image | None:
        if gan.space.shape != (2,) or gan.space.is_table or gan.space.classes:
            return None
        figure, (axes,) = subplots(size=(5.4, 4.5))
        draw_surface(axes, **critic_values(gan, gan.result.real, gan.result.fake))
        return render(figure)


def critic_values(gan: Trainee, real: Tensor, fake: Tensor) -> dict[str, np.ndarray]:
    """The critic on a mesh around a 2-D batch, and the batch's matched pairs, in the data's own units."""
    both = torch.cat([real, fake])
    low, high = both.amin(0) - 0.25, both.amax(0) + 0.25
    ticks = low + torch.linspace(0, 1, 96).to(both)[:, None] * (high - low)
    with evaluating(gan.critic):
        values = gan.score(torch.cartesian_prod(*ticks.T)).float().view(96, 96).T.numpy(force=True)
    points = {
        "ticks": ticks,
        "real": real,
        "partners": fake[solve(cost_matrix(real, fake, gan.cost)).columns],
    }
    return {"values": values} | {key: gan.space.decode(x).cpu().double().numpy() for key, x in points.items()}


def draw_surface(axes: Any, ticks: np.ndarray, values: np.ndarray, real: np.ndarray, partners: np.ndarray) -> None:
    axes.figure.colorbar(axes.contourf(*ticks.T, values, 24), ax=axes, label="critic")
    axes.plot(*np.stack([real, partners]).transpose(2, 0, 1), color="white", linewidth=0.4, alpha=0.6)
    axes.scatter(*partners.T, 7, "black", linewidths=0, zorder=3, label="generated")
    axes.scatter(*real.T, 7, "tab:red", linewidths=0, zorder=3, label="real")
    axes.legend(loc="upper right", fontsize="small")
