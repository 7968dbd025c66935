"""Muon (Jordan et al., 2024): orthogonalised steps for hidden weight matrices, and Adam for the rest."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_SMALLEST_SIDE = 16  # thinner weights are input and output layers


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by Newton–Schulz iterations X ← p(XXᵀ) X.

    All the factors are polynomials in the first Gram matrix, so the long side is only touched twice.
    """
    x = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
    x = x / x.norm().clamp(min=1e-20)
    a, b, c = _QUINTIC
    gram, product = x @ x.T, None
    for remaining in reversed(range(_ITERATIONS)):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return x.T @ product.T if matrix.shape[0] > matrix.shape[1] else product @ x


class Muon(torch.optim.Optimizer):
    """Both kinds of step have a root mean square near `lr`, so one rate serves all weights.

    Their size ignores the gradient's, so without `weight_decay` the matrices grow for as long as a run lasts.
    torch's own Muon takes neither convolutions nor biases, and always works in bfloat16.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, betas: tuple[float, float], weight_decay: float = 0.0
    ) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            others = []
            with torch.no_grad(), torch.autocast(group["params"][0].device.type, enabled=False):
                for weight in group["params"]:
                    if weight.grad is None:
                        continue
                    if weight.ndim > 1 and min(weight.shape[:2]) >= _SMALLEST_SIDE:
                        if group["weight_decay"]:
                            weight.mul_(1 - group["lr"] * group["weight_decay"])
                        self._orthogonal_step(weight, group["lr"], group["betas"][0])
                    else:
                        others.append(weight)
                self._adam_step(others, group["lr"], *group["betas"])
        return loss

    def _orthogonal_step(self, weight: Tensor, rate: float, momentum: float) -> None:
        direction: Any = weight.grad
        if momentum:
            direction = self.state[weight].setdefault("exp_avg", direction.clone()).lerp_(direction, 1 - momentum)
        if weight.ndim == 4:  # free for channels-last weights, and the order of columns does not matter
            weight, direction = weight.permute(0, 2, 3, 1), direction.permute(0, 2, 3, 1)
        update = orthogonalise(direction.flatten(1).to(torch.promote_types(weight.dtype, torch.float32)))
        weight.sub_(update.view(weight.shape), alpha=rate * max(update.shape) ** 0.5)

    def _adam_step(self, weights: list[Tensor], rate: float, beta1: float, beta2: float) -> None:
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                state.update(step=torch.zeros((), dtype=torch.float32), **zeros)
            if not weight.is_cpu:  # loading leaves the count on the CPU
                state["step"] = state["step"].to(weight.device)
        means, squares, steps = ([state[name] for state in states] for name in ("exp_avg", "exp_avg_sq", "step"))
        gradients: Any = [weight.grad for weight in weights]
        options: Any = {"fused": True, "amsgrad": False, "weight_decay": 0, "eps": 1e-8, "maximize": False}
        adam(weights, gradients, means, squares, [], steps, lr=rate, beta1=beta1, beta2=beta2, **options)
