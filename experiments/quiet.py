"""Keep Lightning's advertisements and start-up notes out of the commands' output."""

import logging
import warnings
from typing import Any

from lightning import Trainer

from lightning_wgants.engine.hardware import usual_accelerator


def quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", ".*LeafSpec.*")  # Lightning's own use of a deprecated torch class


def bare_trainer(**options: Any) -> Trainer:
    """A Trainer on one device that only trains: no files, no validation and no output."""
    quieten_lightning()
    off = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    usual = {"accelerator": usual_accelerator(), "devices": 1, "limit_val_batches": 0, "max_epochs": -1}
    return Trainer(**{**off, **usual, **options})
