"""Optimizers, schedulers, accumulation and clipping behave as they do elsewhere in Lightning."""

from copy import deepcopy

import pytest
import torch
from helpers import METHODS, AfterBatch, MemoryLogger, assert_same_state, method, only, quiet_trainer, read
from lightning import Callback
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.plugins import MixedPrecision
from torch import nn, optim
from torch.optim.lr_scheduler import ExponentialLR, ReduceLROnPlateau
from torch.utils.data import DataLoader

from lightning_wgants import GAN, WGANTS
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.errors import InputError

ROWS = torch.randn(32, 3, generator=torch.Generator().manual_seed(0))


def build_module(configure_optimizers, base=WGANTS, **options):
    torch.manual_seed(0)
    subclass = type(base.__name__, (base,), {"configure_optimizers": configure_optimizers})
    return subclass(sample_shape=(3,), width=8, **options)


def fit_and_get_learning_rates(module, **options):
    """Return the learning rate of each optimizer at each of its steps."""
    learning_rates = {}

    class Recorder(Callback):
        def on_before_optimizer_step(self, trainer, module, optimizer):
            learning_rates.setdefault(trainer.optimizers.index(optimizer), []).append(optimizer.param_groups[0]["lr"])

    checkpoint_path = options.pop("ckpt_path", None)
    trainer = quiet_trainer(callbacks=[Recorder(), *options.pop("callbacks", [])], **options)
    trainer.fit(module, DataLoader(ROWS, 8), ckpt_path=checkpoint_path)
    return [learning_rates[index] for index in sorted(learning_rates)]


def flatten_weights(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach().clone()


@pytest.mark.parametrize("layout", ["generator first", "one for both", "one for each tensor"])
def test_optimizers_are_recognized_by_their_parameters(layout):
    def configure_optimizers(self, layout):
        critic_parameters = list(self.critic.parameters())
        generator_parameters = list(self.generator.parameters())
        groups = {
            "critic first": [critic_parameters, generator_parameters],
            "generator first": [generator_parameters, critic_parameters],
            "one for both": [self.parameters()],
            "one for each tensor": [[parameter] for parameter in generator_parameters + critic_parameters],
        }
        return [optim.Adam(group, 0.01) for group in groups[layout]]

    expected = build_module(lambda self: configure_optimizers(self, "critic first"))
    module = build_module(lambda self: configure_optimizers(self, layout))
    initial_weights = [flatten_weights(module.generator), flatten_weights(module.critic)]
    for trained in (expected, module):
        quiet_trainer(max_steps=3).fit(trained, DataLoader(ROWS, 8))
    assert (module.global_step, module.critic_updates) == (3, 3)
    assert not torch.equal(flatten_weights(module.generator), initial_weights[0])
    assert not torch.equal(flatten_weights(module.critic), initial_weights[1])
    assert_same_state(module.state_dict(), expected.state_dict())


def test_an_optimizer_that_would_train_nothing_is_refused():
    module = build_module(lambda self: optim.Adam(self.generator.parameters()))
    with pytest.raises(InputError, match="parameters of the critic"):
        quiet_trainer(max_steps=1).fit(module, DataLoader(ROWS, 8))
    module = build_module(lambda self: [*WGANTS.configure_optimizers(self), optim.SGD(nn.Linear(1, 1).parameters())])
    with pytest.raises(InputError, match="SGD with no parameters"):
        quiet_trainer(max_steps=1).fit(module, DataLoader(ROWS, 8))


def test_user_learning_rates_and_betas_are_used_and_monitored():
    module = build_module(
        lambda self: [
            optim.Adam(self.generator.parameters(), 0.02, betas=(0.3, 0.8)),
            optim.SGD(self.critic.parameters(), 0.05),
        ]
    )
    logger = MemoryLogger()
    options = {"logger": logger, "log_every_n_steps": 1, "callbacks": [LearningRateMonitor("step")]}
    assert fit_and_get_learning_rates(module, max_steps=4, **options) == [[0.02] * 4, [0.05] * 4]
    assert module.trainer.optimizers[0].param_groups[0]["betas"] == (0.3, 0.8)
    assert set(logger.series["lr-Adam"].values()) == set(logger.series["learning_rate"].values()) == {0.02}


@pytest.mark.parametrize("uses_built_in_optimizers", [False, True])
def test_schedulers_count_generator_steps_or_epochs_and_resume(uses_built_in_optimizers):
    def configure_optimizers(self):
        optimizers = [optim.Adam(network.parameters(), 0.016) for network in (self.critic, self.generator)]
        optimizers = WGANTS.configure_optimizers(self) if uses_built_in_optimizers else optimizers
        by_step = {"scheduler": ExponentialLR(optimizers[1], 0.5), "interval": "step", "frequency": 2}
        return optimizers, [ExponentialLR(optimizers[0], 0.25), by_step]

    def fit(**options):
        module = build_module(configure_optimizers, critic_steps=2, learning_rate=0.016, critic_rate_ratio=1)
        return fit_and_get_learning_rates(module, max_steps=6, **options)

    save = AfterBatch(lambda trainer, module: trainer.save_checkpoint(f"{module.critic_updates}.ckpt"))
    critic_rates, generator_rates = fit(callbacks=[save])
    assert generator_rates == [0.016, 0.016, 0.008, 0.008, 0.004, 0.004]
    assert critic_rates == [0.016] * 4 + [0.004] * 4 + [0.001] * 4
    assert fit(ckpt_path="4.ckpt") == [critic_rates[4:], generator_rates[2:]]


def test_a_plateau_scheduler_gets_its_monitored_metric():
    def configure_optimizers(self, monitor):
        optimizers = [optim.Adam(network.parameters(), 0.016) for network in (self.critic, self.generator)]
        scheduler = ReduceLROnPlateau(optimizers[1], factor=0.5, patience=0, threshold=1e9, threshold_mode="abs")
        return optimizers, [{"scheduler": scheduler, "monitor": monitor}]

    module = build_module(lambda self: configure_optimizers(self, "loss/generator"))
    assert fit_and_get_learning_rates(module, max_epochs=3)[1] == [0.016] * 8 + [0.008] * 4
    with pytest.raises(InputError, match="'val_loss'"):
        fit_and_get_learning_rates(build_module(lambda self: configure_optimizers(self, "val_loss")), max_epochs=1)


def test_a_learning_rate_that_a_callback_sets_is_kept():
    def set_learning_rate(trainer, module):
        if trainer.global_step == 1:
            trainer.optimizers[1].param_groups[0]["lr"] = 0.5

    module = WGANTS(sample_shape=(3,), learning_rate=0.01, critic_rate_ratio=1)
    rates = fit_and_get_learning_rates(module, max_steps=4, callbacks=[AfterBatch(set_learning_rate)])
    assert rates == [[0.01, 0.01, 0.01, 0.005], [0.01, 0.5, 0.5, 0.5]]


@pytest.mark.filterwarnings("ignore:.*configure_optimizers")
def test_a_stock_lightning_cli_takes_an_optimizer_and_a_scheduler(monkeypatch):
    monkeypatch.setattr("sys.argv", ["main.py"])
    flags = ["fit", "--trainer.max_epochs=2", "--trainer.limit_train_batches=2", "--trainer.limit_val_batches=0"]
    flags += ["--trainer.accelerator=cpu", "--optimizer=SGD", "--optimizer.lr=0.04", "--model.width=8"]
    flags += ["--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.5"]
    cli = LightningCLI(WGANTS, GaussiansDataModule, args=[*flags, "--model.sample_shape=[2]"])
    assert cli.trainer.global_step == 4
    assert cli.trainer.optimizers[0].param_groups[0]["lr"] == 0.01
    with pytest.raises(InputError, match=r"--model\.optimizer"):
        LightningCLI(WGANTS, GaussiansDataModule, args=flags)


class LinearGAN(GAN):
    """Its gradients depend on the batch alone: mean(real) for the critic, and ones for the generator's bias."""

    def __init__(self, **shared):
        super().__init__(generator=nn.Linear(3, 3), critic=nn.Linear(3, 1, bias=False), latent_shape=(3,), **shared)

    def critic_loss(self, real, fake):
        return self.score(real).mean()

    def generator_loss(self, real, fake):
        return self.generator.bias.sum()

    def configure_optimizers(self):
        return [optim.SGD(network.parameters(), 1.0) for network in (self.generator, self.critic)]


def get_linear_gan_updates(module_options, trainer_options):
    module = LinearGAN(**module_options)
    initial = deepcopy(module)
    quiet_trainer(max_steps=1, **trainer_options).fit(module, DataLoader(ROWS, 8))
    return (initial.critic.weight - module.critic.weight)[0], initial.generator.bias - module.generator.bias


@pytest.mark.parametrize("owner", ["module", "trainer"])
def test_accumulation_averages_the_gradients_of_its_batches(owner):
    options = {"module": {}, "trainer": {}, owner: {"accumulate_grad_batches": 3}}
    critic_update, generator_update = get_linear_gan_updates(options["module"], options["trainer"])
    torch.testing.assert_close(critic_update, ROWS[:24].mean(0))
    torch.testing.assert_close(generator_update, torch.ones(3))


@pytest.mark.parametrize("owner", ["module", "trainer", "fp16"])
@pytest.mark.parametrize("algorithm", ["norm", "value"])
def test_clipping_limits_each_networks_unscaled_gradients(owner, algorithm):
    clipping = {"gradient_clip_val": 0.1, "gradient_clip_algorithm": algorithm}
    scaled = {"plugins": [MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", 64.0))]}
    trainer_options = {"module": {}, "trainer": clipping, "fp16": clipping | scaled}[owner]
    updates = get_linear_gan_updates(clipping if owner == "module" else {}, trainer_options)
    for update, gradient in zip(updates, (ROWS[:8].mean(0), torch.ones(3)), strict=True):
        expected = gradient.clamp(-0.1, 0.1) if algorithm == "value" else 0.1 * gradient / gradient.norm()
        torch.testing.assert_close(update, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_accumulates_and_resumes_exactly(name):
    def fit(callbacks=(), ckpt_path=None):
        torch.manual_seed(0)
        options = {"regression_steps": 2, "weight_scaling": True} if name == "WGANTS" else {}
        module = method(name, width=8, critic_steps=2, accumulate_grad_batches=2, **options)
        data = GaussiansDataModule(batch_size=8)
        quiet_trainer(max_steps=3, callbacks=list(callbacks)).fit(module, data, ckpt_path=ckpt_path)
        assert (module.critic_updates, data.stream.position) == (6, 12 * 8)
        return module.state_dict()

    def save(trainer, module):
        if module.result.stepped:
            trainer.save_checkpoint(f"{trainer.global_step}.ckpt")

    assert_same_state(fit([AfterBatch(save)]), fit(ckpt_path="1.ckpt"))


def test_fit_takes_the_trainers_flags_for_accumulation_and_clipping(wgants):
    flags = ["--config=gaussians/wgan_ts", "--trainer.max_steps=2", "--trainer.limit_val_batches=0"]
    flags += ["--model.optimizer=rmsprop", "--trainer.accumulate_grad_batches=4", "--trainer.gradient_clip_val=1e-3"]
    wgants("fit", *flags)
    checkpoint = read(only("runs/*/last.ckpt"))
    assert (checkpoint["global_step"], checkpoint["GaussiansDataModule"]["position"]) == (2, 8 * 256)
    for optimizer_state in checkpoint["optimizer_states"]:
        squared_norm = sum(state["square_avg"].sum() for state in optimizer_state["state"].values())
        assert squared_norm == pytest.approx(1e-6 * (1 - 0.99**2), rel=0.01)


def test_losses_can_be_monitored_from_the_first_step():
    saver = ModelCheckpoint(".", monitor="loss/generator", every_n_train_steps=1)
    stopper = EarlyStopping("loss/critic", stopping_threshold=1e9, check_on_train_epoch_end=True)
    trainer = quiet_trainer(max_steps=40, enable_checkpointing=True, callbacks=[saver, stopper])
    losses = []
    trainer.callbacks.append(AfterBatch(lambda _, module: losses.append(module.result.losses["loss/generator"])))
    trainer.fit(WGANTS(sample_shape=(3,)), DataLoader(ROWS, 8))
    assert trainer.global_step == 4
    assert saver.best_model_score == min(losses)
