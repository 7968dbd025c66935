"""Feature extractors and scores. Imports no Lightning."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_wgants.metrics.distance import WassersteinDistance

__all__ = ["WassersteinDistance"]


def __getattr__(name: str) -> Any:
    """torchmetrics is slow to import, and the extractors do not need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from lightning_wgants.metrics import distance

    return getattr(distance, name)
