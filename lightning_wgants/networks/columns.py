"""Networks for a table with typed columns."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_wgants.networks import mlp
from lightning_wgants.spaces import Table

_STAGES = 2
_FREQUENCIES = (2.0, 4.0, 8.0)


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class _Pick(torch.autograd.Function):
    """One-hot draws from several softmaxes at once, with the ReinMax gradient (Liu et al., 2023).

    `members` is (slots, choices), and says which slots belong to each choice.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor, uniform: Tensor, members: Tensor, limits: Tensor) -> Tensor:
        odds = logits.clamp(-30, 30).exp()
        chances = odds / (odds @ members @ members.T)
        offsets = torch.arange(members.shape[1], device=logits.device)
        slots = torch.searchsorted(chances.cumsum(1), offsets + uniform).clamp(*limits)
        picked = torch.zeros_like(logits).scatter_(1, slots, 1.0)
        context.save_for_backward(chances, picked, members)
        return picked

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        chances, picked, members = context.saved_tensors

        def through_softmax(at: Tensor) -> Tensor:
            return at * (gradients[0] - (at * gradients[0]) @ members @ members.T)

        return 2 * through_softmax((chances + picked) / 2) - through_softmax(chances) / 2, None, None, None


class _Stage(nn.Module):
    """Makes some of the choices, starting at their observed shares, and tells the later stages what they were."""

    prior: Tensor
    members: Tensor
    limits: Tensor

    def __init__(self, shares: list[np.ndarray], width: int) -> None:
        super().__init__()
        sizes = torch.tensor([len(options) for options in shares])
        self.register_buffer("prior", torch.from_numpy(np.concatenate(shares)).log().float())
        self.register_buffer("members", nn.functional.one_hot(torch.repeat_interleave(sizes)).float(), persistent=False)
        self.register_buffer("limits", torch.stack([sizes.cumsum(0) - sizes, sizes.cumsum(0) - 1]), persistent=False)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(self.prior)))
        self.tell, self.block = nn.Linear(len(self.prior), width, bias=False), _Block(width)
        nn.init.normal_(self.tell.weight, 0, min(0.5, (2 / len(shares)) ** 0.5))

    def forward(self, hidden: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.head(hidden).float() + self.prior.float()
        with torch.autocast(hidden.device.type, enabled=False):
            picked = _Pick.apply(logits, uniform, self.members.float(), self.limits).to(self.prior.dtype)
        return self.block(hidden + self.tell(picked)), picked


class Generator(nn.Module):
    """The choices come first, in stages, and then the numbers, so that each can depend on those before.

    A latent ends in one number for each of the table's channels, which is that channel's own luck.
    """

    order: Tensor

    def __init__(self, latents: int, space: Table, width: int) -> None:
        super().__init__()
        ranks, choices = len(space.ranked), len(space.chosen)
        self.sizes = [latents - ranks - choices, ranks, choices]
        groups = [range(k, choices, _STAGES) for k in range(min(_STAGES, choices))]  # neighbours are often linked
        depth = 1 + _STAGES - len(groups)
        self.trunk = nn.Sequential(nn.Linear(self.sizes[0], width), *(_Block(width) for _ in range(depth)))
        self.stages = nn.ModuleList(_Stage([space.shares[j] for j in group], width) for group in groups)
        self.numbers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, max(ranks, 1)))
        self.noise = nn.Parameter(torch.full((ranks,), min(ranks / self.sizes[0], 0.8)))
        slots = [*range(ranks), *(s for group in groups for j in group for s in range(*space.first_slots[j : j + 2]))]
        self.register_buffer("order", torch.tensor(slots).argsort(), persistent=False)

    def forward(self, latents: Tensor) -> Tensor:
        shared, noise, luck = latents.split(self.sizes, 1)
        hidden, uniform, parts = self.trunk(shared), torch.special.ndtr(luck.float()), []
        for k, stage in enumerate(self.stages):
            hidden, picked = stage(hidden, uniform[:, k::_STAGES])
            parts.append(picked)
        with torch.autocast(latents.device.type, enabled=False):  # 16 bits would leave gaps between the ranks
            numbers = self.numbers(hidden.to(noise.dtype))[:, : self.sizes[1]] + self.noise * noise
        return torch.cat([numbers, *parts], 1).index_select(1, self.order)


class _ColumnWaves(nn.Module):
    """Appends waves of each column's own score, which let the critic see detail in it."""

    colouring: Tensor
    frequencies: Tensor

    def __init__(self, space: Table) -> None:
        super().__init__()
        self.register_buffer("colouring", torch.from_numpy(space.colouring).float())
        self.register_buffer("frequencies", torch.tensor(_FREQUENCIES))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            scores = x[:, : len(self.colouring)] @ self.colouring
            phases = (scores[:, None] * self.frequencies[:, None]).flatten(1)
        return torch.cat([x, 0.3 * phases.sin(), 0.3 * phases.cos()], 1)


def generator(latents: int, space: Table, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), Generator(latents, space, width))


def critic(space: Table, width: int) -> nn.Module:
    inputs = space.size + 2 * len(_FREQUENCIES) * len(space.ranked)
    return nn.Sequential(_ColumnWaves(space), *mlp.hidden(inputs, width), nn.Linear(width, 1))
