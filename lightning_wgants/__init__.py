"""WGAN-TS and its rivals for PyTorch Lightning, on an exact optimal transport solver."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_wgants.modules import (
        CRITIC,
        GAN,
        GENERATOR,
        SNWGAN,
        WGAN,
        WGANGP,
        WGANQC,
        WGANTS,
        FisherGAN,
        RpGAN,
        load,
    )
    from lightning_wgants.ot import wasserstein_distance
    from lightning_wgants.selection import select
    from lightning_wgants.tasks import compare, evaluate

__version__ = "0.2.0"
__all__ = [
    "CRITIC",
    "GAN",
    "GENERATOR",
    "SNWGAN",
    "WGAN",
    "WGANGP",
    "WGANQC",
    "WGANTS",
    "FisherGAN",
    "RpGAN",
    "compare",
    "evaluate",
    "load",
    "select",
    "wasserstein_distance",
]
_HOMES = {"wasserstein_distance": "ot", "select": "selection", "compare": "tasks", "evaluate": "tasks"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that transport and selection never pay for Lightning."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES.get(name, "modules")
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return __all__
