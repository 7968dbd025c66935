"""One table of several runs' scores. Runs that differ only in their seed share a row."""

import csv
import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lightning_wgants.outputs import Output
from lightning_wgants.readers.fields import as_text

_SHARED = ("extractor", "reference", "cost", "target", "samples", "real_samples")


@dataclass(frozen=True)
class Entry:
    name: str
    seed: int
    options: Mapping[str, Any]
    """Whatever else may have shaped the run. Only runs with equal options can share a row."""


def tabulated(entries: Sequence[Entry], scores: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What all the runs share, the "rows", and each of the "runs" by itself."""
    groups: list[list[int]] = []
    for k, entry in enumerate(entries):
        fitting = (x for x in groups if entries[x[0]].options == entry.options)
        if group := next((x for x in fitting if all(entries[j].seed != entry.seed for j in x)), None):
            group.append(k)
        else:
            groups.append([k])
    rows = []
    for name, group in zip(_names([[entries[k] for k in group] for group in groups]), groups, strict=True):
        numbers = [_numbers(scores[k]) for k in group]
        series = {key: [x[key] for x in numbers] for key in numbers[0] if all(key in x for x in numbers)}
        rows.append(
            {
                "name": name,
                "checkpoints": [entries[k].name for k in group],
                "seeds": [entries[k].seed for k in group],
                "mean": {key: statistics.fmean(values) for key, values in series.items()},
                "deviation": {key: statistics.stdev(values) if group[1:] else None for key, values in series.items()},
            }
        )
    runs = [{"checkpoint": entry.name, "seed": entry.seed, **x} for entry, x in zip(entries, scores, strict=True)]
    return {key: scores[0][key] for key in _SHARED if key in scores[0]} | {"rows": rows, "runs": runs}


def _names(groups: list[list[Entry]]) -> list[str]:
    """A lone run's path. For several seeds, the method and the options that set them apart."""
    options = [group[0].options for group in groups]
    names = []
    for group, own in zip(groups, options, strict=True):
        differing = [key for key in own if any(other.get(key, own[key]) != own[key] for other in options)]
        words = [f"{key.rpartition('.')[2]}={own[key]}" for key in differing if key not in ("method", "data")]
        text = " ".join([own["method"], *dict.fromkeys(words)])
        names.append(text if group[1:] and len(text) <= 60 else group[0].name)
    return [group[0].name if names.count(name) > 1 else name for name, group in zip(names, groups, strict=True)]


def _numbers(scores: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """Nested ones get keys such as classes/cat/fid."""
    found: dict[str, float] = {}
    for key, value in scores.items():
        if isinstance(value, Mapping):
            found |= _numbers(value, f"{prefix}{key}/")
        elif isinstance(value, int | float) and (prefix or key not in _SHARED):
            found[f"{prefix}{key}"] = float(value)
    return found


def write_scores(result: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], output: Output) -> None:
    """All of the `result` as JSON, or the table's `rows` as CSV."""
    with output.file() as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if output.path.suffix.lower() == ".json":
            json.dump(result, file, allow_nan=False, indent=1)
            return
        keys = list(dict.fromkeys(key for row in rows for key in row["mean"]))
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["name", "runs", *(column for key in keys for column in (key, f"{key}_deviation"))])
        for row in rows:
            cells = (row[part].get(key) for key in keys for part in ("mean", "deviation"))
            writer.writerow([as_text(row["name"]), len(row["seeds"]), *cells])
