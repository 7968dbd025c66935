"""Choose and build the built-in networks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import torch
from torch import nn

from lightning_wgants.errors import InputError, require_choice, require_count
from lightning_wgants.networks import columns, dcgan, mlp, modulated, resnet
from lightning_wgants.networks.clouds import CloudCritic
from lightning_wgants.networks.conditional import with_projection, with_shift
from lightning_wgants.spaces import Shape, Space

Architecture = Literal["auto", "mlp", "dcgan", "resnet", "modulated", "columns"]
NETWORK_OPTIONS = ("architecture", "width", "latent_shape", "backbone")
_FAMILIES = {"columns": columns, "mlp": mlp, "dcgan": dcgan, "resnet": resnet, "modulated": modulated}


@dataclass(frozen=True)
class Design:
    """The options that, with a space, fix the shapes of all weights."""

    architecture: Architecture
    width: int
    latent_shape: Shape
    backbone: str | None = None
    """That of a feature critic."""

    def __post_init__(self) -> None:
        require_choice("architecture", self.architecture, get_args(Architecture))
        require_count(width=self.width, latent_shape=min(self.latent_shape, default=0))

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "Design":
        """`options` must have their defaults resolved."""
        architecture, width, latent_shape, backbone = (options[name] for name in NETWORK_OPTIONS)
        if isinstance(latent_shape, int):
            raise InputError(f"latent_shape must be a tuple, as in ({latent_shape},).")
        return cls(architecture, width, tuple(latent_shape), None if backbone == "none" else backbone)

    def latents(self, space: Space) -> Shape:
        """The shape of the built-in generator's latents."""
        return (math.prod(self.latent_shape) + space.own_latents,) if space.own_latents else self.latent_shape

    def generator(self, space: Space) -> nn.Module:
        family, latents, classes = self._family(space), math.prod(self.latents(space)), len(space.classes)
        layers = family.generator(latents, space, int(self.width)).append(space.activation())
        return _channels_last(with_shift(layers, classes, latents) if classes else layers)

    def critic(self, space: Space) -> nn.Module:
        if self.backbone:
            return CloudCritic(self.backbone, space.shape[0], len(space.classes))
        family = self._family(space)
        layers = family.critic(space, int(self.width))
        return _channels_last(with_projection(layers, len(space.classes)) if space.classes else layers)

    def _family(self, space: Space) -> Any:
        name = self.architecture
        if name not in space.architectures:
            if "mlp" not in space.architectures:
                raise InputError(f"A typed table has networks of its own, so architecture must be auto, not {name}.")
            required = "a typed table" if name == "columns" else "images (C, H, W)"
            raise InputError(f"The {name} networks need {required}, but samples have shape {space.shape}.")
        return _FAMILIES[name]


def _channels_last(network: nn.Module) -> nn.Module:
    return network.to(memory_format=torch.channels_last)


def initialise_normal(network: nn.Module, deviation: float) -> None:
    """N(0, deviation²) weights and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0, deviation / resnet.gain(layer))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
