"""Search for a good choice and bound the best one, within a fixed amount of memory and work."""

import numpy as np

from lightning_wgants.progress import track
from lightning_wgants.selection.cost_table import cost_blocks, decoded_all, fill_table
from lightning_wgants.selection.gains import gains
from lightning_wgants.selection.local_search import Choice, improve
from lightning_wgants.selection.lower_bound import Relaxation, raise_bound
from lightning_wgants.selection.moats import Moats
from lightning_wgants.selection.start_cells import FEW_DIMENSIONS, equal_cells
from lightning_wgants.selection.start_medoids import swap_medoids

TABLE_ENTRIES = 410_000_000
"""The most costs held at once, at two bytes each. Larger pools go through a working set of candidates."""

_ROUNDS = 3
# Effort is a rough count of operations, so that results do not depend on the clock.
_MOST_BOUND_WORK, _LEAST_SEARCH_WORK, _MOST_SEARCH_WORK = 4e9, 6e8, 1e10
_MOST_STARTS, _LEAST_MEDOID_SHARE = 20, 8


def solve_selection(
    candidates: np.ndarray, target: np.ndarray, fixed: int, budget: int, random: np.random.Generator
) -> tuple[Choice, float]:
    """The first `fixed` candidates are always chosen. Both arrays come shuffled."""
    room = min(len(candidates), max(TABLE_ENTRIES // len(target), fixed + 2 * budget))
    table, rows = np.empty((room, len(target)), np.uint16), np.arange(room)
    best, bound, offers = None, 0.0, None
    rounds = 1 if room == len(candidates) else _ROUNDS
    problem = Relaxation(fixed, budget, moats := Moats.around(candidates, target, fixed + budget))
    for done in range(rounds):
        points, stage = candidates[rows], f"Round {done + 1} of {rounds}:"
        fill_table(table, points, target, f"{stage} costs")
        choice = _search(table, points, target, fixed, budget, random, resumed=best is not None)
        if best is None or choice.value < best.value:
            best = choice._replace(centres=rows[choice.centres])
        if moats:
            moats.drain(table, rows)
        nearest = decoded_all(table[choice.centres].min(0))  # offers that ignore the centres' equal masses
        starts = [x for x in (offers, None if moats else best.offers, nearest) if x is not None]
        work = min(
            max(10 * table.size, (_search_work(table, fixed + budget) + _LEAST_SEARCH_WORK) / 2), _MOST_BOUND_WORK
        )
        scale = float(nearest.mean()) if moats else best.value
        value, offers = raise_bound(table, rows, starts, problem, scale, work)
        if rounds > 1:  # only the gains of every candidate give a valid bound
            value, worth = _bound_of_all(candidates, target, offers, problem, f"{stage} bound")
            rows = _next_rows(rows, best.centres, worth)
        bound = max(bound, value)
    assert best is not None
    return best, bound


def _bound_of_all(
    candidates: np.ndarray, target: np.ndarray, offers: np.ndarray, problem: Relaxation, stage: str
) -> tuple[float, np.ndarray]:
    found, done, share = np.empty(len(candidates)), 0, len(target) / (problem.fixed + problem.budget)
    for block in cost_blocks(candidates, target, stage):
        own = np.arange(len(block))
        if problem.moats:
            problem.moats.drain(block, done + own)
        found[done + own], done = gains(block, own, offers, share, np.zeros(len(block))), done + len(block)
    return problem.bound(offers, found, np.arange(len(candidates)))


def _search_work(table: np.ndarray, centres: int) -> float:
    return float(np.clip(centres * table.shape[1] ** 2 / 5, _LEAST_SEARCH_WORK, _MOST_SEARCH_WORK))


def _search(
    table: np.ndarray,
    points: np.ndarray,
    target: np.ndarray,
    fixed: int,
    budget: int,
    random: np.random.Generator,
    resumed: bool,
) -> Choice:
    """Improve one start after another while work is left. If `resumed`, the first start is the first rows.

    k-medoids gives good starts, but tends to one solution, so every other start is random. It also
    spends centres on outliers, so the very first search takes the best of all kinds. With many centres of
    few points each, it is no better than chance.
    """
    count, free = fixed + budget, np.arange(fixed, len(table))
    work = allowed = _search_work(table, count)
    judged = min(table.shape[1], max(2000, 100 * count))
    choices = []
    for attempt in track(range(_MOST_STARTS), "Searching"):
        if work <= 0:
            break
        start = np.r_[:count] if resumed and not attempt else np.r_[:fixed, random.choice(free, budget, replace=False)]
        starts = [start]
        if attempt % 2 == int(resumed) and (judged >= _LEAST_MEDOID_SHARE * count or count < 100):
            order = np.concatenate([random.permutation(free) for _ in range(2 if judged > 25 * count else 1)])
            medoids = start.copy()
            swap_medoids(table, medoids, fixed, judged, order)
            work -= len(order) * judged * (0.5 + 50 / count)
            starts = [medoids] if attempt else [start, medoids]
        if not attempt and target.shape[1] <= FEW_DIMENSIONS:
            starts.append(equal_cells(points, target, fixed, budget))
        choice, work = improve(table, points, starts, fixed, work if attempt else max(work, allowed / 2))
        choices.append(choice)
    return min(choices, key=lambda choice: choice.value)


def _next_rows(rows: np.ndarray, centres: np.ndarray, all_gains: np.ndarray) -> np.ndarray:
    """The centres, then the better half of the working set, then the best candidates outside it."""
    ranking = all_gains.argsort(kind="stable")
    ranking = ranking[~np.isin(ranking, centres)]
    inside = np.isin(ranking, rows)
    kept = inside & (inside.cumsum() <= (len(rows) - len(centres)) // 2)
    return np.concatenate([centres, ranking[kept], ranking[~inside], ranking[inside & ~kept]])[: len(rows)]
