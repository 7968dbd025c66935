"""What callbacks are told about each batch."""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor


class StepResult(NamedTuple):
    """One critic update, and the generator step that may have followed it."""

    real: Tensor
    """This rank's batch, as the critic sees it but before augmentation."""
    fake: Tensor
    losses: Mapping[str, Tensor]
    """The latest value of each, averaged over the ranks."""
    step: int
    """The number of generator steps so far."""
    stepped: bool
    """Whether this batch ended in one."""
    is_last: bool
    log_interval: int
    labels: Tensor | None = None
    """Of both batches, if the model is conditional."""

    def is_due(self, interval: int) -> bool:
        """Whether this batch ended in a generator step that is a multiple of `interval`, or the last."""
        return self.stepped and interval > 0 and (self.step % interval == 0 or self.is_last)

    @property
    def logs(self) -> bool:
        return self.is_due(self.log_interval)
