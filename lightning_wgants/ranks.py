"""Collectives over the ranks of a run. Tensors stay on their device, as NCCL requires."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
import torch.distributed as distributed
from torch import Tensor


@dataclass(frozen=True)
class Ranks:
    """This process among `count`. The default is a process on its own, for which nothing is sent."""

    index: int = 0
    count: int = 1

    def gather(self, x: Tensor) -> Tensor:
        """Every rank's `x`, all of one shape, joined along axis 0 in rank order. It has no gradient."""
        if self.count == 1:
            return x.detach()
        parts = x.new_empty(self.count, *x.shape)
        local = x.new_empty(x.numel()).copy_(x.detach().flatten())
        # Sent as bytes, because gloo and NCCL reject int16, uint16 and several other dtypes.
        receive_buffers = parts.view(self.count, x.numel()).view(torch.uint8)
        distributed.all_gather(list(receive_buffers), local.view(torch.uint8))
        return parts.flatten(0, 1)

    def gather_all(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """`gather` for each of some tensors, in one message. Integers must be exact in float32."""
        if self.count == 1:
            return [x.detach() for x in tensors]
        dtype = reduce(torch.promote_types, (x.dtype for x in tensors), torch.float32)
        rows = self.gather(torch.cat([x.flatten().to(dtype) for x in tensors])[None])
        parts = rows.split([x.numel() for x in tensors], dim=1)
        return [part.reshape(-1, *x.shape[1:]).to(x.dtype) for part, x in zip(parts, tensors, strict=True)]

    def mine[Batch: (Tensor, np.ndarray)](self, x: Batch) -> Batch:
        """This rank's part of a global batch."""
        size = len(x) // self.count
        return x[self.index * size : (self.index + 1) * size]

    def mean(self, x: Tensor) -> Tensor:
        """The mean over ranks, with this rank's gradient. Averaging the gradients then makes it exact."""
        return x if self.count == 1 else self.gather(x[None]).mean(0) + (x - x.detach())

    @torch.no_grad()
    def average(self, tensors: Sequence[Tensor]) -> None:
        """Average the tensors in place, in one message."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            parts = (flat / self.count).split([tensor.numel() for tensor in tensors])
            torch._foreach_copy_(list(tensors), [part.view(x.shape) for part, x in zip(parts, tensors, strict=True)])
