"""Choose which points of a pool on disk to label. Without an extractor, it imports no torch."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lightning_wgants import selection
from lightning_wgants.errors import InputError
from lightning_wgants.outputs import Destination, Output, claim
from lightning_wgants.pictures import grid
from lightning_wgants.progress import say
from lightning_wgants.readers.source import Source, as_bytes
from lightning_wgants.selection.subset import require_feasible
from lightning_wgants.tasks.inputs import Reading, comparable_rows, read_sources
from lightning_wgants.tasks.labelled import Entry, labelled_indices, write_list

_SHEET_SIDE = 4096


def select(
    pool: str | Path,
    budget: int,
    labeled: Sequence[Entry] = (),
    target: str | Path | None = None,
    out: Destination | None = None,
    sheet: Destination | None = None,
    force: bool = False,
    seed: int = 0,
    reading: Reading | None = None,
) -> dict[str, Any]:
    """The `budget` points of an image folder, an array or a table to label, as `wgants select --json` prints them.

    Args:
        pool: The data to choose from.
        budget: The number of new points.
        labeled: Points that count as chosen: indices, file names, or lists of them such as `out` holds.
        target: The data to be close to. By default, the pool.
        out: A CSV file for the choice.
        sheet: A PNG file for a contact sheet of the chosen images.
        force: Whether those two may replace files.
        seed: For the search.
        reading: How to read the data.
    """
    labeled = [labeled] if isinstance(labeled, str | Path) else labeled
    paths, reading = [pool, *([target] if target else [])], reading or Reading()
    inputs = [*paths, *(entry for entry in labeled if isinstance(entry, str | Path))]
    listing, picture = (claim(name, force, inputs) if name else None for name in (out, sheet))
    if listing and picture and listing.path.resolve() == picture.path.resolve() and not isinstance(sheet, Output):
        raise InputError(f"The list and the contact sheet cannot both be {listing.path}.")

    # Before decoding, a file may turn out to hold many pages, so only the upper limits are checked.
    sources = read_sources(
        paths, reading, lambda sizes, _: require_feasible(max(sizes[0], budget), sizes[-1], budget, 0)
    )
    source = sources[0]
    if picture and not source.holds_images:
        raise InputError("--sheet needs a pool of images.")
    known = labelled_indices(labeled, source.names)
    require_feasible(len(source.data), len(sources[-1].data), budget, len(set(known)))
    rows = comparable_rows(sources, [np.arange(len(each.data)) for each in sources], reading)
    choice = selection.select(rows[0], budget, known, rows[1] if target else None, seed)

    indices = choice.indices.tolist()
    if listing:
        write_list(listing, indices, source.names)
        say(f"The choice: {listing.path}")
    if picture:
        _write_sheet(picture, source, choice.indices)
    files = {"files": [source.names[index] for index in indices]} if source.names else {}
    figures = {"distance": choice.distance, "lower_bound": choice.lower_bound, "gap": choice.gap}
    return {"indices": indices, **files, **figures}


def _write_sheet(output: Output, pool: Source, indices: np.ndarray) -> None:
    step = max(1, math.isqrt(len(indices)) * max(pool.sample_shape[1:]) // (2 * _SHEET_SIDE))
    sheet = grid(np.concatenate([as_bytes(part[..., ::step, ::step]) for part in pool.parts(indices)]))
    sheet.thumbnail((_SHEET_SIDE, _SHEET_SIDE))
    try:
        output.png(sheet)
        say(f"Contact sheet: {output.path}")
    except OSError as error:  # the choice is worth having all the same
        say(f"Could not write {output.path}: {error.strerror}. Choose another place with --sheet.")
