"""WGAN (Arjovsky, Chintala and Bottou, 2017)."""

from typing import Any

from lightning_wgants.errors import require_count
from lightning_wgants.losses import ClippedLoss
from lightning_wgants.modules.gan import GAN


class WGAN(GAN):
    """The critic maximises mean D(real) − mean D(fake), with its weights clipped.

    Args:
        clip: The largest magnitude of a weight. By default 0.05, or 0.01 with a backbone.
        burst_steps: Critic updates before each of the first 25 generator steps and every 500th.
            With the default, 0, there are no such bursts.
    """

    method_name = "wgan"

    def __init__(self, clip: float | None = None, burst_steps: int | None = None, **shared: Any) -> None:
        super().__init__(**shared)
        require_count(burst_steps=burst_steps or None)
        self.set_method_options(clip=clip, burst_steps=burst_steps)

    def build_objective(self) -> ClippedLoss:
        return ClippedLoss(self.config.clip)

    def critic_steps_due(self) -> int:
        is_burst = self.global_step < 25 or self.global_step % 500 == 0
        return self.config.burst_steps if self.config.burst_steps and is_burst else self.critic_steps
