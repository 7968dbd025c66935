"""Numbers with units of their own: rows of features, and signals of any shape."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lightning_wgants.errors import InputError
from lightning_wgants.pictures import scatter, traces
from lightning_wgants.ranks import Ranks
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces.base import Space

_DRAWN = 10  # classes


@dataclass(frozen=True)
class Measurements(Space):
    """value = sample · scale + shift, for each of a sample's numbers in turn.

    `constants` holds (position, value) for the numbers that never vary, which come back exactly. It
    is None until some data has been seen.
    """

    shift: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None
    constants: tuple[tuple[int, float], ...] | None = None

    def fitted(self, source: Source, members: np.ndarray, standardise: bool) -> Self:
        """With the constants of the training samples, and with their means and deviations if `standardise`."""
        members = np.sort(members)
        first = source.data[members[:1]].astype(np.float64).ravel()
        total, squares = np.zeros((2, self.size))
        for part in source.parts(members):  # measured from the first sample, so that a large offset costs no digits
            away = part.reshape(len(part), -1) - first
            total, squares = total + away.sum(0), squares + np.square(away).sum(0)
        constants = tuple((int(k), float(first[k])) for k in np.flatnonzero(squares == 0))
        if not standardise:
            return replace(self, constants=constants)
        mean = total / len(members)
        scale = np.where(squares > 0, np.sqrt(squares / len(members) - mean**2), 1)
        return replace(self, shift=tuple((first + mean).tolist()), scale=tuple(scale.tolist()), constants=constants)

    @cached_property
    def _units(self) -> Tensor:
        return torch.tensor([self.shift, self.scale], dtype=torch.float64).view(2, *self.shape)

    @cached_property
    def _pinned(self) -> Tensor:
        """The constants in a sample's shape, with NaN elsewhere."""
        pinned = np.full(self.size, np.nan)
        for position, value in self.constants or ():
            pinned[position] = value
        return torch.from_numpy(pinned).view(self.shape)

    @property
    def is_rescaled(self) -> bool:
        return self.scale is not None

    def encode(self, values: Tensor) -> Tensor:
        if not self.is_rescaled:
            return values
        shift, scale = self._units.to(values.device)
        return ((values - shift) / scale).float()

    def decode(self, samples: Tensor) -> Tensor:
        """Rescaled samples come back in float64 on the CPU."""
        if self.is_rescaled:
            samples = samples.cpu().double() * self._units[1] + self._units[0]
        if self.constants:
            pinned = self._pinned.to(samples)
            samples = torch.where(pinned.isnan(), samples, pinned)
        return samples

    def observed(self, values: Tensor, ranks: Ranks) -> Self:
        if self.constants == ():
            return self
        rows = ranks.gather(values).flatten(1).cpu().double()
        expected = rows[0] if self.constants is None else self._pinned.flatten()
        (positions,) = (rows == expected).all(0).nonzero(as_tuple=True)
        if self.constants and len(positions) == len(self.constants):
            return self
        return replace(self, constants=tuple(zip(positions.tolist(), expected[positions].tolist(), strict=True)))

    def continued_on(self, data: Space) -> Self:
        """The networks keep their units, but a constant holds only while the data bears it out."""
        super().continued_on(data)
        if not isinstance(data, Measurements) or data.constants is None:
            return self
        kept = data.constants if self.constants is None else sorted(set(self.constants) & set(data.constants))
        return replace(self, constants=tuple(kept))

    def _values(self, samples: Tensor | None) -> np.ndarray | None:
        return None if samples is None else self.decode(samples).cpu().double().numpy(force=True)

    def _by_class(self, fake: Tensor, labels: Tensor) -> dict[str, np.ndarray | None]:
        return {self.classes[label]: self._values(fake[labels == label]) for label in labels.unique()[:_DRAWN]}


@dataclass(frozen=True)
class Rows(Measurements):
    """Feature rows. `columns` are their names, if the table had a header."""

    columns: tuple[str, ...] | None = None

    has_rows = True
    picture_count = 2000
    delimiter = ","

    @property
    def traits(self) -> set[str]:
        return {"standardized_rows"} if self.is_rescaled and self.size > 2 else set()

    def require_rows(self) -> Self:
        return self

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(Field(name, "number", "float64") for name in self.columns or range(self.size))

    @property
    def has_header(self) -> bool:
        return self.columns is not None

    @property
    def has_levels(self) -> np.ndarray:
        return np.zeros(self.size, bool)

    def picture(self, fake: Tensor, real: Tensor | None = None) -> Image.Image:
        return scatter({"real": self._values(real), "generated": self._values(fake)})

    def picture_by_class(self, fake: Tensor, labels: Tensor) -> Image.Image:
        return scatter(self._by_class(fake, labels))

    def continued_on(self, data: Space) -> Self:
        if isinstance(data, Rows) and self.columns and data.columns and self.columns != data.columns:
            raise InputError(
                f"The run was trained on the columns {list(self.columns)}, but this table has {list(data.columns)}. "
                "Choose them, in that order, with the option `columns`."
            )
        return super().continued_on(data)


@dataclass(frozen=True)
class Signals(Measurements):
    """Samples with several axes that are no pictures, such as (channels, time)."""

    picture_count = 4

    def picture(self, fake: Tensor, real: Tensor | None = None) -> Image.Image:
        return traces({"real": self._values(real), "generated": self._values(fake)}, self.picture_count)

    def picture_by_class(self, fake: Tensor, labels: Tensor) -> Image.Image:
        return traces(self._by_class(fake, labels), self.picture_count)
