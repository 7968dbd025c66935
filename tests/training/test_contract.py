"""What all seven methods must do."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import METHODS, AfterBatch, MemoryLogger, assert_same_state, method, only, quiet_trainer, read
from lightning import Callback
from lightning.pytorch.plugins import MixedPrecision
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import nn
from torch.utils.data import DataLoader

from lightning_wgants import CRITIC, GAN, WGAN, WGANTS, load
from lightning_wgants.callbacks import DistanceLogger, HeldOutDistance
from lightning_wgants.datamodules import DigitsDataModule, GaussiansDataModule
from lightning_wgants.ot import solve

W = np.array([0.3, -1.2, 0.4])


def expected_critic_loss(name, real, fake, module):
    """For the critic D(x) = W · x, whose slope is W everywhere."""
    y, x, slope, costs = real @ W, fake @ W, np.linalg.norm(W), cdist(real, fake)
    gap = y.mean() - x.mean()
    if name in ("WGANTS", "WGANQC"):
        solution = solve(costs if name == "WGANTS" else costs**2 / 6)
        targets = np.r_[solution.row_potential, solution.column_potential]
        errors = np.r_[y, x] - (targets - targets.mean())
        if name == "WGANTS":
            return errors.var() + 0.01 * errors.mean() ** 2 + 0.5 * 2 * slope**2
        moves = costs.T[linear_sum_assignment(costs.T**2)]
        regression = errors[:8].mean() ** 2 / 2 + (errors[8:] ** 2).mean() / 2
        return regression + 0.5 * 3**0.5 / 2 * ((slope - moves / 3) ** 2).mean()
    slack = 1 - (y**2).mean() / 2 - (x**2).mean() / 2
    return {
        "WGAN": -gap,
        "SNWGAN": -gap / slope,
        "WGANGP": -gap + 0.5 * 2 * (slope - 1) ** 2,
        "FisherGAN": -gap - 0.7 * slack + 0.1 / 2 * slack**2,
        "RpGAN": np.logaddexp(0, x - y).mean() + 2 * 0.5 / 2 * (slope**2 + slope**2),
    }[name]


@pytest.mark.parametrize("name", METHODS)
def test_losses_follow_their_formulas(name, monkeypatch):
    lazy = {"penalty": 0.5, "penalty_interval": 2}
    options = {
        "WGANTS": {**lazy, "normalize_cost": False},
        "WGANGP": lazy,
        "RpGAN": lazy,
        "WGANQC": {"penalty": 0.5},
    }
    options["FisherGAN"] = {"rho": 0.1}
    torch.manual_seed(0)
    critic = nn.Linear(3, 1, bias=False).double()
    critic.weight.data = torch.tensor(W[None])
    module = method(name, critic=critic, sample_shape=(3,), critic_steps=1, **options.get(name, {}))
    if name == "FisherGAN":
        module.objective.multiplier += 0.7
    losses = []
    monkeypatch.setattr(GAN, "descend", lambda self, role, loss: losses.append(loss.item()))
    trainer = quiet_trainer(max_epochs=1, precision="64-true")
    trainer.fit(module, DataLoader(torch.randn(8, 3).double(), 8))

    real, fake = (x.numpy() for x in module.result[:2])
    assert losses[CRITIC] == pytest.approx(expected_critic_loss(name, real, fake, module), rel=1e-6)
    w = {
        "SNWGAN": W / np.linalg.norm(W),
        "WGAN": W.clip(-getattr(module.objective, "clip", 0), getattr(module.objective, "clip", 0)),
    }
    y, x = (samples @ w.get(name, W) for samples in (real, fake))
    assert losses[1] == pytest.approx(np.logaddexp(0, y - x).mean() if name == "RpGAN" else -x.mean(), rel=1e-6)
    if name == "FisherGAN":
        assert module.objective.multiplier.item() == pytest.approx(
            0.7 - 0.1 * (1 - (y**2).mean() / 2 - (x**2).mean() / 2)
        )


@pytest.mark.parametrize("name", METHODS)
def test_steps_count_generator_updates_and_each_critic_update_has_a_fresh_batch(name):
    seen, logger = [], MemoryLogger()
    data = torch.arange(64.0).repeat(2, 1).T
    watch = AfterBatch(lambda trainer, module: seen.append((trainer.global_step, int(module.result.real[0, 0]))))
    trainer = quiet_trainer(
        max_steps=5,
        callbacks=[watch, DistanceLogger(), HeldOutDistance()],
        logger=logger,
        log_every_n_steps=2,
        val_check_interval=3,
        check_val_every_n_epoch=None,
    )
    trainer.fit(method(name, sample_shape=(2,), width=8, critic_steps=3), DataLoader(data, 8), DataLoader(data, 8))
    assert seen == [((k + 1) // 3, 8 * k % 64) for k in range(15)]
    assert list(logger.series["distance/exact"]) == list(logger.series["loss/critic"]) == [2, 4, 5]
    assert list(logger.series["held_out/wasserstein"]) == [3, 5]


def test_wgan_takes_its_bursts_and_clips():
    module = WGAN(critic_steps=2, burst_steps=4, clip=0.01, width=4)
    quiet_trainer(max_steps=27).fit(module, datamodule=GaussiansDataModule(batch_size=4))
    assert module.critic_updates == 25 * 4 + 2 * 2
    assert max(weight.abs().max() for weight in module.critic.parameters()) <= 0.01


@pytest.mark.parametrize("name", METHODS)
def test_resuming_mid_epoch_is_bit_identical(name):
    def fit(seed, callbacks=(), ckpt_path=None):
        torch.manual_seed(seed)
        module = method(name, width=8, critic_steps=2, augment=True)
        trainer = quiet_trainer(max_steps=8, callbacks=list(callbacks), limit_train_batches=5, limit_val_batches=0)
        trainer.fit(module, datamodule=DigitsDataModule(batch_size=4), ckpt_path=ckpt_path)
        return module.state_dict()

    save = AfterBatch(lambda trainer, module: trainer.save_checkpoint(f"{module.critic_updates}.ckpt"))
    whole = fit(0, [save])
    assert_same_state(whole, load("16.ckpt").state_dict())
    for updates in (6, 7, 10):  # within an epoch, between two generator steps, and at the end of an epoch
        assert_same_state(whole, fit(1, ckpt_path=f"{updates}.ckpt"))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_mixed_precision_follows_full_precision(name, precision):
    def fit(**options):
        torch.manual_seed(0)
        module, dtypes = method(name, width=16, optimizer="adam", learning_rate=1e-3), set()
        data = GaussiansDataModule(batch_size=32)
        module.setup = lambda stage: (type(module).setup(module, stage), watch(module))

        def watch(module):
            module.critic.register_forward_hook(
                lambda _, x, y: dtypes.add((x[0].is_leaf and x[0].requires_grad, y.dtype))
            )

        quiet_trainer(max_steps=10, **options).fit(module, datamodule=data)
        return module.sample(64, seed=0), dtypes

    scaler = torch.amp.GradScaler("cpu", init_scale=64) if precision == "16-mixed" else None
    samples, dtypes = fit(plugins=[MixedPrecision(precision, "cpu", scaler)])
    assert (False, torch.float16 if scaler else torch.bfloat16) in dtypes
    assert {dtype for is_penalty, dtype in dtypes if is_penalty} <= {torch.float32}
    torch.testing.assert_close(samples, fit()[0], atol=0.03, rtol=0)


@pytest.mark.parametrize(
    ("options", "limit", "factors"),
    [
        ({}, {"max_steps": 4}, [1, 1, 1, 0.5]),
        ({"decay_steps": 4, "decay_fraction": 1}, {"max_epochs": 1}, [1, 0.75, 0.5, 0.25]),
        ({}, {"max_epochs": 1}, [1, 1, 1, 1]),
    ],
)
def test_the_rate_decays(options, limit, factors):
    rates = []
    watch = AfterBatch(lambda trainer, _: rates.append([o.param_groups[0]["lr"] for o in trainer.optimizers]))
    module = WGANTS(sample_shape=(2,), learning_rate=0.01, critic_rate_ratio=2, **options)
    quiet_trainer(callbacks=[watch], **limit).fit(module, DataLoader(torch.randn(16, 2), 4))
    np.testing.assert_allclose(rates, np.outer(factors, [0.02, 0.01]))


def test_the_rate_follows_max_time_across_a_restart(monkeypatch):
    now, rates = [0.0], []
    monkeypatch.setattr("lightning.pytorch.callbacks.timer.time", SimpleNamespace(monotonic=lambda: now[0]))

    def tick(trainer, _):
        now[0] += 1
        rates.append(trainer.optimizers[1].param_groups[0]["lr"])
        if trainer.global_step == 5:
            trainer.save_checkpoint("run.ckpt")

    for resumed in (None, "run.ckpt"):
        trainer = quiet_trainer(max_time="00:00:00:08", max_steps=1000, callbacks=[AfterBatch(tick)])
        trainer.fit(WGANTS(sample_shape=(2,), learning_rate=0.01), DataLoader(torch.randn(64, 2), 4), ckpt_path=resumed)
        now[0] += 100
    assert rates == pytest.approx([0.01] * 5 + [0.0075, 0.005, 0.0025] * 2)


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_that_ends_by_time_loses_neither_weights_nor_time_to_its_last_scoring(monkeypatch, fails):
    now = [0.0]
    monkeypatch.setattr("lightning.pytorch.callbacks.timer.time", SimpleNamespace(monotonic=lambda: now[0]))

    class Slow(Callback):
        def on_train_batch_start(self, *_):
            now[0] += 1

        def on_validation_start(self, trainer, _):
            now[0] += 100
            if fails and trainer.global_step == 4:
                raise MemoryError

    def fit(seconds, resumed=None):
        options = {"val_check_interval": 1000, "check_val_every_n_epoch": None, "num_sanity_val_steps": 0}
        trainer = quiet_trainer(max_time={"seconds": seconds}, callbacks=[Slow()], enable_checkpointing=True, **options)
        loader = DataLoader(torch.randn(64, 2), 4)
        trainer.fit(WGANTS(sample_shape=(2,)), loader, loader, ckpt_path=resumed)
        return trainer.global_step

    with pytest.raises(MemoryError) if fails else nullcontext():
        fit(4)
    assert read(path := only("**/last.ckpt"))["global_step"] == 4
    assert fit(7, path) == 7
