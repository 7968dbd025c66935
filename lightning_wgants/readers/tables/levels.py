"""List a category's levels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.tables.cells import Column


def as_category(column: Column, declared: bool) -> tuple[Field, np.ndarray]:
    """Spellings that differ only in the spaces around them are one level, written as most of them are."""
    if column.declared is not None:
        levels, kind = column.declared.categories, column.declared
        dtype = str(levels.dtype) if levels.dtype.kind in "biufM" else "str"
        field = Field(column.name, "category", "category", tuple(map(str, levels)), dtype, bool(kind.ordered), declared)
        return field, np.where(column.codes < len(levels), column.codes, np.nan)
    if column.native is not None:
        column = Column.of_text(column.name, pa.array(column.native).cast(pa.string()), column.dtype)
    counts = np.bincount(column.codes, minlength=len(column.texts))
    guarded = pc.starts_with(column.spellings, "'")
    spellings = pd.DataFrame(
        {"text": column.texts.to_pandas(), "as": pc.if_else(guarded, column.texts, column.spellings).to_pandas()}
    )
    usual = spellings.assign(count=counts).sort_values(["count", "as"], ascending=False).drop_duplicates("text")
    is_blank = column.blanks[usual.index]
    levels = usual[~is_blank].sort_values("text")
    places = pd.Index(levels["text"]).get_indexer(spellings["text"])
    blank = usual["text"][is_blank].iloc[0] if is_blank.any() else ""
    field = Field(column.name, "category", column.dtype or "str", tuple(levels["as"]), keeps_rare=declared, blank=blank)
    return field, np.where(places < 0, np.nan, places)[column.codes]
