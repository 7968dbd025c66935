"""Defaults are resolved once, stored, and independent of which hooks a subclass overrides."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
import torch
import yaml
from helpers import METHODS, assert_same_state, method, only, quiet_trainer, read
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader

from lightning_wgants import WGANQC, WGANTS, load
from lightning_wgants.datamodules import ArrayDataModule, GaussiansDataModule
from lightning_wgants.modules import config
from lightning_wgants.weights import BACKBONE

NOT_DEFAULTS = {"generator", "critic", "init_from", "sample_shape", "classes"}


@pytest.mark.parametrize("name", METHODS)
def test_the_config_is_frozen_and_has_no_unresolved_option(name):
    module = method(name, sample_shape=(3, 32, 32))
    assert not [option for option, value in module.config.items() if value in (None, "auto")]
    assert (module.config.backbone, module.config.learning_rate) == (BACKBONE, 0.01)
    with pytest.raises(FrozenInstanceError):
        module.config.learning_rate = 1.0


def test_config_yaml_and_the_checkpoint_hold_the_values_that_were_used(wgants):
    wgants("fit", "--trainer.max_steps=1", "--trainer.limit_val_batches=0", "--model.width=4")
    saved = yaml.safe_load(only("runs/*/config.yaml").read_text())
    checkpoint = read(only("runs/*/last.ckpt"))
    for options in (saved["model"]["init_args"], checkpoint["hyper_parameters"]):
        assert {name for name, value in options.items() if value in (None, "auto")} <= NOT_DEFAULTS
        assert (options["learning_rate"], options["backbone"], options["architecture"]) == (0.003, "none", "dcgan")
    assert checkpoint["optimizer_states"][1]["param_groups"][0]["lr"] == 0.003
    assert saved["trainer"]["devices"] == 1


def test_a_plain_trainers_logger_gets_the_resolved_options():
    trainer = quiet_trainer(max_steps=1, logger=CSVLogger("logs"))
    trainer.fit(WGANTS(sample_shape=(1, 8, 8)), DataLoader(torch.zeros(8, 1, 8, 8), 4))
    logged = yaml.unsafe_load(only("logs/*/*/hparams.yaml").read_text())
    assert (logged["learning_rate"], logged["augment"], logged["penalty"]) == (0.003, True, "adaptive")


@pytest.mark.parametrize("interface", ["python", "cli"])
def test_a_resumed_run_ignores_a_changed_default(interface, wgants, monkeypatch):
    def fit(step_count, directory, checkpoint_path=None):
        if interface == "cli":
            source = f"--ckpt_path={checkpoint_path}" if checkpoint_path else "--config=gaussians/wgan_ts"
            flags = [f"--trainer.max_steps={step_count}", f"--trainer.default_root_dir={directory}"]
            wgants("fit", source, *flags, "--model.decay_steps=4", "--trainer.limit_val_batches=0")
        else:
            torch.manual_seed(0)
            trainer = quiet_trainer(max_steps=step_count, enable_checkpointing=True, default_root_dir=directory)
            trainer.fit(WGANTS(decay_steps=4), GaussiansDataModule(), ckpt_path=checkpoint_path)
        return only(f"{directory}/*/last.ckpt")

    expected_path = fit(4, "uninterrupted")
    half_path = fit(2, "half")
    changed_row = (set(), {"learning_rate": 0.1, "width": 9, "direction_penalty": 3.0, "betas": (0.2, 0.3)})
    monkeypatch.setattr(config, "DEFAULTS", [*config.DEFAULTS, changed_row])
    assert load(half_path).config.width == 128
    assert_same_state(read(fit(4, "resumed", half_path))["state_dict"], read(expected_path)["state_dict"])


@pytest.mark.parametrize("base", [WGANTS, WGANQC])
def test_an_overridden_critic_loss_is_what_trains_the_critic(base):
    class Doubled(base):
        def critic_loss(self, real, fake):
            return 2 * super().critic_loss(real, fake)

    class Constant(base):
        def critic_loss(self, real, fake):
            return 0 * self.score(real).mean() + 7

    losses = []
    for subclass in (base, Doubled, Constant):
        torch.manual_seed(0)
        module = subclass(width=8)
        quiet_trainer(max_steps=1).fit(module, GaussiansDataModule())
        losses.append(module.result.losses["loss/critic"].item())
    assert losses[1:] == [2 * losses[0], 7]


def test_overriding_the_hooks_of_a_built_in_method_keeps_its_defaults_and_its_result():
    class Extended(WGANTS):
        def update_critic(self, real, fake):
            super().update_critic(real, fake)

        def generator_loss(self, real, fake):
            return super().generator_loss(real, fake) + 0 * self.critic(fake).mean()

    np.save("images.npy", np.random.default_rng(0).integers(256, size=(12, 32, 32, 3), dtype=np.uint8))
    modules = []
    for subclass in (WGANTS, Extended):
        torch.manual_seed(0)
        modules.append(subclass())
        quiet_trainer(max_steps=2, limit_val_batches=0).fit(modules[-1], ArrayDataModule("images.npy", batch_size=2))
    assert modules[1].config == modules[0].config and modules[1].backbone == BACKBONE
    assert_same_state(modules[1].state_dict(), modules[0].state_dict())


def test_forward_is_differentiable_in_the_latents():
    np.save("rows.npy", np.random.default_rng(0).normal(50, 10, (40, 3)))
    module = WGANTS(width=8, latent_shape=(5,), architecture="mlp")
    quiet_trainer(max_steps=1, precision="64-true").fit(module, ArrayDataModule("rows.npy"))
    latents = torch.randn(2, *module.latent_shape, dtype=torch.float64, requires_grad=True)
    assert module.latent_shape == (5,)
    assert torch.autograd.gradcheck(module, latents, atol=1e-3)
    assert not module(latents.detach()).requires_grad
