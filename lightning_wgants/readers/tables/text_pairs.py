"""Read two matched columns as text, with one list of levels for both."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_wgants.readers.tables.cells import Column
from lightning_wgants.readers.tables.numbers import BLANKS, matches


def read_text_pair(columns: Sequence[Column]) -> pa.Array:
    """Return the concatenated cells of both columns, with nulls for missing values.

    Markers such as NA are words if both columns come from data frames, or if one has empty cells as well.
    """
    samples = [_read_texts(column) for column in columns]
    markers = pa.array([marker for marker in BLANKS if marker], pa.large_string())
    are_markers_words = all(column.dtype for column in columns) or any(
        pc.any(pc.equal(texts, "")).as_py() and pc.any(pc.is_in(texts, markers)).as_py() for texts in samples
    )
    texts = pa.concat_arrays(samples)
    missing_values = pa.array([""] if are_markers_words else BLANKS, pa.large_string())
    return pc.if_else(pc.is_in(texts, missing_values), None, texts)


def encode_levels(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return each cell's index among the sorted distinct values, with NaN for nulls, and those values."""
    levels = texts.drop_null().unique().sort()
    return pc.index_in(texts, levels).to_numpy(zero_copy_only=False).astype(float), levels


def _read_texts(column: Column) -> pa.Array:
    """Integers and booleans are formatted alike whatever their dtype."""
    if column.native is not None:
        column = Column.of_text(column.name, pa.array(column.native.astype("str"), from_pandas=True))
    texts = pc.replace_substring_regex(column.texts, r"^(-?\d+)[.,]0+$", r"\1")
    texts = pc.if_else(matches(texts, "(?i)^(true|false)$"), pc.utf8_capitalize(texts), texts)
    return texts.cast(pa.large_string()).take(column.codes)
