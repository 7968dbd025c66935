"""What every space does."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from lightning_wgants.errors import InputError
from lightning_wgants.ranks import Ranks
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces.classes import Classes

if TYPE_CHECKING:
    from lightning_wgants.spaces import Images, Rows, Table

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Space:
    """Values are in the data's own units, and samples in the networks'.

        values → encode → floats → samples ← activation ← generator
        values ← decode ←──────────┘

    Fields hold plain numbers and text alone, so that a checkpoint can store them.
    """

    shape: Shape
    classes: Classes = field(default=(), kw_only=True)
    """Those of a conditional model. A label is a position among them."""

    is_image: ClassVar[bool] = False
    is_table: ClassVar[bool] = False
    """Whether samples are the rows of a table with typed columns."""
    has_rows: ClassVar[bool] = False
    """Whether samples are rows, typed or numeric."""
    array_name: ClassVar[str] = "samples"
    """The key of the samples in a .npz file."""
    has_gaps: ClassVar[bool] = True
    """Whether the data may lie in separate modes, between which a generator has to jump."""
    distance_ranks: ClassVar[bool] = True
    """Whether a lower distance between raw samples means better ones."""
    usual_extractor: ClassVar[str] = "raw"
    shapes_networks: ClassVar[bool] = False
    """Whether the networks are built to its fields, so that they fit no other space of the same shape."""
    score: ClassVar[str] = "fid"
    """The quality score that picks the best checkpoint."""
    picture_count: ClassVar[int]
    """The number of generated samples that make a good picture."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def architectures(self) -> tuple[str, ...]:
        """The built-in networks that fit, with the default first."""
        return ("mlp",)

    @property
    def offline_extractor(self) -> str | None:
        """Features that are cheap enough to score every run, if there are any."""
        return "raw" if self.size <= 1024 else None

    @property
    def is_rescaled(self) -> bool:
        """Whether a distance between samples is in other units than one between values."""
        return False

    @property
    def traits(self) -> set[str]:
        """The tags of the rows that apply to this data in the table of defaults."""
        return set()

    @property
    def network_signature(self) -> Hashable:
        """What the built-in networks depend on."""
        return self.shape, len(self.classes)

    @property
    def encoded_shape(self) -> Shape:
        return self.shape

    @property
    def own_latents(self) -> int:
        """The numbers that a built-in generator needs in each latent, beyond `latent_shape`."""
        return 0

    def with_classes(self, classes: Classes) -> Self:
        return self if classes == self.classes else replace(self, classes=classes)

    def check_shape(self, shape: Shape, owner: str) -> None:
        """`owner` says whose samples have `shape`, as in "The batch's"."""
        if shape != self.shape:
            raise InputError(f"{owner} samples have shape {shape}, but the generator's have {self.shape}.")

    def require_images(self, message: str = "This needs a generator of images.") -> "Images":
        raise InputError(message)

    def require_rows(self) -> "Rows | Table":
        raise InputError(f"This generator makes {type(self).__name__.lower()}, not the rows of a table.")

    def require_table(self, message: str = "This needs a run of the table recipe.") -> "Table":
        raise InputError(message)

    def check_exportable(self) -> None:
        """Raise if `decode` cannot be traced into an exported program."""

    def is_picture(self, side: int) -> bool:
        """Whether samples are grey, RGB or RGBA images with no side shorter than that."""
        return False

    def activation(self) -> nn.Module:
        """The last layer of a built-in generator."""
        return nn.Identity()

    def encode(self, values: Tensor) -> Tensor:
        return values

    def encoded(self, source: Source, members: np.ndarray) -> np.ndarray | None:
        """All those samples at once, if encoding each batch would be slow."""
        return None

    def recode(self, batch: Tensor, encoded_in: "Space | None") -> Tensor:
        """Encode a batch that is in another space's units, or with None in the data's own."""
        if encoded_in is self:
            return batch
        return self.encode(batch if encoded_in is None else encoded_in.decode(batch).to(batch.device))

    def floats(self, encoded: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """The second half of encoding, which waits until a batch is on its device."""
        return encoded.to(dtype)

    def for_training(self, encoded: Tensor, dtype: torch.dtype, draw: Callable[[int, int], Tensor]) -> Tensor:
        """As `floats`, with any randomness fresh from `draw`, which gives a matrix of uniform numbers."""
        return self.floats(encoded, dtype)

    def decode(self, samples: Tensor) -> Tensor:
        return samples

    def to_signed_range(self, samples: Tensor) -> Tensor:
        """Images in [−1, 1], as pretrained networks and image writers take them. Other samples are unchanged."""
        return samples

    def comparable(self, samples: Tensor) -> Tensor:
        """The form in which distances are logged: the data's own units, where those have a distance."""
        return self.decode(samples)

    def to_source_values(self, values: Tensor) -> np.ndarray:
        """Return a batch from a user's own loader in the form that a `Source` holds."""
        return values.numpy(force=True) if values.dtype == torch.float64 else values.float().numpy(force=True)

    def as_array(self, samples: Tensor) -> np.ndarray:
        """What a .npy file holds."""
        return self.decode(samples).numpy(force=True)

    def picture(self, fake: Tensor, real: Tensor | None = None) -> Image.Image:
        raise NotImplementedError

    def picture_by_class(self, fake: Tensor, labels: Tensor) -> Image.Image:
        raise NotImplementedError

    def pairs(self, upper: Tensor, lower: Tensor) -> Image.Image | None:
        """A picture of each sample above its counterpart, where the eye can compare them."""
        return None

    def augment(self, samples: Tensor, draws: Tensor) -> Tensor:
        """A differentiable change of each sample, as its row of `augment.DRAWS` uniform numbers dictates."""
        raise NotImplementedError

    def values_of(self, source: Source, members: np.ndarray) -> np.ndarray:
        """Those samples as `decode` would give them."""
        return source.data[members]

    def require_reachable(self, samples: Tensor, ranks: Ranks) -> None:
        """Refuse real samples that a built-in generator could never make."""

    def observed(self, values: Tensor, ranks: Ranks) -> Self:
        """This space, with what one more training batch tells about data that could not be read beforehand."""
        return self

    def continued_on(self, data: "Space") -> Self:
        """The space in which a run that began in this one goes on with `data`, which must mean the same."""
        self.check_shape(data.shape, "The data's")
        if type(data) is not type(self):
            kinds = (type(space).__name__.lower() for space in (self, data))
            raise InputError(f"The run was trained on {next(kinds)}, but the data is read as {next(kinds)}.")
        return self
