import pytest
import torch
from helpers import AfterBatch, MemoryLogger, quiet_trainer
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import nn
from torch.utils.data import DataLoader

from lightning_wgants import CRITIC, GAN, WGANTS
from lightning_wgants.callbacks import DistanceLogger
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.experiments.estimation import fit_critic, gaussian_pair
from lightning_wgants.networks import Design, WeightScaler
from lightning_wgants.spaces import Images

METRIC = {"l1": "cityblock", "l2": "euclidean"}


def exact(real, fake, cost):
    costs = cdist(real.flatten(1), fake.flatten(1), METRIC[cost])
    return costs[linear_sum_assignment(costs)].mean()


class Skipping(nn.Module):
    def __init__(self, finish=lambda x: x):
        super().__init__()
        self.head, self.body, self.finish = nn.Linear(192, 1), nn.Linear(192, 192), finish

    def forward(self, x):
        return self.finish(self.head(x.flatten(1) + self.body(x.flatten(1)).tanh()))


@pytest.mark.parametrize("kind", ["mlp", "dcgan", "resnet", "own"])
def test_weight_scaling_divides_the_critic(kind):
    torch.manual_seed(0)
    critic = Skipping() if kind == "own" else Design(kind, 4, (4,)).critic(Images((3, 8, 8)))
    x = torch.randn(5, 3, 8, 8)
    before, scaler = critic(x), WeightScaler(critic, x)
    scaler.divide(7.0)
    torch.testing.assert_close(critic(x), before / 7)
    assert len(scaler.layers) == {"mlp": 4, "dcgan": 2}.get(kind, 1)


@pytest.mark.parametrize("finish", [torch.tanh, torch.sigmoid, lambda x: x + 1])
def test_weight_scaling_refuses_a_critic_that_it_cannot_divide(finish):
    with pytest.raises(ValueError, match="straight from"):
        WeightScaler(Skipping(finish), torch.randn(5, 192))


@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_a_scaled_critic_meets_the_constraints_after_every_update(cost):
    slopes = []

    def measure(trainer, module):
        real, fake = module.result[:2]
        rise = (module.score(real)[:, None] - module.score(fake)).detach().numpy()
        slopes.append((rise / cdist(real, fake, METRIC[cost])).max())

    torch.manual_seed(0)
    module = WGANTS(cost, normalize_cost=False, regression_steps=5, weight_scaling=True, penalty=0, learning_rate=0.05)
    trainer = quiet_trainer(max_steps=10, callbacks=[AfterBatch(measure)])
    trainer.fit(module, datamodule=GaussiansDataModule(batch_size=32))
    assert max(slopes) == pytest.approx(1, abs=1e-4)
    assert max(state["step"] for state in trainer.optimizers[CRITIC].state.values() if "step" in state) == 50


def test_the_released_regulariser_pulls_the_slope_towards_the_partner(monkeypatch):
    losses = []
    monkeypatch.setattr(GAN, "descend", lambda self, role, loss: losses.append(loss.item()))
    for weight in (0, 10):
        torch.manual_seed(0)
        options = {"normalize_cost": False, "penalty": 0, "direction_penalty": weight}
        module = WGANTS("l1", critic=nn.Linear(40, 1), sample_shape=(40,), **options)
        quiet_trainer(max_epochs=1).fit(module, DataLoader(torch.randn(6, 40), 6))
    real, fake = module.result[:2]
    partners = real[linear_sum_assignment(cdist(fake, real, "cityblock"))[1]]
    expected = 10 * (module.critic.weight - (partners - fake).sign()).square().sum(1).mean()
    assert losses[2] - losses[0] == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_the_logged_distance_is_the_programmes_whatever_the_regression_uses(cost):
    logger, batches = MemoryLogger(), []
    callbacks = [DistanceLogger(), AfterBatch(lambda _, module: batches.append(module.result[:2]))]
    pixels = torch.randint(256, (32, 3, 8, 8), dtype=torch.uint8)
    trainer = quiet_trainer(max_steps=2, callbacks=callbacks, logger=logger)
    trainer.fit(WGANTS(cost, sample_shape=(3, 8, 8)), DataLoader(pixels, 16))
    first, second = (pixels / 127.5 - 1).split(16)
    assert logger.series["distance/exact"][2] == pytest.approx(exact(second, batches[1][1], cost), rel=1e-5)
    assert logger.series["distance/reference"][2] == pytest.approx(exact(second, first, cost), rel=1e-5)


@pytest.mark.parametrize("cost", ["l1", "l2"])
@pytest.mark.slow
def test_a_critic_fitted_to_a_fixed_pair_is_within_one_percent(cost):
    real, fake = gaussian_pair(0)
    module, _ = fit_critic("wgan_ts", cost, lambda _: (real, fake), steps=500)
    assert module.estimate(real, fake).item() == pytest.approx(exact(real, fake, cost), rel=0.01)


@pytest.mark.slow
def test_the_defaults_cover_eight_gaussians():
    torch.manual_seed(0)
    module, data = WGANTS(), GaussiansDataModule()
    quiet_trainer(max_steps=1500).fit(module, datamodule=data)
    distances = cdist(module.sample(2000, seed=0), data.centres)
    assert ((distances < 0.1).mean(0) > 0.06).all()
