"""A run's folder, and the record that lets its checkpoints resume with no other argument."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger

from lightning_wgants import checkpoints
from lightning_wgants.callbacks import RunLogger
from lightning_wgants.engine import trainee
from lightning_wgants.engine.reporting import new_folder, run_folder
from lightning_wgants.engine.storage import preload_checkpoint
from lightning_wgants.errors import InputError
from lightning_wgants.experiments.recipes import Config
from lightning_wgants.files import atomic, digest, is_run_folder
from lightning_wgants.modules.config import is_unset
from lightning_wgants.progress import say
from lightning_wgants.tasks.fitting.plan import Plan


def slurm_folder(config: Config, arguments: list[str]) -> Path | None:
    """A batch job's folder is named for the job and the command, so that it is found after requeueing."""
    job = os.environ.get("SLURM_JOB_ID")
    return Path(config["trainer"]["default_root_dir"]) / f"slurm-{job}-{digest(arguments)[:6]}" if job else None


def requeued_checkpoint(folder: Path | None) -> Path | None:
    if folder is None or not int(os.environ.get("SLURM_RESTART_COUNT", 0)):
        return None
    return max([*folder.glob("hpc_ckpt_*.ckpt"), *folder.glob("last.ckpt")], key=os.path.getmtime, default=None)


def resumed_folder(plan: Plan, config: Config) -> Path | None:
    """The checkpoint's folder, unless going on there would overwrite what is not its past, or ignore a new root."""
    if plan.ckpt_path is None or not plan.stored:
        return None
    folder = plan.ckpt_path.resolve().parent
    last, root = folder / "last.ckpt", config["trainer"]["default_root_dir"]
    if not is_run_folder(folder) or not os.access(folder, os.W_OK):
        return None
    if root not in (plan.stored["config"]["trainer"]["default_root_dir"], str(folder.parent)):
        return None
    if last.exists():  # even if it is ckpt_path, which a concurrent run may have replaced
        with suppress(InputError):  # a damaged last.ckpt has nothing to lose
            other = checkpoints.read(last)
            if other["global_step"] > plan.step or other.get(checkpoints.RUN_KEY, {}).get("id") != plan.stored["id"]:
                return None
    return folder


def find_reusable_directories(plan: Plan, config: Config, job_directory: Path | None) -> list[Path]:
    """The resumed run's directory and the SLURM job's, in that order, where using them overwrites no result."""
    is_job_directory_unused = job_directory is not None and not (job_directory / "last.ckpt").exists()
    candidates = (resumed_folder(plan, config), job_directory if is_job_directory_unused else None)
    return [directory for directory in candidates if directory is not None]


def make_directory_path(config: Config) -> Path:
    """A new path under default_root_dir, named for the data and the method."""
    data, method = (config[key]["class_path"].rpartition(".")[2] for key in ("data", "model"))
    name = f"{data.removesuffix('DataModule')}-{method}".lower()
    return new_folder(config["trainer"]["default_root_dir"], name)


class RunRecord(Callback):
    """Puts the configuration into the folder, the W&B run and every checkpoint."""

    def __init__(self, folder: Path, config: Config, continued: Config | None, checkpoint: Config | None) -> None:
        """`continued` is the record of the run that goes on in this folder. `checkpoint` is the state to resume."""
        self._checkpoint = checkpoint
        self.folder, self.config = folder, config
        self.id: str | None = continued["id"] if continued else secrets.token_hex(8)
        self.wandb_id: str | None = continued["wandb_id"] if continued else None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.folder = run_folder(trainer, self.folder)
        self.id, self.wandb_id = trainer.strategy.broadcast((self.id, self.wandb_id))
        preload_checkpoint(trainer, trainer.strategy.broadcast(self._checkpoint))
        self._checkpoint = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._is_config_written = False
        if trainer.is_global_zero:
            (self.folder / "pictures").mkdir(parents=True, exist_ok=True)
            where = f"{trainer.world_size} × {pl_module.device.type}"
            verb = "Resuming" if trainer.global_step else "Training"
            gan = trainee(pl_module)
            sees = f", with a critic on {gan.backbone or 'pixels'}" if gan.space.is_picture(1) else ""
            say(f"{verb} {type(pl_module).__name__} on {where}{sees}, in {self.folder}")
            limits = self.config["trainer"]
            if (limits["max_epochs"] or 0) > 0 and trainer.max_steps > 0:
                say(f"The rate decays towards step {trainer.max_steps}. Samples are best if max_steps ends the run.")

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        """The module resolves its last defaults in its own `on_train_start`, which follows the callbacks'."""
        if self._is_config_written:
            return
        self._is_config_written = True
        arguments = self.config["model"].get("init_args", {})
        arguments |= {name: value for name, value in pl_module.hparams.items() if is_unset(arguments.get(name, ""))}
        if trainer.is_global_zero:
            with atomic(self.folder / "config.yaml") as partial:
                partial.write_text(yaml.safe_dump(self.config, sort_keys=False))
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.log_hyperparams(self.config)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint[checkpoints.RUN_KEY] = {"config": self.config, "id": self.id, "wandb_id": self.wandb_id}
        for logger in trainer.loggers:
            if isinstance(logger, RunLogger):  # a resumed run's curves then have no hole
                logger.flush()
