"""Run one of the paper's experiments."""

from importlib import import_module
from pathlib import Path
from typing import Literal

from lightning_wgants.errors import require_choice
from lightning_wgants.experiments.store import Store
from lightning_wgants.files import local_path
from lightning_wgants.outputs import claim

EXPERIMENTS = (
    "parallel-lines",
    "figure1",
    "figure2",
    "samples",
    "table1",
    "table2",
    "ground-truth",
    "active-learning",
)
SIZES = ("tiny", "cpu", "full")


def reproduce(
    experiment: str,
    size: Literal["tiny", "cpu", "full"] = "cpu",
    out: str | Path = "results",
    extractor: str = "inception",
    mnist: str | Path = "data",
    cifar10: str | Path = "data",
    lsun: str | Path = "data",
    force: bool = False,
) -> list[Path]:
    """Write the experiment's figure or table into `out`/`size`, with the raw numbers, and return those files.

    It skips the runs that it finished there before. `force` lets it write among files that are not its own.
    "tiny" takes seconds and only shows that it runs, "cpu" takes minutes, and "full" is the paper's scale.
    """
    require_choice("experiment", experiment, EXPERIMENTS)
    require_choice("size", size, SIZES)
    paths = {name: str(local_path(path)) for name, path in (("mnist", mnist), ("cifar10", cifar10), ("lsun", lsun))}
    store = Store(local_path(out) / size)
    claim(store.folder, force or store.runs.is_dir(), folder=True)
    store.runs.mkdir(parents=True, exist_ok=True)

    from lightning_wgants.experiments.settings import Settings

    settings = Settings(store, size, paths, extractor)
    import_module(f"lightning_wgants.experiments.{experiment.replace('-', '_')}").run(settings)
    return store.written
