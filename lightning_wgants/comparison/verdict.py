"""The test: several statistics on the same shuffles, joined into one p-value."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from lightning_wgants.comparison import joint
from lightning_wgants.comparison.changes import Change, Link, coordinate, correlations, describe
from lightning_wgants.comparison.columns import BLANK, Columns, examine
from lightning_wgants.comparison.combining import MIN_LEVEL, combined, corrected
from lightning_wgants.comparison.derived import DerivedField, get_source_name
from lightning_wgants.comparison.duplicates import compare_duplicate_rates
from lightning_wgants.comparison.overlap import compute_overlap_statistics
from lightning_wgants.comparison.pixels import PixelScan
from lightning_wgants.comparison.pool import Pool
from lightning_wgants.comparison.rare_values import compute_rare_value_statistics
from lightning_wgants.comparison.targeted import TargetedStatistic
from lightning_wgants.errors import InputError
from lightning_wgants.readers.fields import Field

MAX_ROWS, MAX_VALUES, MAX_COLUMNS = 20_000, 4_000_000, 40_000
_MOST_LINKS = 5


@dataclass(frozen=True)
class Verdict:
    p_value: float
    different: bool
    columns: dict[str | int, Change] = field(default_factory=dict)
    """Those that moved, with the clearest first."""
    only_links: bool = False
    """Whether the sides differ although their columns, singly and all together, show no change."""
    links: list[Link] = field(default_factory=list)
    """The pairs that changed most, if only links did."""
    suspects: list[int] = field(default_factory=list, repr=False)
    """The places of all columns, from the most changed down."""
    duplicates: Change | None = None
    """The fraction of rows that duplicate another, if it changed."""

    def merge_changes(self, columns: Mapping[str | int, Change], duplicates: Change | None, level: float) -> "Verdict":
        """Add the results of tests outside the permutation test. Their p-values must already be adjusted."""
        changes = [*columns.values(), *([duplicates] if duplicates else [])]
        result = replace(self, p_value=min([self.p_value, *(change.p_value for change in changes)]))
        if not any(change.p_value <= level for change in changes):
            return result
        significant = {name: change for name, change in columns.items() if change.p_value <= level}
        schema = {name: change for name, change in significant.items() if change.p_value == 0}
        if duplicates and duplicates.p_value <= level:
            result = replace(result, duplicates=duplicates)
        merged = schema | significant | self.columns | schema
        return replace(result, different=True, columns=merged, only_links=False, links=[])

    def summary(self) -> dict[str, Any]:
        """In JSON's types."""
        return {
            "p_value": self.p_value,
            "different": self.different,
            "columns": {str(name): asdict(change) for name, change in self.columns.items()},
            "duplicates": self.duplicates and asdict(self.duplicates),
            "only_links": self.only_links,
            "links": [asdict(link) | {"columns": list(link.columns)} for link in self.links],
        }


def shuffles_for(level: float) -> int:
    if not MIN_LEVEL <= level < 1:
        raise InputError(f"level must be at least 0.001 and below 1, not {level}.")
    return max(1000, round(10 / level)) - 1


def row_limit(columns: int, level: float = 0.05) -> int:
    """The most rows of each side that the test should be given."""
    return max(100, min(MAX_ROWS, MAX_VALUES // columns, 2500 * MAX_ROWS // (1 + shuffles_for(level))))


def two_sample_test(
    a: np.ndarray,
    b: np.ndarray,
    fields: Sequence[Field] | None = None,
    level: float = 0.05,
    seed: int = 0,
    pixel_scan: PixelScan | None = None,
) -> Verdict:
    """Test whether the rows `a` and `b` come from one distribution. NaN is a blank.

    A column whose field has levels holds places among them. Without `fields`, all are numbers, named from 0.
    `pixel_scan` holds the images from which the rows were computed.
    """
    fields = fields or [Field(k, "number", "float64") for k in range(a.shape[1])]
    pool = Pool.of(a, b)
    verdict = _run_permutation_test(pool, fields, level, seed, pixel_scan)
    return verdict.merge_changes({}, compare_duplicate_rates(pool.counts), level)


def _run_permutation_test(
    pool: Pool, fields: Sequence[Field], level: float, seed: int, pixel_scan: PixelScan | None
) -> Verdict:
    random = np.random.default_rng(seed)
    contrasts = pool.contrasts(shuffles_for(level), random)
    if len(pool.rows) == 1:
        return Verdict(1.0, False, suspects=list(range(len(fields))))
    columns = examine(pool, np.array([bool(column.levels) for column in fields]), contrasts)
    pairs, links = joint.products(columns.points, columns.owners, pool.shares, contrasts)
    centres = contrasts @ columns.points
    targeted = compute_rare_value_statistics(pool, fields, contrasts)
    targeted += compute_overlap_statistics(pool, fields, contrasts)
    of_columns = [  # each statistic with its share of the level
        (0.20, columns.evidence.max(1)),
        (0.50, np.square(centres).sum(1)),
        (0.03, np.square(centres.sum(1))),
        (0.01, np.square(columns.spreads).sum(1)),
        (0.04, np.square(columns.spreads.sum(1))),
        *((statistic.weight, statistic.evidence.max(1)) for statistic in targeted),
    ]
    pixels = pixel_scan.compute_statistic(pool, contrasts) if pixel_scan else None
    if pixels:
        of_columns.append((pixels.weight, pixels.evidence))
    of_rows = [(0.03, np.square(links).max(1, initial=0)), *joint.statistics(pool, columns.points, contrasts, random)]
    p_value, suspects = combined(of_columns + of_rows), np.argsort(-columns.evidence[0], kind="stable").tolist()
    if p_value > level:
        return Verdict(p_value, False, suspects=suspects)
    changes = _describe_columns(pool, fields, columns, targeted, suspects, level)
    suspects = list(dict.fromkeys([*changes, *suspects]))
    moved = _group_by_source(fields, changes)
    if pixels and pixels.change.p_value <= level:
        moved[pixels.name] = pixels.change
    only_links = not moved and len(fields) > 1 and combined(of_columns) > level
    changed = _links(fields, pool, columns, pairs, links, level) if only_links and links.size else []
    return Verdict(p_value, True, moved, only_links, changed, suspects)


def _describe_columns(
    pool: Pool,
    fields: Sequence[Field],
    columns: Columns,
    targeted: Sequence[TargetedStatistic],
    order: Sequence[int],
    level: float,
) -> dict[int, Change]:
    """Return the significant change of each column that has one, by column index."""
    p_values = corrected(columns.evidence)
    changes = {}
    for index in (index for index in order if p_values[index] <= level):
        values = pool.rows[:, index]
        aspect = columns.aspects[index]
        if isinstance(fields[index], DerivedField) and fields[index].levels:
            codes, counts = np.unique(np.nan_to_num(values, nan=BLANK).astype(int), return_counts=True)
            if len(codes) == 2:  # both levels changed equally, and the rarer one is the defect
                aspect = BLANK if BLANK in codes else codes[counts.argmin()]
        changes[index] = describe(fields[index], values, pool, aspect, float(p_values[index]))
    for statistic in targeted:
        p_values = corrected(statistic.evidence)
        described = set() if statistic.has_priority else set(changes)
        for target_index in np.argsort(-statistic.evidence[0], kind="stable"):
            target = statistic.targets[target_index]
            index = target.column_index
            if p_values[target_index] <= level and index not in described:
                changes[index] = target.describe_change(fields[index], pool, float(p_values[target_index]))
                described.add(index)
    return changes


def _group_by_source(fields: Sequence[Field], changes: Mapping[int, Change]) -> dict[str | int, Change]:
    """Keep one change for each data column. A change of type explains the missing values that it causes."""
    grouped: dict[str | int, Change] = {}
    for index, change in changes.items():
        column = fields[index]
        if isinstance(column, DerivedField) and change.what != "share blank":
            change = replace(change, what=f"{change.what} ({column.aspect})")
            if column.levels:
                grouped[column.source] = change
        grouped.setdefault(get_source_name(column), change)
    return grouped


def _links(
    fields: Sequence[Field], pool: Pool, columns: Columns, pairs: np.ndarray, z: np.ndarray, level: float
) -> list[Link]:
    each, found = corrected(np.square(z)), {}
    for k in np.argsort(-np.square(z[0]))[: (each <= level).sum()]:
        first, second = (fields[place] for place in columns.owners[pairs[:, k]])
        if (names := (first.name, second.name)) not in found:
            what = " with ".join(map(coordinate, (first, second), columns.indicated[pairs[:, k]]))
            before, after = correlations(columns.points[:, pairs[:, k]], pool.counts)
            found[names] = Link(names, what, before, after, float(each[k]))
    return list(found.values())[:_MOST_LINKS]
