"""Optimizers and schedulers in whatever form `configure_optimizers` returns them."""

from typing import Any, Literal

from lightning import LightningModule, Trainer
from lightning.pytorch.core.optimizer import LightningOptimizer
from torch import nn, optim

from lightning_wgants.errors import InputError

CLI_HINT = "With a LightningCLI, use --model.optimizer and --model.learning_rate instead of --optimizer."


def find_optimizers(module: LightningModule, name: str) -> tuple[list[LightningOptimizer], list[nn.Parameter]]:
    """Return the optimizers that hold parameters of the network `name`, and the parameters that its loss trains.

    Those are all of their trainable parameters but the other network's, so one optimizer may serve both networks.
    """
    own_parameters = set(getattr(module, name).parameters())
    other_parameters = set(getattr(module, "critic" if name == "generator" else "generator").parameters())
    other_parameters -= own_parameters
    configured: Any = module.optimizers()
    optimizers = []
    trained_parameters = []
    for optimizer in configured if isinstance(configured, list) else [configured]:
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        if not own_parameters.isdisjoint(parameters):
            optimizers.append(optimizer)
            trained_parameters += [item for item in parameters if item.requires_grad and item not in other_parameters]
        elif other_parameters.isdisjoint(parameters):
            raise InputError(
                f"configure_optimizers returned a {type(optimizer.optimizer).__name__} with no parameters of the "
                "generator or the critic. Add its parameters to the optimizer of the network whose loss trains them."
            )
    if not trained_parameters:
        raise InputError(f"No optimizer from configure_optimizers has trainable parameters of the {name}. {CLI_HINT}")
    return optimizers, trained_parameters


def has_scheduler(trainer: Trainer, optimizer: optim.Optimizer) -> bool:
    return any(config.scheduler.optimizer is optimizer for config in trainer.lr_scheduler_configs)


def step_schedulers(module: LightningModule, interval: Literal["step", "epoch"], on_plateau: bool) -> None:
    """Step the schedulers that are due after a generator step or an epoch: those that monitor a metric, or the rest."""
    trainer = module.trainer
    count = trainer.global_step if interval == "step" else trainer.current_epoch + 1
    for config in trainer.lr_scheduler_configs:
        if (config.interval, config.reduce_on_plateau) != (interval, on_plateau) or count % config.frequency:
            continue
        metric = trainer.callback_metrics.get(str(config.monitor)) if on_plateau else None
        if metric is not None or not on_plateau:
            module.lr_scheduler_step(config.scheduler, metric)
        elif config.strict:
            raise InputError(
                f"A scheduler monitors {config.monitor!r}, not one of {', '.join(sorted(trainer.callback_metrics))}. "
                "Choose one of those, or set its `frequency` to a multiple of the validation interval."
            )
