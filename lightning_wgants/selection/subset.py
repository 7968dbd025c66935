"""Choose which points to label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lightning_wgants.errors import InputError
from lightning_wgants.ot.arrays import Array, as_rows, like
from lightning_wgants.ot.pairwise import pairwise_sums
from lightning_wgants.selection.equal_shares import certified_value
from lightning_wgants.selection.restarts import solve_selection

MAX_POINTS = 200_000
MAX_CENTRES = 10_000
MAX_PAIRS = 400_000_000


@dataclass(frozen=True, eq=False)
class Selection:
    """
    Attributes:
        indices: The newly chosen points of the pool, in increasing order.
        distance: The exact W₁ from the chosen and labelled points, with equal masses, to the target.
        lower_bound: No choice reaches a smaller distance than this.
    """

    indices: Array
    distance: float
    lower_bound: float

    @property
    def gap(self) -> float:
        """The most that a better choice could still gain, as a share of `distance`."""
        return 1 - self.lower_bound / self.distance if self.distance else 0.0


def select(
    features: Array,
    budget: int,
    labeled: Sequence[int] | Array = (),
    target: Array | None = None,
    seed: int = 0,
) -> Selection:
    """The `budget` rows of `features` that, with the `labeled` ones, are closest to `target` in W₁.

    The cost is ℓ2 on the features as given, and the target is the whole pool unless one is given.

    >>> select([[0], [1], [2], [10], [11], [12]], budget=2).indices
    array([1, 4])
    """
    pool = as_rows(features, "features")
    goal = pool if target is None else as_rows(target, "target")
    known = _labeled_indices(labeled, len(pool))
    if goal.shape[1] != pool.shape[1]:
        raise InputError(f"The pool has {pool.shape[1]} features, but the target has {goal.shape[1]}.")
    require_feasible(len(pool), len(goal), budget, len(known))

    # The search runs on float32 points in a ball of diameter 1, with the labelled ones first.
    random = np.random.default_rng(seed)
    order = np.concatenate([known, random.permutation(np.setdiff1d(np.arange(len(pool)), known))])
    shuffle, centre = random.permutation(len(goal)), goal.mean(axis=0, dtype=np.float64)
    diameter = 2 * max(np.linalg.norm(x - centre, axis=1).max() for part in (pool, goal) for x in _blocks(part))
    candidates, points = (
        np.concatenate([((x[k] - centre) / (diameter or 1)).astype(np.float32) for k in _blocks(rows)])
        for x, rows in ((pool, order), (goal, shuffle))
    )
    choice, bound = solve_selection(candidates, points, len(known), budget, random)

    chosen = order[choice.centres]
    costs, centres = np.empty((len(goal), len(chosen))), pool[chosen].astype(np.float64)
    for rows in _blocks(np.arange(len(goal))):
        costs[rows] = np.sqrt(pairwise_sums(goal[rows].astype(np.float64), centres, squared=True))
    distance = certified_value(costs, choice.prices * diameter)
    bound = distance if len(chosen) == len(pool) else (bound * (1 - 2e-5) - 3e-7) * diameter  # less float32's errors
    return Selection(like(np.sort(chosen[len(known) :]), features), float(distance), float(max(bound, 0)))


def _blocks(x: np.ndarray) -> list[np.ndarray]:
    return np.array_split(x, 1 + len(x) // 4096)


def _labeled_indices(labeled: Sequence[int] | Array, count: int) -> np.ndarray:
    known = np.array(labeled.tolist() if hasattr(labeled, "tolist") else list(labeled))
    if known.size and (known.ndim != 1 or known.dtype.kind not in "iu"):
        raise InputError("labeled must be a list of integer indices into the pool.")
    outside = known[(known < 0) | (known >= count)]
    if outside.size:
        raise InputError(f"The labeled index {outside[0]} is outside the pool, which runs from 0 to {count - 1}.")
    return np.unique(known).astype(np.int64)


def require_feasible(pool: int, target: int, budget: int, known: int) -> None:
    """Check the sizes alone, which is quick."""
    if not isinstance(budget, int | np.integer) or budget < 1:
        raise InputError(f"The budget must be a positive whole number, not {budget}.")
    if budget > pool - known:
        raise InputError(f"The budget of {budget:,} is larger than the pool's {pool - known:,} unlabelled points.")
    centres = budget + known
    if max(pool, target) > MAX_POINTS or centres > MAX_CENTRES or centres * target > MAX_PAIRS:
        raise InputError(
            f"Selection takes up to {MAX_POINTS:,} points and {MAX_CENTRES:,} chosen or labelled ones, with at most "
            f"{MAX_PAIRS:,} pairs between them and the target. Use a sample of the pool or of the target."
        )
