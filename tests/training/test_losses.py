"""The losses in a loop of one's own, with no Lightning."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import nn

from lightning_wgants import losses, wasserstein_distance
from lightning_wgants.losses import SlopePenalty, TwoStepLoss

LOSSES = [name for name in losses.__all__ if name.endswith("Loss") and name != "Loss"]


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))


@pytest.mark.parametrize("features", [2, 8])
@pytest.mark.parametrize("betas", [(0.9, 0.999), (0.5, 0.9)])
@pytest.mark.slow
def test_the_defaults_train_a_plain_mlp_under_adam(features, betas):
    torch.manual_seed(0)
    generator, critic, loss = mlp(8, features), mlp(features, 1), TwoStepLoss()
    generator_steps, critic_steps = (torch.optim.Adam(net.parameters(), 1e-3, betas) for net in (generator, critic))
    distances = []
    for _ in range(1000):
        real, fake = 3 + 0.5 * torch.randn(128, features), generator(torch.randn(128, 8))
        loss.critic_loss(critic, real, fake.detach()).backward()
        critic_steps.step()
        critic_steps.zero_grad()
        loss.generator_loss(critic, real, fake).backward()
        generator_steps.step()
        generator_steps.zero_grad()
        distances.append(wasserstein_distance(real, fake.detach()).item())
    assert np.mean(distances[-200:]) < 0.35 * distances[0]


def test_there_are_seven():
    assert len(LOSSES) == 7


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("autocast", [False, True])
def test_each_call_moves_one_player_even_with_unequal_batches(name, autocast):
    torch.manual_seed(0)
    loss, critic, encoders = getattr(losses, name)(), mlp(3, 1), nn.ModuleList([nn.Linear(2, 3), nn.Linear(2, 3)])
    loss.prepare(critic)
    for call, moved, still in ((loss.critic_loss, critic, encoders), (loss.generator_loss, encoders, critic)):
        with torch.autocast("cpu", enabled=autocast):
            value = call(critic, encoders[0](torch.randn(9, 2)), encoders[1](torch.randn(6, 2)))
        value.backward()
        assert all(weight.grad.isfinite().all() for weight in moved.parameters())
        assert all(weight.grad.any() for weight in moved.parameters() if weight.ndim > 1)
        assert all(weight.grad is None and weight.requires_grad for weight in still.parameters())
        moved.zero_grad()


@pytest.mark.parametrize("loss", [*(getattr(losses, name)() for name in LOSSES), TwoStepLoss(penalty=SlopePenalty())])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_looking_at_a_loss_changes_nothing(loss, mode):
    before, critic = deepcopy(loss.state_dict()), mlp(3, 1)
    with mode():
        assert loss.critic_loss(critic, torch.randn(5, 3), torch.randn(5, 3)).isfinite()
    torch.testing.assert_close(loss.state_dict(), before, rtol=0, atol=0)


def test_a_lazy_penalty_counts_its_own_calls():
    critic, real = nn.Linear(3, 1), torch.randn(5, 3)
    lazy, none = (TwoStepLoss(penalty=SlopePenalty(weight, interval=3)) for weight in (0.5, 0))
    extra = [(lazy.critic_loss(critic, real, -real) - none.critic_loss(critic, real, -real)).item() for _ in range(4)]
    assert extra == pytest.approx(1.5 * critic.weight.square().sum().item() * np.array([1, 0, 0, 1]), abs=1e-5)


@pytest.mark.parametrize(("share", "change"), [(0.05, -0.02), (0.1, 0), (0.2, 0.04), (5, 0.08), (-5, -0.08)])
def test_the_adaptive_penalty_follows_the_share_of_the_distance_that_the_critic_explains(share, change):
    real = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
    fake = real.flip(0) * 0.5 - torch.tensor([2.0, 0, 0])
    costs = cdist(real, fake)
    critic, distance = nn.Linear(3, 1), costs[linear_sum_assignment(costs)].mean()
    slope = share * distance / (real - fake)[:, 0].mean().item()
    critic.weight.data = torch.tensor([[float(slope), 0, 0]])
    adaptive, none = TwoStepLoss(penalty=SlopePenalty(target=0.1)), TwoStepLoss(penalty=0)
    extra = adaptive.critic_loss(critic, real, fake) - none.critic_loss(critic, real, fake)
    assert adaptive.penalty.adapted.item() == pytest.approx(0.3 * np.exp(change), rel=1e-5)
    assert extra.item() == pytest.approx(0.3 * np.exp(change) * slope**2, rel=1e-3)


@pytest.mark.parametrize("target", [0.1, 0.4])
@pytest.mark.slow
def test_the_adaptive_penalty_holds_a_trained_critic_at_its_target(target):
    torch.manual_seed(0)
    critic, loss, shares = mlp(6, 1), TwoStepLoss(penalty=SlopePenalty(target=target)), []
    steps = torch.optim.Adam(critic.parameters(), 1e-3, (0.0, 0.99))
    for _ in range(600):
        real, fake = torch.randn(64, 6) + 1, torch.randn(64, 6)
        steps.zero_grad()
        loss.critic_loss(critic, real, fake).backward()
        shares.append((loss.estimate(critic, real, fake) / wasserstein_distance(real, fake)).item())
        steps.step()
    assert np.mean(shares[-200:]) == pytest.approx(target, rel=0.1)


@pytest.mark.parametrize("cost", ["l1", "l2"])
def test_the_plans_steps_agree_with_scipys_matchings(cost):
    torch.manual_seed(0)
    real, fake = torch.randn(40, 3).double() + 1, torch.randn(40, 3).double().requires_grad_()
    flat = nn.Linear(3, 1).double()
    nn.init.zeros_(flat.weight)
    TwoStepLoss(cost, plan_weight=2.0).generator_loss(flat, real, fake).backward()
    x, y, metric = fake.detach().numpy(), real.numpy(), {"l1": "cityblock", "l2": "euclidean"}[cost]
    # The costs among the generated samples are symmetric, so a cycle of partners may run either way.
    own = linear_sum_assignment(cdist(x, x, metric) + 1e3 * np.eye(40))[1]
    paired = own[own] == np.arange(40)
    moves = [y[linear_sum_assignment(cdist(x, y, metric))[1]] - x, x[own] - x]
    to_real, to_own = (np.sign(m) if cost == "l1" else m / np.linalg.norm(m, axis=1, keepdims=True) for m in moves)
    agrees = np.isclose(fake.grad.numpy(), -2 * (to_real - to_own) / 40).all(1)
    assert paired.sum() > 20 and agrees[paired].mean() >= (1 if cost == "l2" else 0.8)  # ℓ1 has ties
