"""Time the critic."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from lightning_wgants.engine import trainee
from lightning_wgants.engine.reporting import report
from lightning_wgants.errors import require_non_negative


class CriticTimer(Callback):
    """Logs the critic's seconds per generator step, every `log_every_n_steps`.

    time/critic and time/critic_std cover all of a step's critic updates, with the generator's forward
    passes that feed them. The two-step methods add time/cost, time/solve, time/regression and
    time/scaling, and a backbone adds time/features.
    Under DDP each is the slowest rank's. On CUDA, events mark the stream and are read
    only when logging.

    Args:
        warm_up: Generator steps to leave out at the start, when kernels are compiled and chosen.
    """

    def __init__(self, warm_up: int = 3) -> None:
        require_non_negative(warm_up=warm_up)
        self.warm_up = warm_up

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainee(pl_module).engine.section_timer = self.time
        self._cuda, self._first = pl_module.device.type == "cuda", trainer.global_step + self.warm_up
        self._spans: list[tuple[str, Any, Any]] = []
        self._steps: list[list[tuple[str, Any, Any]]] = []

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainee(pl_module).engine.section_timer = None

    def _mark(self) -> Any:
        if not self._cuda:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def _seconds(self, start: Any, end: Any) -> float:
        if not self._cuda:
            return end - start
        end.synchronize()
        return start.elapsed_time(end) / 1000

    @contextmanager
    def time(self, part: str) -> Iterator[None]:
        start = self._mark()
        yield
        self._spans.append((part, start, self._mark()))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        gan = trainee(pl_module)
        result = gan.result
        if not result.stepped:
            return
        if result.step > self._first and result.log_interval:
            self._steps.append(self._spans)
        self._spans = []
        if self._steps and result.logs:
            parts: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(self._steps))
            for step, spans in enumerate(self._steps):
                for part, start, end in spans:
                    parts[part][step] += self._seconds(start, end)
            values = {f"time/{part}": statistics.fmean(seconds) for part, seconds in parts.items()}
            values["time/critic_std"] = statistics.pstdev(parts["critic"])
            slowest = gan.engine.ranks.gather(torch.tensor([[*values.values()]], device=gan.device)).amax(0)
            report(trainer, dict(zip(values, slowest.tolist(), strict=True)))
            self._steps = []
