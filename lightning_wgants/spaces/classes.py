"""The names of classes."""

import re
from collections.abc import Sequence

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.readers.source import Source

Classes = tuple[str, ...]
MAX_CLASSES = 20_000
_LISTED = 50
_NUMBER = re.compile(r"-?[0-9]{1,18}")


def named(classes: int | Sequence[str | int]) -> Classes:
    """From the option `classes`: their count, or their names."""
    if isinstance(classes, str):
        raise InputError(f"classes must be a count or a list of names, not {classes!r}.")
    count = len(classes) if isinstance(classes, Sequence) else classes
    if not 2 <= count <= MAX_CLASSES:
        raise InputError(f"A conditional model takes from 2 to {MAX_CLASSES:,} classes, not {count:,}.")
    names = tuple(map(str, classes if isinstance(classes, Sequence) else range(classes)))
    if len(set(names)) < count or not all(names):
        raise InputError(f"Each class needs a name of its own, but they are {listed(names)}.")
    return names


def listed(classes: Sequence[str]) -> str:
    return ", ".join(classes[:_LISTED]) + (f" and {len(classes) - _LISTED:,} more" if len(classes) > _LISTED else "")


def places(classes: Classes, labels: Sequence[str], are_names: bool = False) -> np.ndarray:
    """Where each label is among the classes, or −1.

    A label is a name. Failing that it is a position from 0, unless all the names are numbers themselves, or
    the labels `are_names`.
    """
    found = {} if are_names or all(map(_NUMBER.fullmatch, classes)) else {str(k): k for k in range(len(classes))}
    found |= {str(int(name)): k for k, name in enumerate(classes) if _NUMBER.fullmatch(name)}
    found |= {name: k for k, name in enumerate(classes)}
    return np.array([found.get(label, -1) for label in labels], int)


def require_known(classes: Classes, labels: Sequence[str], advice: str = "", are_names: bool = False) -> np.ndarray:
    if (found := places(classes, labels, are_names)).min() < 0:
        raise InputError(f"Unknown label {labels[int(found.argmin())]!r}. The classes are {listed(classes)}.{advice}")
    return found


def tally(classes: Classes, labels: np.ndarray) -> str:
    """The classes with their sizes. Of very many, the smallest."""
    sizes = np.bincount(labels, minlength=len(classes))
    order = sizes.argsort(kind="stable") if len(classes) > _LISTED else range(len(classes))
    return listed([f"{classes[k]} ({sizes[k]:,})" for k in order])


def classes_in(source: Source, members: np.ndarray) -> Classes:
    """Those that occur among some of a source's samples, each of which must have one."""
    if source.labels is not None and source.unlabelled:
        raise InputError(f"The data's classes are unclear: {source.unlabelled}.")
    if source.labels is None:
        if source.classes and source.classes[0]:
            return (source.classes[0],)
        cause = source.unlabelled or ("its images are in no class folders" if source.names else "")
        raise InputError(f"A conditional model needs labels, but the data has none{cause and ': '}{cause}.")
    values, first = np.unique(source.labels[members], return_index=True)
    names = source.names_of(values)
    if "" in names:
        count, place = (source.labels[members] == values[names.index("")]).sum(), members[first[names.index("")]]
        example = source.names[place] if source.names else f"sample {place + 1}"
        raise InputError(f"{count:,} sample(s) have no class, such as {example}. Label them, or take them out.")
    return tuple(sorted(names, key=int) if all(map(_NUMBER.fullmatch, names)) else names)


def classes_for(source: Source, members: np.ndarray, wanted: Classes | None) -> Classes:
    """The classes of a model that trains on these samples: the `wanted` ones, or else those that they have."""
    found = classes_in(source, members)
    if wanted is None or wanted == tuple(map(str, range(len(found)))):  # a count leaves the data its names
        if len(found) == 1:
            raise InputError(f"A conditional model needs two classes or more, but the data has only one: {found[0]}.")
        return named(found)
    require_known(wanted, found, are_names=source.has_class_names)
    return wanted
