"""What a sample means: its shape and units, the way to the networks and back, and what suits it. Plain torch."""

from lightning_wgants.spaces.base import Shape, Space
from lightning_wgants.spaces.choice import space_from_state, space_of_shape, space_of_source, space_state
from lightning_wgants.spaces.images import Images
from lightning_wgants.spaces.measurements import Rows, Signals
from lightning_wgants.spaces.table import Table

__all__ = [
    "Images",
    "Rows",
    "Shape",
    "Signals",
    "Space",
    "Table",
    "space_from_state",
    "space_of_shape",
    "space_of_source",
    "space_state",
]
