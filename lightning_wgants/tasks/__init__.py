"""What the commands do, as functions that return their results."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_wgants.tasks.dashboards import dashboard, dashboard_panels
    from lightning_wgants.tasks.distances import Comparison, compare, distance
    from lightning_wgants.tasks.evaluation import evaluate
    from lightning_wgants.tasks.fitting import Run, fit, recipes
    from lightning_wgants.tasks.inputs import Reading
    from lightning_wgants.tasks.reproduction import reproduce
    from lightning_wgants.tasks.sampling import export, sample
    from lightning_wgants.tasks.selecting import select

__all__ = [
    "Comparison",
    "Reading",
    "Run",
    "compare",
    "dashboard",
    "dashboard_panels",
    "distance",
    "evaluate",
    "export",
    "fit",
    "recipes",
    "reproduce",
    "sample",
    "select",
]
_HOMES = {
    "dashboards": ("dashboard", "dashboard_panels"),
    "distances": ("Comparison", "compare", "distance"),
    "evaluation": ("evaluate",),
    "fitting": ("Run", "fit", "recipes"),
    "inputs": ("Reading",),
    "reproduction": ("reproduce",),
    "sampling": ("export", "sample"),
    "selecting": ("select",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that no task pays for another's libraries."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
