"""Turn SIGTERM, SIGINT, SIGHUP and SLURM's requeue signal into a request that training honors between steps."""

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from multiprocessing import resource_tracker
from typing import Any

from lightning import Trainer

from lightning_wgants.engine import internals
from lightning_wgants.engine.slurm import get_requeue_signal
from lightning_wgants.progress import discard

STOP_SIGNALS = {getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)}
_SAME_KEYPRESS = 0.2  # seconds within which a launcher's forwarded Ctrl-C is not a second one


def get_stop_signals(trainer: Trainer) -> list[signal.Signals]:
    """Return `STOP_SIGNALS` and SLURM's requeue signal, in the same order on every rank."""
    requeue_signal = get_requeue_signal(trainer)
    return sorted(STOP_SIGNALS | {signal.Signals(requeue_signal)} if requeue_signal else STOP_SIGNALS)


def start_resource_tracker(trainer: Trainer) -> None:
    """Start the helper process of spawned workers with the stop signals blocked. SIGHUP would otherwise kill it."""
    if os.name != "posix":
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, get_stop_signals(trainer))
    try:
        resource_tracker.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


class Stopped(SystemExit):
    """The run was asked to stop, and has been saved."""


class StopRequest:
    def __init__(self) -> None:
        self.signal = 0
        self.requeue_signal: int | None = None
        self._previous: dict[int, Any] = {}
        self._undo = ExitStack()

    def listen(self, trainer: Trainer) -> None:
        self.signal, self._alone, self._children = 0, trainer.world_size == 1, internals.launched_ranks(trainer)
        self._interrupted_at: float | None = None
        self._terminals = [name for name in ("stdout", "stderr") if getattr(sys, name).isatty()]
        if threading.current_thread() is not threading.main_thread():
            return
        self.requeue_signal = get_requeue_signal(trainer)
        for number in get_stop_signals(trainer):
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # under nohup, training goes on
                self._previous[number] = signal.signal(number, self._handle)
        if signal.SIGTERM in self._previous:
            self._undo.callback(internals.skip_sigterm_broadcast(trainer))

    def restore(self) -> None:
        self._undo.close()
        while self._previous:
            signal.signal(*self._previous.popitem())

    def _handle(self, number: int, frame: object) -> None:
        if signal.Signals(number).name == "SIGHUP":  # writing to the terminal would now fail
            for name in self._terminals:
                discard(getattr(sys, f"__{name}__"))
        elif number == signal.SIGINT and self._interrupted_at is None:
            self._interrupted_at = time.monotonic()
            with suppress(OSError):
                os.write(2, b"\nSaving after this step. Press Ctrl-C again to quit at once.\n")
        elif number == signal.SIGINT and time.monotonic() - (self._interrupted_at or 0) > _SAME_KEYPRESS:
            if self._alone:
                raise SystemExit(128 + number)  # which ends a script, but only the cell of a notebook
            for child in self._children:
                child.kill()
            os._exit(128 + number)  # unwinding would wait for the other ranks
        self.signal = number
