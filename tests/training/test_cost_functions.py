"""Any function can be the ground cost."""

import numpy as np
import pytest
import torch
from helpers import MemoryLogger, assert_same_state, only, quiet_trainer
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch.utils.data import DataLoader

from lightning_wgants import WGANTS, evaluate, load, wasserstein_distance
from lightning_wgants.callbacks import DistanceLogger, HeldOutDistance
from lightning_wgants.datamodules import GaussiansDataModule
from lightning_wgants.errors import InputError


def compute_chebyshev_costs(x, y):
    return (x[:, None] - y).flatten(2).abs().amax(2)


def compute_euclidean_costs(x, y):
    return (x[:, None] - y).flatten(2).norm(dim=2)


def solve_with_scipy(x, y):
    costs = cdist(x, y, "chebyshev")
    return costs[linear_sum_assignment(costs)].mean()


@pytest.mark.parametrize("dimension", [1, 4])
def test_the_distance_matches_scipy_and_is_differentiable(dimension):
    x, y = np.random.default_rng(0).normal(size=(2, 9, dimension))
    distance = wasserstein_distance(x, y, cost=compute_chebyshev_costs)
    assert isinstance(distance, float) and distance == pytest.approx(solve_with_scipy(x, y))
    tensors = [torch.tensor(samples, requires_grad=True) for samples in (x, y)]
    assert torch.autograd.gradcheck(lambda a, b: wasserstein_distance(a, b, compute_chebyshev_costs), tensors)
    batched = wasserstein_distance(np.stack([x, y]), np.stack([y, y]), compute_chebyshev_costs, batched=True)
    assert batched == pytest.approx([distance, 0])


def test_a_cost_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match=r"shape \(3, 2\), not \(3,\)"):
        wasserstein_distance(torch.zeros(3, 2), torch.zeros(2, 2), lambda x, y: x.sum(1))


def test_a_function_for_l2_trains_as_the_named_cost_does():
    states = []
    for cost in ("l2", compute_euclidean_costs):
        torch.manual_seed(0)
        module = WGANTS(cost, sample_shape=(4,), width=8, plan_weight=1, direction_penalty=0.1, weight_scaling=True)
        quiet_trainer(max_epochs=1, precision="64-true").fit(module, DataLoader(torch.randn(24, 4), 8))
        states.append(module.state_dict())
    assert_same_state(*states, tolerance=1e-7)


def test_a_run_logs_its_own_cost_and_its_checkpoint_loads_without_the_function():
    module = WGANTS(lambda x, y: compute_chebyshev_costs(x, y), width=8)
    logger = MemoryLogger()
    trainer = quiet_trainer(max_steps=2, logger=logger, callbacks=[DistanceLogger(), HeldOutDistance(50)])
    trainer.fit(module, GaussiansDataModule(batch_size=16))
    assert logger.series["distance/exact"][2] == pytest.approx(solve_with_scipy(*module.result[:2]), rel=1e-5)
    trainer.save_checkpoint("run.ckpt")
    assert torch.equal(load("run.ckpt").sample(4, seed=0), module.sample(4, seed=0))
    assert evaluate("run.ckpt", GaussiansDataModule(), count=50)["cost"] == "l2"
    with pytest.raises(InputError, match=r"load\(path, cost="):
        quiet_trainer(max_steps=1).fit(load("run.ckpt"), GaussiansDataModule())
    continued = load("run.ckpt", cost=compute_chebyshev_costs)
    quiet_trainer(max_steps=1).fit(continued, GaussiansDataModule())
    assert continued.critic_updates == 3


def test_the_command_line_takes_a_function_and_resumes_it_once_trusted(wgants):
    name = f"{__name__}.compute_chebyshev_costs"
    flags = ["--config=gaussians/wgan_ts", "--trainer.max_steps=1", "--trainer.limit_val_batches=0"]
    wgants("fit", *flags, f"--model.cost={name}")
    resume = ["fit", "--ckpt_path", only("runs/*/last.ckpt"), "--trainer.max_steps=2"]
    assert f"--trust {name}" in wgants.fails(*resume)
    wgants(*resume, f"--trust={__name__}")
    assert load(only("runs/*/last.ckpt")).critic_updates == 2


def test_a_cost_function_gets_images_and_not_features():
    assert WGANTS(compute_chebyshev_costs, sample_shape=(3, 32, 32)).backbone is None
