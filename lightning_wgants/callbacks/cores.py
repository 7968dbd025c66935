"""Give torch only as many threads as there are cores to run them."""

import math
import os
import time
from typing import Any

import psutil
import torch
from lightning import Callback, LightningModule, Trainer

from lightning_wgants.cores import cores

_WINDOW = 1.5  # seconds
_NOISE = 0.3  # cores


class CoreSharing(Callback):
    """Threads wait for each other, so one that shares its core slows them all. Every Trainer gets this callback.

    It keeps to a container's CPU quota. One process on the CPU also leaves alone the cores that others keep busy,
    unless OMP_NUM_THREADS is set or the Trainer is `deterministic`: the number of threads affects rounding.
    """

    def __init__(self) -> None:
        self._before: int | None = None
        self._adapts = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        process = psutil.Process()
        self._cpus = process.cpu_affinity() if hasattr(process, "cpu_affinity") else range(os.cpu_count() or 1)
        self._before = self._most = torch.get_num_threads()
        is_alone = trainer.world_size == 1
        is_chosen = is_alone and "OMP_NUM_THREADS" in os.environ  # with several ranks, Lightning sets it
        if cores() < len(self._cpus) and not is_chosen:
            self._most = min(self._most, max(1, cores() // trainer.num_devices))
        is_fixed = is_chosen or self._most == 1 or torch.are_deterministic_algorithms_enabled()
        self._adapts = is_alone and pl_module.device.type == "cpu" and not is_fixed
        self._use(self._most)
        self._mark = (time.monotonic(), self._others_seconds()) if self._adapts else (0.0, 0.0)

    def on_train_batch_end(self, *_: Any) -> None:
        if self._adapts and (now := time.monotonic()) - self._mark[0] >= _WINDOW:
            (then, before), self._mark = self._mark, (now, self._others_seconds())
            busy = math.ceil((self._mark[1] - before) / (now - then) - _NOISE)
            self._use(max(1, min(self._most, len(self._cpus) - busy)))

    def on_train_end(self, *_: Any) -> None:
        if self._before:
            self._use(self._before)
        self._before, self._adapts = None, False

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def _others_seconds(self) -> float:
        """The time that other processes have had on this one's cores."""
        times = (x for k, x in enumerate(psutil.cpu_times(percpu=True)) if k in self._cpus)
        return sum(x.user + x.system + getattr(x, "nice", 0) for x in times) - time.process_time()

    def _use(self, threads: int) -> None:
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)
