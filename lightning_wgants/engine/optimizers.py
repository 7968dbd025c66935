"""The built-in optimizers, and the decay of their learning rates."""

from collections.abc import Sequence
from typing import Any, Literal

from lightning import Trainer
from torch import nn, optim

from lightning_wgants.engine.user_optimizers import has_scheduler
from lightning_wgants.errors import InputError
from lightning_wgants.networks.muon import Muon

OptimizerName = Literal["muon", "adam", "rmsprop"]
_CONFIGURED_KEYS = ("lr", "betas", "alpha", "weight_decay")


def build_optimizer(
    name: str, network: nn.Module, learning_rate: float, betas: tuple[float, float], weight_decay: float
) -> optim.Optimizer:
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if not parameters:
        raise InputError("A network has no trainable weights. Unfreeze at least one layer.")
    if name == "muon":
        return Muon(parameters, learning_rate, betas, weight_decay)
    if name == "adam":
        return optim.AdamW(parameters, learning_rate, betas, weight_decay=weight_decay, fused=True)
    return optim.RMSprop(parameters, learning_rate, betas[1], weight_decay=weight_decay, foreach=True)


def keep_configured_options(trainer: Trainer, optimizer: optim.Optimizer, state: dict[str, Any]) -> None:
    """Before `state` is loaded, let the optimizer's options override the stored ones, unless a scheduler sets them."""
    if not has_scheduler(trainer, optimizer):
        for group, stored_group in zip(optimizer.param_groups, state["param_groups"], strict=False):
            stored_group.update({key: group[key] for key in _CONFIGURED_KEYS if key in group})


class LearningRateDecay:
    """Holds the learning rates of `optimizers`, and lowers them linearly to 0 over the last `decay_fraction` of a run.

    A parameter group whose learning rate someone else changes is left alone from then on.
    """

    def __init__(self, optimizers: Sequence[optim.Optimizer], decay_steps: float, decay_fraction: float) -> None:
        self.decay_steps = decay_steps
        self.decay_fraction = decay_fraction
        self._peaks = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
        self._factor = 1.0

    def apply(self, step: int, max_steps: int, remaining_time_fraction: float) -> None:
        """Set the learning rates for generator step `step`. `max_steps` is −1 if there is no limit."""
        end_step = self.decay_steps or max_steps
        remaining = (end_step - step) / end_step if end_step > 0 else 1.0
        if not self.decay_steps:
            remaining = min(remaining, remaining_time_fraction)
        self._peaks = [(group, peak) for group, peak in self._peaks if group["lr"] == peak * self._factor]
        self._factor = min(max(remaining / self.decay_fraction, 0.0), 1.0) if self.decay_fraction else 1.0
        for group, peak in self._peaks:
            group["lr"] = peak * self._factor

    def check_not_finished(self, step: int) -> None:
        if self._peaks and self.decay_fraction and 0 < self.decay_steps <= step:
            raise InputError(
                f"The learning rate is 0 at step {step} because decay_steps={self.decay_steps}. "
                "Increase decay_steps to continue training."
            )
