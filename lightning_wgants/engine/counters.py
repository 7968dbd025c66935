"""The position of a run, which its checkpoints store."""

from dataclasses import dataclass

from lightning_wgants.networks.sampler import mix


@dataclass
class StepCounters:
    """
    Attributes:
        pending_updates: Critic updates since the last generator step.
        batch_size: The largest global batch so far.
        timed_out: The Trainer's max_time in seconds, once it has almost elapsed.
        accumulated_batches: Batches since the last critic update. It is not stored, as their gradients are not.
    """

    seed: int = 0
    critic_updates: int = 0
    pending_updates: int = 0
    batch_size: int = 0
    timed_out: int | None = None
    accumulated_batches: int = 0

    @property
    def batch_seed(self) -> int:
        """The seed of all randomness in the current batch."""
        return (mix(self.seed, self.critic_updates) + self.accumulated_batches) % 2**64

    def record_timeout(self, seconds: int | None) -> None:
        self.timed_out = seconds

    def count_batch(self, batch_size: int, has_updated_critic: bool, has_updated_generator: bool) -> None:
        self.batch_size = max(self.batch_size, batch_size)
        self.accumulated_batches = 0 if has_updated_critic else self.accumulated_batches + 1
        self.critic_updates += has_updated_critic
        self.pending_updates = 0 if has_updated_generator else self.pending_updates + has_updated_critic
