"""Ward's method on weighted points, exactly, in memory that is linear in their number.

A merge never brings a cluster nearer to a third than both its parts were. So all pairs that are
each other's nearest can merge at once, and only those who lost their nearest need search again.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np
lazy from scipy.cluster.hierarchy import linkage
lazy from scipy.spatial.distance import pdist

from tmpp_scale.analysis.distances import Targets, distinct_rows, squares

_FEW_POINTS = 2000
_ROUNDINGS = 220
"""Bounds the error of a squared distance from a product, in units of the last place."""
_DIFFERENCE_COST = 16
"""How many distances a product gives in the time of one that is taken from differences."""
_TIE = 1 + 1e-12
_CACHED_CELLS = 1 << 17


def ward(points: np.ndarray, sizes: np.ndarray | None = None, threads: int = 1) -> np.ndarray:
    """Return the tree as a SciPy linkage matrix. A point of size s counts as s equal points."""
    if len(points) < 2:
        return np.empty((0, 4))
    if sizes is None and len(points) <= _FEW_POINTS:
        # Its table of all distances is small here, and ties then break as people are used to.
        return linkage(pdist(points), "ward")
    leaves, kind = distinct_rows(points)
    copies = np.flatnonzero(leaves[kind] != np.arange(len(points)))
    merges = [(leaves[kind[copies]], copies, np.zeros(len(copies)))]
    # Around their mean, points are shorter, and so are the errors of their products.
    centres = points[leaves] - points.mean(axis=0)
    with ThreadPoolExecutor(threads) as pool:
        merges += _merge_all(centres, np.bincount(kind, sizes).astype(float), leaves, pool)
    return _to_linkage(*(np.concatenate(field) for field in zip(*merges, strict=True)))


def _merge_all(
    centres: np.ndarray, sizes: np.ndarray, leaves: np.ndarray, pool: Executor
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return each round's merges: a leaf of either side, and the growth of the sum of squares."""
    merges = []
    nearest, cost = np.zeros(len(centres), np.intp), np.zeros(len(centres))
    lost = np.arange(len(centres))
    while len(centres) > 1:
        nearest[lost] = found = _find_nearest(centres, sizes, lost, pool)
        cost[lost] = squares(centres[lost] - centres[found]) / (1 / sizes[lost] + 1 / sizes[found])
        stay = _pair_off(nearest, cost)
        go = nearest[stay]
        merges.append((leaves[stay], leaves[go], cost[stay]))
        sizes[stay] += sizes[go]
        centres[stay] += (centres[go] - centres[stay]) * (sizes[go] / sizes[stay])[:, None]
        merged, alive = np.zeros(len(centres), bool), np.ones(len(centres), bool)
        merged[stay], merged[go], alive[go] = True, True, False
        lost = np.flatnonzero(merged[nearest][alive])
        nearest = (np.cumsum(alive) - 1)[nearest[alive]]
        centres, sizes, leaves, cost = centres[alive], sizes[alive], leaves[alive], cost[alive]
    return merges


def _pair_off(nearest: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Choose clusters that can merge with their nearest. Ties may not be mutual by number."""
    willing = np.flatnonzero(cost <= cost[nearest] * _TIE)
    first_claim = np.full(len(nearest), len(nearest))
    first_claim[willing] = willing
    np.minimum.at(first_claim, nearest[willing], willing)
    return willing[(first_claim[willing] == willing) & (first_claim[nearest[willing]] == willing)]


def _find_nearest(
    centres: np.ndarray,
    sizes: np.ndarray,
    rows: np.ndarray,
    pool: Executor,
    dtype: type = np.float32,
) -> np.ndarray:
    """Screen in single precision, and again in double where that leaves too many rivals."""
    targets = Targets(centres, dtype)
    error = _ROUNDINGS * np.finfo(dtype).eps * squares(centres).max()
    search = partial(_search, targets, centres, 1 / sizes, error)
    blocks = np.array_split(rows, -(-len(rows) // targets.block_rows))
    found = np.concatenate([*(pool.map if len(blocks) > 1 else map)(search, blocks)])
    if (undecided := found < 0).any():
        found[undecided] = _find_nearest(centres, sizes, rows[undecided], pool, np.float64)
    return found


def _search(
    targets: Targets, centres: np.ndarray, inverse: np.ndarray, error: float, rows: np.ndarray
) -> np.ndarray:
    """Return each row's nearest, or -1. Differences settle what the product cannot call."""
    costs, each = targets.squared_distances(centres[rows]), np.arange(len(rows))
    rounded, step = inverse.astype(costs.dtype), max(1, _CACHED_CELLS // len(centres))
    for start in range(0, len(rows), step):
        costs[start : start + step] /= rounded[rows[start : start + step], None] + rounded
    costs[each, rows] = np.inf
    found = costs.argmin(axis=1)
    doubt = (costs[each, found] + 2 * error / inverse[rows]).astype(costs.dtype)
    costs[each, found] = np.inf
    for place in np.flatnonzero(costs.min(axis=1) <= doubt):
        row, rivals = rows[place], np.flatnonzero(costs[place] <= doubt[place])
        if costs.dtype == np.float32 and len(rivals) * _DIFFERENCE_COST > len(centres):
            found[place] = -1
            continue
        rivals = np.append(rivals, found[place])
        exact = squares(centres[rivals] - centres[row]) / (inverse[rivals] + inverse[row])
        tied = rivals[exact <= exact.min() * _TIE]
        # This order is the same from both sides, so tied clusters pair up and do not all pick one.
        found[place] = tied[(tied ^ row).argmin()]
    return found


def _to_linkage(left: np.ndarray, right: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Sort the merges by height, and name each side by the latest merge that it was in."""
    order = np.argsort(cost, kind="stable")
    parent, size = list(range(len(cost) + 1)), [1] * (len(cost) + 1)

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    rows = []
    for ends, height in zip(
        np.c_[left, right][order].tolist(), np.sqrt(2 * cost[order]), strict=True
    ):
        a, b = sorted(map(root, ends))
        parent[a] = parent[b] = len(parent)
        parent.append(len(parent))
        size.append(size[a] + size[b])
        rows.append((a, b, height, size[-1]))
    return np.array(rows, float)
