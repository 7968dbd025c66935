"""Write samples as arrays, as a folder of pictures, or as an animation, a batch at a time."""

import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import torch
from torch import Tensor

from lightning_wgants.networks import Sampler
from lightning_wgants.networks.sampler import Label
from lightning_wgants.outputs import Output
from lightning_wgants.pictures import to_image
from lightning_wgants.progress import say

_KEYFRAMES, _FRAMES_BETWEEN = 4, 15
FRAMES = _KEYFRAMES * _FRAMES_BETWEEN
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$')


def file_names(sampler: Sampler, count: int, label: Label | None) -> list[str]:
    """Each class has a folder, unless a single one was asked for."""
    labels, names = sampler.labels(0, count), [f"{index:06d}.png" for index in range(count)]
    if labels is None or (label is not None and len(sampler.places(label)) == 1):
        return names
    folders = _folder_names(sampler.space.classes)
    return [f"{folders[place]}/{name}" for place, name in zip(labels.tolist(), names, strict=True)]


def _folder_names(classes: Sequence[str]) -> list[str]:
    """Names that stay inside the output, and stay apart on any file system."""
    names = [_UNSAFE.sub("_", name.encode(errors="replace")[:200].decode(errors="ignore")) for name in classes]
    are_distinct = len({name.casefold() for name in names}) == len(names)
    return names if are_distinct else [f"{place}-{name}" for place, name in enumerate(names)]


def write_folder(images: Iterator[np.ndarray], names: Sequence[str], output: Output) -> None:
    with output.folder() as partial:
        for folder in {name.rpartition("/")[0] for name in names}:
            (partial / folder).mkdir(exist_ok=True)
        for name, pixels in zip(names, images, strict=True):
            to_image(pixels).save(partial / name, compress_level=1)
    if output.force and (others := sum(not file.is_dir() for file in output.path.rglob("*")) - len(names)) > 0:
        say(f"{output.path} also holds {others:,} file(s) from before.")


def write_array(batches: Iterator[np.ndarray], count: int, file: IO[bytes]) -> None:
    first = next(batches)
    header = {"descr": first.dtype.str, "fortran_order": False, "shape": (count, *first.shape[1:])}
    np.lib.format.write_array_header_1_0(file, header)
    for batch in chain([first], batches):
        file.write(batch.tobytes())


def write_archive(sampler: Sampler, batches: Iterator[Tensor], count: int, path: Path) -> None:
    """`images` or `samples`, with a conditional model's `labels` and `classes`. The array recipes read it."""
    space, labels = sampler.space, sampler.labels(0, count)
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open(f"{space.array_name}.npy", "w", force_zip64=True) as file:
            write_array(map(space.as_array, batches), count, file)
        for name, values in () if labels is None else (("labels", labels.numpy()), ("classes", space.classes)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, np.asarray(values))


def write_animation(sampler: Sampler, count: int, seed: int, truncation: float, path: Path) -> None:
    """Between keyframes the latents turn through a quarter circle, which keeps them standard normal."""
    keys, size = sampler.latents(0, _KEYFRAMES * count, seed, truncation).split(count), sampler.batch_size
    parts, frames = [(first, min(first + size, count)) for first in range(0, count, size)], []
    for start, end in zip(keys, (*keys[1:], keys[0]), strict=True):
        for angle in np.linspace(0, math.pi / 2, _FRAMES_BETWEEN, endpoint=False):
            latents = math.cos(angle) * start + math.sin(angle) * end
            samples = [sampler.generate(latents[a:b], sampler.labels(a, b)) for a, b in parts]
            frames.append(sampler.picture(torch.cat(samples)))
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=70, loop=0)
