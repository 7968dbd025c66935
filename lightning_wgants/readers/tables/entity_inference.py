"""Find which rows of a table may belong to one person.

A table can have several such partitions, such as patients and doctors. A wrong one costs fidelity, while a missed
one publishes personal values. Strong evidence that a column identifies people always counts. Weak evidence counts
for less if the table shows that each of the column's values is shared by several people.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from lightning_wgants.readers.entities import MIN_PEOPLE, Entity
from lightning_wgants.readers.tables.keys import (
    DependencyFinder,
    Dependent,
    KeyColumn,
    combine_codes,
    is_derived,
    is_nearly_one_to_one,
    to_groups,
)
from lightning_wgants.readers.tables.personal_levels import MAX_REAL_LEVELS
from lightning_wgants.readers.tables.placeholders import remove_placeholders
from lightning_wgants.readers.tables.profiles import ColumnProfile

_MAX_SMALL_VOCABULARY = 20
"""A column with at most this many values is a category unless other columns show that it is not."""
_MAX_ROWS_PER_PERSON = 50
"""Unknown words with at most this many rows each, on average, may be names."""
_MIN_KEY_VALUES = 8
"""With fewer values, neither a column's name nor weak evidence makes it an entity of the whole table."""
_MIN_TOTAL_EVIDENCE = 8
"""The sum of `Dependent.evidence` that a key needs. A chance agreement that large has a probability below e⁻⁸."""
_MIN_WEAK_DIGITS = 5
_MIN_STRONG_DIGITS = 6
"""Numbers with this many significant digits repeat because their person does. With 5, they may be postcodes."""
_MIN_SUBJECTS_PER_VALUE = 2
_MAX_GROUP_FRACTION = 0.2
"""Where the evidence is weak, a group with a larger fraction of the rows is not a person."""
_MAX_TABLE_WIDE_ENTITIES = 8
"""Each one is counted in every column, so this bounds the time for a wide table."""
_COMPOSITE_KEY_COLUMNS = 6
_ATTRIBUTE_WEIGHT = 3
"""The weight of a dependent that is nearly one-to-one with its key, as a street is. A parent category has weight 1."""

type _Finder = DependencyFinder[ColumnProfile]
type _Dependents = Sequence[Dependent[ColumnProfile]]


class _Candidate(NamedTuple):
    """An entity with the columns that its key determines. If it `is_table_wide`, it applies to all columns."""

    entity: Entity
    is_table_wide: bool
    priority: tuple[bool, int]


def infer_entities(columns: Sequence[ColumnProfile], row_order: np.ndarray) -> list[Entity]:
    """Return the table's entities. `row_order` is a random permutation of the rows."""
    finder = DependencyFinder(columns, row_order)
    subject_count = max((column.value_count for column in columns if column.is_subject_key), default=0)
    sex_columns = [column for column in columns if column.is_sex]
    candidates = [
        candidate for column in columns if (candidate := _examine_column(column, finder, subject_count, sex_columns))
    ]
    candidates += sorted(_find_composite_keys(columns, finder), key=lambda candidate: candidate.priority)[-1:]
    candidates.sort(key=lambda candidate: candidate.priority, reverse=True)
    group_counts = [candidate.entity.group_indices.max() + 1 for candidate in candidates]
    has_enough_people = max(group_counts, default=0) >= MIN_PEOPLE
    entities = []
    table_wide_partitions: set[bytes] = set()
    for (entity, is_table_wide, _), group_count in zip(candidates, group_counts, strict=True):
        partition = entity.group_indices.tobytes()
        if partition in table_wide_partitions:
            continue
        is_secondary = group_count < MIN_PEOPLE and has_enough_people
        if is_table_wide and not is_secondary and len(table_wide_partitions) < _MAX_TABLE_WIDE_ENTITIES:
            table_wide_partitions.add(partition)
            entity = replace(entity, columns=None)
        entities.append(entity)
    return entities


def make_declared_entity(key_columns: Sequence[KeyColumn]) -> Entity:
    """Return the entity in which rows with equal values in all `key_columns` are one person."""
    return Entity(" + ".join(column.name for column in key_columns), to_groups(combine_codes(key_columns)))


def _examine_column(
    key: ColumnProfile, finder: _Finder, subject_count: int, sex_columns: Sequence[ColumnProfile]
) -> _Candidate | None:
    if not key.has_repeats:
        return None
    has_personal_values = key.has_personal_values or key.is_birth_date
    is_personal = has_personal_values or key.has_personal_name
    is_calendar = key.field.kind == "date" and not key.is_scattered
    if not is_personal and (key.field.keeps_rare or key.value_count < MIN_PEOPLE or is_calendar):
        return None
    codes = remove_placeholders(key, finder)
    dependents = [dependent for dependent in finder.find_dependents(codes) if dependent.column is not key]
    attributes = _select_attributes(key, dependents)
    has_demographics = key.is_birth_date or any(_is_demographic(column, key) for column in attributes)
    has_more_subjects = subject_count > _MIN_SUBJECTS_PER_VALUE * key.value_count
    tested_sex_columns = [] if has_more_subjects or key.is_subject_key else sex_columns
    has_mixed_sexes = finder.has_independent_column(codes, tested_sex_columns)
    is_shared = not has_demographics and (has_more_subjects or has_mixed_sexes)
    min_digits = _MIN_STRONG_DIGITS if is_shared else _MIN_WEAK_DIGITS
    has_strong_evidence = has_personal_values or has_demographics or _has_precise_values(key, attributes, min_digits)
    if not has_strong_evidence and not is_personal:
        weak_codes = _find_weak_key_codes(key, codes, attributes, is_shared)
        if weak_codes is None:
            return None
        codes = weak_codes
    protected = [item.column for item in dependents if not is_shared or is_nearly_one_to_one(item.column, key)]
    entity = Entity(key.name, to_groups(codes), frozenset(column.name for column in (key, *protected)))
    is_subject = key.is_subject_key and key.value_count == subject_count
    min_values = MIN_PEOPLE if has_strong_evidence else _MIN_KEY_VALUES
    is_table_wide = is_subject or (key.value_count >= min_values and not is_shared)
    is_table_wide |= key.is_subject_key and key.value_count > _MAX_SMALL_VOCABULARY
    return _Candidate(entity, is_table_wide, (key.is_subject_key, len(dependents) + is_personal))


def _find_weak_key_codes(
    key: ColumnProfile, codes: np.ndarray, attributes: Sequence[ColumnProfile], is_shared: bool
) -> np.ndarray | None:
    """Return the codes by which weak evidence groups the rows, or None if there is no such evidence."""
    is_mostly_default = 2 * np.count_nonzero(codes >= 0) < np.count_nonzero(key.codes >= 0)
    is_quantity = key.field.kind not in ("identifier", "category")
    if key.value_count < _MIN_KEY_VALUES or (is_quantity and (is_shared or is_mostly_default)):
        return None
    if _has_many_attributes(key, attributes, is_shared):
        return codes
    if is_shared or not _has_open_vocabulary(key, codes):
        return None
    # Over MAX_REAL_LEVELS, the column itself is protected anyway, so its large groups can count as many people.
    return _remove_large_groups(codes) if key.value_count > MAX_REAL_LEVELS else codes


def _select_attributes(key: ColumnProfile, dependents: _Dependents) -> list[ColumnProfile]:
    """Return the dependents that are neither declared categories nor computed from `key`, if they are no accident."""
    attributes = [dependent for dependent in dependents if key.is_text or not is_derived(dependent.column, key)]
    if _sum_evidence(attributes) < _MIN_TOTAL_EVIDENCE:
        return []
    return [dependent.column for dependent in attributes if not dependent.column.field.keeps_rare]


def _is_demographic(attribute: ColumnProfile, key: ColumnProfile) -> bool:
    """Whether `attribute` is a sex, an age or a birth date. A product may be for one sex, so ordinary terms differ."""
    if key.has_ordinary_terms:
        return False
    return attribute.is_sex or attribute.is_age or attribute.is_birth_date


def _has_precise_values(key: ColumnProfile, attributes: Sequence[ColumnProfile], min_digits: int) -> bool:
    """Whether `key` is or determines a number such as a salary, and not the population of a state."""
    if key.row_counts.max() < MIN_PEOPLE:
        return False
    aliases = [column for column in (key, *attributes) if is_nearly_one_to_one(column, key)]
    if any(column.has_ordinary_terms and column.value_count >= key.value_count for column in aliases):
        return False
    return any(column.significant_digits >= min_digits for column in aliases)


def _has_many_attributes(key: ColumnProfile, attributes: Sequence[ColumnProfile], is_shared: bool) -> bool:
    """Whether `key` determines more than a category would, which has at most a short code and a parent category."""
    if not attributes:
        return False
    if key.value_count > MAX_REAL_LEVELS and not is_shared:
        min_weight = _ATTRIBUTE_WEIGHT if key.is_text else 1
    elif any(column.has_ordinary_terms and column.value_count >= key.value_count for column in (key, *attributes)):
        return False
    else:
        min_weight = _ATTRIBUTE_WEIGHT * (2 if is_shared or key.value_count <= _MAX_SMALL_VOCABULARY else 1)
    return sum(_weigh_attribute(key, column) for column in attributes) >= min_weight


def _weigh_attribute(key: ColumnProfile, attribute: ColumnProfile) -> int:
    if attribute.value_count == key.value_count and (key.has_short_codes or attribute.has_short_codes):
        return 0 if key.value_count <= MAX_REAL_LEVELS else 1
    return _ATTRIBUTE_WEIGHT if is_nearly_one_to_one(attribute, key) else 1


def _has_open_vocabulary(key: ColumnProfile, codes: np.ndarray) -> bool:
    """Whether more rows would bring more values, as with names, and unlike the fixed levels of a category."""
    if key.value_count <= _MAX_SMALL_VOCABULARY:
        return False
    if key.field.kind == "identifier" or (key.is_text and key.value_count > MAX_REAL_LEVELS):
        return True
    has_few_rows = np.count_nonzero(codes >= 0) <= _MAX_ROWS_PER_PERSON * key.value_count
    return key.is_text and bool(has_few_rows) and not key.has_short_codes and not key.has_ordinary_terms


def _find_composite_keys(columns: Sequence[ColumnProfile], finder: _Finder) -> Iterator[_Candidate]:
    """Yield pairs of columns, such as age and postcode, that together determine what neither does alone."""
    is_diverse = finder.chance_disagreement >= 1 - 1 / _MAX_SMALL_VOCABULARY
    eligible = [column for column in compress(columns, is_diverse) if column.has_repeats and not column.is_subject_key]
    eligible = sorted(eligible, key=lambda column: column.value_count, reverse=True)[:_COMPOSITE_KEY_COLUMNS]
    explained = {key: {dependent.column for dependent in finder.find_dependents(key.codes)} for key in eligible}
    for pair in combinations(eligible, 2):
        if pair[0] in explained[pair[1]] or pair[1] in explained[pair[0]]:
            continue
        codes = combine_codes(pair)
        excluded = {*pair, *explained[pair[0]], *explained[pair[1]]}
        dependents = [dependent for dependent in finder.find_dependents(codes) if dependent.column not in excluded]
        # A single continuous dependent is more likely a formula, such as price × quantity.
        is_formula = len(dependents) == 1 and dependents[0].column.value_count > _MAX_SMALL_VOCABULARY
        if _sum_evidence(dependents) >= _MIN_TOTAL_EVIDENCE and not is_formula:
            key_names = [column.name for column in pair]
            determined_names = frozenset([*key_names, *(dependent.column.name for dependent in dependents)])
            entity = Entity(" + ".join(key_names), to_groups(_remove_large_groups(codes)), determined_names)
            yield _Candidate(entity, True, (False, len(dependents)))


def _sum_evidence(dependents: _Dependents) -> float:
    return sum(dependent.evidence for dependent in dependents)


def _remove_large_groups(codes: np.ndarray) -> np.ndarray:
    group_sizes = np.bincount(codes + 1)[codes + 1]
    return np.where(group_sizes > _MAX_GROUP_FRACTION * len(codes), -1, codes)
