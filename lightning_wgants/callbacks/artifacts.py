"""Offer a run's checkpoints to W&B's `log_model`."""

from dataclasses import dataclass
from typing import Any

from lightning import Trainer
from lightning.pytorch.loggers import WandbLogger


@dataclass(eq=False)
class CheckpointArtifacts:
    """Has the attributes that `WandbLogger` reads from a `ModelCheckpoint`. It skips a file that does not exist."""

    last_model_path: str
    best_model_path: str
    current_score: None = None
    best_model_score: None = None
    save_top_k: int = 1

    def notify_loggers(self: Any, trainer: Trainer) -> None:
        """With log_model="all" this uploads the files that changed. With True, they are uploaded at the end."""
        for logger in trainer.loggers if trainer.is_global_zero else ():
            if isinstance(logger, WandbLogger):
                logger.after_save_checkpoint(self)
