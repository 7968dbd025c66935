"""Skipped without CUDA. `make gpu` runs these."""

import pytest
import torch
from helpers import METHODS, WGANTS_COMMAND, MemoryLogger, method, only, quiet_trainer, read, run
from torch.utils.data import DataLoader, TensorDataset

from lightning_wgants import WGANTS, load
from lightning_wgants.callbacks import CriticTimer, DistanceLogger
from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.ot import COSTS, cost_matrix, solve

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("cost", COSTS)
def test_transport_stays_on_the_device(cost):
    x, y = torch.randn(2, 40, 300)
    solution = solve(cost_matrix(x.cuda(), y.cuda(), cost))
    assert solution.plan.is_cuda
    assert solution.value.item() == pytest.approx(solve(cost_matrix(x, y, cost)).value.item(), rel=1e-4)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_every_method_trains_and_is_timed(name, precision):
    module, logger = method(name), MemoryLogger()
    callbacks = [CriticTimer(), DistanceLogger()]
    trainer = quiet_trainer(
        accelerator="cuda", devices=1, precision=precision, max_steps=20, callbacks=callbacks, logger=logger
    )
    trainer.fit(module, datamodule=DigitsDataModule())
    assert module.sample(8).isfinite().all()
    assert 0 < logger.series["time/critic"][20] < 1


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_photos_train_by_class(precision):
    photos = TensorDataset(torch.randint(256, (32, 3, 64, 64), dtype=torch.uint8), torch.arange(32) % 2)
    module = WGANTS(sample_shape=(3, 64, 64), conditional=True, classes=2)
    quiet_trainer(accelerator="cuda", devices=1, precision=precision, max_steps=20).fit(module, DataLoader(photos, 8))
    assert module.backbone and module.critic_updates == 20
    assert module.sample(8, label=1).isfinite().all()


def test_one_rank_nccl_saves_on_sigterm_and_resumes():
    fit = [
        *WGANTS_COMMAND,
        "fit",
        "--trainer.accelerator=cuda",
        "--trainer.devices=1",
        "--trainer.strategy=ddp",
    ]
    run(*fit, "--trainer.max_steps=20", "--trainer.callbacks=faults.Fault", FAULT="term 5 0", status=143)
    assert read(only("runs/*/last.ckpt"))["global_step"] == 6
    run(*WGANTS_COMMAND, "fit", "--ckpt_path", only("runs/*/last.ckpt"), "--trust=faults")
    assert load(only("runs/*/last.ckpt")).critic_updates == 20
