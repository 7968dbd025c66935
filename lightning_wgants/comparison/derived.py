"""Test columns that are computed from a data column, such as its unit or its text length."""

from dataclasses import dataclass

from lightning_wgants.readers.fields import Field


@dataclass(frozen=True, kw_only=True)
class DerivedField(Field):
    """One `aspect` of the data column `source`. Its changes are reported under the name `source`."""

    source: str | int
    aspect: str


def derive_field(source: str | int, aspect: str, levels: tuple[str, ...] = ()) -> DerivedField:
    """Return a categorical field if there are `levels`, and a numeric one otherwise."""
    name = f"{source} ({aspect})"
    if levels:
        return DerivedField(name, "category", "str", levels, source=source, aspect=aspect)
    return DerivedField(name, "number", "float64", source=source, aspect=aspect)


def get_source_name(field: Field) -> str | int:
    return field.source if isinstance(field, DerivedField) else field.name
