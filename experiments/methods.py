"""Build a recipe's method for the paper's experiments, which are on pixels."""

import pkgutil
from typing import Any

from lightning_wgants.experiments.recipes import recipe
from lightning_wgants.modules import GAN


def build_method(method: str, published: bool = False, **options: Any) -> GAN:
    model = recipe(f"{'paper/' if published else ''}cifar10/{method}")["model"]
    return pkgutil.resolve_name(model["class_path"])(**{"backbone": "none", **model.get("init_args", {}), **options})
