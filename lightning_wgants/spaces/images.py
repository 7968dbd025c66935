"""Pictures, as (channels, height, width) in [−1, 1]."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from lightning_wgants.batches import as_floats, as_pixels
from lightning_wgants.errors import InputError
from lightning_wgants.pictures import grid, rows_of_images
from lightning_wgants.ranks import Ranks
from lightning_wgants.readers.source import Range
from lightning_wgants.spaces.augment import augment
from lightning_wgants.spaces.base import Space
from lightning_wgants.weights import JUDGE

_MIN_PHOTO_SIDE = 32
UNIT_RANGE_MESSAGE = (
    "The {loader} images are in [0, 1], but the generator's are in [−1, 1]. Add Normalize(0.5, 0.5) after ToTensor(), "
    "compute 2 * x - 1, or pass uint8 pixels, which are unambiguous."
)


@dataclass(frozen=True)
class Images(Space):
    """`value_range` is what −1 and 1 stand for, if the files were deeper than 8 bits.

    With `is_unit_range`, a user's generator and its training images are in [0, 1] instead.
    """

    value_range: Range | None = None
    is_unit_range: bool = False

    is_image = True
    array_name = "images"
    has_gaps = False
    distance_ranks = False  # blur and collapse lower it
    usual_extractor = JUDGE
    picture_count = 64

    @property
    def architectures(self) -> tuple[str, ...]:
        if self.shape[2] in (1, 3) and self.shape[0] > 4:
            raise InputError(f"Images must be (channels, height, width), but {self.shape} looks channels-last.")
        return ("dcgan", "resnet", "modulated", "mlp") if min(self.shape[1:]) >= 4 else ("mlp",)

    @property
    def offline_extractor(self) -> str | None:
        return None

    @property
    def traits(self) -> set[str]:
        traits = {"images", "displayable_images"} if self.is_picture(1) else {"images"}
        return traits | {"color_images"} if self.is_picture(_MIN_PHOTO_SIDE) and self.shape[0] > 1 else traits

    def require_images(self, message: str = "") -> Self:
        return self

    def is_picture(self, side: int) -> bool:
        return self.shape[0] in (1, 3, 4) and min(self.shape[1:]) >= side

    def activation(self) -> nn.Module:
        return nn.Tanh()

    def floats(self, encoded: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return as_floats(encoded, dtype)

    def to_signed_range(self, samples: Tensor) -> Tensor:
        return 2 * samples - 1 if self.is_unit_range else samples

    def from_signed_range(self, images: Tensor) -> Tensor:
        return (images + 1) / 2 if self.is_unit_range else images

    def to_source_values(self, values: Tensor) -> np.ndarray:
        return (values if values.dtype == torch.uint8 else values.float()).numpy(force=True)

    def as_array(self, samples: Tensor) -> np.ndarray:
        """uint8 NHWC."""
        return self.pixels(samples).transpose(0, 2, 3, 1)

    def pixels(self, samples: Tensor) -> np.ndarray:
        """uint8 NCHW."""
        return as_pixels(self.to_signed_range(samples)).numpy(force=True)

    def picture(self, fake: Tensor, real: Tensor | None = None) -> Image.Image:
        return grid(self.pixels(fake))

    def picture_by_class(self, fake: Tensor, labels: Tensor) -> Image.Image:
        """A row for each class."""
        return rows_of_images([self.pixels(fake[labels == label]) for label in labels.unique()])

    def pairs(self, upper: Tensor, lower: Tensor) -> Image.Image:
        return grid(np.concatenate([self.pixels(upper), self.pixels(lower)]), len(upper))

    def augment(self, samples: Tensor, draws: Tensor) -> Tensor:
        return self.from_signed_range(augment(self.to_signed_range(samples), draws))

    def require_reachable(self, samples: Tensor, ranks: Ranks) -> None:
        largest = float(ranks.gather(samples.abs().max()[None]).max())
        if 1.05 < largest < torch.inf:
            raise InputError(f"Images must be uint8, or floats in [−1, 1], but a batch reaches ±{largest:g}.")

    def continued_on(self, data: Space) -> Self:
        super().continued_on(data)
        assert isinstance(data, Images)
        if self.is_unit_range and not data.is_unit_range:
            raise InputError(
                "The run was trained on images in [0, 1], but this package's DataModules give images in [−1, 1]. "
                "Pass your own loader to Trainer.fit or Trainer.test."
            )
        if self.value_range and data.value_range and self.value_range != data.value_range:
            raise InputError(
                f"The run read its images from {self.value_range[0]:g} to {self.value_range[1]:g}, but these would "
                f"run to {data.value_range[1]:g}. Set the option `value_range` to {list(self.value_range)}."
            )
        return self if self.value_range else replace(self, value_range=data.value_range)
