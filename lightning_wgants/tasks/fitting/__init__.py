"""Train a GAN from recipes, files and options, or resume a run."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning_wgants.errors import InputError
from lightning_wgants.experiments.recipes import names as recipes
from lightning_wgants.tasks.flags import as_flags

if TYPE_CHECKING:
    from lightning_wgants.modules import GAN

__all__ = ["Run", "fit", "fit_with_flags", "recipes"]


@dataclass(frozen=True)
class Run:
    folder: Path
    module: "GAN"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "last.ckpt"


def fit(
    *configs: str | Path,
    options: Mapping[str, Any] | None = None,
    ckpt_path: str | Path | None = None,
    trust: Sequence[str] = (),
) -> Run:
    """Train as `wgants fit` does, in a folder of the run's own.

    Args:
        configs: Recipes and YAML files.
        options: The command's flags without their dashes, as in {"data.path": "photos"}.
        ckpt_path: A checkpoint to resume.
        trust: Your classes, modules or packages that the checkpoint may import.
    """
    flags = [*(f"--config={config}" for config in configs), *(f"--trust={name}" for name in trust)]
    return fit_with_flags([*flags, *([f"--ckpt_path={ckpt_path}"] if ckpt_path else []), *as_flags(options)])


def fit_with_flags(flags: list[str]) -> Run:
    from lightning_wgants.tasks.fitting.plan import make_plan

    plan = make_plan(flags)  # a wrong recipe or checkpoint is reported before Lightning's slow import

    from lightning.fabric.utilities.exceptions import MisconfigurationException
    from lightning.pytorch.loggers import WandbLogger

    from lightning_wgants.experiments.quiet import quieten_lightning
    from lightning_wgants.tasks.fitting.builder import build_run

    quieten_lightning()
    try:
        with build_run(flags, plan) as cli:
            cli.trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.plan.ckpt_path)
    except MisconfigurationException as error:
        raise InputError(str(error)) from error
    except Exception as error:
        if str(error).startswith("Early stopping conditioned on metric"):
            raise InputError(str(error)) from error
        if not type(error).__module__.startswith("wandb."):  # naming the class would import wandb for every run
            raise
        raise InputError(f"W&B: {error}\nTo log without an account, set WANDB_MODE=offline.") from error
    if (wandb := sys.modules.get("wandb")) and any(isinstance(x, WandbLogger) for x in cli.trainer.loggers):
        wandb.finish()
    if cli.plan.ckpt_path and cli.trainer.global_step == cli.plan.step:
        raise InputError("This run is already finished. To extend it, raise --trainer.max_time or max_epochs.")
    return Run(cli.record.folder, cli.model)
