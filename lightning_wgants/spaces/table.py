"""Rows whose columns have types: numbers, categories and dates, any of which may be blank."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces.base import Space
from lightning_wgants.spaces.bins import Bins
from lightning_wgants.spaces.channels import Channels
from lightning_wgants.spaces.large_integers import encode_integers
from lightning_wgants.spaces.levels import map_levels

_EXTREME = 1e-6


@dataclass(frozen=True)
class Table(Space):
    """values → a code for each channel → samples: whitened normal scores of the ranks, then the one-hot choices.

    Values have one column for each of the `valued` fields. A rank's code is a bin, within which `floats` spreads
    the rows afresh, so the networks see neither ties nor any row's exact numbers.
    """

    fields: tuple[Field, ...] = ()
    bins: tuple[Bins, ...] = ()
    whitening: tuple[tuple[float, ...], ...] = ()
    delimiter: str = ","
    has_header: bool = True
    min_people: int = 1
    """The number of people behind each stored value, apart from those of declared categories."""

    is_table = True
    has_rows = True
    picture_count = 2000
    shapes_networks = True
    score = "detection"

    def __post_init__(self) -> None:
        for name, kind in (("fields", Field), ("bins", Bins)):  # a checkpoint gives dictionaries
            parts = tuple(kind(**part) if isinstance(part, dict) else part for part in getattr(self, name))
            object.__setattr__(self, name, parts)

    @cached_property
    def valued(self) -> list[Field]:
        return [field for field in self.fields if field.has_values]

    @cached_property
    def channels(self) -> list[Channels]:
        return [Channels(bins, bool(field.levels)) for field, bins in zip(self.valued, self.bins, strict=True)]

    @cached_property
    def ranked(self) -> list[int]:
        """The valued columns that have a rank."""
        return [k for k, channels in enumerate(self.channels) if len(channels.ranked)]

    @cached_property
    def chosen(self) -> list[int]:
        """Those that have a choice."""
        return [k for k, channels in enumerate(self.channels) if len(channels.shares)]

    @cached_property
    def shares(self) -> list[np.ndarray]:
        return [self.channels[k].shares for k in self.chosen]

    @cached_property
    def spans(self) -> np.ndarray:
        """The ranks between which each rank's code lies. Code 0 is for a row without one, and spans them all."""
        edges = [np.array([0.0, 1.0]), *(self.channels[k].edges for k in self.ranked)]
        return np.concatenate([np.stack([e[:-1], e[1:]], 1) for e in edges])

    @cached_property
    def first_codes(self) -> np.ndarray:
        """Of each rank's codes, and then the end of the last."""
        return np.cumsum([1, *(len(self.channels[k].ranked) for k in self.ranked)])

    @cached_property
    def first_slots(self) -> np.ndarray:
        """Where each choice starts in a sample, and then the end of the last."""
        return np.cumsum([len(self.ranked), *map(len, self.shares)])

    @cached_property
    def colouring(self) -> np.ndarray:
        """It takes a sample's first numbers back to normal scores."""
        return np.linalg.inv(np.reshape(self.whitening, (len(self.ranked),) * 2))

    @cached_property
    def _tensors(self) -> dict[torch.device, tuple[Tensor, Tensor]]:
        return {}

    @property
    def architectures(self) -> tuple[str, ...]:
        return ("columns",)

    @property
    def traits(self) -> set[str]:
        return {"table"}

    @property
    def network_signature(self) -> Hashable:
        return self.bins, self.whitening

    def require_rows(self) -> Self:
        return self

    def require_table(self, message: str = "") -> Self:
        return self

    def check_exportable(self) -> None:
        raise InputError("A table's types cannot be exported. Use `wgants sample`, or `sample_table` in Python.")

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        return (len(self.ranked) + len(self.chosen),)

    @property
    def own_latents(self) -> int:
        return self.encoded_shape[0]

    @property
    def has_levels(self) -> np.ndarray:
        return np.array([field.kind in ("category", "boolean") for field in self.valued])

    def values_of(self, source: Source, members: np.ndarray) -> np.ndarray:
        """Return a source's rows, with its levels numbered as in this space. A level that the space lacks is −1."""
        values = source.data[members]
        for index, source_field in enumerate(source.valued_fields):
            field = self.valued[index]
            if source_field.kind == "category":
                level_indices = np.append(map_levels(source, index, field), np.nan)
                values[:, index] = level_indices[np.nan_to_num(values[:, index], nan=-1).astype(int)]
            elif field.integer_offset is not None:
                values[:, index] = encode_integers(source, index, field)[members]
        return values

    def encoded(self, source: Source, members: np.ndarray) -> np.ndarray:
        return self.encode(torch.from_numpy(self.values_of(source, members))).numpy()

    def encode(self, values: Tensor) -> Tensor:
        """As int32: a code for each rank, then the slot of each choice."""
        parts = [c.encode(column) for c, column in zip(self.channels, values.numpy(force=True).T, strict=True)]
        codes = np.empty((len(values), *self.encoded_shape), np.int32)
        for j, k in enumerate(self.ranked):
            codes[:, j] = np.where(parts[k][1] < 0, 0, parts[k][1] + self.first_codes[j])
        for j, k in enumerate(self.chosen):
            codes[:, len(self.ranked) + j] = parts[k][0] + self.first_slots[j]
        return torch.from_numpy(codes).to(values.device)

    def recode(self, batch: Tensor, encoded_in: Space | None) -> Tensor:
        if encoded_in is not self and encoded_in != self:
            raise InputError("A table's generator trains and scores only on a TableDataModule, passed as datamodule.")
        return batch

    def floats(self, encoded: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        if encoded.is_floating_point():
            return encoded.to(dtype)
        return self.for_training(encoded, dtype, partial(torch.rand, generator=torch.Generator().manual_seed(0)))

    def for_training(self, encoded: Tensor, dtype: torch.dtype, draw: Callable[[int, int], Tensor]) -> Tensor:
        count, device = len(self.ranked), encoded.device
        if device not in self._tensors:
            matrices = self.spans, np.reshape(self.whitening, (count, count))
            spans, whitening = (torch.tensor(x, dtype=torch.float32, device=device) for x in matrices)
            self._tensors[device] = spans, whitening
        spans, whitening = self._tensors[device]
        draws = draw(len(encoded), count).to(spans)
        low, high = spans[encoded[:, :count]].unbind(2)
        ranks = torch.lerp(low, high, draws).clamp_(_EXTREME, 1 - _EXTREME)
        samples = ranks.new_zeros(len(encoded), self.size).scatter_(1, encoded[:, count:].long(), 1.0)
        with torch.autocast(device.type, enabled=False):
            samples[:, :count] = torch.special.ndtri(ranks) @ whitening
        return samples.to(dtype)

    def scores_of(self, codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The normal scores at those shares of the way through the ranks' codes, or NaN for code 0."""
        low, high = np.moveaxis(self.spans[codes], 2, 0)
        ranks = torch.from_numpy(np.where(codes, low + shares * (high - low), np.nan))
        return torch.special.ndtri(ranks.clamp(_EXTREME, 1 - _EXTREME)).numpy()

    def codes_of(self, scores: np.ndarray) -> np.ndarray:
        ranks = torch.special.ndtr(torch.from_numpy(scores)).clamp(_EXTREME, 1 - _EXTREME).numpy()
        columns = np.arange(len(self.ranked))
        starts = self.spans[1:, 0] + np.repeat(columns, np.diff(self.first_codes))
        return np.where(np.isnan(scores), 0, np.searchsorted(starts, ranks + columns, "right"))

    def options_and_ranks(self, samples: Tensor) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
        """By the valued columns that have them."""
        numbers = samples.cpu().double().numpy(force=True)
        scores = torch.from_numpy(numbers[:, : len(self.ranked)] @ self.colouring)
        options = {k: numbers[:, slice(*self.first_slots[j : j + 2])].argmax(1) for j, k in enumerate(self.chosen)}
        return options, dict(zip(self.ranked, torch.special.ndtr(scores).numpy().T, strict=True))

    def decode(self, samples: Tensor) -> Tensor:
        """In float64 on the CPU."""
        (options, ranks), nothing = self.options_and_ranks(samples), np.zeros(len(samples))
        columns = [c.decode(options.get(k, nothing), ranks.get(k, nothing)) for k, c in enumerate(self.channels)]
        return torch.from_numpy(np.column_stack(columns))

    def comparable(self, samples: Tensor) -> Tensor:
        return samples

    def picture(self, fake: Tensor, real: Tensor | None = None) -> Image.Image:
        from lightning_wgants.comparison.histograms import histograms

        sets = {"real": real, "generated": fake}
        return histograms(self.valued, {name: self.decode(x).numpy() for name, x in sets.items() if x is not None})

    @property
    def offline_extractor(self) -> str | None:
        return None

    def continued_on(self, data: Space) -> Self:
        """The run keeps its bins and levels."""
        if not isinstance(data, Table):
            raise InputError("The run was trained on a table with typed columns. Use the table recipe.")
        ours, theirs = (_outline(space.valued) for space in (self, data))
        if ours != theirs:
            changed = [f"{name} ({kind})" for name, kind in ours if (name, kind) not in theirs]
            raise InputError(
                f"The run was trained on the columns {', '.join(changed or (str(name) for name, _ in ours))}, but this "
                "table lacks them, has others too, or has them in another order. Set `columns` or `types`."
            )
        pairs = zip(self.fields, data.fields, strict=True) if len(self.fields) == len(data.fields) else ()
        fields = tuple(replace(own, first=max(own.first, other.first)) for own, other in pairs)
        return replace(self, fields=fields) if fields and fields != self.fields else self


def _outline(fields: list[Field]) -> list[tuple[Any, str]]:
    return [(field.name, "number" if field.kind == "integer" else field.kind) for field in fields]
