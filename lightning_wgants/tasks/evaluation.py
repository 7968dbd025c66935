"""Score trained generators against real data that none of them has seen."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jsonargparse import ArgumentParser
from lightning import LightningDataModule
from PIL import Image

from lightning_wgants import checkpoints
from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.datamodules.adapter import DataModuleAdapter
from lightning_wgants.datamodules.split import MIN_HELD_OUT
from lightning_wgants.errors import InputError, require_choice, require_count
from lightning_wgants.metrics.evaluation import Sides, Yardstick
from lightning_wgants.modules import GAN
from lightning_wgants.outputs import Destination, Output, claim
from lightning_wgants.progress import say
from lightning_wgants.tasks.complaints import brief_complaints
from lightning_wgants.tasks.contender import Contender, contender
from lightning_wgants.tasks.flags import as_flags
from lightning_wgants.tasks.score_table import tabulated, write_scores

_NEIGHBOURS = "The samples closest to the training images, above their neighbours"
_COLUMNS = "Real against generated columns"


def evaluate(
    checkpoint: str | Path | GAN | Sequence[str | Path | GAN],
    data: LightningDataModule | Mapping[str, Any] | None = None,
    extractor: str | None = None,
    count: int = 5000,
    reference: Literal["held_out", "train"] = "held_out",
    seed: int = 0,
    neighbours: Destination | None = None,
    force: bool = False,
    trust: Sequence[str] = (),
    target: str | None = None,
    plot: Destination | None = None,
    out: Destination | None = None,
) -> dict[str, Any]:
    """The scores of a checkpoint or a module, as `wgants evaluate --json` prints them.

    A list gives one table, on the same held-out data and features. Its "runs" are each one's scores. In its
    "rows", runs that differ only in their seed share a "mean" and a "deviation".

    Args:
        checkpoint: A path or a trained module, or a list of them.
        data: A DataModule, or changes to the one that the first checkpoint names, as in {"data.path": "moved"}.
        extractor: The features. By default, those that suit the data.
        count: Generated samples, and the most real ones.
        reference: The real side of the Fréchet distance and the other scores in features.
        seed: For the samples.
        neighbours: Where to draw the samples that are closest to the training images, above their neighbours.
        force: Whether a picture or `out` may replace a file.
        trust: Your classes, modules or packages that the checkpoint may import.
        target: The column of a table that a model learns from the samples. By default, the last.
        plot: Where to draw a table's real against its generated columns.
        out: A .json or .csv file to keep the scores in.
    """
    require_count(count=count)
    require_choice("reference", reference, ("held_out", "train"))
    is_one = isinstance(checkpoint, str | Path | GAN)
    sources = [checkpoint] if isinstance(checkpoint, str | Path | GAN) else list(checkpoint)
    inputs = [source for source in sources if not isinstance(source, GAN)]
    if not sources or (not is_one and (neighbours or plot)):
        raise InputError("Name at least one checkpoint, and just one for a picture of neighbours or of columns.")
    wanted = {_NEIGHBOURS: neighbours, _COLUMNS: plot}
    outputs = {content: claim(place, force, inputs) for content, place in wanted.items() if place}
    kept = claim(out, force, inputs) if out else None
    if kept and kept.path.suffix.lower() not in (".json", ".csv"):
        raise InputError(f"--out must end in .json or .csv, but is {kept.path}.")
    runs = [contender(source, number, trust) for number, source in enumerate(sources, 1)]
    stored = next((run.data for run in runs if run.data), None)
    data = data if isinstance(data, LightningDataModule) else _build_datamodule(stored, data or {}, trust)
    data = data if isinstance(data, GANDataModule) else DataModuleAdapter(data, runs[0].sampler.space)
    yardstick, scores = Yardstick(extractor, count, reference, runs[0].cost, seed, target), []
    for run, sides in zip(runs, _common_sides(runs, data), strict=True):
        measures, picture = yardstick.measure(run.sampler, sides)
        scores.append({"step": run.step, **measures})
    drawn = picture and (_COLUMNS if data.space.is_table else _NEIGHBOURS)
    for subject, output in outputs.items():
        if picture and subject == drawn:
            _write(picture, output, subject)
        elif output is not wanted[subject]:
            say(f"Only images have a picture of neighbours, and tables one of columns. {output.path} was not written.")
    table = tabulated([run.entry for run in runs], scores)
    result = scores[0] if is_one else table
    if kept:
        write_scores(result, table["rows"], kept)
        say(f"The scores: {kept.path}")
    return result


def _common_sides(runs: list[Contender], data: GANDataModule) -> list[Sides]:
    """Each run's own training data, and the samples that all of them held out."""
    found = []
    for run in runs:
        try:
            data.follow(run.split, run.sampler.space)
        except InputError as error:
            if len(runs) == 1:
                raise
            raise InputError(f"{run.entry.name} cannot be scored on the same data as the others. {error}") from error
        _check_table_is_scorable(data)
        found.append(Sides(data.train_set, data.held_out, data.extractor))
    if any(run.split is None for run in runs):
        say("A run's data came from a loader of your own, so only you can know that it never saw these samples.")
    common = found[0].held_out.members
    for sides in found[1:]:
        common = common[np.isin(common, sides.held_out.members)]
    return [sides._replace(held_out=replace(sides.held_out, members=common)) for sides in found]


def _check_table_is_scorable(data: GANDataModule) -> None:
    if not data.space.is_table or not data.data_change:
        return
    hint = "Pass the original table as --data.path, or compare samples with this one by `wgants distance`."
    if len(data.held_out) < MIN_HELD_OUT:
        raise InputError(f"The changed table has no rows that the run has certainly not trained on. {hint}")
    if names := [str(field.name) for field in data.space.require_table().valued if field.has_pseudonyms]:
        raise InputError(f"In the changed table, {', '.join(names)} cannot be mapped to pseudonyms. {hint}")


def _build_datamodule(
    stored: dict[str, Any] | None, changes: Mapping[str, Any], trust: Sequence[str]
) -> LightningDataModule:
    if stored is None and "data" not in changes:
        raise InputError(
            "This run was made in Python, so it names no data. "
            "Name it, as in --data ImageFolderDataModule --data.path photos --data.image_size 64."
        )
    checkpoints.require_trusted_config(stored, trust, "data")
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--data", type=LightningDataModule)
    with brief_complaints("evaluate"):
        config = parser.parse_args([*([f"--data={json.dumps(stored)}"] if stored else []), *as_flags(changes)])
        return parser.instantiate_classes(config).data


def _write(picture: Image.Image, output: Output, content: str) -> None:
    """The scores are worth having even where the picture cannot be written."""
    try:
        output.png(picture)
        say(f"{content}: {output.path}")
    except OSError as error:
        say(f"Could not write {output.path}: {error.strerror}. Choose another place with --neighbours or --plot.")
