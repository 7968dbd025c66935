"""A trained run, with what `evaluate` needs to know of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning_wgants import checkpoints
from lightning_wgants.modules import GAN
from lightning_wgants.networks import Sampler
from lightning_wgants.networks.modes import best_device
from lightning_wgants.ot import COSTS, Cost
from lightning_wgants.packing import from_tensor
from lightning_wgants.tasks.score_table import Entry

_SHAPING = ("max_steps", "max_epochs", "max_time", "precision")
_IDLE = ("path", "num_workers")


@dataclass(frozen=True)
class Contender:
    sampler: Sampler
    split: dict[str, Any] | None
    cost: Cost
    step: int | None
    data: dict[str, Any] | None
    """The configuration of its DataModule, if it was trained from the command line."""
    entry: Entry


def contender(source: str | Path | GAN, number: int, trust: Sequence[str]) -> Contender:
    if isinstance(source, GAN):
        progress = from_tensor(source.get_extra_state())
        options = _options(checkpoints.class_path(source), source.hparams, source.user_classes, progress, {})
        entry = Entry(f"module {number}", progress["seed"], options | _length(progress))
        cost = _get_named_cost(source.cost)
        return Contender(source.get_sampler(), source.split_record, cost, source.global_step or None, None, entry)
    content = checkpoints.read(source)
    progress, record = from_tensor(content["state_dict"][checkpoints.PROGRESS]), content[checkpoints.KEY]
    config = content.get(checkpoints.RUN_KEY, {}).get("config", {})
    options = _options(record["method"], content["hyper_parameters"], record["own_networks"], progress, config)
    options |= {"checkpoint": "best"} if Path(source).name == "best.ckpt" else _length(progress)
    return Contender(
        checkpoints.build_sampler(content, trust).to(best_device()),
        progress["data"],
        _get_named_cost(content["hyper_parameters"].get("cost")),
        content["global_step"],
        config.get("data"),
        Entry(str(source), progress["seed"], options),
    )


def _get_named_cost(cost: Any) -> Cost:
    """A run with a cost function of the user's own is scored under l2, since its checkpoint does not hold that."""
    return cost if cost in COSTS else "l2"


def _length(progress: Mapping[str, Any]) -> dict[str, Any]:
    """Runs of the same time end at different steps by design."""
    return {"seconds": progress["timed_out"]} if progress["timed_out"] else {"updates": progress["critic_updates"]}


def _options(
    method: str, model: Mapping[str, Any], own: Mapping[str, str], progress: Mapping[str, Any], config: dict[str, Any]
) -> dict[str, Any]:
    """Data is known by its content, wherever it lay."""
    config = {key: part for key, part in config.items() if isinstance(part, dict)}
    arguments = {key: config.get(key, {}).get("init_args", {}) for key in ("model", "data")}
    return {
        "method": method.rpartition(".")[2],
        "data": progress["data"] and progress["data"].get("fingerprint"),
        "batch_size": progress["batch_size"],
        **{key: value for key, value in model.items() if not key.startswith("_")},
        **own,
        **{key: arguments["model"][key] for key in ("generator", "critic") if arguments["model"].get(key)},
        "init_from": arguments["model"].get("init_from"),
        **{f"data.{key}": value for key, value in arguments["data"].items() if key not in _IDLE},
        **{key: config["trainer"].get(key) for key in _SHAPING if "trainer" in config},
    }
