"""Properties of an image directory that decoding to fixed-size, opaque pixels removes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from lightning_wgants.comparison.changes import Change
from lightning_wgants.comparison.combining import adjust_auxiliary_p_value
from lightning_wgants.readers.folders import count_images, read_folders
from lightning_wgants.readers.images import decoding, open_image
from lightning_wgants.readers.listing import opener
from lightning_wgants.readers.source import Range, Source, as_bytes

_GREY, _RGB, _RGBA = 1, 3, 4
_OPAQUE_SUFFIXES = (".jpg", ".jpeg", ".jfif")
_MAX_BYTE = 255


def measure_dropped_channels(
    directories: Sequence[Path | None],
    images: Sequence[tuple[Source, np.ndarray]],
    value_range: Range | None,
    max_file_count: int | None,
    seed: int,
) -> dict[str, list[np.ndarray]]:
    """Return the opacity and the saturation of both samples' `images`, where decoding dropped those channels.

    `directories` has None for an array. `max_file_count` and `seed` are those with which the `images` were read.
    """
    measures = []
    for directory, (source, indices) in zip(directories, images, strict=True):
        channel_count, height, width = source.sample_shape
        names = [source.names[index] for index in indices] if source.names else []
        opacity = np.ones(len(indices), np.float32)
        saturation = np.zeros(len(indices), np.float32)
        if directory and (channel_count == _GREY or (channel_count == _RGB and _has_transparency(directory, names))):
            rgba = read_folders([directory], (height, width), _RGBA, value_range, max_file_count, seed)[0]
            rgba_indices = {name: index for index, name in enumerate(rgba.names or ())}
            batches = map(as_bytes, rgba.parts(np.array([rgba_indices[name] for name in names])))
            means = [np.c_[batch[:, -1].mean((1, 2)), np.ptp(batch[:, :-1], axis=1).mean((1, 2))] for batch in batches]
            opacity, saturation = (np.concatenate(means) / _MAX_BYTE).astype(np.float32).T
        measures.append({"opacity": opacity, "saturation of the files": saturation * (channel_count == _GREY)})
    pairs = {name: [entry[name] for entry in measures] for name in measures[0]}
    return {name: pair for name, pair in pairs.items() if np.ptp(np.concatenate(pair)) > 0}


def _has_transparency(directory: Path, names: Sequence[str]) -> bool:
    """Reads file headers only."""
    with decoding(), opener(directory) as open_file:
        for name in names:
            if name.lower().endswith(_OPAQUE_SUFFIXES):
                continue
            # Pillow cannot open every TIFF that the reader can, and a later page's name is no file name.
            with suppress(OSError, KeyError, ValueError), open_file(name) as file:
                if open_image(file).has_transparency_data:
                    return True
    return False


def compare_unreadable_fractions(
    directories: Sequence[Path | None], sources: Sequence[Source], max_file_count: int | None
) -> Change | None:
    """Apply Fisher's exact test to the fraction of files that could not be decoded. None if there are none."""
    counts = []
    for directory, source in zip(directories, sources, strict=True):
        readable_count = len(source.data)
        file_count = count_images(directory) if directory and source.notes else 0
        file_count = min(file_count, max_file_count or file_count)
        later_page_count = sum(name.rpartition("#")[2].isdecimal() for name in source.names or ())
        counts.append([max(file_count - readable_count + later_page_count, 0), readable_count])
    if not any(unreadable_count for unreadable_count, _ in counts):
        return None
    from scipy.stats import fisher_exact  # slow to import

    a, b = (row[0] / sum(row) for row in counts)
    return Change("share unreadable", a, b, abs(a - b), adjust_auxiliary_p_value(float(fisher_exact(counts).pvalue)))
