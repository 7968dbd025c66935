"""One network's optimizer step, under any precision and strategy."""

from contextlib import nullcontext

import torch
from lightning import LightningModule
from lightning.pytorch.core.optimizer import LightningOptimizer
from lightning.pytorch.strategies import ParallelStrategy
from torch import Tensor, nn

from lightning_wgants.engine.gradients import GradientAccumulator, GradientClipper
from lightning_wgants.engine.user_optimizers import find_optimizers
from lightning_wgants.networks.whitening import Whitening
from lightning_wgants.ranks import Ranks

CRITIC = 0
GENERATOR = 1
NETWORK_NAMES = ("critic", "generator")


class OptimizerStepper:
    """Steps the optimizers of the network `name`. Only the generator's steps count towards `global_step`."""

    def __init__(self, module: LightningModule, name: str, ranks: Ranks, clipper: GradientClipper) -> None:
        self.module = module
        self.name = name
        self.network = module.get_submodule(name)
        self.ranks = ranks
        self.clipper = clipper
        self.optimizers, self.parameters = find_optimizers(module, name)
        self.accumulator = GradientAccumulator(self.parameters)
        self._extra_tensors: dict[str, Tensor] = {}

    def reduce_with_gradients(self, key: str, tensor: Tensor) -> None:
        """Average `tensor` over the ranks, in place, in the collective of the next step."""
        self._extra_tensors[key] = tensor

    def step(self, loss: Tensor, batch_index: int, batch_count: int) -> Tensor | None:
        """Backpropagate the loss of one of `batch_count` accumulated batches.

        After the last one, step and return the mean loss over those batches and the ranks.
        """
        strategy = self.module.trainer.strategy
        with torch.autocast(loss.device.type, enabled=False):
            # DDP's own reduction would wait for the other network's gradients.
            with strategy.block_backward_sync() if isinstance(strategy, ParallelStrategy) else nullcontext():
                self.module.manual_backward(loss / batch_count if batch_count > 1 else loss, inputs=self.parameters)
            mean_loss = self.accumulator.accumulate_gradients(loss.detach(), batch_index, batch_count)
            if mean_loss is None:
                return None
            if self.ranks.count > 1:
                mean_loss = mean_loss.clone()
                gradients = (parameter.grad for parameter in self.parameters if parameter.grad is not None)
                buffers = _get_float_buffers(self.network)
                self.ranks.average([mean_loss, *buffers, *self._extra_tensors.values(), *gradients])
            self._extra_tensors.clear()
            self.clipper.clip_gradients(self.parameters, strategy.precision_plugin)
            for index, optimizer in enumerate(self.optimizers):
                self._step_optimizer(optimizer, is_counted=self.name == "generator" and index == 0)
        for parameter in self.parameters:
            parameter.grad = None
        return mean_loss

    def _step_optimizer(self, optimizer: LightningOptimizer, is_counted: bool) -> None:
        if is_counted:
            optimizer.step()
        else:  # through the precision plugin, which unscales fp16 gradients
            self.module.trainer.strategy.optimizer_step(optimizer.optimizer, lambda: None)


def _get_float_buffers(network: nn.Module) -> list[Tensor]:
    """Return the buffers that drift apart between ranks. Whitening already uses the global batch."""
    layers = (layer for layer in network.modules() if not isinstance(layer, Whitening))
    return [buffer for layer in layers for buffer in layer.buffers(recurse=False) if buffer.is_floating_point()]
