"""Rebuild a checkpoint's networks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lightning_wgants.checkpoints.file import read
from lightning_wgants.checkpoints.record import KEY, RUN_KEY, section, space_in
from lightning_wgants.checkpoints.trust import require_trusted_config
from lightning_wgants.errors import InputError
from lightning_wgants.networks import Design, Sampler


def own_network(checkpoint: Mapping[str, Any], role: str, trust: Sequence[str]) -> nn.Module | None:
    """Build the "generator" or "critic" that the user supplied for training. None if it was built in."""
    name = checkpoint[KEY]["own_networks"].get(role)
    if name is None:
        return None
    if RUN_KEY not in checkpoint:
        raise InputError(
            f"This checkpoint's {role} is a {name} that was made in Python, so load it there: load(path, {role}=...)."
        )
    from jsonargparse import ArgumentError, ArgumentParser

    spec = checkpoint[RUN_KEY]["config"]["model"]["init_args"][role]
    require_trusted_config(spec, trust)
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--network", type=nn.Module)
    try:
        return parser.instantiate_classes(parser.parse_object({"network": spec})).network
    except ArgumentError as error:
        raise InputError(f"Cannot build the {role} {name}. Is its module on PYTHONPATH?") from error


def design_in(checkpoint: Mapping[str, Any]) -> Design:
    return Design.from_options(checkpoint["hyper_parameters"])


def load_sampler(path: str | Path, trust: Sequence[str] = ()) -> Sampler:
    """The averaged generator alone, which loads without Lightning, the data or a GPU."""
    return build_sampler(read(path), trust)


def build_sampler(checkpoint: Mapping[str, Any], trust: Sequence[str]) -> Sampler:
    design, space = design_in(checkpoint), space_in(checkpoint["state_dict"])
    with torch.random.fork_rng(devices=[]):
        own = own_network(checkpoint, "generator", trust)
        latents = design.latents(space) if own is None else design.latent_shape
        sampler = Sampler(design.generator(space) if own is None else own, latents, space)
    sampler.load_state_dict(section(checkpoint["state_dict"], "sampler"))
    return sampler
