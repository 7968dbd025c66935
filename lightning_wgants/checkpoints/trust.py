"""Decide which classes a checkpoint may have imported and built."""

import os
import re
from collections.abc import Sequence
from typing import Any

from lightning_wgants.errors import InputError

_KNOWN = re.compile(
    r"lightning_wgants(\.(modules|datamodules|callbacks)(\.[a-z_]+)?)?\."
    r"(\w*GAN[A-Z]*|\w+DataModule|BestCheckpoint|CopyReport|CoreSharing|Critic(Surface|Timer)|DistanceLogger"
    r"|HeldOutDistance|QualityScores|RunLogger|SafeCheckpoint|SampleGrid|StepProgress)"
    r"|lightning\.pytorch\.(loggers|strategies|callbacks|plugins\.environments)(\.[a-z_]+)?\."
    r"((CSV|TensorBoard|Wandb)Logger|DDPStrategy|EarlyStopping|ModelCheckpoint|LearningRateMonitor|Timer"
    r"|(Rich|TQDM)ProgressBar|(Rich)?ModelSummary|DeviceStatsMonitor|(SLURM|Lightning|TorchElastic)Environment)"
)
_PLAIN = re.compile(r"[\w, +-]*|[\d:]+")
# Options that the known classes take as text. Any other string could be read as an import path or as YAML.
_TEXT = re.compile(
    r"path|default_root_dir|init_from|backbone|extractor|monitor|columns|key|decimal|category|folder|dirpath|filename"
    r"|save_dir|dir|name|project|version|id|prefix|checkpoint_name|entity|group|job_type|notes|tags"
)


def require_trusted(class_path: str, trust: Sequence[str]) -> None:
    """`trust` lists the classes, modules or packages that the user allows beyond the known ones."""
    named = re.fullmatch(r"[\w.]+", class_path) and any(f"{class_path}.".startswith(f"{t}.") for t in trust)
    if not (named or _KNOWN.fullmatch(class_path)):
        raise InputError(
            f"The checkpoint names {class_path}, and building it would run its code. "
            f"If you trust it, pass --trust {class_path} (in Python, trust=[...])."
        )


def require_trusted_config(config: Any, trust: Sequence[str], option: str = "") -> None:
    """Check everything in a stored configuration that the parser could import."""
    if isinstance(config, dict):
        class_path = config.get("class_path")
        if class_path is not None:
            require_trusted(str(class_path), trust)
        for key, value in config.items():
            if key != "class_path":
                require_trusted_config(str(key), trust)
                require_trusted_config(value, trust, str(key))
    elif isinstance(config, list | tuple):
        for item in config:
            require_trusted_config(item, trust, option)
    elif isinstance(config, str) and not (_TEXT.fullmatch(option) or config in trust):
        if option and (option == "config" or os.path.isfile(config)):  # the parser would read it as more options
            raise InputError(
                f"The checkpoint's {option} points to the file {config}, "
                "which could name any class. If that is chance, run from another folder."
            )
        if not _PLAIN.fullmatch(config):
            require_trusted(config, trust)
