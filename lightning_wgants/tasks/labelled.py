"""The lists of chosen points that `select` writes, and reads back once they are labelled."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from lightning_wgants.errors import InputError
from lightning_wgants.files import local_path
from lightning_wgants.outputs import Output
from lightning_wgants.progress import say
from lightning_wgants.readers.fields import FORMULA
from lightning_wgants.readers.tables.options import named_in_errors

_GUARDED = re.compile(rf"{FORMULA}|[\n ']")

Entry = int | str | Path


def write_list(output: Output, indices: list[int], names: list[str] | None) -> None:
    with output.file() as partial, partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(["index", "file"] if names else ["index"])
        for index in indices:
            # A leading apostrophe keeps a spreadsheet from running the name as a formula.
            name = [("'" if _GUARDED.match(names[index]) else "") + names[index]] if names else []
            writer.writerow([index, *name])


def labelled_indices(entries: Sequence[Entry], names: list[str] | None) -> list[int]:
    """Entries are indices, the names of images in the pool, or .csv or .txt lists of either."""
    pool, indices = _Pool(names or []), []
    for entry in entries:
        if not isinstance(entry, str | Path):
            indices.append(int(entry))
        elif (word := str(entry)) in pool.by_name:
            indices.append(pool.by_name[word])
        elif Path(word).suffix.lower() in (".csv", ".txt"):
            column, cells = _read_list(local_path(word), bool(names))
            indices += [pool.find(cell, column) for cell in cells]
        else:
            indices += [pool.find(part, None) for part in word.strip("[]").replace(",", " ").split()]
    return indices


class _Pool:
    def __init__(self, names: list[str]) -> None:
        self.names, self.by_name = names, {name: index for index, name in enumerate(names)}
        self.by_stem = defaultdict(list)
        for index, name in enumerate(names):
            self.by_stem[_short(PurePosixPath(name).stem)].append(index)

    def find(self, word: str, column: str | None) -> int:
        """A name may lack its extension. Outside a "file" or an "index" `column`, a number could be either."""
        if column != "index":
            for name in (word, word.removeprefix("'"), word.strip()):
                if name in self.by_name:
                    return self.by_name[name]
        word = word.strip()
        named = [] if column == "index" else self.by_stem.get(_short(word.removeprefix("'")), [])
        numbered = [int(word)] if word.isdecimal() and column != "file" else []
        if named and numbered and numbered != named and numbered[0] < len(self.names):
            raise InputError(
                f"--labeled: {word} could be the file {self.names[named[0]]}, or index {word}, which is "
                f"{self.names[numbered[0]]}. Give whole file names, or a list with the header `file` or `index`."
            )
        if len(named) > 1:
            raise InputError(f"--labeled: {word} could be {self.names[named[0]]} or {self.names[named[1]]}.")
        if not named + numbered:
            kind = "not" if column == "file" else "neither an index nor"
            raise InputError(f"--labeled: {word!r} is {kind} the name of an image in the pool.")
        return (named + numbered)[0]


def _short(stem: str) -> str:
    """A spreadsheet drops the zeros in front of a number."""
    return str(int(stem)) if stem.isdecimal() else stem


def _read_list(path: Path, prefer_names: bool) -> tuple[str | None, list[str]]:
    """The `file` or `index` column of a table with its name, or else one entry from each line."""
    from lightning_wgants.readers.tables.text import read_list  # pandas is slow to import

    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with named_in_errors(path):
        column, cells = read_list(path, ("file", "index")[not prefer_names :])  # names stay right when files are added
    if not cells:
        say(f"{path} is empty, so it adds no labelled points.")
    return column, cells
