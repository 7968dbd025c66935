"""Training does what its options say, and refuses those that mean nothing."""

import inspect
from copy import deepcopy

import pytest
import torch
from helpers import METHODS, AfterBatch, MemoryLogger, assert_same_state, method, quiet_trainer
from scipy.spatial.distance import cdist
from torch import nn
from torch.utils.data import DataLoader

import lightning_wgants
from lightning_wgants import CRITIC, GAN, SNWGAN, WGAN, WGANTS, callbacks, load
from lightning_wgants.callbacks import DistanceLogger
from lightning_wgants.datamodules import DigitsDataModule, GaussiansDataModule
from lightning_wgants.networks import WeightScaler

ROWS = DataLoader(torch.randn(32, 4, generator=torch.Generator().manual_seed(0)), 16)


def partly_frozen():
    torch.manual_seed(0)
    layers = [nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 8).requires_grad_(False), nn.ReLU(), nn.Linear(8, 8), nn.ReLU()]
    critic = nn.Sequential(*layers, nn.Linear(8, 1))
    critic[2].weight *= 100
    return critic


@pytest.mark.parametrize("name", METHODS)
def test_frozen_layers_of_a_critic_stay_as_they_are(name):
    critic, x = partly_frozen(), torch.randn(3, 8)
    before, options = critic[2](x), {"weight_scaling": True, "normalize_cost": False} if name == "WGANTS" else {}
    trainer = quiet_trainer(max_steps=3)
    trainer.fit(method(name, critic=critic, sample_shape=(4,), learning_rate=0.1, **options), ROWS)
    assert torch.equal(critic[2](x), before)
    trainer.save_checkpoint("x.ckpt")
    loaded = load("x.ckpt", critic=partly_frozen().requires_grad_(True))
    assert torch.equal(loaded.critic[2](x), before)


def test_weight_scaling_divides_a_partly_frozen_critic_or_refuses():
    critic, x = partly_frozen(), torch.randn(5, 4)
    before = critic(x)
    WeightScaler(critic, x).divide(7.0)
    torch.testing.assert_close(critic(x), before / 7)
    critic[-1].requires_grad_(False)
    with pytest.raises(ValueError, match="not frozen"):
        WeightScaler(critic, x)


def test_a_generators_frozen_batchnorm_keeps_its_statistics_and_dropout_skews_no_others():
    torch.manual_seed(0)
    frozen = nn.BatchNorm1d(4).requires_grad_(False).eval()
    frozen.running_mean += 5
    generator = nn.Sequential(nn.Linear(64, 4), frozen, nn.Dropout(0.5), nn.BatchNorm1d(4, affine=False))
    module = WGANTS(generator=generator)
    quiet_trainer(max_steps=2).fit(module, ROWS)
    assert_same_state(module.sampler.network[1].state_dict(), frozen.state_dict())
    torch.testing.assert_close(module.sample(2000, seed=0).std(0), torch.ones(4), atol=0.1, rtol=0)


def acting_weights(network):
    """Of each convolution, as its response to unit impulses shows them."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            size = layer.weight[0].numel()
            impulses = torch.eye(size).view(size, *layer.weight.shape[1:])
            yield (layer(impulses) - layer(0 * impulses))[..., layer.padding[0], layer.padding[0]].flatten().detach()


def test_clip_and_init_std_mean_the_same_on_the_residual_networks():
    module = WGAN(architecture="resnet", sample_shape=(1, 8, 8), init_std=0.2, clip=0.05)
    for network in (module.generator, module.critic):
        assert torch.cat(list(acting_weights(network))).std().item() == pytest.approx(0.2, rel=0.05)
    quiet_trainer(max_steps=1).fit(module, DataLoader(2 * torch.rand(4, 1, 8, 8) - 1, 4))
    assert torch.cat(list(acting_weights(module.critic))).abs().max().item() == pytest.approx(0.05, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        *((name, "scope", "per-rank") for name in ("WGANTS", "WGANQC")),
        *((name, "penalty", value) for name in ("WGANTS", "WGANQC", "WGANGP", "RpGAN") for value in (-1, torch.nan)),
        *(("WGANTS", option, -0.1) for option in ("direction_penalty", "offset_weight", "penalty_target")),
        *(("WGANTS", option, 1.5) for option in ("critic_steps", "regression_steps", "penalty_interval", "width")),
        ("WGANGP", "cost", "L1"),
        ("FisherGAN", "rho", -1),
        ("WGAN", "clip", torch.inf),
        ("WGAN", "architecture", "ResNet"),
        ("WGAN", "betas", (0.5, 0.9, 0.9)),
    ],
)
def test_a_meaningless_option_is_refused_by_name(name, option, value):
    with pytest.raises(ValueError, match=option):
        method(name, **{option: value})


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("BestCheckpoint", "mode", "maximum"), ("HeldOutDistance", "cost", "L1"), ("CriticTimer", "warm_up", -1)],
)
def test_so_is_a_callbacks(name, option, value):
    with pytest.raises(ValueError, match=option):
        getattr(callbacks, name)(**{option: value})


@pytest.mark.parametrize(
    ("data", "is_bounded"), [(GaussiansDataModule(batch_size=64), False), (DigitsDataModule(8), False), (ROWS, True)]
)
def test_spectral_normalisation_logs_an_estimate_only_where_it_bounds_the_slope(data, is_bounded):
    logger, module = MemoryLogger(), SNWGAN(sample_shape=(4,) if data is ROWS else None, width=16)
    quiet_trainer(max_steps=30, logger=logger, callbacks=[DistanceLogger()]).fit(module, data)
    assert {"distance/critic_estimate", "critic/gap"} & set(logger.series) == {
        "distance/critic_estimate" if is_bounded else "critic/gap"
    }
    if is_bounded:
        real, fake = module.result[:2]
        assert ((module.score(real)[:, None] - module.score(fake)).detach().numpy() <= 1.02 * cdist(real, fake)).all()


@pytest.mark.parametrize("name", METHODS)
def test_a_last_batch_of_one_sample_trains_through_batchnorm(name):
    generator, critic = (
        nn.Sequential(nn.Linear(a, 8), nn.BatchNorm1d(8), nn.Linear(8, b)) for a, b in ((64, 4), (4, 1))
    )
    module = method(name, generator=generator, critic=critic)
    quiet_trainer(max_epochs=1).fit(module, DataLoader(torch.randn(9, 4), 8))
    assert module.critic_updates == 2


@pytest.mark.parametrize("name", METHODS)
def test_a_methods_signature_holds_every_option_with_its_own_default(name):
    options, module = inspect.signature(getattr(lightning_wgants, name)).parameters, method(name)
    defaults = {key: option.default for key, option in options.items()}
    assert defaults == {**module.hparams, "generator": None, "critic": None, "init_from": None}
    assert all(option.annotation is not option.empty for option in options.values())


class Hooked(GAN):
    """Every hook that the manual offers, on a class whose own names are the obvious ones."""

    def __init__(self, noise: float = 0.1, **shared):
        super().__init__(**shared)
        self.noise, self.loss = noise, nn.Softplus()
        self.register_buffer("multiplier", torch.zeros(()))

    def update_critic(self, real, fake):
        for _ in range(2):
            real_scores, fake_scores = self.scores(real + self.noise * self.draw(len(real), 2), fake)
            gap = self.ranks.mean((real_scores - fake_scores).mean())
            self.descend(CRITIC, self.loss(-gap) + self.score_and_slope(real)[1].square().mean())
            self.multiplier += gap.detach()

    def generator_loss(self, real, fake):
        return self.loss(-self.score(fake)).mean()


def test_a_method_written_with_the_manuals_hooks_resumes_exactly():
    save = AfterBatch(lambda trainer, _: trainer.save_checkpoint(f"{trainer.global_step}.ckpt"))
    whole, resumed = Hooked(0.3, width=8), Hooked(0.3, width=8)
    quiet_trainer(max_steps=4, callbacks=[save]).fit(whole, GaussiansDataModule())
    quiet_trainer(max_steps=4).fit(resumed, GaussiansDataModule(), ckpt_path="2.ckpt")
    assert whole.multiplier != 0
    assert_same_state(whole.state_dict(), resumed.state_dict())
    assert load("4.ckpt", method=Hooked).noise == 0.3
    assert list(inspect.signature(Hooked).parameters)[:2] == ["noise", "generator"]
    assert torch.equal(deepcopy(whole).sample(3, seed=0), whole.sample(3, seed=0))
