"""Start a run's networks from another run's weights."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import torch
from torch import Tensor, nn

from lightning_wgants import checkpoints
from lightning_wgants.networks import Sampler
from lightning_wgants.networks.clouds import CloudCritic
from lightning_wgants.networks.conditional import Projection
from lightning_wgants.networks.pyramid import Project, pyramid
from lightning_wgants.spaces import Shape
from lightning_wgants.spaces.classes import Classes

_SHIFTS = "classes.weight"


def start_from(checkpoint: Mapping[str, Any], generator: nn.Module, critic: nn.Module, sampler: Sampler) -> None:
    """Both generators take the checkpoint's averaged weights. Images of another size share the layers that fit."""
    state, space = checkpoint["state_dict"], checkpoints.space_in(checkpoint["state_dict"])
    is_resized = space.is_picture(1) and space.shape != sampler.space.shape and space.shape[0] == sampler.space.shape[0]
    subject = f"The weights of init_from, for samples of {space.shape} and {checkpoints.design_in(checkpoint)},"
    with checkpoints.explain_state_mismatch(subject):
        for network, name in ((generator, "sampler.network"), (sampler.network, "sampler.network"), (critic, "critic")):
            stored = _reclassed(checkpoints.section(state, name), network, space.classes, sampler.space.classes)
            network.load_state_dict(
                _fitted(_regridded(stored, network, space.shape), network) if is_resized else stored
            )
    if isinstance(critic, CloudCritic):
        critic.start_observing()


def _reclassed(stored: Mapping[str, Tensor], network: nn.Module, old: Classes, new: Classes) -> Mapping[str, Tensor]:
    """Classes that the checkpoint knew keep what it learnt of them, and the others keep the network's own start."""
    if old == new:
        return stored
    state, result = network.state_dict(), dict(stored)
    known = {name: k for k, name in enumerate(old)}
    pairs = [(k, known[name]) for k, name in enumerate(new) if name in known]
    if _SHIFTS in state:
        result[_SHIFTS] = _with_rows(state[_SHIFTS], stored.get(_SHIFTS, state[_SHIFTS]), pairs)
    else:
        result.pop(_SHIFTS, None)
    scoring = tuple(f"{name}." for name, layer in network.named_modules() if _scores(layer))
    for key in (key for key in state if key.startswith(scoring) and key in stored):
        if (len(state[key]), len(stored[key])) == (1 + len(new), 1 + len(old)):
            rows = [(0, 0), *((a + 1, b + 1) for a, b in pairs)]
            result[key] = _with_rows(state[key], stored[key], rows)
    return result


def _scores(layer: nn.Module) -> bool:
    return isinstance(layer, Projection) or (isinstance(layer, nn.Linear) and layer.out_features == 1)


def _with_rows(ours: Tensor, theirs: Tensor, pairs: list[tuple[int, int]]) -> Tensor:
    ours = ours.clone()
    for new, old in pairs if ours.shape[1:] == theirs.shape[1:] else ():
        ours[new] = theirs[old]
    return ours


def _regridded(stored: Mapping[str, Tensor], network: nn.Module, shape: Shape) -> Mapping[str, Tensor]:
    """Stretch the generator's first layer, which was made for samples of `shape`, to the network's coarsest grid."""
    (_, height, width), result = pyramid(shape, 1)[-1], dict(stored)
    for prefix, layer in network.named_modules():
        for key in (f"{prefix}.{name}" for name in ("weight", "bias") if isinstance(layer, Project)):
            level: Any = layer.level
            if key in stored and len(stored[key]) == height * width * level.channels:
                rows, columns = (
                    torch.arange(new) * old // new for new, old in zip(level[1:], (height, width), strict=True)
                )
                result[key] = stored[key].unflatten(0, (height, width, -1))[rows][:, columns].flatten(0, 2)
    return result


def _fitted(stored: Mapping[str, Tensor], network: nn.Module) -> Mapping[str, Tensor]:
    """The network's own state, with the stored tensors wherever a run of layers has the same kinds and shapes."""
    state = network.state_dict()
    old, new = ([(name.rpartition(".")[2], value.shape) for name, value in x.items()] for x in (stored, state))
    values, names, taken = list(stored.values()), list(state), 0
    for start, place, length in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        state.update(zip(names[place : place + length], values[start : start + length], strict=True))
        taken += sum(value.ndim > 1 for value in values[start : start + length])
    return state if taken else stored
