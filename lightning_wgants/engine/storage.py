"""Have Lightning write and read checkpoints through this package's safe functions."""

from typing import Any

from lightning import Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from lightning_wgants import checkpoints


class _SafeIO(TorchCheckpointIO):
    """Lightning's writer is atomic only if the temporary folder is on the same file system.

    Its reader unpickles whatever a URL holds.
    """

    preloaded_checkpoint: dict[str, Any] | None = None

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
        else:
            checkpoints.write(checkpoint, path)

    def load_checkpoint(self, path: Any, map_location: Any = "cpu", weights_only: bool | None = None) -> Any:
        if checkpoint := self.preloaded_checkpoint:
            self.preloaded_checkpoint = None
            return checkpoint
        if "://" in str(path) or weights_only is False:
            return super().load_checkpoint(path, map_location, weights_only is not False)
        return checkpoints.read(path)


def use_safe_storage(trainer: Trainer) -> None:
    """A user's own plugin stays."""
    if type(trainer.strategy.checkpoint_io) is TorchCheckpointIO:
        trainer.strategy.checkpoint_io = _SafeIO()


def preload_checkpoint(trainer: Trainer, checkpoint: dict[str, Any] | None) -> None:
    """Resume from `checkpoint` instead of rereading its file, which a concurrent run may have replaced."""
    use_safe_storage(trainer)
    if isinstance(trainer.strategy.checkpoint_io, _SafeIO):
        trainer.strategy.checkpoint_io.preloaded_checkpoint = checkpoint
