"""Every use of Lightning's private or undeclared state. This file is why its version is pinned."""

import io
import sys
import traceback
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.fabric.utilities.cloud_io import _load
from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from lightning.pytorch.core.optimizer import _configure_optimizers, _configure_schedulers_automatic_opt
from lightning.pytorch.core.saving import CHECKPOINT_PAST_HPARAMS_KEYS
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities.compile import to_uncompiled
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, RandomSampler


def attached_trainer(module: LightningModule) -> Trainer | None:
    """`module.trainer` raises where there is none."""
    return module._trainer


def is_cli_building_optimizer() -> bool:
    """Whether the call stack is inside a LightningCLI's handling of `--optimizer`, which has no hook."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name == "_add_configure_optimizers_method_to_model" for frame, _ in frames)


def datamodule(trainer: Trainer) -> LightningDataModule | None:
    return vars(trainer).get("datamodule")


def callbacks(trainer: Trainer) -> list[Callback]:
    return vars(trainer)["callbacks"]


def log_interval(trainer: Trainer) -> int:
    return vars(trainer)["log_every_n_steps"]


def overfits(trainer: Trainer) -> bool:
    return bool(vars(trainer)["overfit_batches"])


def validation_interval(trainer: Trainer) -> int | float | None:
    """A count, a share of an epoch, or None for a duration, which leaves it unset."""
    return vars(trainer).get("val_check_interval")


def validate_after_this_batch(trainer: Trainer, due: bool) -> None:
    """Lightning validates when the count of batches divides by `val_check_batch`."""
    trainer.val_check_batch = 1 if due else sys.maxsize


def stop_loader_workers(trainer: Trainer) -> None:
    """If validation fails, Lightning leaves the training workers, and exiting would wait for them for ever."""
    trainer.fit_loop.teardown()


def skip_sigterm_broadcast(trainer: Trainer) -> Callable[[], object]:
    """Lightning sends its own handler's news to the ranks before every batch, and waits. Returns what restores that."""
    loop = vars(trainer.fit_loop.epoch_loop)
    loop["_broadcast_sigterm_tensor"] = lambda: None
    return lambda: loop.pop("_broadcast_sigterm_tensor")


def whole_sampler(loader: DataLoader) -> Iterable[Any]:
    """What gives a loader's indices, as it was before Lightning shared them among the ranks."""
    sampler: Any = getattr(loader.batch_sampler, "sampler", None)
    if sampler is None:  # the user's own batch sampler
        return chain.from_iterable(loader.batch_sampler or ())
    if isinstance(sampler, DistributedSamplerWrapper):
        return vars(sampler.dataset)["_sampler"]
    dataset: Any = loader.dataset
    return range(len(dataset)) if isinstance(sampler, DistributedSampler | RandomSampler) else sampler


def launched_ranks(trainer: Trainer) -> list[Any]:
    """The launcher's own list of the processes that this rank started."""
    return getattr(trainer.strategy.launcher, "procs", [])


def forget_launched_ranks(trainer: Trainer) -> None:
    """Lightning kills rank zero when a subprocess that it launched exits with any status but 0."""
    ranks = launched_ranks(trainer)
    if ranks and hasattr(ranks[0], "poll"):
        ranks.clear()


def dump_checkpoint(trainer: Trainer) -> dict[str, Any]:
    """The content that `Trainer.save_checkpoint` writes, without its barrier."""
    return trainer._checkpoint_connector.dump_checkpoint(weights_only=False)


def apply_batch_hooks(module: LightningModule, batch: Any, dataloader_index: int) -> Any:
    """Run the module's or the DataModule's batch transfer hooks, as Lightning's loops do."""
    batch = module._on_before_batch_transfer(batch, dataloader_index)
    return module.trainer.strategy.batch_to_device(batch, dataloader_idx=dataloader_index)


def drop_obsolete_wandb_options(logger: WandbLogger) -> None:
    """Lightning passes `anonymous`, and W&B warns about it."""
    logger._wandb_init.pop("anonymous", None)


def get_gradient_options(trainer: Trainer) -> tuple[int, float | None, str | None]:
    """Return accumulate_grad_batches, gradient_clip_val and gradient_clip_algorithm."""
    options = vars(trainer)
    algorithm = options["gradient_clip_algorithm"]
    return options["accumulate_grad_batches"], options["gradient_clip_val"], algorithm and algorithm.value


def logs_hyperparameters(trainer: Trainer) -> bool:
    return vars(trainer)["enable_autolog_hparams"]


def get_cluster_environment(trainer: Trainer) -> object:
    """A strategy for one device has none of its own."""
    return trainer._accelerator_connector.cluster_environment


def get_requeue_checkpoint_path(trainer: Trainer) -> str:
    """Under SLURM, a Trainer resumes the newest such file by itself."""
    return trainer._checkpoint_connector.hpc_save_path(trainer.default_root_dir)


def call_after_restore(trainer: Trainer, hook: Callable[[bool], None]) -> None:
    """Call `hook` once, with whether a checkpoint was restored, before the module is wrapped and gets optimizers."""
    connector = trainer._checkpoint_connector

    def restore(*arguments: Any) -> None:
        del vars(connector)["_restore_modules_and_callbacks"]
        connector._restore_modules_and_callbacks(*arguments)
        hook(bool(connector._loaded_checkpoint))

    vars(connector)["_restore_modules_and_callbacks"] = restore


def keep_scheduler_options(trainer: Trainer) -> None:
    """Parse the next `configure_optimizers` as under automatic optimization, which keeps a scheduler's `monitor`."""
    strategy = trainer.strategy

    def setup_optimizers(trainer: Trainer) -> None:
        del vars(strategy)["setup_optimizers"]
        configured: Any = trainer.lightning_module.configure_optimizers()
        optimizers, schedulers, monitor = _configure_optimizers(configured)
        strategy.optimizers = optimizers
        strategy.lr_scheduler_configs = _configure_schedulers_automatic_opt(schedulers, monitor)

    vars(strategy)["setup_optimizers"] = setup_optimizers


def take_compiler(module: LightningModule) -> Callable[[nn.Module], nn.Module] | None:
    """Undo `torch.compile` of a whole module, and return what compiles a network with the same settings."""
    context: Any = module._compiler_ctx
    if context is not None:
        to_uncompiled(module)
    return context and context["dynamo_ctx"]


def defused(source: Any) -> io.BytesIO:
    """A copy that is safe for `load_from_checkpoint`, which unpickles a URL freely and imports what a file names."""
    checkpoint = _load(source, "cpu", weights_only=True)
    for key in ("hyper_parameters", *CHECKPOINT_PAST_HPARAMS_KEYS):
        for name in ("_instantiator", "_class_path"):
            checkpoint.get(key, {}).pop(name, None)
    copy = io.BytesIO()
    torch.save(checkpoint, copy)
    copy.seek(0)
    return copy
