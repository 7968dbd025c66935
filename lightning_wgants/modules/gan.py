"""The module that every method is: its options, the training step, and the hooks that a method overrides."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast

import torch
from lightning import Callback
from lightning.pytorch.strategies import ParallelStrategy
from torch import Tensor, nn

from lightning_wgants import checkpoints
from lightning_wgants.callbacks.defaults import default_callbacks
from lightning_wgants.datamodules.resolution import resolve_loader_space
from lightning_wgants.engine import CRITIC, GENERATOR, StepResult, internals
from lightning_wgants.engine.gradients import GradientClipper
from lightning_wgants.engine.optimizers import (
    LearningRateDecay,
    OptimizerName,
    build_optimizer,
    keep_configured_options,
)
from lightning_wgants.engine.slurm import check_task_count
from lightning_wgants.engine.time_limit import TimeLimit
from lightning_wgants.engine.user_optimizers import has_scheduler, step_schedulers
from lightning_wgants.errors import InputError
from lightning_wgants.losses import Loss, scoring
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.modules.batch_preprocessor import BatchPreprocessor
from lightning_wgants.modules.critic_inputs import FeatureInputs, PixelInputs
from lightning_wgants.modules.hooks import HookBinder
from lightning_wgants.modules.inference import GANInference
from lightning_wgants.modules.signature import FullSignature
from lightning_wgants.networks import Architecture
from lightning_wgants.networks.clouds import CloudCritic
from lightning_wgants.networks.conditional import LabelBoundCritic, call
from lightning_wgants.ot import Cost
from lightning_wgants.ranks import Ranks
from lightning_wgants.spaces.augment import DRAWS

_NOT_IN_CONFIG = ("self", "__class__", "generator", "critic", "init_from", "sample_shape", "classes")
_EMA_WARMUP_STEPS = 10


class GAN(GANInference):
    """A method implements `critic_loss` or the whole of `update_critic`, or passes a `Loss` to `use`.

    An option that is None or "auto" takes its value from the table in `modules/config.py`. `config` holds the result.

    Args:
        generator: Your own network from latents to samples, in place of the built-in one.
        critic: Your own network from samples to one number each.
        latent_shape: The shape of one latent. By default (64,), or (32,) if modulated.
        sample_shape: The shape of one sample. By default, the DataModule's or your generator's.
        architecture: The built-in networks. "auto" is modulated with a backbone, dcgan for other images, columns
            for a typed table, or mlp.
        width: Channels at the finest level (16), a modulated generator's at 16 pixels (48), or an MLP's units (128).
        init_std: Start the built-in networks from N(0, init_std²) weights. The default, 0, keeps torch's own.
        init_from: A checkpoint whose weights start this run, for fine-tuning.
        optimizer: For both networks.
        learning_rate: The generator's peak learning rate. By default the method's, or 0.01 with a backbone.
        critic_rate_ratio: The critic's learning rate over the generator's. By default the method's, or 0.3 with a
            backbone.
        betas: The optimizer's decay rates. By default (0, 0.99). The first is 0.5 with a backbone, or 0.6 for a table.
        decay_steps: The generator step at which the learning rate reaches zero. With the default, 0, it does so at
            the Trainer's max_steps or max_time, whichever comes first. With none of these, it is constant.
        decay_fraction: The last fraction of the run, over which the learning rate falls. 0 keeps it constant.
        critic_steps: Critic updates, each on a fresh batch, for each generator step (n_c).
        ema: The decay of the EMA generator, which is the one that gets sampled.
        augment: Differentiable augmentation. By default, on for fewer than 100 images, or 2,000 without a backbone.
        backbone: The frozen network whose features the critic takes: timm/MODEL, a directory, or none for pixels.
            "auto" is two, joined by +, for color images from 32 pixels up, unless the critic, the ground cost or
            the method is yours.
        mirror: Train on horizontally flipped images too. It helps with few photos, and ruins text and digits.
        bfloat16: With a backbone and 32-bit precision, run the networks in bfloat16. By default, where it is native.
        weight_decay: The generator's. By default 0.05 for the built-in one on images under Muon, and otherwise 0.
        critic_weight_decay: Likewise 0.1, or 0.3 with a backbone.
        conditional: Generate by class. Your own networks are then called with labels as a second argument.
        classes: With a loader of your own: the names of its labels 0, 1 and so on, or their count.
        accumulate_grad_batches: Batches whose gradients make one update. Each has a transport problem of its own.
        gradient_clip_val: The limit on each network's gradients. 0 disables clipping.
        gradient_clip_algorithm: Whether that limits their total norm or each value.
    """

    __signature__ = FullSignature()
    cost: Cost = "l2"
    """The ground cost under which distances are logged."""

    def __init__(
        self,
        generator: nn.Module | None = None,
        critic: nn.Module | None = None,
        latent_shape: tuple[int, ...] | None = None,
        sample_shape: tuple[int, ...] | None = None,
        architecture: Architecture = "auto",
        width: int | None = None,
        init_std: float | None = None,
        init_from: str | Path | None = None,
        optimizer: OptimizerName = "muon",
        learning_rate: float | None = None,
        critic_rate_ratio: float | None = None,
        betas: tuple[float, float] | None = None,
        decay_steps: int | None = None,
        decay_fraction: float = 0.5,
        critic_steps: int = 1,
        ema: float = 0.995,
        augment: bool | None = None,
        backbone: str = "auto",
        mirror: bool = False,
        bfloat16: bool | None = None,
        weight_decay: float | None = None,
        critic_weight_decay: float | None = None,
        conditional: bool = False,
        classes: int | Sequence[str | int] | None = None,
        accumulate_grad_batches: int = 1,
        gradient_clip_val: float = 0.0,
        gradient_clip_algorithm: Literal["norm", "value"] = "norm",
    ) -> None:
        options = {
            name: checkpoints.plain(value, name) for name, value in locals().items() if name not in _NOT_IN_CONFIG
        }
        networks = {"generator": generator, "critic": critic}
        user_networks = {role: network for role, network in networks.items() if network is not None}
        super().__init__(options, user_networks, init_from, classes)
        self.save_hyperparameters(ignore=["generator", "critic", "init_from"], logger=False)
        self.hparams.update({name: checkpoints.plain(value, name) for name, value in self.hparams.items()})
        self.automatic_optimization = False
        self.critic_steps = critic_steps
        self.ema = ema
        self.hook_binder = HookBinder(self.engine, self._count_head_updates)
        self.objective = Loss()
        self._objective_options: dict[str, Any] | None = None
        self._built_in_optimizers: list[torch.optim.Optimizer] = []
        self._configure_from_shape(sample_shape)

    def training_step(self, batch: Any, batch_idx: int) -> None:
        engine = self.engine
        self.schedule.apply(self.global_step, self.trainer.max_steps, self._time_limit.get_remaining_fraction())
        engine.counters.record_timeout(self._time_limit.get_expiring_limit())
        trains_generator = engine.counters.pending_updates + 1 >= self.critic_steps_due()
        with engine.random.fork_seeded_rng(engine.counters.batch_seed):
            real, condition = self._preprocessor.preprocess_batch(batch, cast(torch.dtype, self.dtype))
            with engine.time_section("critic"):
                with torch.set_grad_enabled(trains_generator):
                    fake = self.generate_batch(real, condition)
                inputs = self.build_critic_inputs(real, fake, condition)
                critic_inputs = self.hook_binder.run_updates(
                    self.update_critic, self.update_heads, inputs.sample_for_critic()
                )
            if trains_generator:
                self.update_generator(inputs.sample_for_generator(critic_inputs), condition)
        engine.finish_batch(real, fake.detach(), condition, trains_generator)

    def generate_batch(self, real: Tensor, condition: Tensor | None) -> Tensor:
        latents = self.draw(len(real), *self.latent_shape, normal=True)
        if not getattr(self.critic, "in_bfloat16", False):
            return call(self.generator, latents, condition).to(real.dtype).contiguous()
        with torch.autocast(real.device.type, torch.bfloat16, cache_enabled=False):
            return call(self.generator, latents, condition).to(real.dtype).contiguous()

    def build_critic_inputs(self, real: Tensor, fake: Tensor, condition: Tensor | None) -> PixelInputs | FeatureInputs:
        if self.config.augment:
            draws = self.draw(len(real), DRAWS)
            real = self.space.augment(real, draws)
            fake = self.space.augment(fake, draws)
        batch = CriticInput(self.critic, *self._to_critic_range(real, fake), condition)
        if not isinstance(self.critic, CloudCritic):
            return PixelInputs(batch)
        backbone_index = self.global_step % len(self.critic.backbones)
        return FeatureInputs.from_batch(self.critic, batch, backbone_index, self.engine)

    def update_heads(self, inputs: list[CriticInput]) -> list[CriticInput]:
        """Update the critic on all of a batch's inputs. Return them, with any transport solutions."""
        self.descend(CRITIC, self.hook_binder.sum_losses(self.critic_loss, inputs))
        self.objective.constrain(self.engine.steppers[CRITIC].network)
        return inputs

    def update_generator(self, inputs: list[CriticInput], condition: Tensor | None) -> None:
        step = self.global_step
        if condition is not None:
            class_counts = self.sampler.tally(condition) * self.ranks.count
            self.engine.steppers[GENERATOR].reduce_with_gradients("class_counts", class_counts)
        self.descend(GENERATOR, self.hook_binder.sum_losses(self.generator_loss, inputs))
        if self.engine.is_update_batch:
            self.sampler.update(min(self.ema, (step + 1) / (step + _EMA_WARMUP_STEPS)))
            if condition is not None:
                self.sampler.count(class_counts, step)

    # What a method may override. With a backbone, the first three get each feature set in turn.

    def update_critic(self, real: Tensor, fake: Tensor) -> None:
        self.hook_binder.queue_update(self.hook_binder.get_input(real, fake))

    def critic_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        return self.objective.compute_critic_loss(self.hook_binder.get_input(real, fake))

    def generator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        return self.objective.compute_generator_loss(self.hook_binder.get_input(real, fake))

    def critic_steps_due(self) -> int:
        """Return the number of critic updates before the coming generator step."""
        return self.critic_steps

    def build_objective(self) -> Loss:
        """Return a built-in method's loss for `config`."""
        raise NotImplementedError

    # What a method may call

    def use(self, objective: Loss) -> None:
        """Train by this loss. Call it in `__init__`."""
        self._objective_options = None
        self.objective = objective
        objective.context = self.hook_binder
        if self.builder:
            objective.prepare(self.critic)

    def set_method_options(self, **options: Any) -> None:
        """Add a built-in method's options to `config`, and train by `build_objective`. Call it in `__init__`."""
        self._options |= options
        self._objective_options = {**options, "backbone": None}
        self._configure_networks(self.space if self.builder else None)
        if self.builder:
            self.objective.prepare(self.critic)

    def descend(self, role: int, loss: Tensor) -> None:
        """Take one optimizer step on `loss` for the CRITIC or the GENERATOR."""
        self.engine.step_optimizer(role, loss)

    @property
    def labels(self) -> Tensor | None:
        """In a hook of a conditional model, the class of each real sample and of each generated one."""
        return self.hook_binder.labels

    @property
    def head(self) -> nn.Module:
        """In a hook, the current feature set's critic as a function of samples alone."""
        if not self.config.conditional:
            return self.critic
        result = self.engine.recorder.result
        return LabelBoundCritic(self.critic, self.labels if self.hook_binder.current or not result else result.labels)

    def score(self, samples: Tensor) -> Tensor:
        """Return D(x), shape (N,)."""
        return scoring.score(self.head, samples)

    def scores(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """Return D(real) and D(fake), from one pass."""
        return scoring.scores(self.head, real, fake)

    def score_and_slope(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Return D(x), shape (N,), and ∇D(x), shape (N, features), in full precision and differentiable."""
        return scoring.score_and_slope(self.head, samples)

    def draw(self, count: int, *shape: int, normal: bool = False) -> Tensor:
        """Return `count` rows of uniform or normal numbers, which resume exactly and do not depend on the ranks."""
        return self.engine.random.draw(count, *shape, normal=normal)

    # What users and callbacks may read

    @property
    def ranks(self) -> Ranks:
        return self.engine.ranks

    @property
    def critic_updates(self) -> int:
        return self.engine.counters.critic_updates

    @property
    def result(self) -> StepResult:
        """That of the latest training batch."""
        if self.engine.recorder.result is None:
            raise InputError("There is no result before the first training batch.")
        return self.engine.recorder.result

    @property
    def estimates_distance(self) -> bool:
        return not (self.backbone or self.space.classes) and self.objective.estimates_distance(self.critic)

    def estimate(self, real: Tensor, fake: Tensor) -> Tensor:
        """Return mean D(real) − mean D(fake), in the units of `cost` if the method estimates a distance."""
        return self.objective.estimate(self.head, *self._to_critic_range(real, fake))

    # Lightning's hooks

    def configure_callbacks(self) -> list[Callback]:
        if self.trainer.state.fn == "fit" and isinstance(self.trainer.strategy, ParallelStrategy):
            check_task_count(self.trainer)
        callbacks = default_callbacks(self.trainer)
        # Lightning's next check refuses accumulation and clipping under manual optimization. `setup` resets this.
        self.automatic_optimization = True
        return callbacks

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        config = self.config
        critic_optimizer = "adam" if self.backbone and config.optimizer == "muon" else config.optimizer
        critic_learning_rate = config.learning_rate * config.critic_rate_ratio
        betas = (float(config.betas[0]), float(config.betas[1]))
        self._built_in_optimizers = [
            build_optimizer(critic_optimizer, self.critic, critic_learning_rate, betas, config.critic_weight_decay),
            build_optimizer(config.optimizer, self.generator, config.learning_rate, betas, config.weight_decay),
        ]
        for optimizer in self._built_in_optimizers:
            optimizer.register_load_state_dict_pre_hook(partial(keep_configured_options, self.trainer))
        return list(self._built_in_optimizers)

    def on_train_start(self) -> None:
        trainer = self.trainer
        dataset: Any = getattr(trainer.train_dataloader, "dataset", ())
        space = resolve_loader_space(dataset, self.space, self.critic_updates > 0)
        self._configure_networks(space, len(dataset) if hasattr(dataset, "__len__") else 0)
        self._freeze_config()
        config = self.config
        for name in ("augment", "mirror"):
            if config[name] and not space.is_image:
                raise InputError(f"{name} needs images, but samples have shape {space.shape}.")
        for logger in trainer.loggers if internals.logs_hyperparameters(trainer) else ():
            logger.log_hyperparams({name: value for name, value in self.hparams.items() if name[0] != "_"})
        if isinstance(self.critic, CloudCritic):
            self.critic.use_bfloat16({"32-true": config.bfloat16, "bf16-mixed": True}.get(trainer.precision, False))
        unscheduled = [optimizer for optimizer in self._built_in_optimizers if not has_scheduler(trainer, optimizer)]
        self._built_in_optimizers = []
        self.schedule = LearningRateDecay(unscheduled, config.decay_steps, config.decay_fraction)
        self.schedule.check_not_finished(self.global_step)
        clipper = GradientClipper(config.gradient_clip_val, config.gradient_clip_algorithm)
        self.engine.start(config.accumulate_grad_batches, clipper)
        self.sampler.follow(self.generator)
        self._time_limit = TimeLimit(trainer, self.ranks)
        self._preprocessor = BatchPreprocessor(trainer, self, config.mirror)

    def on_train_epoch_end(self) -> None:
        step_schedulers(self, "epoch", on_plateau=True)

    def on_train_end(self) -> None:
        self.sampler.calibrate()

    def val_dataloader(self) -> list:
        """For a run without validation data. Without this, Lightning would warn about `validation_step`."""
        warnings.filterwarnings("ignore", "Total length of `list` across ranks is zero")
        return []

    def validation_step(self, *args: Any) -> None:
        """Nothing to do for one batch: the callbacks score the held-out data as a whole."""

    def test_step(self, *args: Any) -> None:
        """As in validation."""

    def _update_objective(self) -> None:
        """Rebuild a built-in method's loss for a changed config. It keeps its buffers."""
        options = {name: self.config[name] for name in self._objective_options or ()}
        if options and options != self._objective_options:
            objective = self.build_objective()
            objective.load_state_dict(self.objective.state_dict(), strict=False, assign=True)
            objective.context = self.hook_binder
            self.objective = objective
            self._objective_options = options

    def _count_head_updates(self) -> int:
        """Return the updates so far of the current heads. Backbones alternate by generator step."""
        critic = self._modules["critic"]
        if not isinstance(critic, CloudCritic):
            return self.critic_updates
        return self.global_step // len(critic.backbones) * self.critic_steps + self.engine.counters.pending_updates

    def _to_critic_range(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """A backbone takes images in [−1, 1]. A pixel critic takes the generator's range."""
        if not isinstance(self.critic, CloudCritic):
            return real, fake
        return self.space.to_signed_range(real), self.space.to_signed_range(fake)
