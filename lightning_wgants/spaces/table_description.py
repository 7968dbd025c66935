"""Tell the user how each column of a table is modelled, and which real values will be published."""

from collections.abc import Sequence

from lightning_wgants.readers.entities import MIN_PEOPLE, Entity
from lightning_wgants.readers.fields import Field
from lightning_wgants.spaces.bins import Bins
from lightning_wgants.spaces.table import Table


def describe_columns(space: Table) -> list[str]:
    """Return a line for each column."""
    bins = dict(zip((field.name for field in space.valued), space.bins, strict=True))
    name_width = max(len(str(field.name)) for field in space.fields)
    return [
        f"  {field.name!s:<{name_width}}  {field.kind:<10}  {_describe_column(field, bins.get(field.name))}"
        for field in space.fields
    ]


def describe_disclosure(space: Table, entities: Sequence[Entity]) -> list[str]:
    """Return lines that name the columns whose real values reach the samples and the checkpoints."""
    shared_names: list[str] = []
    declared_names: list[str] = []
    for field, bins in zip(space.valued, space.bins, strict=True):
        lows, highs, _ = bins.arrays
        if not field.has_pseudonyms and (lows == highs).any():
            (declared_names if field.keeps_rare else shared_names).append(str(field.name))
    if space.min_people < MIN_PEOPLE:
        return [
            f"Real values will show in: {', '.join(shared_names + declared_names) or 'no column'}.",
            "They come from a checkpoint that did not count people, and may be personal. Train a new run to share it.",
        ]
    entity_names = [entity.name for entity in entities if entity.columns is None]
    if entity_names:
        entity_summary = f"People are counted by {', '.join(entity_names)}"
        unit = "people"
    else:
        entity_summary = "Rows are counted in place of people, so a value in several rows may be one person's"
        unit = "rows"
    lines = [
        f"{entity_summary}. The option `entity` names the column that identifies a person.",
        f"Real values that at least {MIN_PEOPLE} {unit} share will show in: {', '.join(shared_names) or 'no column'}.",
    ]
    if declared_names:
        lines.append(f"All real values will show in the declared categories: {', '.join(declared_names)}.")
    return [*lines, "The option `types` overrides a column's type. {zip: category} also releases all its real values."]


def _describe_column(field: Field, bins: Bins | None) -> str:
    if bins is None:
        return "gets fresh values" if field.kind == "identifier" else "stays blank"
    if not bins.counts:
        return f"stays blank, as fewer than {MIN_PEOPLE} people share any value"
    details = []
    if field.kind == "category":
        level_count = len(field.levels) - bool(field.pooled_level)
        noun = "pseudonym" if field.has_pseudonyms else "level"
        details.append(f"{level_count:,} {noun}{'s' * (level_count != 1)}")
    if field.kind == "boolean" and len(bins.counts) == 1:
        details.append(f"always {field.levels[int(bins.lows[0])]}")
    if field.pooled_level:
        details.append(f"rarer ones pooled as {field.pooled_level}")
    if field.kind == "date" and field.pattern:
        details.append(f"as {field.pattern}")
    if field.kind == "number" and bins.places:
        details.append(f"to {10.0**-bins.places:.{bins.places}f}")
    if bins.blanks:
        details.append(f"{bins.blanks / (bins.blanks + sum(bins.counts)):.1%} blank")
    return ", ".join(details)
