"""Step one of the two-step methods: the exact transport programme on a batch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_wgants.losses.base import Context
from lightning_wgants.ot import Cost, Solution, cost_matrix, solve
from lightning_wgants.ot.blocks import solve_blocks
from lightning_wgants.ot.costs import call_cost_function
from lightning_wgants.ranks import Ranks

Scope = Literal["global", "per_rank"]
SCOPES = get_args(Scope)


@dataclass(frozen=True)
class Transport:
    """The solution for m real and n generated samples on this rank, under the cost `scale` · `cost`."""

    potentials: Tensor
    """(m + n,): those of the real samples, then of the generated ones, centred over the whole problem."""
    cost: Cost
    scale: float
    real: Tensor
    fake: Tensor
    """The whole problem's samples."""
    costs: Tensor
    """Their scaled costs, real by generated."""
    solution: Solution
    ranks: Ranks
    labels: np.ndarray | None = None
    """The whole problem's. A real sample is only matched with a generated one of its class."""
    scores: Tensor | None = None
    """(ranks, m + n): the critic's, if they were sent along with the samples."""

    def get_matched_real(self) -> Tensor:
        """Return, for each of this rank's generated samples, the real one that takes most of its mass."""
        order, partners = self.solution.mass.argsort(), np.empty(self.costs.shape[1], int)
        partners[self.solution.columns[order]] = self.solution.rows[order]
        return self.real[torch.from_numpy(self.ranks.mine(partners)).to(self.real.device, non_blocking=True)]

    def moves(self) -> Tensor:
        """(n, features): from each generated sample to its matched real one."""
        return (self.get_matched_real() - self.ranks.mine(self.fake)).flatten(1)

    def slopes(self) -> Tensor:
        """The direction in which each generated sample's cost to that partner falls fastest."""
        if callable(self.cost):
            with torch.enable_grad(), torch.autocast(self.fake.device.type, enabled=False):
                fake = self.ranks.mine(self.fake).clone().requires_grad_()
                matched_costs = call_cost_function(self.cost, self.get_matched_real(), fake).diagonal()
                if matched_costs.requires_grad:
                    return -self.scale * torch.autograd.grad(matched_costs.sum(), fake)[0].nan_to_num().flatten(1)
        moves = self.moves()
        return self.scale * (moves.sign() if self.cost == "l1" else normalize(moves))

    def steepest(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        """max (D(y_i) − D(x_j)) / c_ij, over the pairs of one class with c_ij > 0."""
        real_scores, fake_scores = self.ranks.gather_all([real_scores, fake_scores])
        counts = self.costs > 0
        if self.labels is not None:
            counts &= torch.from_numpy(self.labels[:, None] == self.labels).to(counts, non_blocking=True)
        return torch.where(counts, (real_scores[:, None] - fake_scores) / self.costs, 0).max()


def transports(
    problems: Iterable[tuple[Tensor, Tensor, Tensor | None]],
    cost: Cost,
    scale: Callable[[Tensor], float],
    scope: Scope,
    context: Context,
    scores: Sequence[Tensor] = (),
) -> list[Transport]:
    """For each (y, x, labels), maximise mean_i T_i − mean_j T_j subject to T_i − T_j ≤ scale · cost(y_i, x_j).

    Every rank solves the same gathered problems, so they agree on potentials that are not unique.
    All the problems, with any `scores`, share one message, one trip to the host and one call of the solver.
    """
    ranks = context.ranks if scope == "global" else Ranks()
    # A NaN must reach the loss, where every rank stops together, and not raise here on one of them.
    own = [(*(x.detach().nan_to_num(0, 0, 0) for x in pair), labels) for *pair, labels in problems]
    count, parts = len(own), [x for side in zip(*own, strict=True) for x in side if x is not None]
    with context.timed("cost"), torch.autocast(parts[0].device.type, enabled=False):
        whole = ranks.gather_all([*parts, *(x[None] for x in scores)])
        reals, fakes, labels = whole[:count], whole[count : 2 * count], whole[2 * count : len(parts)]
        costs = [cost_matrix(y, x, cost).mul_(scale(y)).nan_to_num_() for y, x in zip(reals, fakes, strict=True)]
    with context.timed("solve"):
        arrays = _on_host([*costs, *labels])
        classes: list[Any] = [*arrays[count:]] or [None] * count
        solutions = _solved(arrays[:count], classes)
        centred = [_centred(solution, ranks) for solution in solutions]
        targets = torch.from_numpy(np.concatenate(centred)).to(costs[0], non_blocking=True)
    sent: list[Any] = whole[len(parts) :] or [None] * count
    return [
        Transport(part, cost, scale(reals[k]), reals[k], fakes[k], costs[k], solutions[k], ranks, classes[k], sent[k])
        for k, part in enumerate(targets.split(list(map(len, centred))))
    ]


def _on_host(tensors: list[Tensor]) -> list[np.ndarray]:
    """With one wait for their device."""
    if tensors[0].is_cpu:
        return [x.numpy() for x in tensors]
    parts = torch.cat([x.flatten() for x in tensors]).cpu().split([x.numel() for x in tensors])
    return [part.view(x.shape).numpy() for part, x in zip(parts, tensors, strict=True)]


def _centred(solution: Solution, ranks: Ranks) -> np.ndarray:
    sides = solution.row_potential, solution.column_potential
    return np.concatenate([ranks.mine(side) for side in sides]) - np.concatenate(sides).mean()


def _solved(costs: list[np.ndarray], labels: list[np.ndarray | None]) -> list[Solution]:
    return solve_blocks(costs, labels) if all(len(c) == c.shape[1] for c in costs) else list(map(solve, costs))


def unbiased_steps(plan: Transport, context: Context) -> Tensor:
    """Each generated sample's step towards its real partner, less that towards another generated one.

    Even a perfect generator's samples are pulled inwards by a finite batch. The second plan, which matches them
    with each other, feels that pull alone.
    """
    with context.timed("cost"), torch.autocast(plan.fake.device.type, enabled=False):
        costs = cost_matrix(plan.fake, plan.fake, plan.cost)
    with context.timed("solve"):
        # A cycle costs the same in both directions. Without this tilt, rounding would choose between them.
        (barred,) = _on_host([costs.add_(costs.triu(), alpha=1e-4).nan_to_num_()])
        np.fill_diagonal(barred, min(2 * barred.max(), np.finfo(barred.dtype).max))
        among_themselves = replace(plan, real=plan.fake, costs=costs, solution=_solved([barred], [plan.labels])[0])
    return plan.slopes() - among_themselves.slopes()
