"""The parts that run a module's updates. Each owns its state, and `Engine` only calls them in order."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, cast

import torch
from lightning import LightningModule
from torch import Tensor

from lightning_wgants.engine import internals
from lightning_wgants.engine.counters import StepCounters
from lightning_wgants.engine.gradients import GradientClipper
from lightning_wgants.engine.optimizer_step import GENERATOR, NETWORK_NAMES, OptimizerStepper
from lightning_wgants.engine.random_source import RandomSource
from lightning_wgants.engine.recorder import MetricRecorder
from lightning_wgants.engine.storage import use_safe_storage
from lightning_wgants.engine.user_optimizers import step_schedulers
from lightning_wgants.errors import InputError, require_count, require_non_negative, require_positive
from lightning_wgants.ranks import Ranks

SectionTimer = Callable[[str], AbstractContextManager]


class Engine:
    """One `training_step` takes one batch. An integer `val_check_interval` counts generator steps."""

    def __init__(self, module: LightningModule) -> None:
        self.module = module
        self.ranks = Ranks()
        self.counters = StepCounters()
        self.recorder = MetricRecorder()
        self.steppers: list[OptimizerStepper] = []
        self.section_timer: SectionTimer | None = None
        """Set by a `CriticTimer`."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy of the module belongs to no Trainer."""
        return {**vars(self), "steppers": [], "section_timer": None}

    def setup(self) -> None:
        trainer = self.module.trainer
        if internals.overfits(trainer):
            raise InputError("overfit_batches has no meaning for a GAN. Train on a small data set instead.")
        interval = internals.validation_interval(trainer)
        require_positive(val_check_interval=interval)
        accumulation_count, clip_limit, _ = internals.get_gradient_options(trainer)
        require_count(accumulate_grad_batches=accumulation_count)
        require_non_negative(gradient_clip_val=clip_limit or 0)
        if interval is None and trainer.world_size > 1:
            raise InputError("Ranks would disagree on a val_check_interval in time. Give a number of steps.")
        use_safe_storage(trainer)
        self.ranks = Ranks(trainer.global_rank, trainer.world_size)
        if trainer.state.fn == "fit":
            seed = trainer.strategy.broadcast(torch.initial_seed())
            self.counters = replace(self.counters, seed=seed, accumulated_batches=0)

    def start(self, accumulation_count: int, clipper: GradientClipper) -> None:
        """Call when training starts. The Trainer's options for accumulation and clipping override the arguments."""
        module = self.module
        trainer_count, clip_limit, clip_algorithm = internals.get_gradient_options(module.trainer)
        self.accumulation_count = trainer_count if trainer_count > 1 else accumulation_count
        clipper = GradientClipper(
            clipper.limit if clip_limit is None else clip_limit, clip_algorithm or clipper.algorithm
        )
        self.steppers = [OptimizerStepper(module, name, self.ranks, clipper) for name in NETWORK_NAMES]
        self.random = RandomSource(self.ranks, module.device, cast(torch.dtype, module.dtype))
        self.recorder = MetricRecorder()
        self._schedule_validation(is_due=lambda interval: False)

    @property
    def is_update_batch(self) -> bool:
        """Whether the optimizers step on this batch, as opposed to only accumulating its gradients."""
        return self.counters.accumulated_batches + 1 == self.accumulation_count

    def time_section(self, name: str) -> AbstractContextManager:
        return nullcontext() if self.section_timer is None else self.section_timer(name)

    def step_optimizer(self, role: int, loss: Tensor) -> None:
        mean_loss = self.steppers[role].step(loss, self.counters.accumulated_batches, self.accumulation_count)
        if mean_loss is not None:
            self.recorder.record_loss(f"loss/{NETWORK_NAMES[role]}", mean_loss)

    def finish_batch(self, real: Tensor, fake: Tensor, labels: Tensor | None, trains_generator: bool) -> None:
        trainer = self.module.trainer
        has_stepped = trains_generator and self.is_update_batch
        self.counters.count_batch(len(real) * self.ranks.count, self.is_update_batch, has_stepped)
        learning_rate = self.steppers[GENERATOR].optimizers[0].param_groups[0]["lr"] if has_stepped else None
        result = self.recorder.record_batch(trainer, real, fake, labels, learning_rate)
        if has_stepped:
            step_schedulers(self.module, "step", on_plateau=False)
            step_schedulers(self.module, "step", on_plateau=True)
        if trainer.is_last_batch:  # before a checkpoint of this batch is written
            step_schedulers(self.module, "epoch", on_plateau=False)
        self._schedule_validation(result.is_due)

    def check_finite(self) -> None:
        self.recorder.check_finite(self.module)

    def _schedule_validation(self, is_due: Callable[[int], bool]) -> None:
        interval = internals.validation_interval(self.module.trainer)
        if isinstance(interval, int):
            internals.validate_after_this_batch(self.module.trainer, is_due(interval))
