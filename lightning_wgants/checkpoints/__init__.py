"""The checkpoint file: writing it safely, reading it safely, and sampling from it. Imports no Lightning."""

from lightning_wgants.checkpoints.file import read, write
from lightning_wgants.checkpoints.migration import upgrade
from lightning_wgants.checkpoints.networks import build_sampler, design_in, load_sampler, own_network
from lightning_wgants.checkpoints.record import (
    FORMAT,
    KEY,
    PROGRESS,
    RUN_KEY,
    SPACE,
    class_path,
    data_record,
    explain_state_mismatch,
    plain,
    require_same_method,
    section,
    space_in,
)
from lightning_wgants.checkpoints.trust import require_trusted, require_trusted_config

__all__ = [
    "FORMAT",
    "KEY",
    "PROGRESS",
    "RUN_KEY",
    "SPACE",
    "build_sampler",
    "class_path",
    "data_record",
    "design_in",
    "explain_state_mismatch",
    "load_sampler",
    "own_network",
    "plain",
    "read",
    "require_same_method",
    "require_trusted",
    "require_trusted_config",
    "section",
    "space_in",
    "upgrade",
    "write",
]
