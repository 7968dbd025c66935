"""Make the space of a typed table from its training rows."""

from dataclasses import replace

import numpy as np
import torch

from lightning_wgants.errors import InputError
from lightning_wgants.readers.entities import MIN_PEOPLE, PeopleCounter
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import Source
from lightning_wgants.spaces.bins import Bins
from lightning_wgants.spaces.channels import MOST_LEVELS
from lightning_wgants.spaces.large_integers import encode_integers, fit_integer_encoding
from lightning_wgants.spaces.levels import summarize_levels
from lightning_wgants.spaces.table import Table

_PROFILED_VALUES = 2**24
_RIDGE = 1e-3


def fitted_table(source: Source, members: np.ndarray) -> Table:
    assert source.fields is not None
    valued = source.valued_fields
    _check_people_count(source, members)
    values = source.data[members]
    summaries = [_summarize_column(source, index, members, values[:, index]) for index in range(len(valued))]
    long = [k for k, (field, _) in enumerate(summaries) if len(field.levels) > MOST_LEVELS and not field.ordered]
    if long and len(long) < len(valued):
        others = [k for k in range(len(valued)) if k not in long]
        rest = _space([summaries[k] for k in others])
        some = members[: _PROFILED_VALUES // rest.size]
        rows = _space(summaries).values_of(source, some)
        context = rest.floats(rest.encode(torch.from_numpy(rows[:, others]))).numpy()
        for k in long:
            summaries[k] = _in_line(*summaries[k], rows[:, k], context)
    space = _space(summaries)
    kept = iter(space.fields)
    fields = tuple(next(kept) if field.has_values else field for field in source.fields)
    whitening = _whitening(space, space.encoded(source, members[: _PROFILED_VALUES // space.size]))
    space = replace(space, fields=fields, whitening=whitening, min_people=MIN_PEOPLE)
    return replace(space, delimiter=source.delimiter, has_header=source.has_header)


def _space(summaries: list[tuple[Field, Bins]]) -> Table:
    """Without whitening."""
    fields, bins = zip(*summaries, strict=True)
    draft = Table((), fields, bins)
    identity = tuple(map(tuple, np.eye(len(draft.ranked)).tolist()))
    return replace(draft, shape=(int(draft.first_slots[-1]),), whitening=identity)


def _check_people_count(source: Source, members: np.ndarray) -> None:
    requirement = f"A value is kept only if {MIN_PEOPLE} people have it"
    if len(members) < MIN_PEOPLE:
        raise InputError(f"The table has {len(members)} training rows. {requirement}, so it needs more rows.")
    for entity in source.entities:
        if entity.columns is None and (people_count := len(np.unique(entity.group_indices[members]))) < MIN_PEOPLE:
            raise InputError(
                f"By {entity.name}, the table describes {people_count} {'person' if people_count == 1 else 'people'}. "
                f"{requirement}. Set the option `entity` to the column that identifies a person, or to [] to count "
                "each row as one."
            )


def _summarize_column(source: Source, index: int, members: np.ndarray, column: np.ndarray) -> tuple[Field, Bins]:
    """Return all that the space stores of the valued column `index`. `column` holds its values in `members`."""
    field = source.valued_fields[index]
    people = PeopleCounter.from_entities(source.entities, str(field.name), members)
    if field.kind == "category" or field.levels:
        return summarize_levels(source, index, column, people)
    if integers := source.large_integers.get(str(field.name)):
        field = fit_integer_encoding(field, integers._replace(codes=integers.codes[members]), people)
        column = encode_integers(source, index, field)[members]
    bins = Bins.of_numbers(column, people)
    if integers:  # decode_integers does the rounding, after it has looked up the point masses
        bins = replace(bins, places=None, step=1)
    if not bins.counts and field.kind != "date":  # the unit in the pattern may come from one cell
        field = replace(field, pattern=None)
    return field, bins


def _in_line(field: Field, bins: Bins, column: np.ndarray, context: np.ndarray) -> tuple[Field, Bins]:
    """Order many levels so that neighbours go with like rows, by halving along the principal axis again and again."""
    is_known, size = column >= 0, len(field.levels)
    places = torch.from_numpy(column[is_known]).long()
    totals = torch.zeros(size, context.shape[1]).index_add_(0, places, torch.from_numpy(context[is_known]))
    means = ((totals + torch.from_numpy(context.mean(0))) / (places.bincount(minlength=size)[:, None] + 1)).numpy()

    def ordered(levels: np.ndarray) -> np.ndarray:
        centred = means[levels] - means[levels].mean(0)
        axis = centred[np.square(centred).sum(1).argmax()]
        for _ in range(8):
            axis = centred.T @ (centred @ axis)
            axis /= max(np.abs(axis).max(), 1e-30)
        along = centred @ axis
        levels, half = levels[along.argsort(kind="stable")], int((along < 0).sum())
        if len(levels) <= max(8, size // 256) or not len(levels) / 20 < half < len(levels) * 19 / 20:
            return levels
        return np.r_[ordered(levels[:half]), ordered(levels[half:])]

    order, counts = ordered(np.arange(size)), np.zeros(size, int)
    counts[bins.arrays[0].astype(int)] = bins.counts
    return replace(field, levels=tuple(field.levels[k] for k in order)), Bins.of_levels(counts[order], bins.blanks)


def _whitening(space: Table, encoded: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """It widens the thin directions in which linked columns differ, which is where samples go wrong.

    Few rows make thin directions by chance, so they are trusted less.
    """
    count = len(space.ranked)
    if count < 2 or len(encoded) < 2:
        return space.whitening
    scores = space.floats(torch.from_numpy(encoded))[:, :count].double().numpy()
    variances, axes = np.linalg.eigh(np.cov(scores.T))
    gains = (variances.clip(min=0) + _RIDGE + count / len(scores)) ** -0.5
    matrix = axes * gains @ axes.T / np.sqrt((variances * gains**2).mean())
    return tuple(map(tuple, matrix.round(6).tolist()))
