"""Report copying at the end of a run on few pictures."""

from lightning import Callback, LightningModule, Trainer

from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.engine import internals, trainee
from lightning_wgants.engine.reporting import report_picture, run_folder
from lightning_wgants.metrics.picture_copies import FEW, has_few_pictures, picture_copies
from lightning_wgants.progress import say


class CopyReport(Callback):
    """Logs copying/near_copies for few pictures or small classes, and draws pictures/neighbours-STEP.png."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._folder = run_folder(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        gan, data = trainee(pl_module), internals.datamodule(trainer)
        if not (isinstance(data, GANDataModule) and has_few_pictures(data)):
            return
        gan.sampler.calibrate()  # on all ranks, in case BatchNorm is synchronised
        if not trainer.is_global_zero:
            return
        shares, picture = picture_copies(gan.sampler, data)
        share, reference = shares.values()
        beside = "" if reference is None else f", and so are {reference:.0%} of the held-out pictures"
        which = " of the smallest classes" if len(data.train_set) > FEW else ""
        say(f"Copying: {share:.0%} of the samples{which} are near copies of a training picture{beside}.")
        for logger in trainer.loggers:
            logger.log_metrics({"copying/near_copies": share or 0.0}, trainer.global_step)
        if picture:
            report_picture(trainer, self._folder, "neighbours", picture, has_training_data=True)
