"""Load a trained module from its checkpoint."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from lightning_wgants import checkpoints
from lightning_wgants.errors import InputError
from lightning_wgants.modules.gan import GAN
from lightning_wgants.ot.costs import CostFunction


def load(
    path: str | Path,
    generator: nn.Module | None = None,
    critic: nn.Module | None = None,
    method: type[GAN] | None = None,
    trust: Sequence[str] = (),
    cost: CostFunction | None = None,
) -> GAN:
    """The module in a checkpoint, on the CPU. Neither the data nor a GPU is needed.

    Only this package's classes are built unasked. If the run used your own `generator`, `critic` or
    `method`, supply them, or name their classes or modules in `trust`. Sampling needs no critic, nor
    the `cost` function, which further training needs if the run used one.
    """
    checkpoint = checkpoints.read(path)
    record, state = checkpoint[checkpoints.KEY], checkpoint["state_dict"]
    if method is None:
        checkpoints.require_trusted(record["method"], trust)
        method = pkgutil.resolve_name(record["method"])
    if not (isinstance(method, type) and issubclass(method, GAN)):
        raise InputError(f"{method} is not a GAN method.")
    with torch.random.fork_rng(devices=[]):
        if generator is None:
            generator = checkpoints.own_network(checkpoint, "generator", trust)
        try:
            critic = checkpoints.own_network(checkpoint, "critic", trust) if critic is None else critic
        except InputError as reason:
            critic = _AbsentCritic(reason)
            state = {key: value for key, value in state.items() if not key.startswith("critic.")}
        options = {name: value for name, value in checkpoint["hyper_parameters"].items() if name[0] != "_"}
        options |= {"cost": cost} if cost else {}
        module = method(generator=generator, critic=critic, **options)
        module.on_load_checkpoint(checkpoint)
        module.load_state_dict(state)
    return module


class _AbsentCritic(nn.Module):
    def __init__(self, reason: InputError) -> None:
        super().__init__()
        self.reason = reason

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        raise self.reason
