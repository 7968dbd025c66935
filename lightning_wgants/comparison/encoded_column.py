"""The result of encoding one pair of table columns for the test."""

from dataclasses import dataclass, field

import numpy as np

from lightning_wgants.comparison.changes import Change
from lightning_wgants.readers.fields import Field


@dataclass
class EncodedColumn:
    """Every array holds the rows of a, and then those of b."""

    keys: np.ndarray
    """Equal for equal cells, and NaN for missing ones. They give the column's duplicate rate."""
    features: list[tuple[Field, np.ndarray]] = field(default_factory=list)
    """The columns that enter the permutation test."""
    schema_change: Change | None = None
    not_tested: str | None = None
    no_distance: str | None = None
    """Why a distance on this column's numbers would be wrong."""
    has_isolated_invalid_cells: bool = False
    """Whether a numeric column has words, or a second unit, in one table only."""
