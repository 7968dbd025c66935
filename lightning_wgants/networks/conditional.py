"""What makes a built-in network conditional. It then takes (input, labels), as a user's own does."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from lightning_wgants.errors import InputError


class Shift(nn.Embedding):
    """Moves each latent by a learned vector of its class.

    The vectors start small. Classes that start far apart each collapse to one picture.
    """

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, 0, 0.1)

    def forward(self, input: Tensor, labels: Any = None) -> Tensor:
        return input.flatten(1) + super().forward(labels)


class Projection(nn.Linear):
    """A critic's last layer: one score for all classes, plus one for the sample's own (Miyato and Koyama, 2018)."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, 1 + classes)
        with torch.no_grad():
            self.weight[1:], self.bias[1:] = 0, 0

    def forward(self, input: Tensor, labels: Any = None) -> Tensor:
        weight, rows = self.weight, labels + 1
        scores = (input * (weight[0] + weight.index_select(0, rows))).sum(1)
        return (scores + self.bias[0] + self.bias.index_select(0, rows))[:, None]


class Conditional(nn.Sequential):
    def forward(self, input: Tensor, labels: Tensor | None = None) -> Tensor:
        for layer in self:
            input = layer(input, labels) if isinstance(layer, Shift | Projection) else layer(input)
        return input


def with_shift(generator: nn.Sequential, classes: int, latents: int) -> Conditional:
    """The other layers keep their names, so that an unconditional run's weights still fit."""
    return Conditional(OrderedDict([("classes", Shift(classes, latents)), *generator.named_children()]))


def with_projection(critic: nn.Sequential, classes: int) -> Conditional:
    *layers, last = critic
    assert isinstance(last, nn.Linear)
    return Conditional(*layers, Projection(last.in_features, classes))


def call(network: nn.Module, input: Tensor, labels: Tensor | None) -> Tensor:
    return network(input) if labels is None else network(input, labels)


class LabelBoundCritic(nn.Module):
    """A conditional critic as a function of samples alone: one or more batches, each with the same `labels`."""

    def __init__(self, critic: nn.Module, labels: Tensor | None) -> None:
        super().__init__()
        self.critic = critic
        self.labels = labels

    def forward(self, samples: Tensor) -> Tensor:
        if self.labels is None or len(samples) % len(self.labels):
            raise InputError("A conditional critic needs labels for these samples. Call critic(samples, labels).")
        return self.critic(samples, self.labels.repeat(len(samples) // len(self.labels)))
