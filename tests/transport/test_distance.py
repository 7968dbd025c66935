import signal
import sys
import time
from pathlib import Path

import numpy as np
import ot
import pandas as pd
import pytest
import torch
from helpers import launched, run, wait_until
from scipy import stats
from scipy.spatial.distance import cdist

from lightning_wgants import wasserstein_distance
from lightning_wgants.ot import assignment, auction, simplex, solve, threads, transport

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(7, 2)), RANDOM.normal(size=(5, 2))
A, B = np.array([3, 0, 1, 7, 2, 2, 5]), np.array([11, 40, 0, 13, 29])


def test_counts_are_normalised_as_scipy_does():
    expected = stats.wasserstein_distance_nd(X, Y, A, B)
    for scale in (1, 10, 1e-300, 1e306):
        assert wasserstein_distance(X, Y, a=A * scale, b=B) == pytest.approx(expected)
    assert wasserstein_distance(X, Y, b=B) == pytest.approx(stats.wasserstein_distance_nd(X, Y, None, B))


@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize("cost", ["l2", "sqeuclidean"])
def test_gradients_reach_samples_and_weights(features, cost):
    parts = X[:, :features], Y[:, :features], A + np.sqrt(np.arange(2, 9)), B + np.pi
    x, y, a, b = (torch.tensor(part, requires_grad=True) for part in parts)
    assert torch.autograd.gradcheck(lambda x, y, a, b: wasserstein_distance(x, y, cost, a, b), (x, y, a, b))
    assert torch.autograd.gradcheck(lambda a: wasserstein_distance(*parts[:2], cost, a=a), (a,))


@pytest.mark.parametrize("features", [1, 2])
def test_the_gradient_at_a_weight_of_zero_is_that_of_adding_mass(features):
    x, y, a = X[:, :features], Y[:, :features], torch.tensor(A * np.sqrt(np.arange(2, 9)), requires_grad=True)
    value = wasserstein_distance(x, y, a=a, b=B)
    value.backward()
    more = wasserstein_distance(x, y, a=a.detach() + 1e-6 * (a == 0), b=B)
    assert a.grad[1].item() == pytest.approx((more - value).item() / 1e-6, abs=1e-6)


def test_a_batch_of_clouds():
    xs, ys, counts = RANDOM.normal(size=(4, 7, 3)), RANDOM.normal(size=(4, 5, 3)), RANDOM.random((4, 7))
    expected = [stats.wasserstein_distance_nd(x, y, a, B) for x, y, a in zip(xs, ys, counts, strict=True)]
    assert wasserstein_distance(xs, ys, a=counts, b=B, batched=True) == pytest.approx(expected)
    moving = torch.tensor(xs, requires_grad=True)
    distances = wasserstein_distance(moving, torch.tensor(ys), a=counts, b=B, batched=True)
    assert distances.tolist() == pytest.approx(expected)
    distances[1].backward()
    assert moving.grad.flatten(1).any(1).tolist() == [False, True, False, False]
    assert np.ndim(wasserstein_distance(xs, xs + 1)) == 0  # without the option, these are images


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y, A, B), {}, "a= and b="),
        ((X, Y, None), {}, "a= and b="),
        ((X[None], Y[None].repeat(2, 0)), {"batched": True}, "equally many"),
        ((X[None], Y[None]), {"batched": True, "a": np.ones((2, 7))}, "one for each of 1"),
        (([1.0, np.nan], [1.0]), {}, "x contains NaN"),
        ((np.ma.masked_equal([1, -9999], -9999), [1]), {}, "Masked"),
        (([1.0], [1.0]), {"a": [-1]}, "negative"),
        ((np.zeros((60_000, 2)), np.zeros((60_000, 2))), {}, "over the limit"),
    ],
)
def test_mistakes_name_their_cause(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        wasserstein_distance(*arguments, **options)


@pytest.mark.parametrize("seed", range(20))
def test_one_dimension_is_exact_with_ties_and_zero_weights(seed):
    random = np.random.default_rng(seed)
    x, y = (random.normal(size=random.integers(1, 40)).round(seed % 3) for _ in range(2))
    a, b = (np.r_[1, random.integers(3, size=len(z) - 1)] for z in (x, y))
    assert wasserstein_distance(x, y, a=a, b=b) == pytest.approx(stats.wasserstein_distance(x, y, a, b))
    solution, costs = transport(x, y, "sqeuclidean", a, b), np.subtract.outer(x, y) ** 2
    assert solution.value == pytest.approx(ot.emd2(a / a.sum(), b / b.sum(), costs))
    assert (solution.row_potential[:, None] - solution.column_potential <= costs + 1e-12).all()
    assert solution.gap < 1e-12


@pytest.mark.parametrize(("far", "cost"), [(1e20, "l2"), (1e9, "sqeuclidean"), (1e12, "l1")])
@pytest.mark.parametrize("count", [30, 300])
def test_a_far_point_on_both_sides_hides_nothing(far, cost, count):
    x, y = np.random.default_rng(0).normal(size=(2, count, 3))
    expected = (
        ot.emd2([], [], cdist(x, y, {"l2": "euclidean", "l1": "cityblock"}.get(cost, cost))) * count / (count + 1)
    )
    x, y = (np.r_[z, [[far, 0, 0]]] for z in (x, y))
    assert wasserstein_distance(x, y, cost) == pytest.approx(expected)
    assert wasserstein_distance(x, np.r_[y, y], cost) == pytest.approx(expected)


def test_frames_are_matched_by_name_and_mixed_precision_keeps_the_higher():
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert wasserstein_distance(frame, frame[["b", "a"]]) == 0
    assert wasserstein_distance(torch.tensor([1e8], requires_grad=True), np.array([1e8 + 1])).item() == 1


def test_one_dimension_needs_no_matrix():
    x, y = RANDOM.normal(size=(2, 300_000))
    assert wasserstein_distance(x, y[1:]) == pytest.approx(stats.wasserstein_distance(x, y[1:]))


@pytest.mark.parametrize("shape", [(300, 300), (300, 299), (9, 700), (700, 9), (120, 200)])
@pytest.mark.parametrize("weighted", [False, True])
def test_solves_that_return_to_python_at_every_chance_match_pot(shape, weighted, monkeypatch):
    for module in (assignment, auction, simplex, threads):
        monkeypatch.setattr(module, "WORK_PER_CALL", 8 * max(shape))
    x, y = (RANDOM.normal(size=(count, 3)).round(1) for count in shape)
    a, b = (RANDOM.integers(4, size=count) if weighted else None for count in shape)
    weights = ([] if w is None else w / w.sum() for w in (a, b))
    assert wasserstein_distance(x, y, a=a, b=b) == pytest.approx(ot.emd2(*weights, cdist(x, y)), rel=1e-9)


@pytest.mark.parametrize("call", ["solve(cost_matrix(x[:, :1], y[:, :1]))", "wasserstein_distance(x, y[1:])"])
def test_a_long_solve_yields_to_ctrl_c(call):
    script = (
        "import pathlib, signal, numpy as np\n"
        "from lightning_wgants.ot import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "for n in (300, 12_000):\n"
        "    x, y = np.random.default_rng(0).random((2, n, 2), 'f4') + np.float32([[[0]], [[0.3]]])\n"
        f"    pathlib.Path(str(n)).touch(); {call}"
    )
    with launched(sys.executable, "-c", script) as process:
        wait_until(Path("12000").exists, process)
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert process.wait(8) == -signal.SIGINT


def test_unequal_sizes_need_little_more_memory_than_their_costs():
    script = (
        "import numpy as np; from lightning_wgants import wasserstein_distance\n"
        "for n in (50, 4000):\n"
        "    x, y = np.random.default_rng(0).random((2, n, 8), 'f4'); wasserstein_distance(x, y[1:])\n"
        "    print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    )
    before, after = map(int, run(sys.executable, "-c", script).split())
    assert (after - before) * 1024 < 1.5 * 4 * 4000**2


def test_solve_keeps_the_total_mass_that_it_is_given():
    assert solve([[2.0, 4.0]], [10], [5, 5]).value == 30
