"""The callbacks that a GAN brings to any Trainer."""

from lightning import Callback, Trainer

from lightning_wgants.callbacks.checkpoint import SafeCheckpoint
from lightning_wgants.callbacks.cores import CoreSharing
from lightning_wgants.callbacks.distance import HeldOutDistance
from lightning_wgants.callbacks.quality import QualityScores
from lightning_wgants.engine import internals


def default_callbacks(trainer: Trainer) -> list[Callback]:
    """Shared cores and safe checkpoints for `fit`, and scores for `validate` and `test`. The user's own come first."""
    wanted: list[Callback] = []
    if trainer.state.fn == "fit":
        wanted = [CoreSharing(), *([SafeCheckpoint()] if trainer.checkpoint_callbacks else [])]
    elif trainer.state.fn in ("validate", "test"):
        wanted = [HeldOutDistance(), QualityScores().if_possible()]
    return [new for new in wanted if not any(isinstance(old, type(new)) for old in internals.callbacks(trainer))]
