"""The averaged generator: the network that is sampled, scored and exported."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim.swa_utils import update_bn

from lightning_wgants.errors import InputError, require_count, require_non_negative
from lightning_wgants.networks.conditional import call
from lightning_wgants.networks.modes import evaluating
from lightning_wgants.spaces import Shape, Space, space_from_state, space_state
from lightning_wgants.spaces.classes import listed, require_known

Label = str | int | Sequence[str | int] | Tensor | np.ndarray
"""A class's name or number, or several. A tensor holds positions among the classes."""
_BLOCK = 64  # latents drawn from one seed, which makes sample i independent of the batch size
_HALF_LIFE = 256  # steps


def mix(*numbers: int) -> int:
    """A seed that depends on all of `numbers`."""
    return int(np.random.SeedSequence([number % 2**64 for number in numbers]).generate_state(1, np.uint64)[0])


def any_seed(seed: int | None) -> int:
    return int(torch.randint(2**62, ())) if seed is None else seed


def checked_labels(labels: Tensor | None, space: Space) -> Tensor:
    """A batch's labels, as positions among the space's classes."""
    if labels is None:
        raise InputError("A conditional model needs batches of (samples, labels), with an integer for each sample.")
    least, most = (int(x) for x in labels.long().aminmax())
    if least < 0 or most >= len(space.classes):
        raise InputError(
            f"With {len(space.classes)} classes, labels run from 0 to {len(space.classes) - 1}, "
            f"but a batch has {least if least < 0 else most}."
        )
    return labels.long()


class Sampler(nn.Module):
    """An exponential moving average of `generator`, with the space that decodes its samples.

    A conditional one's samples take the classes in turn: all of them, or those given to `of` or `like`.
    """

    trained: Tensor

    def __init__(self, generator: nn.Module, latent_shape: Shape, space: Space) -> None:
        super().__init__()
        self.network = deepcopy(generator).requires_grad_(False)
        self.latent_shape, self.space, self.stale = latent_shape, space, True
        self.batch_size = max(8, min(256, 2**19 // space.size))
        self._turns: Tensor | None = None
        if space.classes:
            self.register_buffer("trained", torch.zeros(len(space.classes), dtype=torch.long))
        self.follow(generator)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def follow(self, generator: nn.Module) -> None:
        """Pair the layers with `generator`'s, whose frozen BatchNorms keep their statistics like any other buffer."""
        theirs = dict(generator.named_modules())
        pairs = [(a, theirs[name]) for name, a in self.network.named_modules() if a._buffers]
        self._norms = [a for a, b in pairs if isinstance(b, _BatchNorm) and b.training]
        self._copied = [(a, b) for a, b in pairs if a not in self._norms]
        self._weights: Any = list(self.network.parameters()), list(generator.parameters())

    @torch.no_grad()
    def update(self, decay: float) -> None:
        """Move towards the generator."""
        torch._foreach_lerp_(self._weights[0], self._weights[1], 1 - decay)
        for layer, source in self._copied:
            for buffer, value in zip(layer.buffers(False), source.buffers(False), strict=True):
                buffer.copy_(value)
        self.stale = True

    def calibrate(self) -> None:
        """Measure BatchNorm's statistics for the averaged weights. The training network's do not fit them."""
        if self.stale and self._norms:
            # Torch puts all of a model into training mode, so it is shown the norms alone: dropout must stay off.
            norms: Any = nn.ModuleList(self._norms)
            latents = self.latents(0, 1024, seed=-1).to(next(self.parameters()))
            labels = self._spread(1024)
            norms.forward = lambda part: call(self.network, latents[part], None if labels is None else labels[part])
            with evaluating(self.network):
                update_bn(torch.arange(1024).split(128), norms)
        self.stale = False

    def tally(self, labels: Tensor) -> Tensor:
        """A training batch's count of each class."""
        return torch.zeros_like(self.trained).index_add_(0, labels, torch.ones_like(labels)).float()

    def count(self, tally: Tensor, step: int) -> None:
        """Note the global batch's. BatchNorm's statistics hold only for the mix of classes that was trained on."""
        if step % _HALF_LIFE == 0:
            self.trained.floor_divide_(2)
        self.trained += tally.round().long()

    def _spread(self, count: int) -> Tensor | None:
        """Labels of which any run is like the recent training batches."""
        if not self.space.classes:
            return None
        edges = (self.trained.cpu().double() + 1e-9).cumsum(0)
        fractions = (torch.arange(count) + 0.5).view(128, -1).T.flatten() / count
        return torch.searchsorted(edges, fractions * edges[-1]).to(self.device)

    def places(self, label: Label) -> Tensor:
        """The positions of classes that are given by name or number. A tensor holds positions, as a batch's does."""
        if not self.space.classes:
            raise InputError("This model knows no classes. Train it with --model.conditional true.")
        if isinstance(label, Tensor) and label.numel() and not label.is_floating_point():
            return checked_labels(label.flatten().cpu(), self.space)
        names = np.ravel(np.array(label.tolist() if isinstance(label, Tensor) else label, object))
        if not len(names):
            raise InputError(f"Name at least one label. The classes are {listed(self.space.classes)}.")
        return torch.from_numpy(require_known(self.space.classes, list(map(str, names))))

    def of(self, label: Label | None) -> "Sampler":
        """The same generator, making only these classes."""
        return self if label is None else self.like(self.places(label))

    def like(self, labels: Tensor | None) -> "Sampler":
        """The same generator, making the mix of classes that some real samples have, if it is conditional."""
        if labels is None or not self.space.classes:
            return self
        self.calibrate()
        other = copy(self)
        other._turns = checked_labels(labels, self.space)
        return other

    @property
    def usual_count(self) -> int:
        """Eight of each class, or 64 of one."""
        classes = len(self.space.classes if self._turns is None else self._turns)
        return 8 * classes if classes > 1 else 64

    def labels(self, start: int, stop: int) -> Tensor | None:
        """Those of samples `start` to `stop` − 1."""
        if not self.space.classes:
            return None
        turns = torch.arange(len(self.space.classes)) if self._turns is None else self._turns
        return turns[torch.arange(start, stop) % len(turns)]

    def latents(self, start: int, stop: int, seed: int, truncation: float = 1.0) -> Tensor:
        """The latents of samples `start` to `stop` − 1, times `truncation`. They are the same on every device."""
        require_non_negative(truncation=truncation)
        blocks = [
            torch.randn(_BLOCK, *self.latent_shape, generator=torch.Generator().manual_seed(mix(seed, block)))
            for block in range(start // _BLOCK, -(-stop // _BLOCK))
        ]
        return truncation * torch.cat(blocks)[start % _BLOCK :][: stop - start]

    def generate(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        """Samples as the critic sees them, before the space decodes them. They are differentiable in `latents`."""
        requires_grad = torch.is_grad_enabled() and latents.requires_grad
        self.calibrate()
        labels = self.labels(0, len(latents)) if labels is None else labels
        latents = latents.to(next(self.parameters()))
        with evaluating(self.network), torch.set_grad_enabled(requires_grad):
            return call(self.network, latents, None if labels is None else labels.to(self.device)).contiguous()

    def make(self, start: int, stop: int, seed: int, truncation: float = 1.0) -> Tensor:
        """Samples `start` to `stop` − 1, as `generate` gives them."""
        return self.generate(self.latents(start, stop, seed, truncation), self.labels(start, stop))

    def picture(self, samples: Tensor, real: Tensor | None = None) -> Image:
        """Of the first samples."""
        labels = self.labels(0, len(samples))
        if labels is None or len(labels.unique()) == 1:
            return self.space.picture(samples, real)
        return self.space.picture_by_class(samples.cpu(), labels)

    def batches(
        self, count: int, seed: int, batch_size: int | None = None, truncation: float = 1.0
    ) -> Iterator[Tensor]:
        """`count` samples as `generate` gives them, a batch at a time."""
        require_count(count=count, batch_size=batch_size)
        size = batch_size or self.batch_size
        starts = range(0, count, size)
        return (self.make(start, min(start + size, count), seed, truncation) for start in starts)

    def sample(
        self, count: int, seed: int | None = None, batch_size: int | None = None, truncation: float = 1.0
    ) -> Tensor:
        """In the data's own units."""
        return self.space.decode(torch.cat(list(self.batches(count, any_seed(seed), batch_size, truncation))))

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self.calibrate()
        return super().state_dict(*args, **kwargs)

    def get_extra_state(self) -> Tensor:
        return space_state(self.space)

    def set_extra_state(self, state: Tensor) -> None:
        self.space, self.stale = space_from_state(state), False
