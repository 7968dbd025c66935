"""What all losses share."""

from collections.abc import Container
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.losses.scoring import held_fixed, score
from lightning_wgants.ranks import Ranks


class Context:
    """What a loss needs from the loop around it. This one suits a plain loop in one process."""

    _asked = -1

    @property
    def ranks(self) -> Ranks:
        return Ranks()

    @property
    def labels(self) -> Tensor | None:
        """The class of each real sample, and of the generated one at its index. Transport stays within classes."""
        return None

    def is_penalty_due(self, interval: int) -> bool:
        """Whether this is one of every `interval` updates. A loss asks once in each."""
        self._asked += 1
        return self._asked % interval == 0

    def uniform(self, like: Tensor) -> Tensor:
        """One random number for each sample, with as many axes as `like`."""
        return torch.rand(len(like), *[1] * (like.ndim - 1)).to(like)

    def timed(self, part: str) -> AbstractContextManager:
        return nullcontext()

    def note(self, key: str, value: Tensor) -> None:
        """Offer a value for logging."""


class Loss(nn.Module):
    """One method's objective. A subclass implements `critic_loss`, and keeps any state in buffers.

    `critic_loss` gives gradients to the critic alone, and `generator_loss` to the samples alone.
    """

    def __init__(self) -> None:
        super().__init__()
        self.context = Context()

    def prepare(self, critic: nn.Module) -> None:
        """Call once, before making the critic's optimiser."""

    def prepare_for(self, critic: nn.Module, stored: Container[str]) -> None:
        """Call before loading into a prepared critic a state with these names."""

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        raise NotImplementedError

    def constrain(self, critic: nn.Module) -> None:
        """Call after each step of the critic's optimiser."""

    def generator_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        """−mean D(fake). If `real` has gradients too, mean D(real) is added, and each side moves towards the other."""
        with held_fixed(critic):
            loss = -score(critic, fake).mean()
            return loss + score(critic, real).mean() if real.requires_grad else loss

    def compute_critic_loss(self, critic_input: CriticInput) -> Tensor:
        """`critic_loss` as a module calls it. A loss that uses the input's solution overrides this."""
        return self.critic_loss(critic_input.critic, critic_input.real, critic_input.fake)

    def compute_generator_loss(self, critic_input: CriticInput) -> Tensor:
        return self.generator_loss(critic_input.critic, critic_input.real, critic_input.fake)

    def estimate(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        """mean D(real) − mean D(fake), in the units of the cost if `estimates_distance`."""
        return score(critic, real).mean() - score(critic, fake).mean()

    def estimates_distance(self, critic: nn.Module) -> bool:
        """Whether this loss makes that critic's estimate one of W₁."""
        return False
