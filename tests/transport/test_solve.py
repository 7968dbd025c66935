import numpy as np
import ot
import pytest
import torch
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist

from lightning_wgants.errors import RunError
from lightning_wgants.ot import assignment, solve, solvers


def literal_programme(c, a, b):
    """Maximise a · T_real − b · T_fake subject to T_i − T_j ≤ c_ij, as the paper writes it."""
    m, n = c.shape
    constraints = np.hstack([np.repeat(np.eye(m), n, axis=0), -np.tile(np.eye(n), (m, 1))])
    return -linprog(np.r_[-a, b], constraints, c.ravel(), bounds=(None, None), method="highs").fun


def assert_certified(c, solution, a, b):
    tolerance = 1e-9 * np.abs(c).max()
    slack = c - solution.row_potential[:, None] + solution.column_potential
    assert slack.min() >= -tolerance
    assert np.abs(slack[solution.plan > 1e-12]).max() <= tolerance
    assert solution.plan.min() >= 0
    np.testing.assert_allclose(solution.plan.sum(1), a, atol=1e-12)
    np.testing.assert_allclose(solution.plan.sum(0), b, atol=1e-12)
    assert abs((solution.plan * c).sum() - solution.value) <= tolerance
    assert abs(a @ solution.row_potential - b @ solution.column_potential - solution.value) <= tolerance
    assert 0 <= solution.gap <= tolerance


def costs(family, m, n, random):
    points = random.normal(size=(m, 4))
    return {
        "uniform": lambda: random.random((m, n)),
        "negative": lambda: random.normal(size=(m, n)),
        "ties": lambda: random.integers(3, size=(m, n)).astype(float),
        "constant": lambda: np.full((m, n), 2.0),
        "duplicates": lambda: cdist(points.round(), points.round()[random.integers(m, size=n)], "cityblock"),
        "collapsed": lambda: cdist(points, np.zeros((n, 4))),
        "nearly collapsed": lambda: cdist(points, 1e-7 * random.normal(size=(n, 4))),
        "clusters": lambda: cdist(*(random.integers(3, size=(k, 2)) + 0.01 * random.random((k, 2)) for k in (m, n))),
        "one dimension": lambda: cdist(points[:, :1], random.normal(size=(n, 1))),
    }[family]()


FAMILIES = [
    "uniform",
    "negative",
    "ties",
    "constant",
    "duplicates",
    "collapsed",
    "nearly collapsed",
    "clusters",
]


@pytest.mark.parametrize("family", [*FAMILIES, "one dimension"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (17, 17), (1, 6), (12, 7), (5, 960)])
def test_against_the_literal_programme(family, shape):
    c = costs(family, *shape, np.random.default_rng(shape))
    a, b = (np.full(k, 1 / k) for k in shape)
    expected = literal_programme(c, a, b)
    for scale in (1e-12, 1, 1e12):
        solution = solve(c * scale)
        assert solution.value / scale == pytest.approx(expected, abs=1e-6)
        assert_certified(c * scale, solution, a, b)


@pytest.mark.parametrize("family", [*FAMILIES, "one dimension"])
@pytest.mark.parametrize(("size", "dtype"), [(255, np.float64), (256, np.float32), (601, np.float64)])
def test_large_assignments_against_scipy(family, size, dtype):
    c = costs(family, size, size, np.random.default_rng(size)).astype(dtype)
    solution, exact, uniform = solve(c), c.astype(float), np.full(size, 1 / size)
    assert solution.value == pytest.approx(exact[linear_sum_assignment(exact)].mean(), abs=1e-12)
    assert_certified(exact, solution, uniform, uniform)


@pytest.mark.parametrize("seed", range(20))
def test_weights_with_zeros(seed):
    random = np.random.default_rng(seed)
    c = costs(FAMILIES[seed % 8], 9, 6, random)
    a, b = (np.r_[1, random.integers(3, size=k - 1)] for k in c.shape)
    a, b = a / a.sum(), b / b.sum()
    solution = solve(c, a, b)
    assert solution.value == pytest.approx(literal_programme(c, a, b), abs=1e-6)
    assert_certified(c, solution, a, b)


@pytest.mark.parametrize("family", [*FAMILIES, "one dimension"])
@pytest.mark.parametrize(("shape", "scale"), [((300, 260), 1e-200), ((250, 1100), 1), ((400, 400), 1e200)])
def test_warm_started_weights_against_pot(family, shape, scale):
    random = np.random.default_rng(shape)
    c = costs(family, *shape, random)
    a, b = (random.integers(4, size=k) * random.random(k) ** 3 for k in shape)
    a, b = a / a.sum(), b / b.sum()
    solution = solve(c * scale, a, b)
    assert solution.value / scale == pytest.approx(ot.emd2(a, b, c - c.min()) + c.min(), abs=1e-9)
    assert_certified(c * scale, solution, a, b)


@pytest.mark.parametrize(("m", "n"), [(30, 30), (300, 300), (20, 40), (250, 500)])
def test_huge_unused_costs_do_not_swamp_tiny_ones(m, n):
    random = np.random.default_rng(0)
    small, forbidden = random.random((m, n)), random.random((m, n)) < 0.3
    twin = np.repeat(np.where(forbidden, 1e3, small), n // m, axis=0)
    expected = twin[linear_sum_assignment(twin)].mean() * 1e-12
    assert solve(np.where(forbidden, 1e12, small * 1e-12)).value == pytest.approx(expected, rel=1e-9, abs=0)


def test_tensors_and_mixed_dtypes():
    solution = solve(torch.tensor([[1.0, 5, 2], [2, 3, 9]]), np.float32([0.5, 0.5]), torch.ones(3).double() / 3)
    assert isinstance(solution.row_potential, torch.Tensor)
    torch.testing.assert_close(solution.plan, torch.tensor([[1, 0, 2], [1, 2, 0]]) / 6)


def test_a_wrong_plan_is_never_returned(monkeypatch):
    monkeypatch.setattr(solvers, "assign", lambda c: (np.array([1, 0]), np.zeros(2)))
    with pytest.raises(RunError, match="duality gap"):
        solve([[0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, np.nan]],), "NaN"),
        (([[1, -np.nan]],), "NaN"),
        (([[np.inf]],), "infinity"),
        ((np.zeros((0, 3)),), "empty"),
        (([1, 2],), "matrix"),
        (([[1, 2]], [1], [1]), "b has shape"),
        (([[1, 2]], [1], [1, 1]), "equal totals"),
        (([[1, 2]], [1], [2, -1]), "negative"),
        (([[1, 2]], [np.nan]), "a contains NaN"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        solve(*arguments)


def test_costs_with_fine_structure_get_a_finer_auction(monkeypatch):
    """Two sets far apart along one wide column, where every matching costs nearly the same."""
    x, y = np.random.default_rng(0).normal(size=(2, 1000, 3)) * [1000, 1, 1]
    costs = np.linalg.norm(x[:, None] - y - [3000, 0, 0], axis=2)
    stops, auction = [], assignment.auction
    monkeypatch.setattr(assignment, "auction", lambda *given: stops.append(given[-1]) or auction(*given))
    assert solve(costs).value == pytest.approx(costs[linear_sum_assignment(costs)].mean(), rel=1e-12)
    assert len(stops) > 1


def test_large_problems_near_a_line_go_to_the_simplex(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 4000, 1))
    monkeypatch.setattr(solvers, "assign", None)
    assert solve(cdist(x, y)).value == pytest.approx(np.abs(np.sort(x, 0) - np.sort(y, 0)).mean())
