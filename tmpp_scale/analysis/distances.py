"""Distances between profiles, a block of a matrix product at a time."""

from collections.abc import Iterator

import numpy as np
lazy from scipy.sparse import csc_array

METRICS = ("euclidean", "hellinger")
_BLOCK_CELLS, _FEWEST_ROWS = 1 << 19, 48
_TILE, _ROUNDING = 1024, 3e-5


def to_points(profiles: np.ndarray, metric: str) -> np.ndarray:
    """Place profiles so that the straight distance between two is that of the metric."""
    # An estimated count may be below 0.
    return np.sqrt(np.maximum(profiles, 0) / 2) if metric == "hellinger" else profiles


class Targets:
    """Points to measure against. Two more columns make one product give squared distances."""

    def __init__(self, points: np.ndarray, dtype: type = np.float32) -> None:
        self._lifted = np.empty((len(points), points.shape[1] + 2), dtype)
        np.multiply(points, -2, out=self._lifted[:, :-2])
        self._lifted[:, -2], self._lifted[:, -1] = 1, squares(points)
        self.block_rows = max(_FEWEST_ROWS, _BLOCK_CELLS // len(points))

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        """[point, target], with an error of some roundings of the squared lengths."""
        lifted = np.empty((len(points), self._lifted.shape[1]), self._lifted.dtype)
        lifted[:, :-2], lifted[:, -2], lifted[:, -1] = points, squares(points), 1
        return lifted @ self._lifted.T

    def blocks(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(points), self.block_rows):
            rows = slice(start, start + self.block_rows)
            yield rows, self.squared_distances(points[rows])

    def nearest(self, points: np.ndarray) -> np.ndarray:
        found = np.empty(len(points), np.intp)
        for rows, block in self.blocks(points):
            found[rows] = block.argmin(axis=1)
        return found


class Groups:
    """Points in numbered groups, to find the group of the nearest one."""

    def __init__(self, points: np.ndarray, group: np.ndarray) -> None:
        firsts, _ = distinct_rows(points)
        order = firsts.take(np.argsort(group.take(firsts), kind="stable"))
        self._group, ordered = group.take(order), points.take(order, axis=0)
        self._exact = Targets(ordered, np.float64)
        self._starts = np.flatnonzero(np.diff(self._group, prepend=-1))
        self._tiles = [Targets(ordered[at : at + _TILE]) for at in range(0, len(order), _TILE)]

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Single precision is twice as fast, and decides all but the close calls."""
        least = np.full((len(points), len(self._starts) + 1), np.inf, np.float32)
        for number, tile in enumerate(self._tiles):
            starts = self._starts - number * _TILE
            own = np.flatnonzero((starts < _TILE) & (np.append(starts[1:], _TILE) > 0))
            for rows, block in tile.blocks(points):
                found = np.minimum.reduceat(block, starts[own].clip(0), axis=1)
                least[rows, own] = np.minimum(least[rows, own], found)
        group = self._group[self._starts[least.argmin(axis=1)]]
        least.partition(1)
        close = np.flatnonzero(least[:, 1] - least[:, 0] < _ROUNDING * (1 + squares(points)))
        group[close] = self._group[self._exact.nearest(points[close])]
        return group


def squares(points: np.ndarray) -> np.ndarray:
    """Each point's squared length."""
    return np.einsum("ij,ij->i", points, points)


def distinct_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each kind, and each row's kind."""
    whole_rows = np.ascontiguousarray(points).view(f"V{points.shape[1] * points.itemsize}")
    return np.unique(whole_rows.reshape(-1), return_index=True, return_inverse=True)[1:]


def sum_groups(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """Add up the rows of each group."""
    members = (np.ones(len(group)), group, np.arange(len(group) + 1))
    return csc_array(members, (groups, len(group))) @ values
