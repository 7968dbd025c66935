"""Bring a checkpoint of any released format up to today's."""

from typing import Any

import torch

from lightning_wgants.checkpoints.record import FORMAT, KEY, PROGRESS, RUN_KEY, SPACE, space_in
from lightning_wgants.errors import InputError
from lightning_wgants.packing import to_tensor
from lightning_wgants.spaces import Images, Rows, Signals, Space, space_state

BY_POSITION = "by_position"
"""In place of a split's record, it marks a run that was split by names and row numbers."""

# The state of a loss, with an option that tells its method from a user's.
_LOSS_STATE = {
    "adapted_penalty": ("penalty_target", "objective.penalty.adapted"),
    "multiplier": ("rho", "objective.multiplier"),
}


def upgrade(checkpoint: Any, name: str) -> None:
    """In place. Anything else than a checkpoint of ours, or one that is too new, is refused."""
    record = checkpoint.get(KEY) if isinstance(checkpoint, dict) else None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise InputError(f"{name} is not a lightning-wgants checkpoint.")
    if record["format"] > FORMAT:
        raise InputError(
            f"{name} has format {record['format']}, newer than this version's {FORMAT}. Upgrade lightning-wgants."
        )
    if record["format"] == 1:
        _from_format_1(checkpoint)
    if record["format"] == 2:
        _from_format_2(checkpoint)


def _from_format_2(checkpoint: dict[str, Any]) -> None:
    """It left the networks' options unresolved. These are the defaults that it built them with."""
    record = checkpoint[KEY]
    options = checkpoint["hyper_parameters"]
    space = space_in(checkpoint["state_dict"])
    backbone = record.pop("backbone")
    architecture = options["architecture"]
    if architecture == "auto" and len(record["own_networks"]) == 2:
        architecture = "mlp"
    elif architecture == "auto":
        architecture = "modulated" if backbone else space.architectures[0]
    has_modulated_generator = architecture == "modulated" and "generator" not in record["own_networks"]
    resolved = {
        "architecture": architecture,
        "width": options["width"] or {"dcgan": 16, "resnet": 16, "modulated": 48}.get(architecture, 128),
        "latent_shape": options["latent_shape"] or ((32,) if has_modulated_generator else (64,)),
        "backbone": backbone or "none",
    }
    options |= resolved
    if RUN_KEY in checkpoint:
        arguments = checkpoint[RUN_KEY]["config"]["model"].get("init_args", {})
        arguments |= {name: resolved[name] for name in resolved if arguments.get(name, "") in (None, "auto")}
    record["format"] = 3


def _from_format_1(checkpoint: dict[str, Any]) -> None:
    """It kept a shape and units in place of a space, the loss's state on the module, and nothing of the split."""
    state = checkpoint["state_dict"] = {
        key.replace("_orig_mod.", ""): value for key, value in checkpoint["state_dict"].items()
    }
    for old, (option, new) in _LOSS_STATE.items():
        if old in state and option in checkpoint["hyper_parameters"]:
            state[new] = state.pop(old)

    data = next((x for x in checkpoint.values() if isinstance(x, dict) and {"position", "columns"} <= set(x)), None)
    columns, bits = data.pop("columns") if data else None, state.pop("sampler.unit_bits", None)
    units = None if bits is None else bits.cpu().view(torch.float64).tolist()
    state[SPACE] = space_state(_space(tuple(state.pop("sampler.shape").tolist()), units, columns))
    progress = {name: checkpoint[KEY].pop(name) for name in ("seed", "critic_updates", "pending_updates")}
    moments = units and {"mean": units[0], "scale": units[1]}
    progress |= {"blending": {}, "batch_size": 0, "timed_out": None}
    state[PROGRESS] = to_tensor({**progress, "data": None if data is None else {BY_POSITION: moments}})
    checkpoint[KEY] |= {"format": 2, "backbone": None}
    if RUN_KEY in checkpoint:
        checkpoint[RUN_KEY]["id"] = None
        if "architecture" in (options := checkpoint[RUN_KEY]["config"]["model"].get("init_args", {})):
            options["backbone"] = "none"

    best = checkpoint.get("callbacks", {}).get("BestCheckpoint")
    if best is not None:
        best["data"] = None
        if "timm/" in str(best["measure"]) or "dinov2" in str(best["measure"]):  # it resized images differently
            best["best"] = torch.inf


def _space(shape: tuple[int, ...], units: list[list[float]] | None, columns: list[str] | None) -> Space:
    if units is None:
        return Images(shape) if len(shape) == 3 else (Rows if len(shape) == 1 else Signals)(shape, constants=())
    shift, scale = units  # a scale of zero marked a constant
    constants = tuple((k, shift[k]) for k in range(len(scale)) if not scale[k])
    return Rows(shape, tuple(shift), tuple(s or 1.0 for s in scale), constants, tuple(columns or ()) or None)
