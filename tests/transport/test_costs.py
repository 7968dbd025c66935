import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from lightning_wgants.ot import COSTS, cost_matrix, wasserstein_distance
from lightning_wgants.ot.costs import device_costs

SCIPY = {"l1": "cityblock", "l2": "euclidean", "sqeuclidean": "sqeuclidean", "cosine": "cosine"}


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1, 3), (5, 7, 2), (9, 131, 25), (67, 33, 2500), (301, 290, 784)])
def test_costs_match_scipy(cost, dtype, shape):
    m, n, d = shape
    random = np.random.default_rng(d)
    x, y = random.normal(size=(m, d)).astype(dtype), random.normal(size=(n, d)).astype(dtype)
    expected, tolerance = cdist(x, y, SCIPY[cost]), 1e-5 if dtype == np.float32 else 1e-10
    assert cost_matrix(x, y, cost).dtype == dtype
    np.testing.assert_allclose(cost_matrix(x, y, cost), expected, rtol=tolerance)
    np.testing.assert_allclose(device_costs(torch.tensor(x), torch.tensor(y), cost), expected, rtol=50 * tolerance)


@pytest.mark.parametrize("count", [20, 400])
@pytest.mark.parametrize("offset", [0, 1000])
def test_near_identical_points_far_from_the_origin(count, offset):
    random = np.random.default_rng(0)
    x = (offset + random.normal(size=(count, 512))).astype(np.float32)
    y = x + 1e-3 * random.normal(size=x.shape).astype(np.float32)
    np.testing.assert_allclose(cost_matrix(x, y), cdist(x, y), rtol=2e-5)
    assert not cost_matrix(x, x).diagonal().any()


def test_pixels_do_not_wrap_and_tensors_stay_tensors():
    assert cost_matrix(np.uint8([[0]]), np.uint8([[255]]), "l1") == 255
    with torch.autocast("cpu"):
        costs = cost_matrix(torch.zeros(2, 3, 4, 4).bfloat16(), torch.ones(3, 3, 4, 4), "l1")
    assert costs.dtype == torch.float32
    assert torch.equal(costs, torch.full((2, 3), 48.0))


@pytest.mark.parametrize(
    ("x", "y", "cost", "message"),
    [
        ([[np.nan]], [[0]], "l1", "x contains NaN"),
        ([[0]], [[np.inf]], "l2", "y contains infinity"),
        (np.zeros((0, 2)), [[0, 0]], "l2", "x is empty"),
        ([[0, 0]], [[0]], "l2", "shapes differ"),
        ([[0, 0]], [[1, 1]], "cosine", "all zeros"),
        ([[0]], [[0]], "l3", "Unknown cost"),
    ],
)
def test_bad_input_names_its_cause(x, y, cost, message):
    with pytest.raises(ValueError, match=message):
        cost_matrix(x, y, cost)


@pytest.mark.parametrize("cost", ["l1", "l2"])
@pytest.mark.parametrize("value", [-0.7, 0.0, 0.01, 3.0])
def test_parallel_lines(cost, value):
    theta, heights = torch.tensor(value, requires_grad=True), torch.linspace(0, 1, 50)
    line = torch.stack([torch.zeros(50), heights], 1)
    distance = wasserstein_distance(line, torch.stack([theta.expand(50), heights.flip(0)], 1), cost)
    distance.backward()
    assert distance.item() == pytest.approx(abs(value), rel=1e-6)
    assert theta.grad.item() == pytest.approx(np.sign(value), rel=1e-6)


@pytest.mark.parametrize("cost", COSTS)
def test_gradients_match_finite_differences(cost):
    torch.manual_seed(0)
    x, y = (torch.randn(n, 3, dtype=torch.float64, requires_grad=True) for n in (4, 6))
    assert torch.autograd.gradcheck(lambda x, y: wasserstein_distance(x, y, cost), (x, y))
