"""Compare two data sets: a test, and the exact distance. Without an extractor's features, it imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_wgants.comparison import Change, Link, Verdict, two_sample_test
from lightning_wgants.comparison.duplicates import compare_column_duplicates, compare_duplicate_rates, count_keys
from lightning_wgants.comparison.photos import as_pictures, least_alike
from lightning_wgants.comparison.verdict import shuffles_for
from lightning_wgants.errors import InputError, require_choice, require_count, require_non_negative
from lightning_wgants.ot import COSTS, Cost, Solution, reference_distance, transport, wasserstein_distance
from lightning_wgants.ot.distance import is_line
from lightning_wgants.outputs import Destination, claim
from lightning_wgants.progress import say
from lightning_wgants.tasks.inputs import Reading, TooLargeError
from lightning_wgants.tasks.sides import Data, SideReader, Sides

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAIRS = 20_000**2


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. The distance is solved for when it is first asked for."""

    p_value: float
    different: bool
    columns: dict[str | int, Change]
    """Those that moved, with the clearest first. Images have measures such as "sharpness" for columns."""
    only_links: bool
    links: list[Link]
    space: str
    """What was tested: "columns", "pixels", or an extractor's name."""
    tested: tuple[int, int]
    """The samples of each side that the test saw."""
    no_distance: str | None
    """Why `distance` is None."""
    duplicates: Change | None
    """The fraction of samples that duplicate another, if it changed."""
    not_tested: dict[str, str]
    """What the test left out, by column name or under a key such as "(samples)"."""
    _sides: Sides = field(repr=False, compare=False)
    _verdict: Verdict = field(repr=False)
    _cost: Cost = field(repr=False)

    @property
    def distance(self) -> float | None:
        """The exact one, on pixels or on the numeric columns in their own units."""
        return None if self._solution is None else self._solution.value

    @property
    def unusual(self) -> dict[str, list[str | int]] | None:
        """For images, those of "a" and of "b" that are least like the other side: file names, or else places."""
        if self._sides.pictures is None:
            return None
        return {
            side: [source.names[k] if source.names else int(k) for k in places]
            for side, (source, _), places in zip("ab", self._sides.pictures, self._unusual, strict=True)
        }

    def plot(self) -> "Image":
        """The columns or links that changed, or the `unusual` images."""
        from lightning_wgants.comparison.plots import plot_pictures, plot_rows

        if self._sides.pictures is None:
            return plot_rows(self._sides.tested[0], self._sides.tested[1], self._sides.fields, self._verdict)
        a, b = (source.data[places] for (source, _), places in zip(self._sides.pictures, self._unusual, strict=True))
        return plot_pictures(a, b, self._verdict)

    @cached_property
    def _unusual(self) -> list[np.ndarray]:
        found = least_alike(self._sides.tested[0], self._sides.tested[1])
        return [places[some] for (_, places), some in zip(self._sides.pictures or (), found, strict=True)]

    @cached_property
    def _solution(self) -> Solution | None:
        if isinstance(self._sides.measured, str):
            return None
        x, y = self._sides.measured
        if len(x) * len(y) > 10**7 and not is_line(x.shape[1:], self._cost):
            say(f"Solving for {len(x):,} × {len(y):,} samples.")
        return transport(x, y, self._cost)


def compare(
    a: Data,
    b: Data,
    level: float = 0.05,
    columns: Sequence[str] | None = None,
    cost: Cost = "l2",
    subsample: int | None = None,
    seed: int = 0,
    reading: Reading | None = None,
) -> Comparison:
    """Are two data sets different, and where?

    Args:
        a: An array, a tensor, a DataFrame, or the path of an array, a table or a folder of images.
        b: The other side, which may be of another size or form.
        level: They are `different` if `p_value` is at most this.
        columns: Those of a table to compare. By default, all.
        cost: The distance's ground cost.
        subsample: Take at most this many random samples of each.
        seed: For the shuffles and any subsample.
        reading: How to read the data.
    """
    require_choice("cost", cost, COSTS)
    require_count(subsample=subsample)
    require_non_negative(seed=seed)
    shuffles_for(level)
    reading = reading or Reading()
    reading = (
        replace(reading, columns=[columns] if isinstance(columns, str) else list(map(str, columns)))
        if columns is not None
        else reading
    )
    sides = SideReader(reading, partial(_require_solvable, cost, subsample), subsample, level, seed).read(a, b)
    x, y = sides.tested
    if sides.fields and (len(x) < sides.sizes[0] or len(y) < sides.sizes[1]):
        say("The test takes a random {:,} and {:,} of the {:,} and {:,} samples.".format(len(x), len(y), *sides.sizes))
    verdict = _test_sides(sides, level, seed)
    found = verdict.p_value, verdict.different, verdict.columns, verdict.only_links, verdict.links
    reason = sides.measured if isinstance(sides.measured, str) else None
    tested = len(x), len(y)
    return Comparison(*found, sides.space, tested, reason, verdict.duplicates, sides.not_tested, sides, verdict, cost)


def _test_sides(sides: Sides, level: float, seed: int) -> Verdict:
    """Run the permutation test, and add the changes that were found in all of the data."""
    verdict = Verdict(1.0, False)
    if sides.fields:
        verdict = two_sample_test(sides.tested[0], sides.tested[1], sides.fields, level, seed, sides.pixel_scan)
        verdict = as_pictures(verdict) if sides.pictures else verdict
    duplicates = compare_duplicate_rates(count_keys(*sides.sample_keys)) if sides.sample_keys else None
    verdict = verdict.merge_changes(sides.changes, duplicates, level)
    if not verdict.duplicates:  # duplicate rows raise the duplicate rate of every column
        verdict = verdict.merge_changes(compare_column_duplicates(sides.column_keys), None, level)
    if sides.invalid_cell_error and not verdict.different:
        raise InputError(sides.invalid_cell_error)
    return verdict


def distance(
    a: Data,
    b: Data,
    cost: Cost = "l2",
    subsample: int | None = None,
    seed: int = 0,
    reading: Reading | None = None,
    level: float = 0.05,
    plot: Destination | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """What `compare` finds, as `wgants distance --json` prints it. Only `force` lets the `plot` replace a file."""
    output = plot and claim(plot, force, [x for x in (a, b) if isinstance(x, str | Path)])
    found = compare(a, b, level, None, cost, subsample, seed, reading)
    if output:
        output.png(found.plot())
        say(f"Where they differ: {output.path}")
    sides, solution = found._sides, found._solution
    result = found._verdict.summary() | {"level": level, "space": found.space, "tested": list(found.tested)}
    result |= {"not_tested": found.not_tested}
    result |= {"unusual": found.unusual, "distance": found.distance, "no_distance": found.no_distance}
    result |= {"gap": solution and solution.gap, "cost": cost, "extractor": reading and reading.extractor}
    result |= {"size_a": sides.sizes[0], "size_b": sides.sizes[1]}
    result |= dict.fromkeys(("features", "reference_size", "matched_distance", "reference_a", "reference_b"))
    return result if isinstance(sides.measured, str) else result | _beside(sides.measured, cost, seed)


def _beside(rows: list[np.ndarray], cost: Cost, seed: int) -> dict[str, Any]:
    """The distances across and within the sides at one size, which show how much is sampling noise."""
    found: dict[str, Any] = {"features": rows[0].shape[1]}
    if size := min(map(len, rows)) // 2:
        random = np.random.default_rng(seed)
        x, y = (z[random.permutation(len(z))[:size]] for z in rows)
        found |= {"reference_size": size, "matched_distance": wasserstein_distance(x, y, cost)}
        found |= {
            f"reference_{side}": reference_distance(z, cost, size, seed) for side, z in zip("ab", rows, strict=True)
        }
    return found


def _require_solvable(cost: Cost, subsample: int | None, sizes: list[int], shape: tuple[int, ...]) -> None:
    m, n = (min(size, subsample or size) for size in sizes)
    if m * n > MAX_PAIRS and not is_line(shape, cost):
        raise TooLargeError(
            f"{m:,} × {n:,} samples are over the limit of 20,000 × 20,000, or as many pairs. Use --subsample 10000."
        )
