"""The LightningCLI behind `wgants fit`."""

import inspect
import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import yaml
from lightning import Callback, LightningDataModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import WandbLogger

from lightning_wgants import callbacks, datamodules, modules
from lightning_wgants.callbacks.logger import KEYS
from lightning_wgants.engine import internals
from lightning_wgants.engine.hardware import usual_accelerator
from lightning_wgants.engine.run_lock import RunLock
from lightning_wgants.engine.slurm import check_task_count
from lightning_wgants.errors import InputError
from lightning_wgants.experiments.recipes import Config
from lightning_wgants.files import local_path
from lightning_wgants.modules import GAN
from lightning_wgants.networks.backbone import backbone_names
from lightning_wgants.progress import say
from lightning_wgants.tasks.complaints import brief_complaints, brief_help
from lightning_wgants.tasks.fitting.config_encoding import decode_config_files
from lightning_wgants.tasks.fitting.plan import Plan, make_plan
from lightning_wgants.tasks.fitting.run import (
    RunRecord,
    find_reusable_directories,
    make_directory_path,
    requeued_checkpoint,
    resumed_folder,
    slurm_folder,
)

_GROUPS = {
    "scores": callbacks.QualityScores,
    "held_out": callbacks.HeldOutDistance,
    "pictures": callbacks.SampleGrid,
    "checkpoint": callbacks.SafeCheckpoint,
}
_DESCRIPTION = (
    "Train a GAN. --config takes a YAML file or a recipe (see `wgants recipes`); the default is digits/wgan_ts. "
    "`--model.help WGANTS` and `--data.help ImageFolderDataModule` list a class's options."
)


def _description(plan: Plan) -> str:
    """With the options of the chosen classes, which the parser's own help leaves out."""
    text = _DESCRIPTION
    for key, name in plan.chosen.items():
        if kind := getattr(modules if key == "model" else datamodules, name, None):
            options = inspect.signature(kind).parameters.values()
            flags = (f"--{key}.{x.name}{'' if x.default is x.empty else f'={x.default}'}" for x in options)
            text += f" {name} takes {' '.join(flags).replace('=None', '')}."
    return text


class FitCLI(LightningCLI):
    """Parses and builds a run, with the callbacks and the folder that every run needs."""

    def __init__(self, arguments: list[str], plan: Plan, excluded_directories: Collection[Path] = ()) -> None:
        self.plan, self._arguments = plan, arguments
        self._excluded_directories = excluded_directories
        super().__init__(
            GAN,
            LightningDataModule,
            save_config_callback=None,
            seed_everything_default=0,
            parser_kwargs={"prog": "wgants fit", "description": _description(plan), "exit_on_error": False},
            subclass_mode_model=True,
            subclass_mode_data=True,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for name, kind in _GROUPS.items():
            parser.add_class_arguments(kind, name)
        parser.add_argument("--best.monitor", type=str | None, help="The score that picks best.ckpt (quality/fid).")
        parser.add_argument("--best.mode", type=Literal["min", "max"] | None, help="Which direction is better.")
        parser.add_argument("--ckpt_path", type=str | None, help="Resume this checkpoint. Nothing else is needed.")
        parser.add_argument("--trust", type=str | None, help="A class or module of yours that it may import.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        with brief_help():
            self.config = parser.parse_args(self.plan.arguments)
        self._job_folder = slurm_folder(self._plain_config(), self._arguments)
        resumed = requeued_checkpoint(self._job_folder) or self.config.ckpt_path  # the latter from a YAML file
        if resumed:
            self.plan = make_plan(self._arguments, Path(resumed))
            self.config = parser.parse_args(self.plan.arguments)

    def _plain_config(self) -> Config:
        """As plain values, with the paths made absolute so that it holds in any working folder."""
        config = yaml.safe_load(self.parser.dump(self.config, skip_none=False))
        del config["ckpt_path"], config["trust"]
        config["trainer"]["default_root_dir"] = config["trainer"]["default_root_dir"] or "runs"
        for options, key in (
            (config["trainer"], "default_root_dir"),
            (config["data"].get("init_args", {}), "path"),
        ):
            if isinstance(options.get(key), str):
                options[key] = str(local_path(options[key]).resolve())
        model = config["model"].get("init_args", {})
        if model.get("backbone", "auto") not in ("auto", "none"):
            paths = ((name, local_path(name)) for name in backbone_names(model["backbone"]))
            names = "+".join(str(path.resolve()) if path.is_dir() else name for name, path in paths)
            model["backbone"] = self.config.model.init_args.backbone = names
        return config

    def before_instantiate_classes(self) -> None:
        config = self._plain_config()
        self.plan.require_resumable(config)
        reusable = find_reusable_directories(self.plan, config, self._job_folder)
        folder = next(
            (path for path in reusable if path not in self._excluded_directories), make_directory_path(config)
        )
        self._is_directory_reused = folder in reusable
        self._continues = self._is_directory_reused and folder == resumed_folder(self.plan, config)
        self.record = RunRecord(folder, config, self.plan.stored if self._continues else None, self.plan.checkpoint)
        self.config.trainer.default_root_dir = str(folder)
        if self.config.trainer.check_val_every_n_epoch:  # epochs, which the user asked for, beat the recipe's steps
            steps = isinstance(self.config.trainer.val_check_interval, int)
            self.config.trainer.val_check_interval = None if steps else self.config.trainer.val_check_interval
        if self.config.trainer.precision and config["model"].get("init_args", {}).get("bfloat16", True) is None:
            self.config.model.init_args.bfloat16 = False  # a precision that was asked for holds throughout
        self._choose_hardware(self.config.trainer)
        monitor = self.config.best.monitor
        if monitor and monitor not in KEYS and not config["trainer"]["callbacks"]:
            closest = get_close_matches(monitor, KEYS, 1, 0)[0]
            raise InputError(f"--best.monitor {monitor} is not logged. Did you mean {closest}?")
        for logger in _listed(self.config.trainer.logger):
            if getattr(logger, "class_path", "").endswith(".WandbLogger"):
                self._place_wandb(logger.init_args)

    def try_lock_directory(self, lock: RunLock) -> bool:
        """Return False if another run is using the chosen directory, or has written to it since it was chosen."""
        if not lock.try_acquire():
            return False
        if not self._is_directory_reused:
            return True
        return self.record.folder in find_reusable_directories(self.plan, self.record.config, self._job_folder)

    def _choose_hardware(self, options: Any) -> None:
        """The record keeps "auto", so that the run resumes on any machine."""
        if options.accelerator == "auto":
            options.accelerator = usual_accelerator()
        if options.benchmark is None and not options.deterministic:  # every step has the same shapes
            options.benchmark = True

    def _place_wandb(self, options: Any) -> None:
        given = options.version or options.id or self.record.wandb_id or os.environ.get("WANDB_RUN_ID")
        options.id = self.record.wandb_id = given or secrets.token_hex(4)
        options.save_dir = str(self.record.folder) if options.save_dir == "." else options.save_dir
        options.project = options.project or os.environ.get("WANDB_PROJECT", "lightning-wgants")
        options.name = options.name or os.environ.get("WANDB_NAME", self.record.folder.name)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        options = self.config_init.trainer
        loggers: Any = options.logger is not False and [
            callbacks.RunLogger(self.record.folder, self.plan.step if self._continues else 0),
            *(logger for logger in _listed(options.logger) if logger is not True),
        ]
        given = _listed(options.callbacks)
        ours = [c for c in self._essentials(given) if not any(isinstance(other, type(c)) for other in given)]
        trainer = super().instantiate_trainer(logger=loggers, callbacks=[self.record, *ours, *given], **kwargs)
        check_task_count(trainer)
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger) and trainer.is_global_zero:
                self.record.folder.mkdir(parents=True, exist_ok=True)  # W&B starts before any callback
                internals.drop_obsolete_wandb_options(logger)
        return trainer

    def _essentials(self, given: list[Callback]) -> list[Callback]:
        parts, options = self.config_init, self.config_init.trainer
        essentials = [callbacks.DistanceLogger(), callbacks.CriticTimer(), parts.held_out, parts.pictures]
        essentials.append(callbacks.CriticSurface(parts.pictures.every_n_steps))
        essentials += [parts.scores.if_possible(), callbacks.CopyReport()]
        if options.enable_progress_bar is not False and not any(isinstance(c, ProgressBar) for c in given):
            essentials.append(callbacks.StepProgress())
        if options.enable_checkpointing is not False:
            essentials += [parts.checkpoint, callbacks.BestCheckpoint(parts.best.monitor, parts.best.mode)]
        return essentials


@contextmanager
def build_run(arguments: list[str], plan: Plan) -> Iterator[FitCLI]:
    """Yield a run whose directory is locked for the duration of the block.

    Only rank zero locks, and the rank is known only once the Trainer exists. So a conflict rebuilds the run.
    """
    excluded_directories: set[Path] = set()
    while True:
        with brief_complaints("fit"), decode_config_files():
            cli = FitCLI(arguments, plan, excluded_directories)
        lock = RunLock(cli.record.folder)
        try:
            if not cli.trainer.is_global_zero or cli.try_lock_directory(lock):
                yield cli
                return
        finally:
            lock.release()
        say(f"Another run is using {cli.record.folder}, so this run gets its own directory.")
        excluded_directories.add(cli.record.folder)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
