"""Gradient accumulation and clipping, which Lightning leaves to a manually optimized module."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from lightning.pytorch.plugins import Precision
from torch import Tensor, nn


class GradientAccumulator:
    """Sums gradients over batches. If a batch takes several optimizer steps, each of them has a sum of its own."""

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        self.parameters = parameters
        self._partial_sums: deque[tuple[int, Tensor, list[Tensor | None]]] = deque()
        """The index of the last batch in each sum, its total loss and its gradients, in the order of the steps."""

    def accumulate_gradients(self, loss: Tensor, batch_index: int, batch_count: int) -> Tensor | None:
        """Call after the backward pass. On the last batch, return the mean loss and leave the sums in `grad`."""
        if batch_count == 1:
            return loss
        if self._partial_sums and self._partial_sums[0][0] < batch_index:
            _, previous_loss, previous_gradients = self._partial_sums.popleft()
            loss = loss + previous_loss
            for parameter, previous in zip(self.parameters, previous_gradients, strict=True):
                if previous is not None:
                    parameter.grad = previous if parameter.grad is None else previous.add_(parameter.grad)
        if batch_index + 1 == batch_count:
            return loss / batch_count
        self._partial_sums.append((batch_index, loss, [parameter.grad for parameter in self.parameters]))
        for parameter in self.parameters:
            parameter.grad = None
        return None


@dataclass(frozen=True)
class GradientClipper:
    """Limits one network's gradients to `limit`, by their total "norm" or by "value". A limit of 0 disables it."""

    limit: float
    algorithm: str

    def clip_gradients(self, parameters: Sequence[nn.Parameter], precision: Precision) -> None:
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None] if self.limit else []
        if not gradients:
            return
        # Under fp16 the gradients are still scaled, and the scaler must see any infinite ones.
        scale = gradients[0].new_ones(())
        if scaler := getattr(precision, "scaler", None):
            scale = scaler.scale(scale)
        if self.algorithm == "norm":
            nn.utils.clip_grads_with_norm_(parameters, self.limit, nn.utils.get_total_norm(gradients) / scale)
            return
        for gradient in gradients:
            clipped = gradient.clamp(-self.limit * scale, self.limit * scale)
            gradient.copy_(torch.where(gradient.isfinite(), clipped, gradient))
