"""Weight scaling: turn a critic D into D / s by changing its weights."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from lightning_wgants.errors import InputError
from lightning_wgants.networks.compiled import uncompiled
from lightning_wgants.networks.conditional import Projection
from lightning_wgants.networks.modes import evaluating

LINEAR = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_HOMOGENEOUS = (nn.ReLU, nn.LeakyReLU, nn.Flatten, nn.Identity, nn.Dropout, nn.AvgPool2d, nn.MaxPool2d)


class WeightScaler:
    """Spreads the division over all L layers of a ReLU-type chain, or else gives it to the output layer.

    Every weight is multiplied by s^(−1/L), and the bias of layer l by s^(−l/L). `example` is a batch
    on which the output layer of any other critic is found and checked. Frozen layers stay as they are,
    so only those after the last of them count.
    """

    def __init__(self, critic: nn.Module, example: Tensor) -> None:
        critic = uncompiled(critic)
        links = list(chain(critic))
        links = links[max((k + 1 for k, layer in enumerate(links) if _is_frozen(layer)), default=0) :]
        self.layers: list[Any] = [layer for layer in links if _is_plain_linear(layer)]
        is_chain = all(layer in self.layers or type(layer) in _HOMOGENEOUS for layer in links)
        if not (self.layers and is_chain) or len({id(layer.weight) for layer in self.layers}) < len(self.layers):
            self.layers = [_output_layer(critic, example)]

    @torch.no_grad()
    def divide(self, s: Tensor | float) -> None:
        step = s ** (-1 / len(self.layers))
        for depth, layer in enumerate(self.layers, 1):
            layer.weight.mul_(step)
            if layer.bias is not None:
                layer.bias.mul_(step**depth)


def chain(module: nn.Module) -> Iterator[nn.Module]:
    """The layers of nested `Sequential`s, in order. Any other module counts as one layer."""
    if isinstance(module, nn.Sequential) and type(module).forward is nn.Sequential.forward:
        for child in module:
            yield from chain(child)
    else:
        yield module


def _is_plain_linear(layer: nn.Module) -> bool:
    return type(layer) in (*LINEAR, Projection) and isinstance(layer.weight, nn.Parameter) and not _is_frozen(layer)


def _is_frozen(layer: nn.Module) -> bool:
    return not all(weight.requires_grad for weight in layer.parameters())


def _output_layer(critic: nn.Module, example: Tensor) -> nn.Module:
    called: list[nn.Module] = []
    with evaluating(critic):
        layers = [layer for layer in critic.modules() if isinstance(layer, LINEAR)]
        hooks = [layer.register_forward_hook(lambda layer, *_: called.append(layer)) for layer in layers]
        plain = critic(example)
        for hook in hooks:
            hook.remove()
        if called and _is_plain_linear(called[-1]) and called.count(called[-1]) == 1:
            with called[-1].register_forward_hook(lambda layer, inputs, output: 1024 * output):
                if torch.allclose(critic(example), 1024 * plain, rtol=1e-4, atol=0):
                    return called[-1]
    raise InputError(
        "Weight scaling needs a critic whose output comes straight from a plain linear or convolutional "
        "layer that is not frozen. Change the critic, or set weight_scaling to false."
    )
