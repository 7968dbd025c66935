"""Find the class of each sample: in an archive's arrays, in the names of folders, or in StyleGAN's dataset.json."""

import json
import zipfile
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.files import decode_text
from lightning_wgants.readers.listing import File, opener

_MANIFEST = "dataset.json"


class Labelling(TypedDict, total=False):
    """The fields of a `Source` that say which class each sample has."""

    labels: np.ndarray | None
    classes: list[str]
    unlabelled: str


def labelling(names: Any) -> Labelling:
    """Number the distinct names in sorted order. A single class gives no labels, and "" stands for none."""
    classes, labels = np.unique(np.asarray(names), return_inverse=True)
    return {"labels": labels if len(classes) > 1 else None, "classes": _words(classes)}


def _words(names: np.ndarray) -> list[str]:
    return [name.decode("utf-8", "replace") if isinstance(name, bytes) else str(name) for name in names.tolist()]


def archive_labelling(archive: np.lib.npyio.NpzFile, count: int) -> Labelling:
    """From `labels` or `y`: numbers, names or one-hot rows. `classes` names the numbers, and then −1 is no class."""
    problem = "it has no array `labels`"
    for key in (key for key in ("labels", "y") if key in archive):
        values = archive[key]
        if values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all():
            values = values.argmax(1)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.dtype.kind == "f" and key == "labels" and np.array_equal(values, values.round().clip(-1e9, 1e9)):
            values = values.astype(int)
        if values.shape != (count,) or values.dtype.kind == "f":
            problem = f"`{key}` is {values.dtype} of shape {values.shape}, not an integer or a name for each of {count}"
            continue
        found, numbers = labelling(values), np.unique(values)
        try:
            names = archive["classes"]
        except (KeyError, ValueError):  # there are none, or they are pickled
            return found
        if values.dtype.kind not in "iu" or names.ndim != 1:
            return found
        if not -1 <= numbers[0] <= numbers[-1] < len(names):
            span = f"`{key}` runs from {numbers[0]} to {numbers[-1]}"
            return {**found, "unlabelled": f"{span}, but `classes` names the labels 0 to {len(names) - 1}"}
        return {**found, "classes": [*map([*_words(names), ""].__getitem__, numbers)]}
    return {"unlabelled": problem}


def folder_labelling(root: Path, files: list[File], images: list[str]) -> Labelling:
    """The class of each of the `images` is the folder that holds it, unless a dataset.json lists them."""
    manifests = sorted((file.name for file in files if file.name.rpartition("/")[2] == _MANIFEST), key=len)
    prefix = manifests[0].removesuffix(_MANIFEST) if manifests else ""
    if manifests and all(name.startswith(prefix) for name in images):
        try:
            with opener(root) as open_file, open_file(manifests[0]) as file:
                content = json.loads(decode_text(file.read()))
            if isinstance(content, dict) and "labels" in content:
                return _listed(content["labels"], [name.removeprefix(prefix) for name in images])
        except (OSError, ValueError, TypeError, AttributeError, RecursionError, InputError, zipfile.BadZipFile):
            return {"unlabelled": f'its {_MANIFEST} is not of the form {{"labels": [[file, class], ...]}}'}
    return labelling([name.rpartition("/")[0].rpartition("/")[2] for name in images])


def _listed(pairs: Any, images: list[str]) -> Labelling:
    if not pairs:
        return {"unlabelled": f"its {_MANIFEST} lists none"}
    given = {name.replace("\\", "/"): label for name, label in (pairs.items() if isinstance(pairs, dict) else pairs)}
    if not all(isinstance(label, int | str) for label in given.values()):
        return {"unlabelled": f"those in its {_MANIFEST} are neither integers nor names"}
    return labelling([given.get(name, "") for name in images])
