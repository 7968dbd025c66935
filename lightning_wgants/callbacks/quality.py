"""Log Inception Score, FID, KID, precision, recall and coverage."""

from contextlib import suppress
from typing import Any, Self

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger

from lightning_wgants.callbacks.held_out import Validator, read_held_out
from lightning_wgants.callbacks.logger import RunLogger
from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.engine import Trainee, internals, trainee
from lightning_wgants.errors import InputError, require_count
from lightning_wgants.metrics.extractors import Extractor, Labelled, load_extractor, offline_extractor
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.table_report import likeness
from lightning_wgants.progress import say
from lightning_wgants.weights import JUDGE

_JUDGED_FROM = 28  # pixels
_CLASSES_LOGGED = 100


class QualityScores(Validator):
    """Logs quality/fid and the other scores against the validation data, at each validation.

    A typed table gets quality/detection, quality/column_error and quality/correlation_error instead.
    A conditional model adds quality/recognised, quality/least_recognised, class_fid/NAME and class_recognised/NAME.

    Args:
        extractor: The features: inception, dinov2, timm/MODEL, classifier or raw. By default classifier for digits
            and garments, dinov2@70 for other pictures, and raw for rows. An ImageNet model, such as inception,
            flatters a run whose critic has a backbone.
        count: Generated samples, and the most real ones.
    """

    def __init__(self, extractor: str | None = None, count: int = 2000) -> None:
        require_count(count=count)
        self.extractor, self.count = extractor, count
        self._optional = self._is_idle = False
        self._extractor: Extractor | None = None
        self._scorers: dict[int, Scorer] = {}

    def if_possible(self) -> Self:
        """Stay idle, instead of raising, if no extractor was named and none suits the data or can be had."""
        self._optional = True
        return self

    @property
    def settings(self) -> list[Any]:
        """Scores compare only while these stay the same."""
        return [self.extractor, self.count]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._extractor, self._scorers, self._is_idle = None, {}, False

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.limit_val_batches:
            self._prepare(trainer, trainee(pl_module))

    def _prepare(self, trainer: Trainer, gan: Trainee) -> Extractor | None:
        data = internals.datamodule(trainer)
        if self._is_idle:
            return None
        if gan.space.is_table:
            if self.extractor:
                raise InputError("A typed table has scores of its own, which take no extractor.")
            return None
        name = self.extractor or offline_extractor(data, gan.space)
        if name is None and gan.space.is_picture(_JUDGED_FROM):
            name = JUDGE
        if name is None and self._optional:
            return None
        if name is None:
            raise InputError("Scoring these samples needs a named extractor, as in QualityScores('inception').")
        labelled = data.train_set.take if isinstance(data, GANDataModule) else None
        self._extractor = self._loaded(name, gan, labelled)
        if self._extractor is None:
            return None
        for logger in trainer.loggers:
            logger.log_hyperparams({"quality_extractor": name, "quality_samples": self.count})
        return self._extractor

    def _loaded(self, name: str, gan: Trainee, labelled: Labelled | None) -> Extractor | None:
        ranks, extractor = gan.engine.ranks, None
        if not self._optional or self.extractor or name != JUDGE:
            if gan.backbone and name.startswith(("inception", "timm/")) and "dino" not in name and not ranks.index:
                say(f"The critic sees ImageNet features, which flatters a score in those of {name}. {JUDGE} is fairer.")
            return load_extractor(name, gan.space, labelled)
        with suppress(InputError):
            extractor = load_extractor(name, gan.space)
        if ranks.gather(torch.tensor([extractor is None], device=gan.device).int()).any():
            self._is_idle = True
            if not ranks.index:
                say(f"The weights of {JUDGE} cannot be had, so there is no quality score and no best.ckpt.")
        return None if self._is_idle else extractor

    def scores(self, trainer: Trainer, gan: Trainee, loader: Any, index: int) -> dict[str, float]:
        extractor = self._extractor or self._prepare(trainer, gan)
        if gan.space.is_table:
            real = gan.space.decode(gan.space.floats(read_held_out(trainer, loader, self.count, index)[0])).numpy()
            found = likeness(real, gan.sampler.sample(self.count, 0).numpy(), gan.space.require_table().has_levels)
            return {f"quality/{key}": value for key, value in found.items() if value is not None}
        if extractor is None:
            return {}
        if index not in self._scorers:
            samples, labels = read_held_out(trainer, loader, self.count, index)
            self._scorers[index] = Scorer(extractor, gan.space.to_signed_range(samples), labels, gan.device)
            data = internals.datamodule(trainer)
            if gan.space.classes and isinstance(data, GANDataModule) and getattr(loader, "dataset", 0) is data.held_out:
                self._scorers[index].top_up(gan.space, self.count, data.held_out, data.train_set)
        scores = self._scorers[index].score(gan.sampler, self.count, ranks=gan.engine.ranks)
        text: dict[str, Any] = {"quality/extractor": extractor.name}
        for logger in trainer.loggers:
            if isinstance(logger, RunLogger | WandbLogger):  # the loggers that take text
                logger.log_metrics(text, trainer.global_step)
        classes = scores.pop("classes", {})
        return {f"quality/{key}": value for key, value in scores.items()} | {
            f"class_{key}/{' '.join(name.split())}": part[key]
            for name, part in (classes.items() if len(classes) <= _CLASSES_LOGGED else ())
            for key in ("fid", "recognised")
            if part[key] is not None
        }
