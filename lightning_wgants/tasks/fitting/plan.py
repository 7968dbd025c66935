"""Turn `fit`'s command line into layers of configuration: a checkpoint's, the recipes, then the user's."""

import json
import re
import zipfile
from argparse import ArgumentError, ArgumentParser
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from lightning_wgants import checkpoints
from lightning_wgants.errors import InputError
from lightning_wgants.experiments import recipes
from lightning_wgants.experiments.recipes import Config
from lightning_wgants.files import decode_text

DESIGN = ("architecture", "width", "latent_shape")
_DEFAULTED = [f"model.{name}" for name in DESIGN]
_CLASS_PATH = re.compile(r"(?:\w+\.)+[A-Z]\w*")
_FIXED = (
    *DESIGN,
    "sample_shape",
    "generator",
    "critic",
    "init_std",
    "init_from",
    "optimizer",
    "conditional",
    "classes",
)


@dataclass
class Plan:
    arguments: list[str]
    """For the LightningCLI."""
    ckpt_path: Path | None = None
    step: int = 0
    stored: Config = field(default_factory=dict)
    """The run record of the checkpoint to resume."""
    checkpoint: Config | None = None
    """The content of `ckpt_path` when the plan was made."""
    chosen: dict[str, str] = field(default_factory=dict)
    """For the help: the names of the model's and the data's classes."""

    def require_resumable(self, config: Config) -> None:
        """Refuse the changes that could not take effect, and a run with nothing left to do."""
        if self.stored:
            before, after = (_fixed_options(c) for c in (self.stored["config"], config))
            for name in before:
                if before[name] != after[name] and not (name in _DEFAULTED and after[name] in (None, "auto")):
                    raise InputError(
                        f"{name} cannot change on resuming (from {before[name]} to {after[name]}). "
                        f"To start a new run from these weights, use --model.init_from {self.ckpt_path}"
                    )
        if 0 <= config["trainer"]["max_steps"] <= self.step and self.ckpt_path:
            raise InputError(
                f"This run is already finished, at step {self.step}. "
                f"To extend it, add --trainer.max_steps {2 * self.step}."
            )


def _fixed_options(config: Config) -> Config:
    model = config["model"]
    values = {name: model["init_args"].get(name) or None for name in _FIXED}
    fixed = {f"model.{name}": list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return {"model": model["class_path"], "seed_everything": config["seed_everything"], **fixed}


def make_plan(arguments: list[str], ckpt_path: Path | None = None) -> Plan:
    """`ckpt_path` overrides the command line's."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("--ckpt_path", type=Path)
    parser.add_argument("--model.init_from", "--model.init_args.init_from", dest="init_from")
    parser.add_argument("--trust", action="append", default=[])
    try:
        known, rest = parser.parse_known_args(arguments)
    except ArgumentError as error:
        raise InputError(f"{error}. See `wgants fit --help`.") from error
    files = {name: _read_yaml(name) for name in known.config if Path(name).is_file()}
    named = [recipes.recipe(name) for name in known.config if name not in files]
    layers, add_ons = ([x for x in named if ("class_path" in x["model"]) == whole] for whole in (True, False))
    has_recipe = bool(layers)
    for name, config in files.items() if layers else ():
        for key in ("model", "data"):
            in_file = config[key].get("class_path") if isinstance(config.get(key), dict) else None
            if in_file and in_file.rpartition(".")[2] != layers[-1][key]["class_path"].rpartition(".")[2]:
                raise InputError(f"{name} would override the recipe's {key} with {in_file}. Leave one of them out.")

    plan = Plan([], ckpt_path or known.ckpt_path)
    if plan.ckpt_path:
        checkpoint = checkpoints.read(plan.ckpt_path)
        plan.checkpoint = checkpoint
        supplied = _CLASS_PATH.findall(" ".join([*rest, str(files)]))
        plan.step, plan.stored = checkpoint["global_step"], checkpoint.get(checkpoints.RUN_KEY, {})
        layers.insert(0, _stored_config(checkpoint, [*known.trust, *supplied], has_recipe))
    elif not has_recipe:
        layers.insert(0, recipes.recipe(recipes.DEFAULT))
    if known.init_from:
        add_ons.append({"model": {"init_args": {"init_from": known.init_from}}})
        if not plan.ckpt_path:
            options = checkpoints.read(known.init_from)["hyper_parameters"]
            add_ons.append({"model": {"init_args": {name: options[name] for name in DESIGN}}})
    configs = [*map(json.dumps, layers), *files, *map(json.dumps, add_ons)]
    if known.help:
        plan.chosen = _chosen_classes([*layers, *files.values()], rest)
    plan.arguments = ["--help"] if known.help else [*(f"--config={config}" for config in configs), *rest]
    return plan


def _chosen_classes(layers: list[Config], flags: list[str]) -> dict[str, str]:
    parts = [(key, layer.get(key)) for layer in layers for key in ("model", "data")]
    chosen = {key: part["class_path"] for key, part in parts if isinstance(part, dict) and "class_path" in part}
    chosen |= dict(re.findall(r"--(model|data)[ =]([\w.]+)", " ".join(flags)))
    return {key: path.rpartition(".")[2] for key, path in chosen.items()}


def _read_yaml(name: str) -> Config:
    if zipfile.is_zipfile(name):
        raise InputError(f"{name} is not a YAML file. To resume a checkpoint, use --ckpt_path.")
    try:
        config = yaml.safe_load(decode_text(Path(name).read_bytes()))
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {' '.join(str(error).split())[:300]}") from error
    if not isinstance(config, dict):
        raise InputError(f"{name} must hold a mapping, with keys such as model, data and trainer.")
    return config


def _stored_config(checkpoint: Config, trust: list[str], has_recipe: bool) -> Config:
    config: Any = checkpoint.get(checkpoints.RUN_KEY, {}).get("config")
    if config is None and not has_recipe:
        raise InputError("This checkpoint was made in Python, so it names no data. Add a recipe with --config.")
    if config is None:
        config = {"model": {"class_path": checkpoint[checkpoints.KEY]["method"]}}
        config["model"]["init_args"] = checkpoint["hyper_parameters"]
    checkpoints.require_trusted_config(config, trust)
    return config
