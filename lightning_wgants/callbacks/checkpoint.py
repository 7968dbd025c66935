"""Checkpoints that survive signals, crashes and full disks."""

import os
import time
from typing import Any, Literal

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from lightning_wgants import checkpoints
from lightning_wgants.callbacks.artifacts import CheckpointArtifacts
from lightning_wgants.callbacks.quality import QualityScores
from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.engine import GENERATOR, internals, trainee
from lightning_wgants.engine.reporting import lock_run_directory, run_folder, unlock_run_directory
from lightning_wgants.engine.signals import Stopped, StopRequest, get_stop_signals
from lightning_wgants.engine.slurm import requeue_job
from lightning_wgants.errors import DataChangedError, InputError, RunError, require_choice, require_positive
from lightning_wgants.files import numbered, remove_partials
from lightning_wgants.progress import say

_PIXEL_DISTANCES = ("distance/", "held_out/")
_HIGHER_IS_BETTER = ("inception_score", "precision", "recall", "coverage")


def _get_run_id(checkpoint: dict[str, Any]) -> str | None:
    return checkpoint.get(checkpoints.RUN_KEY, {}).get("id")


class _Saver(Checkpoint):
    name: str

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit":
            lock_run_directory(trainer)
        self.path = run_folder(trainer) / self.name
        self._resumed_step = 0
        self._resumed_run_id: str | None = None

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self._resumed_step = checkpoint["global_step"]
        self._resumed_run_id = _get_run_id(checkpoint)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            remove_partials(self.path)
            if self.path.exists() and not self._is_existing_file_replaceable(trainer):  # a logger's fixed directory
                self._rename_existing_file()

    def _is_existing_file_replaceable(self, trainer: Trainer) -> bool:
        """Whether the file at `path` is an earlier state of this run, as opposed to another run's result."""
        if not trainer.ckpt_path:
            return trainer.global_step > 0
        if os.path.realpath(trainer.ckpt_path) == os.path.realpath(self.path.with_name(SafeCheckpoint.name)):
            return True
        try:
            existing = checkpoints.read(self.path)
        except InputError:
            return False
        if existing["global_step"] > self._resumed_step or _get_run_id(existing) != self._resumed_run_id:
            return False
        # Runs in a user's own Trainer have no id. best.ckpt is safe without one: only a better score replaces it.
        return self._resumed_run_id is not None or self.name == BestCheckpoint.name

    def _rename_existing_file(self) -> None:
        new_path = self.path.rename(next(name for name in numbered(self.path) if not name.exists()))
        say(f"An earlier run's {self.name} is now {new_path}")

    def save(self, trainer: Trainer) -> str | None:
        """Save on all ranks together. If that fails, all of them get the reason."""
        failure = None
        try:
            trainer.save_checkpoint(self.path, weights_only=False)
        except OSError as error:
            failure = f"Could not write {self.path}: {error.strerror}. Any earlier checkpoint there is intact."
            trainer.strategy.barrier()  # where the other ranks wait for the write
        return trainer.strategy.broadcast(failure)

    def save_or_report(self, trainer: Trainer) -> bool:
        failure = self.save(trainer)
        if failure and trainer.is_global_zero:
            say(f"{failure} Training goes on.")
        return not failure


class SafeCheckpoint(_Saver):
    """Writes last.ckpt atomically: on a timer, at the end, and on SIGTERM, SIGHUP or Ctrl-C to any rank.

    On SLURM's requeue signal it also requeues the job. After a signal all ranks exit,
    with 128 plus its number. Every Trainer with checkpointing on gets one.

    Args:
        every_seconds: The time between checkpoints.
    """

    name = "last.ckpt"

    def __init__(self, every_seconds: float = 120.0) -> None:
        require_positive(every_seconds=every_seconds)
        self.every_seconds = every_seconds
        self._stop = StopRequest()
        self._has_trained = False

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._has_trained = False
        super().setup(trainer, pl_module, stage)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saved_at, self._was_ending = time.monotonic(), False
        self._signals = get_stop_signals(trainer)
        self._shared_votes: Tensor | None = None
        self._artifacts = CheckpointArtifacts(str(self.path), str(self.path.with_name(BestCheckpoint.name)))
        self._stop.listen(trainer)

    def save(self, trainer: Trainer) -> str | None:
        failure = super().save(trainer)
        self._artifacts.notify_loggers(trainer)
        return failure

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        if trainer.world_size > 1:
            self._shared_votes = self._votes().to(pl_module.device, non_blocking=True)
            trainee(pl_module).engine.steppers[GENERATOR].reduce_with_gradients("votes", self._shared_votes)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        gan = trainee(pl_module)
        self._has_trained = True
        due = trainer.should_stop and not self._was_ending  # as by max_time, whose timer has had its turn
        self._was_ending = trainer.should_stop
        if gan.result.stepped:
            votes = self._shared_votes
            stop, is_time = (self._stop.signal, self._is_due()) if votes is None else self._count_votes(votes)
            if stop:
                self._finish(trainer, stop)
            due = due or is_time or gan.result.is_last  # so that a failure in the final scoring loses nothing
        if due:
            self.save_or_report(trainer)
            self._saved_at = time.monotonic()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        votes = trainee(pl_module).engine.ranks.mean(self._votes().to(pl_module.device))
        self._finish(trainer, self._count_votes(votes)[0])
        self._stop.restore()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._stop.restore()
        if isinstance(exception, DataChangedError):
            launched_ranks = list(internals.launched_ranks(trainer))
            internals.forget_launched_ranks(trainer)
            self._save_without_other_ranks(trainer)
            for process in launched_ranks:  # they would wait for this rank until the collective times out
                process.kill()
        elif isinstance(exception, RunError):  # raised by all ranks together, so each exits by itself
            internals.forget_launched_ranks(trainer)
        unlock_run_directory(trainer)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        unlock_run_directory(trainer)

    def _save_without_other_ranks(self, trainer: Trainer) -> None:
        """Data is read between updates, when all ranks have the same state. The others may be in a collective."""
        if self._has_trained and trainer.state.fn == "fit":
            trainer.strategy.checkpoint_io.save_checkpoint(internals.dump_checkpoint(trainer), self.path)
            say(f"Saved step {trainer.global_step}. To resume, use the ckpt_path {self.path}")

    def _is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.every_seconds

    def _votes(self) -> Tensor:
        return torch.tensor([self._is_due(), *(self._stop.signal == number for number in self._signals)]).float()

    def _count_votes(self, votes: Tensor) -> tuple[int, bool]:
        """Return the signal that any rank received, or 0, and whether any rank's timer has expired."""
        is_due, *fractions = votes.tolist()
        received = [int(number) for number, fraction in zip(self._signals, fractions, strict=True) if fraction]
        return max(received, default=0), bool(is_due)

    def _finish(self, trainer: Trainer, stop: int) -> None:
        if stop:
            internals.forget_launched_ranks(trainer)
        if failure := self.save(trainer):
            raise RunError(failure)
        if stop and stop == self._stop.requeue_signal:
            trainer.save_checkpoint(internals.get_requeue_checkpoint_path(trainer), weights_only=False)
            if trainer.is_global_zero:
                requeue_job()
        if stop:
            if trainer.is_global_zero:
                say(f"Stopped at step {trainer.global_step}. To go on, use the ckpt_path {self.path}")
            raise Stopped(128 + stop)


class BestCheckpoint(_Saver):
    """Writes best.ckpt whenever validation improves on a logged score.

    Args:
        monitor: The score's key. By default quality/fid, or quality/detection for a table, if that is logged.
            Distances between pixels
            are refused, since blur and collapse lower them.
        mode: Whether lower or higher is better. By default, whichever suits the score.
    """

    name = "best.ckpt"

    def __init__(self, monitor: str | None = None, mode: Literal["min", "max"] | None = None) -> None:
        require_choice("mode", mode, (None, "min", "max"))
        self.monitor, self._expected = monitor or "quality/fid", monitor is not None
        self._is_default = monitor is None
        self.sign = -1 if (mode == "max" if mode else self.monitor.endswith(_HIGHER_IS_BETTER)) else 1
        self.best = torch.inf
        self._measure: list[Any] = []
        self._data: int | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._is_default:
            self.monitor = f"quality/{trainee(pl_module).space.score}"
        if self.monitor.startswith(_PIXEL_DISTANCES) and not trainee(pl_module).space.distance_ranks:
            raise InputError(f"{self.monitor} falls with blur and collapse. Pick the best by quality/fid instead.")
        super().on_fit_start(trainer, pl_module)
        scorers = [c.settings for c in internals.callbacks(trainer) if isinstance(c, QualityScores)]
        data = internals.datamodule(trainer)
        self._measure = [self.monitor, self.sign, scorers]
        self._data = int(data.held_out.content_keys.sum()) if isinstance(data, GANDataModule) else None
        self.best = torch.inf
        self._has_incomparable_file = False
        if trainer.is_global_zero and self.path.exists():
            record = checkpoints.read(self.path)["callbacks"].get(self.state_key, {})
            if record.get("measure") == self._measure and record["data"] in (None, self._data):
                self.best = record["best"]  # which counts only if it was measured in the same way
            else:
                self._has_incomparable_file = True
        self.best = trainer.strategy.broadcast(self.best)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        if self.monitor not in trainer.callback_metrics:
            if self._expected and trainer.is_global_zero:  # no reason to lose the run
                say(f"No best.ckpt: {self.monitor} is not among {', '.join(sorted(trainer.callback_metrics))}.")
            self._expected = False
            return
        value = trainer.strategy.broadcast(self.sign * float(trainer.callback_metrics[self.monitor]))
        if value < self.best:
            if self._has_incomparable_file and self.path.exists():  # it may be the best by its own measure
                self._rename_existing_file()
            self._has_incomparable_file = False
            previous, self.best = self.best, value
            if not self.save_or_report(trainer):
                self.best = previous

    def state_dict(self) -> dict[str, Any]:
        """It is read back from best.ckpt itself."""
        return {"measure": self._measure, "data": self._data, "best": self.best}
