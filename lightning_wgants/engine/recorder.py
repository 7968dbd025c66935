"""The latest losses and the result of each batch."""

import math

from lightning import LightningModule, Trainer
from torch import Tensor

from lightning_wgants.engine import internals
from lightning_wgants.engine.reporting import report
from lightning_wgants.engine.result import StepResult
from lightning_wgants.errors import RunError


class MetricRecorder:
    def __init__(self) -> None:
        self.result: StepResult | None = None
        self._metrics: dict[str, Tensor] = {}
        self._are_losses_finite: Tensor | bool = True

    def record_metric(self, key: str, value: Tensor) -> None:
        self._metrics[key] = value

    def record_loss(self, key: str, loss: Tensor) -> None:
        """`loss` must be averaged over the ranks, so that they all raise together if it is not finite."""
        self._metrics[key] = loss
        self._are_losses_finite = (math.isfinite(loss) if loss.is_cpu else loss.isfinite()) & self._are_losses_finite

    def record_batch(
        self, trainer: Trainer, real: Tensor, fake: Tensor, labels: Tensor | None, learning_rate: float | None
    ) -> StepResult:
        """Set `result`, and log if that is due. `learning_rate` is the generator's, or None if it was not updated."""
        step = trainer.global_step
        is_last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        is_last = step == trainer.max_steps or (trainer.is_last_batch and is_last_epoch)
        metrics = dict(self._metrics)
        has_stepped = learning_rate is not None
        self.result = StepResult(
            real, fake, metrics, step, has_stepped, is_last, internals.log_interval(trainer), labels
        )
        trainer.callback_metrics.update(metrics)
        if self.result.logs or real.is_cpu:  # on a GPU, the check synchronizes with the host
            self.check_finite(trainer.lightning_module, include_weights=False)
        if self.result.logs and learning_rate is not None:
            report(trainer, {**metrics, "learning_rate": learning_rate})
        return self.result

    def check_finite(self, module: LightningModule, include_weights: bool = True) -> None:
        weights = module.parameters() if include_weights else ()
        if not self._are_losses_finite or not all(weight.isfinite().all() for weight in weights):
            raise RunError(
                f"Training stopped at step {module.global_step}: a loss or a weight is not finite (NaN or "
                "infinity). No checkpoint was overwritten. Check the data, or resume with a lower learning_rate."
            )
