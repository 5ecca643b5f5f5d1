"""Lay rows out for the solver's kernels, and solve for their role weights."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Self

import numpy as np

from tmpp_scale.roles.kernels import weights as kernels
from tmpp_scale.roles.kernels.simd import LANES
from tmpp_scale.roles.kernels.weights import AFTER, BEFORE, LINKED
from tmpp_scale.tables.rows import Rows


class Precision(NamedTuple):
    """Sweeps end when they change the weights by less than `tolerance`, or at the limit."""

    tolerance: float
    sweeps: int


ROUGH, FINE = Precision(2e-4, 100), Precision(2e-6, 1000)


@dataclass(frozen=True)
class Scope:
    """The snapshots that are fitted, and what a node is taken to be where it is inactive."""

    snapshots: range
    inactive: str = "pinned"

    def rows(self, rows: Rows, nodes: range) -> Rows:
        """The rows that get weights, out of all the active rows of `nodes`."""
        rows = rows.within(self.snapshots)
        return rows.filled(nodes, self.snapshots) if self.inactive == "zeros" else rows


class Factors:
    """V, M and beta, in the forms that the kernels take."""

    def __init__(self, V: np.ndarray, M: np.ndarray | None = None, beta: float = 0.0) -> None:
        gram = V @ V.T
        # The paper's updates can leave a role without features.
        gram.flat[:: len(V) + 1] += 1e-30
        # A ridge keeps the first guess modest where roles are nearly alike.
        inverse = np.linalg.inv(gram + np.diag(1e-3 * gram.diagonal()))
        self.roles, self.gram, self.inverse = map(_single, (V, gram, inverse))
        self.beta = float(beta)
        if M is not None and beta:
            self.pull, self.onward = _single(beta * M), _single(beta * M @ M.T)


class SimdRows(NamedTuple):
    """Runs of similar length side by side, one to a SIMD lane; see `kernels.weights`."""

    features: np.ndarray
    flags: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of_runs(cls, rows: Rows, scope: Scope) -> tuple[Self, np.ndarray]:
        """Return the packed rows, and each row's place among them."""
        count = len(rows.nodes)
        follows = np.zeros(count + 1, bool)
        follows[1:-1] = np.diff(rows.keys) == 1
        edges = np.flatnonzero(~follows)
        starts, lengths = edges[:-1], np.diff(edges)
        longest_first = np.sort((-lengths << 32) | np.arange(len(starts))) & 0xFFFFFFFF
        bounds = np.concatenate([[0], np.cumsum(lengths[longest_first[::LANES]])])
        group, lane = np.divmod(np.arange(len(starts)), LANES)
        first_places = np.empty_like(starts)
        first_places[longest_first] = bounds[group] * LANES + lane
        places = np.repeat(first_places - starts * LANES, lengths) + np.arange(count) * LANES

        flags = np.empty((count, 3), np.float32)
        masked = scope.inactive == "masked"
        flags[:, BEFORE] = follows[:-1] if masked else rows.snapshots > scope.snapshots.start
        flags[:, AFTER] = follows[1:] if masked else rows.snapshots < scope.snapshots.stop - 1
        flags[:, LINKED] = follows[1:]
        features, flags = (_deal(values, places, bounds[-1]) for values in (rows.values, flags))
        return cls(features, flags, bounds), places

    @classmethod
    def of_rows(cls, values: np.ndarray) -> tuple[Self, np.ndarray]:
        """Like `of_runs`, for rows that have nothing to do with one another."""
        places, slots = np.arange(len(values)), -(-len(values) // LANES)
        flags = np.zeros((slots, 3, LANES), np.float32)
        return cls(_deal(values, places, slots), flags, np.arange(slots + 1)), places

    def squared_norm(self) -> float:
        flat, sums = self.features.reshape(-1, 1, LANES), np.zeros((1, 1))
        kernels.add_products(flat, flat, sums)
        return float(sums[0, 0])

    def solve(self, factors: Factors, precision: Precision) -> np.ndarray:
        """The best weights for these factors, packed like the features."""
        overlap, weights = _aligned((2, len(self.features), len(factors.roles), LANES))
        kernels.project(self.features, factors.roles, overlap)
        first = ROUGH if factors.beta else precision
        kernels.solve_alone(overlap, factors.gram, factors.inverse, *first, weights)
        if factors.beta:
            matrices = factors.gram, factors.pull, factors.onward
            kernels.solve_linked(
                overlap, self.flags, self.bounds, *matrices, factors.beta, *precision, weights
            )
        return weights

    def products(self, weights: np.ndarray, over_time: bool) -> np.ndarray:
        """`solver.Sums` in one array. The parts of the penalty are 0 unless `over_time`."""
        rank, width = weights.shape[1], self.features.shape[1]
        sums = np.zeros(rank * (4 * rank + width))
        squares = sums[: 4 * rank * rank].reshape(4, rank, rank)
        kernels.add_products(weights, self.features, sums[squares.size :].reshape(rank, width))
        kernels.add_products(weights, weights, squares[0])
        if over_time:
            kernels.add_products(weights * self.flags[:, AFTER, None], weights, squares[1])
            kernels.add_products(weights * self.flags[:, LINKED, None], weights[1:], squares[2])
            kernels.add_products(weights * self.flags[:, BEFORE, None], weights, squares[3])
        return sums


def unpack(packed: np.ndarray, places: np.ndarray) -> np.ndarray:
    values = np.empty((len(places), packed.shape[1]), np.float32)
    kernels.gather(packed, places, values)
    return values


def weights_alone(values: np.ndarray, V: np.ndarray) -> np.ndarray:
    """Each row's best weights on its own, which no other snapshot has influenced."""
    packed, places = SimdRows.of_rows(values)
    return unpack(packed.solve(Factors(V), FINE), places)


def _deal(values: np.ndarray, places: np.ndarray, slots: int) -> np.ndarray:
    packed = np.zeros((slots, values.shape[1], LANES), np.float32)
    kernels.deal(np.require(values, np.float32, ["C", "W"]), places, packed)
    return packed


def _single(matrix: np.ndarray) -> np.ndarray:
    return matrix.astype(np.float32, order="C")


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Vectors that straddle cache lines take twice as long to load."""
    room = np.empty(prod(shape) + 16, np.float32)
    skipped = -room.ctypes.data % 64 // 4
    return room[skipped : skipped + prod(shape)].reshape(shape)
