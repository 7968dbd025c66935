"""The forms that samples take: loaders' batches, the networks' floats, and pixels."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from lightning_wgants.errors import InputError

SAMPLE_KEYS = ("pixel_values", "image", "images", "img", "input_values", "features", "samples", "x")
LABEL_KEYS = ("labels", "label", "y")
_IDENTIFIER_KEY = re.compile(r"((image|img|sample|file)_?)?(ids?|idx|index|indices|names?|paths?)")


def unpack(batch: Any, is_conditional: bool = False) -> tuple[Tensor, Tensor | None]:
    """A batch's samples, and its labels if it has one integer for each.

    A batch is a tensor, (samples, labels), or a dictionary such as Hugging Face's data sets give.
    If `is_conditional`, any further entry is an error, since it could be meant as a condition.
    """
    if isinstance(batch, Mapping):
        samples, labels, others = _from_mapping(batch)
    else:
        samples, *others = batch if isinstance(batch, tuple | list) else (batch,)
        labels = others[0] if others else None
    if not isinstance(samples, Tensor):
        raise InputError(f"A batch must be a tensor, (tensor, labels) or a dictionary, not {type(samples).__name__}.")
    for other in others:
        if isinstance(other, Tensor) and _could_be_samples(other, samples):
            raise InputError(
                f"A batch holds a pair of tensors, of shapes {tuple(samples.shape)} and {tuple(other.shape)}, and "
                "either could be the samples. Have the loader give one of them, or join them along the channels."
            )
    if is_conditional and (extra_entries := _find_extra_entries(batch, samples, labels)):
        raise InputError(
            f"With conditional=True only the class label conditions the model, but the batch also has "
            f"{', '.join(extra_entries)}. Remove it, or encode it in the label: one integer for each sample."
        )
    labelled = isinstance(labels, Tensor) and labels.ndim == 1 and not labels.is_floating_point()
    return samples, labels if labelled else None


def _from_mapping(batch: Mapping[str, Any]) -> tuple[Any, Any, list[Any]]:
    """The samples, the labels, and whatever else has the samples' shape."""
    shaped = [key for key, x in batch.items() if isinstance(x, Tensor) and x.ndim > 1 and key not in LABEL_KEYS]
    keys = [key for key in SAMPLE_KEYS if key in shaped][:1] or shaped
    if len(keys) != 1:
        raise InputError(
            f"Cannot tell which of the batch's entries {list(batch)} holds the samples. "
            "They must be one tensor, under a key such as 'pixel_values' or 'x'. For a Hugging Face data set, "
            "call with_format('torch')."
        )
    samples = batch[keys[0]]
    twins = [x for key, x in batch.items() if key != keys[0] and getattr(x, "shape", None) == samples.shape]
    return samples, next((batch[key] for key in LABEL_KEYS if key in batch), None), twins


def _find_extra_entries(batch: Any, samples: Tensor, labels: Any) -> list[str]:
    """Descriptions of the entries that are neither the samples, the labels nor identifiers."""
    if isinstance(batch, Mapping):
        entries = {f"the key {key!r}": x for key, x in batch.items() if not _IDENTIFIER_KEY.fullmatch(str(key))}
    elif isinstance(batch, tuple | list):
        entries = {f"an element at index {index}": x for index, x in enumerate(batch)}
    else:
        return []
    return [name for name, x in entries.items() if x is not None and x is not samples and x is not labels]


def _could_be_samples(other: Tensor, samples: Tensor) -> bool:
    """As opposed to an annotation, such as one-hot labels, boxes or a mask of classes."""
    if other.ndim == 2 and other.shape == samples.shape:
        return bool(((other != 0) & (other != 1)).any())
    return other.ndim == samples.ndim > 2 and (other.is_floating_point() or other.dtype == torch.uint8)


def as_floats(samples: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Take uint8 pixels to [−1, 1]. Anything else keeps its values, uint8 rows included."""
    is_pixels = samples.dtype == torch.uint8 and samples.ndim > 2
    return samples.to(dtype).div_(127.5).sub_(1) if is_pixels else samples.to(dtype)


def as_pixels(images: Tensor) -> Tensor:
    """Take [−1, 1] to uint8."""
    return images if images.dtype == torch.uint8 else ((images + 1) * 127.5).round_().clamp_(0, 255).byte()


def as_rgb(images: Tensor) -> Tensor:
    """Grey or RGBA images in [−1, 1] as a viewer shows them, on white."""
    if images.shape[1] == 4:
        return 1 + (images[:, :3] - 1) * (images[:, 3:] + 1) / 2
    return images.expand(-1, 3, -1, -1)
