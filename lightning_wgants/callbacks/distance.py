"""Log exact distances, in the data's own units, beside their real-to-real references."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from lightning_wgants.callbacks.held_out import Validator, read_held_out
from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.engine import Trainee, internals, trainee
from lightning_wgants.engine.reporting import report
from lightning_wgants.errors import require_choice, require_count
from lightning_wgants.metrics.distance import sampler_distance, to_cost_units
from lightning_wgants.networks.modes import evaluating
from lightning_wgants.ot import COSTS, wasserstein_distance
from lightning_wgants.ot.costs import CostName


class DistanceLogger(Callback):
    """Logs, every `log_every_n_steps`, for the latest global batch before augmentation:

    - distance/exact: the transport programme's value, between the real and the generated samples;
    - distance/reference: the same between this real batch and the one before it, unless
      they are from different epochs and so could share samples;
    - distance/critic_estimate: the critic's estimate of the first, as a diagnostic. Where the critic
      estimates no distance in those units, that number is logged as critic/gap.
    """

    def __init__(self) -> None:
        self._previous: Tensor | None = None

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        gan = trainee(pl_module)
        result, ranks = gan.result, gan.engine.ranks
        previous, self._previous = self._previous, result.real
        if not result.logs:
            return

        def whole(samples: Tensor) -> Tensor:
            return to_cost_units(ranks.gather(samples), gan.space, gan.cost)

        real = whole(result.real)
        values = {"distance/exact": wasserstein_distance(real, whole(result.fake), gan.cost)}
        data = internals.datamodule(trainer)
        disjoint = data.stream.last_two_are_disjoint if isinstance(data, GANDataModule) else batch_idx > 0
        if previous is not None and len(previous) == len(result.real) and disjoint:
            values["distance/reference"] = wasserstein_distance(real, whole(previous), gan.cost)
        with evaluating(gan.critic):
            estimate = ranks.mean(gan.estimate(result.real, result.fake))
        comparable = gan.estimates_distance and not gan.space.is_rescaled
        report(trainer, {**values, "distance/critic_estimate" if comparable else "critic/gap": estimate})


class HeldOutDistance(Validator):
    """Logs held_out/wasserstein, with its reference and its sample size, at each validation.

    Args:
        count: The most samples on each side. The reference needs twice as many real ones.
        cost: The ground cost. By default, the method's.
    """

    def __init__(self, count: int = 1000, cost: CostName | None = None) -> None:
        require_count(count=count)
        require_choice("cost", cost, (None, *COSTS))
        self.count, self.cost = count, cost
        self._real: dict[int, tuple[Tensor, Tensor | None]] = {}

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._real = {}

    def scores(self, trainer: Trainer, gan: Trainee, loader: Any, index: int) -> dict[str, Tensor]:
        if index not in self._real:
            self._real[index] = read_held_out(trainer, loader, 2 * self.count, index)
        real, labels = self._real[index]
        values = sampler_distance(gan.sampler.like(labels), real, self.cost or gan.cost)
        return {f"held_out/{key}": value for key, value in values.items()}
