"""A progress bar towards max_steps or max_time, whichever is nearer."""

import time
from contextlib import suppress
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from lightning_wgants.engine.time_limit import share_spent, timer_of
from lightning_wgants.progress import say

_SHOWN = {"distance/exact": "distance", "distance/reference": "reference", "quality/fid": "FID"}
_SECONDS_BETWEEN_LINES = 15


class StepProgress(ProgressBar):
    """One bar on stderr for the whole run. In a log file it is a line every 15 seconds instead."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: Progress | None = None

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False

    def print(self, *args: Any, **kwargs: Any) -> None:
        say(" ".join(map(str, args)))

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._shown_at = -float("inf")
        console = Console(stderr=True)
        if self._enabled and console.is_terminal:
            columns = BarColumn(24), TimeRemainingColumn(), TextColumn("{task.description}")
            self._bar = Progress(*columns, console=console, auto_refresh=False)
            has_end = trainer.max_steps > 0 or timer_of(trainer)
            self._task = self._bar.add_task("", total=1 if has_end else None)
            self._bar.update(self._task, completed=_share_done(trainer))
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if time.monotonic() - self._shown_at >= (0.25 if self._bar else _SECONDS_BETWEEN_LINES):
            self._show(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._show(trainer)
        self.on_exception()

    def on_exception(self, *_: Any) -> None:
        if self._bar:
            with suppress(OSError):
                self._bar.stop()
        self._bar = None

    def _show(self, trainer: Trainer) -> None:
        self._shown_at, logged = time.monotonic(), trainer.callback_metrics
        scores = "  ".join(f"{label} {logged[key]:.4g}" for key, label in _SHOWN.items() if key in logged)
        text = f"step {trainer.global_step}{f'/{trainer.max_steps}' if trainer.max_steps > 0 else ''}  {scores}"
        if self._bar:
            with suppress(OSError):  # a terminal closes a moment before its signal arrives
                self._bar.update(self._task, completed=_share_done(trainer), description=text, refresh=True)
        elif self._enabled:
            say(text)


def _share_done(trainer: Trainer) -> float:
    return max(trainer.global_step / trainer.max_steps if trainer.max_steps > 0 else 0, share_spent(timer_of(trainer)))
