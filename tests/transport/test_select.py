from itertools import combinations

import numpy as np
import ot
import pytest
import torch
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial.distance import cdist

from lightning_wgants import select
from lightning_wgants.selection import restarts
from lightning_wgants.selection.equal_shares import share_out


def distance(chosen, target):
    return ot.emd2([], [], cdist(chosen, target))


@pytest.mark.parametrize("seed", range(24))
def test_against_brute_force(seed):
    random = np.random.default_rng(seed)
    pool = random.normal(size=(11, 3)) * 10.0 ** random.integers(-3, 4) + 1e4 * (seed % 2)
    pool[1] = pool[0]
    target = pool + pool.std(0) * random.normal(size=pool.shape) if seed % 3 == 0 else None
    labeled, budget = [3, 7][: seed % 3], 1 + seed % 4
    goal = pool if target is None else target[: 2 + seed % 9]
    choice = select(pool, budget, labeled, None if target is None else goal)
    free = set(range(11)) - set(labeled)
    best = min(distance(pool[[*labeled, *new]], goal) for new in combinations(free, budget))
    assert len(set(choice.indices) & free) == budget
    assert choice.distance == pytest.approx(distance(pool[[*labeled, *choice.indices]], goal), rel=1e-9)
    assert 0.7 * best <= choice.lower_bound <= best * (1 + 1e-12)
    assert choice.distance <= best * 1.001


def integer_optimum(pool, budget):
    """Variables: a 0/1 choice for each point, then the plan from each point to each other."""
    n = len(pool)
    eye, ones = np.eye(n), np.ones((1, n))
    constraints = [
        LinearConstraint(np.r_[np.ones(n), np.zeros(n * n)], budget, budget),
        LinearConstraint(np.c_[-eye / budget, np.kron(eye, ones)], 0, 0),
        LinearConstraint(np.c_[0 * eye, np.kron(ones, eye)], 1 / n, 1 / n),
        LinearConstraint(np.c_[-np.kron(eye, ones.T) / n, np.eye(n * n)], ub=0),
    ]
    objective, whole = np.r_[np.zeros(n), cdist(pool, pool).ravel()], np.r_[np.ones(n), np.zeros(n * n)]
    return milp(objective, integrality=whole, bounds=Bounds(0, 1), constraints=constraints).fun


@pytest.mark.parametrize("room", [None, 14])
def test_against_milp(room, monkeypatch):
    if room:  # too little memory for every candidate's costs, as with a large pool
        monkeypatch.setattr(restarts, "TABLE_ENTRIES", 30 * room)
    pool = np.random.default_rng(0).normal(size=(30, 5))
    choice, best = select(pool, 4), integer_optimum(pool, 4)
    assert 0.9 * best <= choice.lower_bound <= best <= choice.distance * (1 + 1e-4) <= 1.02 * best


@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (3, 8), (50, 7), (200, 31), (40, 40)])
@pytest.mark.parametrize("ties", [False, True])
def test_equal_mass_transport_against_pot(shape, ties):
    random = np.random.default_rng(shape)
    costs = random.integers(4, size=shape).astype(float) if ties else random.random(shape)
    assert share_out(costs, random.normal(size=shape[1])).value == pytest.approx(ot.emd2([], [], costs), abs=1e-12)


def test_mass_decides_how_many_points_a_cluster_gets():
    random = np.random.default_rng(0)
    pool = np.r_[0.01 * random.normal(size=(900, 2)), 10 + random.normal(size=(100, 2))]
    choice = select(torch.tensor(pool), 10)
    assert isinstance(choice.indices, torch.Tensor)
    assert (choice.indices < 900).sum() == 9


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_on_clusters_is_valid_and_counts_whole_centres(seed, monkeypatch):
    random = np.random.default_rng(seed)
    middles, labeled, budget = 20 * random.normal(size=(3, 1 + seed % 3)), [0][: seed % 2], 2 + seed % 2
    pool, target = (middles[np.arange(n) ** 2 % 5 // 2] + random.normal(size=(n, middles.shape[1])) for n in (16, 90))
    free = set(range(16)) - set(labeled)
    best = min(distance(pool[[*labeled, *new]], target) for new in combinations(free, budget))
    if seed % 4 == 3:
        monkeypatch.setattr(restarts, "TABLE_ENTRIES", 90 * 12)
    assert 0.6 * best <= select(pool, budget, labeled, target).lower_bound <= best


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_gap_is_useful_on_tight_clusters(dimensions):
    random = np.random.default_rng(dimensions)
    pool = 50 * random.normal(size=(6, dimensions))[random.choice(6, 1500)] + random.normal(size=(1500, dimensions))
    assert 0 <= select(pool, 40).gap < 0.2


def test_the_gap_is_useful_where_values_repeat():
    assert 0 <= select(np.repeat([[0.0], [10], [30]], [100, 250, 150], 0), 4).gap < 0.1
    random = np.random.default_rng(0)
    rounded = (40 * random.choice(10, (800, 1)) + random.normal(size=(800, 1))).round()
    assert 0 <= select(rounded, 25).gap < 0.3


def test_one_dimension_gets_its_quantiles():
    pool = np.random.default_rng(0).lognormal(size=(2000, 1))
    cells = np.sort(pool[:, 0]).reshape(50, 40)
    assert select(pool, 50).distance == pytest.approx(np.abs(cells - np.median(cells, 1)[:, None]).mean(), rel=1e-3)


def test_degenerate_pools():
    assert select(np.ones((5, 2)), 2).distance == 0
    assert select(np.eye(4), 3, labeled=[1]).indices.tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 5}, "larger than the pool"),
        ({"budget": 0}, "positive"),
        ({"budget": 1, "labeled": [4]}, "outside the pool"),
        ({"budget": 1, "labeled": [True, False]}, "integer indices"),
        ({"budget": 1, "target": np.ones((2, 3))}, "4 features, but the target has 3"),
        ({"budget": 1, "target": np.full((2, 4), np.nan)}, "NaN"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        select(np.eye(4), **options)
