"""Transport with any weights and sizes, by the network simplex.

Only the spanning tree is stored, so memory beyond the costs is linear. Nodes are the rows, then the
columns, then a root, which starts with an arc from every row and a dear arc to every column. Every arc
runs from a row or to a column, so a node's kind tells the direction of the arc to its parent.

Most nodes of a tall problem are rows that are leaves. Those are left out of their parents' lists of
children, so a pivot never visits them: their depths and potentials are worked out when needed.
"""

import math

import numpy as np
from numba import njit

from lightning_wgants.ot.bits import least_difference, row_minima
from lightning_wgants.ot.threads import UNCOUNTED, WORK_PER_CALL
from lightning_wgants.ot.warm_start import warm_start

_PARENT, _DEPTH, _CHILD, _NEXT, _PREVIOUS = range(5)  # a node's links
_FLOW, _COST = range(2)  # of the arc to its parent
_NOISE = 1e-13  # reduced costs this small, as a share of the largest cost, are rounding
_WIDE = 4  # columns for each row, beyond which the transposed problem is quicker
_LISTED_BLOCK = 256


def network_simplex(
    costs: np.ndarray, a: np.ndarray, b: np.ndarray, largest: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """An optimal plan as (rows, columns, mass), and column prices. `largest` bounds the costs' magnitude.

    Columns without mass may get the price −∞.
    """
    m, n = costs.shape
    if n > _WIDE * m:
        tall = np.ascontiguousarray(costs.T)
        columns, rows, mass, floors = network_simplex(tall, b, a, largest)
        order = np.lexsort((columns, rows))
        return rows[order], columns[order], mass[order], row_minima(tall, floors)
    u, v, rows, columns = warm_start(costs, a, b, largest)
    root, dear = m + n, (2 * largest or 1.0) - u.min() - v.min()
    links = np.empty((root + 1, 5), np.int32)
    links[:] = root, 1, -1, -1, -1
    links[m : root - 1, _NEXT], links[m + 1 : root, _PREVIOUS] = np.arange(m + 1, root), np.arange(m, root - 1)
    links[root] = -1, 0, m, -1, -1
    potentials = np.concatenate([np.where(a > 0, u, -np.inf), np.where(b > 0, v + dear, -np.inf), [0]])
    arcs = np.column_stack([np.concatenate([a, b, [0]]), potentials])
    likely, segment = (rows, m + columns, costs[rows, columns].astype(np.float64)), 0
    while _improve_among(*likely, links, arcs, potentials, m, _NOISE * largest, WORK_PER_CALL // 8):
        pass
    while segment >= 0:
        segment = _improve(costs, links, arcs, potentials, segment, _NOISE * largest, WORK_PER_CALL // 8)
    (nodes,) = np.nonzero((links[:root, _PARENT] != root) & (arcs[:root, _FLOW] > 0))
    rows, columns = np.sort([nodes, links[nodes, _PARENT]], axis=0)
    order = np.lexsort((columns, rows))
    return rows[order], columns[order] - m, arcs[nodes[order], _FLOW], potentials[m:root]


@njit(**UNCOUNTED)
def _improve_among(
    rows: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    links: np.ndarray,
    arcs: np.ndarray,
    potentials: np.ndarray,
    m: int,
    noise: float,
    work: int,
) -> bool:
    """As `_improve`, on a list of arcs between nodes. Returns whether it ran out of work."""
    k = 0
    while work > 0:
        best, chosen = -noise, -1
        for seen in range(len(rows)):
            reduced = costs[k] - potentials[columns[k]] - (arcs[rows[k], _COST] - potentials[links[rows[k], _PARENT]])
            if reduced < best:
                best, chosen = reduced, k
            k, work = k + 1 if k + 1 < len(rows) else 0, work - 4
            if chosen >= 0 and seen >= _LISTED_BLOCK:
                break
        if chosen < 0:
            return False
        i = rows[chosen]
        potentials[i] = arcs[i, _COST] - potentials[links[i, _PARENT]]
        work -= 8 * _pivot(links, arcs, potentials, m, i, columns[chosen], costs[chosen])
    return True


@njit(**UNCOUNTED)
def _improve(
    costs: np.ndarray,
    links: np.ndarray,
    arcs: np.ndarray,
    potentials: np.ndarray,
    segment: int,
    noise: float,
    work: int,
) -> int:
    """Pivot on the best arc of each block of costs, for about `work` operations.

    Returns the segment of a row to go on from, or −1 once a whole pass finds nothing to improve.
    """
    m, n = costs.shape
    block = max(64, int(math.sqrt(m * n)))
    parts, prices = -(-n // block), potentials[m:]
    width = -(-n // parts)
    while work > 0:
        best, i, start, seen = -noise, -1, 0, 0
        for _ in range(m * parts):
            row, first = segment // parts, segment % parts * width
            last = min(first + width, n)
            potentials[row] = arcs[row, _COST] - potentials[links[row, _PARENT]]
            reduced = least_difference(costs[row, first:last], prices[first:last]) - potentials[row]
            if reduced < best:
                best, i, start = reduced, row, first
            segment, seen = (segment + 1) % (m * parts), seen + width
            if i >= 0 and seen >= block:
                break
        if i < 0:
            return -1
        j = start
        while costs[i, j] - prices[j] - potentials[i] != best:
            j += 1
        work -= seen + 8 * _pivot(links, arcs, potentials, m, i, m + j, costs[i, j])
    return segment


@njit(inline="always")
def _pivot(links: np.ndarray, arcs: np.ndarray, potentials: np.ndarray, m: int, i: int, j: int, cost: float) -> int:
    """Bring in the arc between the nodes i and j. Returns the number of nodes that moved.

    Of the arcs that run dry, the last one met from the cycle's top leaves, which rules out cycling.
    """
    links[i, _DEPTH] = links[links[i, _PARENT], _DEPTH] + 1
    u, v = i, j
    room_i, room_j, dry_i, dry_j = np.inf, np.inf, -1, -1
    while u != v:
        if links[u, _DEPTH] > links[v, _DEPTH]:
            if u < m and arcs[u, _FLOW] < room_i:
                room_i, dry_i = arcs[u, _FLOW], u
            u = links[u, _PARENT]
        else:
            if v >= m and arcs[v, _FLOW] <= room_j:
                room_j, dry_j = arcs[v, _FLOW], v
            v = links[v, _PARENT]
    top, flow = u, min(room_i, room_j)
    for node, change in ((i, -flow), (j, flow)):
        while node != top:
            arcs[node, _FLOW] += change if node < m else -change
            node = links[node, _PARENT]

    # The part below the leaving arc is turned upside down, and hung from the new arc.
    head, parent, leaving = (j, i, dry_j) if room_j <= room_i else (i, j, dry_i)
    node, cost = head, float(cost)
    while parent != leaving:
        above = links[node, _PARENT]
        _hang(links, m, node, parent)
        arcs[node, _FLOW], arcs[node, _COST], flow, cost = flow, cost, arcs[node, _FLOW], arcs[node, _COST]
        node, parent = above, node
    return _reprice(links, arcs, potentials, head)


@njit(inline="always")
def _hang(links: np.ndarray, m: int, node: int, parent: int) -> None:
    above, is_listed = links[node, _PARENT], node >= m or links[node, _CHILD] >= 0
    if is_listed:
        _unlist(links, node)
        if above < m and links[above, _CHILD] < 0:
            _unlist(links, above)
    links[node, _PARENT] = parent
    if is_listed:
        if parent < m and links[parent, _CHILD] < 0:
            _enlist(links, parent)
        _enlist(links, node)


@njit(inline="always")
def _unlist(links: np.ndarray, node: int) -> None:
    before, after = links[node, _PREVIOUS], links[node, _NEXT]
    if before >= 0:
        links[before, _NEXT] = after
    else:
        links[links[node, _PARENT], _CHILD] = after
    if after >= 0:
        links[after, _PREVIOUS] = before


@njit(inline="always")
def _enlist(links: np.ndarray, node: int) -> None:
    first = links[links[node, _PARENT], _CHILD]
    links[node, _NEXT], links[node, _PREVIOUS], links[links[node, _PARENT], _CHILD] = first, -1, node
    if first >= 0:
        links[first, _PREVIOUS] = node


@njit(inline="always")
def _reprice(links: np.ndarray, arcs: np.ndarray, potentials: np.ndarray, head: int) -> int:
    """Set the depths and potentials from `head` down, each from its parent's, so that no error builds up."""
    node, count = head, 0
    while True:
        parent, count = links[node, _PARENT], count + 1
        links[node, _DEPTH], potentials[node] = links[parent, _DEPTH] + 1, arcs[node, _COST] - potentials[parent]
        if links[node, _CHILD] >= 0:
            node = links[node, _CHILD]
            continue
        while node != head and links[node, _NEXT] < 0:
            node = links[node, _PARENT]
        if node == head:
            return count
        node = links[node, _NEXT]
