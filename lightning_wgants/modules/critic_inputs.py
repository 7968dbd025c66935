"""Turn a real and a generated batch into the inputs of the critic's heads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lightning_wgants.engine import Engine
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.networks.clouds import Cloud, CloudCritic, labels_of

_CRITIC_POINT_COUNT = 256
"""The size of a feature set over the global batch. The generator's loss, which solves nothing, gets twice as many."""


@dataclass(frozen=True)
class PixelInputs:
    """One input: the batch itself."""

    batch: CriticInput

    def sample_for_critic(self) -> list[CriticInput]:
        return [replace(self.batch, fake=self.batch.fake.detach())]

    def sample_for_generator(self, critic_inputs: Sequence[CriticInput]) -> list[CriticInput]:
        """The transport problem that the critic's update solved holds for the generator's samples too."""
        solutions = [item.solution for item in critic_inputs if item.real is self.batch.real]
        return [replace(self.batch, solution=solutions[0] if solutions else None)]


@dataclass(frozen=True)
class FeatureInputs:
    """One input for each of a backbone's feature sets. The critic and the generator each sample their own points."""

    critic: CloudCritic
    real_features: list[Cloud]
    fake_features: list[Cloud]
    condition: Tensor | None
    points_per_image: int
    draw: Callable[[int, int], Tensor]

    @classmethod
    def from_batch(
        cls, critic: CloudCritic, batch: CriticInput, backbone_index: int, engine: Engine
    ) -> "FeatureInputs":
        with engine.time_section("features"):
            real_features = critic.look(batch.real, backbone_index)
            fake_features = critic.look(batch.fake, backbone_index)
            critic.observe(real_features, engine.ranks)
        points_per_image = max(1, _CRITIC_POINT_COUNT // (len(batch.real) * engine.ranks.count))
        return cls(critic, real_features, fake_features, batch.condition, points_per_image, engine.random.draw)

    @torch.no_grad()
    def sample_for_critic(self) -> list[CriticInput]:
        return self._sample_points(self.points_per_image, [1.0] * len(self.real_features))

    def sample_for_generator(self, critic_inputs: Sequence[CriticInput]) -> list[CriticInput]:
        return self._sample_points(2 * self.points_per_image, [features.weight for features in self.real_features])

    def _sample_points(self, points_per_image: int, weights: list[float]) -> list[CriticInput]:
        heads = [self.critic.heads[features.place] for features in self.real_features]
        real_points = self.critic.points(self.real_features, points_per_image, self.draw)
        fake_points = self.critic.points(self.fake_features, points_per_image, self.draw)
        return [
            CriticInput(head, real, fake, labels_of(real, self.condition), weight)
            for head, real, fake, weight in zip(heads, real_points, fake_points, weights, strict=True)
        ]
