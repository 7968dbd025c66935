"""Samples and exports of a trained generator. Imports no Lightning."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from torch import Tensor

from lightning_wgants.checkpoints import load_sampler
from lightning_wgants.errors import InputError, require_count, require_non_negative
from lightning_wgants.networks import Sampler
from lightning_wgants.networks.export import export as write_program
from lightning_wgants.networks.modes import best_device
from lightning_wgants.networks.rows import row_batches, sample_table
from lightning_wgants.networks.sampler import Label
from lightning_wgants.outputs import Destination, Output, claim
from lightning_wgants.progress import say, track
from lightning_wgants.readers.tables.options import PARQUET
from lightning_wgants.spaces.classes import listed
from lightning_wgants.tasks.sample_files import (
    FRAMES,
    file_names,
    write_animation,
    write_archive,
    write_array,
    write_folder,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_TABLES = (".csv", ".tsv", *PARQUET)
_PICTURE_VALUES, _JPEG_SIDE = 2**26, 65_500


class Trained(Protocol):
    sampler: Sampler


def sample(
    checkpoint: str | Path | Trained,
    out: Destination | None = None,
    count: int | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    force: bool = False,
    trust: Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
    truncation: float = 1.0,
    label: Label | None = None,
) -> "np.ndarray | DataFrame | Path":
    """Samples from a checkpoint or a module: uint8 NHWC images, a table's DataFrame, or floats in the data's units.

    With `out` they are written there instead, as a picture, a .npy or .npz array, a table, a .gif or a folder of PNG
    files, and the path is returned. Only `force` replaces a file. Sample i depends on `seed` and i alone.
    `where` fixes the values of some of a table's columns. `truncation` scales the latents of images.
    `label` is a class's name or number. A conditional model's samples take several in turn, and by default all.
    `count` is their total: by default 64, or eight of each class.
    """
    require_count(count=count, batch_size=batch_size)
    require_non_negative(truncation=truncation)
    if out is None:
        sampler = _sampler(checkpoint, trust, truncation).of(label)
        count = count or sampler.usual_count
        if where or sampler.space.is_table:
            return sample_table(sampler, count, seed, where, batch_size)
        batches = _batches(sampler, count, seed, batch_size, truncation)
        return np.concatenate([sampler.space.as_array(x) for x in batches])
    path = out.path if isinstance(out, Output) else Path(out).expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix not in (*_FORMATS, *_TABLES, ".npy", ".npz", ".gif", ""):
        raise InputError(
            f"--out must be a folder, or end in .png, .jpg, .npy, .npz, .gif, .csv or .parquet, not {suffix}."
        )
    output = claim(out, force, _files(checkpoint), folder=not suffix)
    sampler = _sampler(checkpoint, trust, truncation).of(label)
    count = count or sampler.usual_count
    if sampler.space.is_table and output is out:  # a default name
        output.path, suffix = path.with_suffix(".csv"), ".csv"
    if suffix in _TABLES:
        from lightning_wgants.tasks.table_files import write_table  # pandas is slow to import

        with output.file() as partial:
            write_table(row_batches(sampler, count, seed, where, batch_size), sampler, suffix, partial)
        return output.path
    if where or (sampler.space.is_table and suffix not in _FORMATS):
        raise InputError("A table's rows go in a .csv, .tsv or .parquet file, and only there can columns be fixed.")
    frames = {".npy": 0, ".npz": 0, "": 0, ".gif": FRAMES // 4}.get(suffix, 1)
    space, batches = sampler.space, _batches(sampler, count, seed, batch_size, truncation)
    if frames * count * math.prod(space.shape[-2:]) > _PICTURE_VALUES:
        raise InputError(f"{count:,} samples are too many for one picture. Write a .npy array or a folder.")
    if suffix in ("", ".gif"):
        images = space.require_images("This generator makes no images. Write a .npy array or a .png plot.")
        if not suffix:
            write_folder(chain.from_iterable(map(images.pixels, batches)), file_names(sampler, count, label), output)
            return output.path
    with output.file() as partial:
        if suffix == ".npy":
            with partial.open("wb") as file:
                write_array(map(space.as_array, batches), count, file)
        elif suffix == ".npz":
            write_archive(sampler, batches, count, partial)
        elif suffix == ".gif":
            write_animation(sampler, count, seed, truncation, partial)
        else:
            picture = sampler.picture(torch.cat([batch.cpu() for batch in batches]))
            if suffix != ".png" and max(picture.size) > _JPEG_SIDE:
                raise InputError(f"The grid is {picture.width:,} by {picture.height:,}, too long for JPEG. Use .png.")
            (picture if suffix == ".png" else picture.convert("RGB")).save(partial, _FORMATS[suffix], quality=95)
    return output.path


def export(
    checkpoint: str | Path | Trained,
    out: Destination,
    force: bool = False,
    trust: Sequence[str] = (),
    label: str | int | None = None,
) -> Path:
    """Write the averaged generator of a checkpoint or a module as a .pt2 or .onnx file, and return its path.

    A conditional generator's file takes labels too, unless it is for one `label`.
    """
    output = claim(out, force, _files(checkpoint))
    sampler = load_sampler(checkpoint, trust) if isinstance(checkpoint, str | Path) else checkpoint.sampler
    write_program(sampler, output, label)
    say(f"It maps latents of shape {('batch', *sampler.latent_shape)} to {('batch', *sampler.space.shape)}.")
    if sampler.space.classes and label is None:
        say(f"Its second input is an int64 label for each. From 0, they stand for {listed(sampler.space.classes)}.")
    return output.path


def _files(checkpoint: str | Path | Trained) -> list[str | Path]:
    return [checkpoint] if isinstance(checkpoint, str | Path) else []


def _sampler(checkpoint: str | Path | Trained, trust: Sequence[str], truncation: float) -> Sampler:
    sampler = (
        load_sampler(checkpoint, trust).to(best_device()) if isinstance(checkpoint, str | Path) else checkpoint.sampler
    )
    if truncation != 1 and not sampler.space.is_image:
        raise InputError("truncation is for images. It would distort the distribution of anything else.")
    return sampler


def _batches(sampler: Sampler, count: int, seed: int, batch_size: int | None, truncation: float) -> Iterator[Tensor]:
    size = batch_size or sampler.batch_size
    yield from track(sampler.batches(count, seed, size, truncation), "Sampling", -(-count // size))
