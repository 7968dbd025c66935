"""How much of the Trainer's max_time is left."""

from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Timer

from lightning_wgants.engine import internals
from lightning_wgants.ranks import Ranks

_AGREED_EVERY = 20  # calls
_NEARLY_OVER = 0.05


def timer_of(trainer: Trainer) -> Timer | None:
    timers = (x for x in internals.callbacks(trainer) if isinstance(x, Timer) and x.time_remaining() is not None)
    return next(timers, None)


def limit_of(timer: Timer) -> float:
    return round((timer.time_remaining() or 0) + timer.time_elapsed(), 3)


def share_spent(timer: Timer | None) -> float:
    return min(timer.time_elapsed() / max(limit_of(timer), 1e-9), 1) if timer else 0.0


def forget_overtime(trainer: Trainer, checkpoint: dict[str, Any]) -> None:
    """The scoring after the limit must not be charged to a run that is extended."""
    if (timer := timer_of(trainer)) and (state := checkpoint.get("callbacks", {}).get(timer.state_key)):
        state["time_elapsed"]["train"] = min(state["time_elapsed"]["train"], limit_of(timer))


class TimeLimit:
    """Lightning's timer counts from the run's start, and carries on from a checkpoint."""

    def __init__(self, trainer: Trainer, ranks: Ranks) -> None:
        self.timer, self.ranks, self.device = timer_of(trainer), ranks, trainer.strategy.root_device
        self._calls, self._left, self._fall = 0, 1.0, 0.0

    def get_remaining_fraction(self) -> float:
        """As a share, which is 1 without a limit. All ranks must ask, and get rank zero's."""
        if self.timer and (self.ranks.count == 1 or self._calls % _AGREED_EVERY == 0):
            own = 1 - share_spent(self.timer)
            if self.ranks.count > 1:
                own = float(self.ranks.gather(torch.tensor([own], device=self.device))[0])
            self._left, self._fall = own, self._left - own if self._calls else 0.0
        self._calls += 1
        return self._left

    def get_expiring_limit(self) -> int | None:
        """The limit in seconds, if the run is about to end by it."""
        if self.timer is None or self._left > _NEARLY_OVER + self._fall:
            return None
        return round(limit_of(self.timer))
