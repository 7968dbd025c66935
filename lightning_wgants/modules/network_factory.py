"""Build the networks for a config and a space, and check those that the user supplies."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature

import torch
from torch import Tensor, nn

from lightning_wgants.errors import InputError
from lightning_wgants.modules.config import Config
from lightning_wgants.networks import Design, Sampler
from lightning_wgants.networks.clouds import CloudCritic
from lightning_wgants.networks.conditional import call
from lightning_wgants.networks.design import initialise_normal
from lightning_wgants.networks.modes import evaluating
from lightning_wgants.networks.sampler import mix
from lightning_wgants.spaces import Shape, Space

_MIN_BACKBONE_SIDE = 16
_HEAD_SEED_KEY = -2


@dataclass(frozen=True)
class NetworkFactory:
    """`user_networks` names the roles, "generator" or "critic", that need no built-in network."""

    config: Config
    space: Space
    user_networks: frozenset[str]

    def __post_init__(self) -> None:
        if self.design.backbone and not self.space.is_picture(_MIN_BACKBONE_SIDE):
            raise InputError(
                f"A backbone needs images of at least {_MIN_BACKBONE_SIDE} pixels a side, not {self.space.shape}."
            )

    @property
    def design(self) -> Design:
        return Design.from_options(self.config)

    def builds_same_networks(self, other: "NetworkFactory") -> bool:
        return self.design == other.design and self.space.network_signature == other.space.network_signature

    def build_networks(self) -> dict[str, nn.Module]:
        """Return the built-in networks by role. A feature critic has no heads until `build_heads`."""
        builders = {"generator": self.design.generator, "critic": self.design.critic}
        roles = [role for role in builders if role not in self.user_networks]
        return {role: self._initialize_weights(builders[role](self.space)) for role in roles}

    def build_sampler(self, generator: nn.Module) -> Sampler:
        is_built_in = "generator" not in self.user_networks
        latent_shape = self.design.latents(self.space) if is_built_in else self.design.latent_shape
        return Sampler(generator, latent_shape, self.space)

    def build_heads(self, critic: nn.Module, state: Mapping[str, Tensor] | None = None) -> None:
        """Give a feature critic its heads, sized for a stored `state` or else for its backbones, which that loads."""
        if isinstance(critic, CloudCritic):
            with torch.random.fork_rng(devices=[]):  # the same on any number of ranks, whose launch resets the seed
                torch.default_generator.manual_seed(mix(torch.initial_seed(), _HEAD_SEED_KEY))
                is_new = not critic.heads
                critic.fill(state)
                if is_new:
                    self._initialize_weights(critic)

    def _initialize_weights(self, network: nn.Module) -> nn.Module:
        if self.config.init_std:
            initialise_normal(network, self.config.init_std)
        return network


def check_user_network(role: str, network: object, config: Config) -> None:
    if not isinstance(network, nn.Module):
        raise InputError(f"{role} must be a torch.nn.Module, not a {type(network).__name__}.")
    if role == "critic" and config.backbone != "none":
        raise InputError(
            f"critic cannot be combined with backbone={config.backbone!r}. Omit critic, or set backbone='none'."
        )
    try:
        if config.conditional:
            signature(network.forward).bind(None, None)
    except TypeError as error:
        first_argument = "latents" if role == "generator" else "samples"
        raise InputError(
            f"A conditional model calls your {role} as {role}({first_argument}, labels), which it does not take."
        ) from error


def infer_sample_shape(generator: nn.Module, config: Config, declared_shape: Shape | None) -> Shape:
    """Return the shape of a user's generator's samples."""
    latents = next(generator.parameters()).new_zeros(2, *config.latent_shape)
    labels = latents.new_zeros(2).long() if config.conditional else None
    try:
        with evaluating(generator):
            shape = tuple(call(generator, latents, labels).shape[1:])
    except RuntimeError as error:
        raise InputError(f"The generator fails on latent_shape={tuple(config.latent_shape)}: {error}") from error
    if declared_shape is not None and tuple(declared_shape) != shape:
        raise InputError(f"sample_shape is {tuple(declared_shape)}, but the generator's samples have shape {shape}.")
    return shape
