"""Samples from a module's EMA generator."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.utils.data import DataLoader

from lightning_wgants.batches import unpack
from lightning_wgants.modules.lifecycle import GANLifecycle
from lightning_wgants.networks.export import export
from lightning_wgants.networks.rows import sample_table
from lightning_wgants.networks.sampler import Label, any_seed, mix
from lightning_wgants.outputs import claim
from lightning_wgants.spaces import Shape

if TYPE_CHECKING:
    from pandas import DataFrame

_DEFAULT_PREDICTION_COUNT = 64


class GANInference(GANLifecycle):
    @property
    def sample_shape(self) -> Shape:
        return self.space.shape

    @property
    def latent_shape(self) -> Shape:
        """The shape of one of the standard normal latents that `module(latents)` takes."""
        return self.get_sampler().latent_shape

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of a conditional model's classes."""
        return self.space.classes

    def forward(self, latents: Tensor, label: Label | None = None) -> Tensor:
        """Return the samples of `latents` in the data's own units. They are differentiable, except for a table."""
        return self.space.decode(self.sampler.of(label).generate(latents))

    def sample(
        self,
        count: int,
        seed: int | None = None,
        batch_size: int | None = None,
        truncation: float = 1.0,
        label: Label | None = None,
    ) -> Tensor:
        """Return NCHW images in [−1, 1], or any other samples in the data's own units.

        A seed gives the same samples at any batch size, to rounding. A `truncation` below 1 trades variety for quality.
        `label` is a class's name or number. The samples take several in turn, and by default all.
        """
        return self.get_sampler().of(label).sample(count, seed, batch_size, truncation)

    def sample_table(
        self, count: int, seed: int | None = None, where: Mapping[str, Any] | None = None, label: Label | None = None
    ) -> "DataFrame":
        """Return rows with the table's own columns and types. `where` fixes some columns' values."""
        return sample_table(self.get_sampler().of(label), count, any_seed(seed), where)

    def export(self, path: str | Path, force: bool = False, label: str | int | None = None) -> None:
        """Write the EMA generator as a .pt2 or .onnx file, for one `label` or all. Only `force` replaces a file."""
        export(self.get_sampler(), claim(path, force), label)

    def predict_dataloader(self) -> DataLoader:
        latents: Any = self.get_sampler().latents(0, _DEFAULT_PREDICTION_COUNT, seed=0)
        return DataLoader(latents, batch_size=len(latents))

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Return the samples of a batch of latents. Any other batch gets a new sample for each item, of its class."""
        items, labels = unpack(batch, bool(self.classes))
        sampler = self.get_sampler().like(labels)
        if items.is_floating_point() and items.shape[1:] == sampler.latent_shape:
            return self.space.decode(sampler.generate(items))
        seed = mix(self.engine.counters.seed, self.engine.ranks.index, dataloader_idx, batch_idx)
        return sampler.sample(len(items), seed)
