"""The method `paper`: RegRole's multiplicative updates, with no constraint but U, V, M ≥ 0.

Every node has weights in every snapshot, kept in scratch space as [snapshot, node, role].
Each iteration writes new arrays, so that a task that runs again, however late, spoils nothing.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import Scope
from tmpp_scale.roles.solver import Fit, Sums
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan

_ZERO_DENOMINATOR = 1e-8
_NEGLIGIBLE = 1e-100
"""Smaller values would soon be denormal, which is many times slower."""


class Multiplicative:
    """Has the methods of `regularised.Regularised`."""

    def __init__(self, scan: Scan[FeatureTable], scope: Scope, settings: Settings) -> None:
        self._scan, self._settings, self._snapshots = scan, settings, scope.snapshots
        task = partial(_keep_rows, scan.job.scratch, scan.table, scope.snapshots)
        self._rows, squares = zip(*scan.map("Laying out rows", task), strict=True)
        self._weights: Sequence[ScratchArray] = ()
        self.squared_norm = sum(squares)

    def fit(self, rank: int, beta: float) -> Fit:
        """Start from uniform numbers: U as [node, snapshot, role], then V, then M."""
        scan, job = self._scan, self._scan.job
        seed, count = self._settings.seed, len(self._snapshots)
        random = _generator(seed, scan.table.node_count * count * rank)
        fit = Fit(random.random((rank, len(scan.table.columns))), random.random((rank, rank)))
        self._replace_weights(scan.map("Starting", partial(_start, job.scratch, seed, count, rank)))
        for number in range(self._settings.passes):
            task = partial(_update, job.scratch, fit.V, fit.M, beta)
            chunks = zip(self._rows, self._weights, strict=True)
            found = job.stage(f"Fitting roles, iteration {number + 1}", task, chunks)
            self._replace_weights([weights for weights, _ in found])
            sums = Sums.unpack(np.add.reduce([sums for _, sums in found]), rank)
            fit.V, fit.M = update_factors(sums, fit.V, fit.M)
            fit.history.append(sums.misfit(fit.V, self.squared_norm) + beta * sums.penalty(fit.M))
        return fit

    def weights(self) -> Callable[[Chunk, Rows], np.ndarray]:
        """A function that gives the last fit's weights for a chunk's filled rows."""
        return partial(_load_weights, self._weights)

    def close(self) -> None:
        self._scan.job.release(self._rows, self._weights)

    def _replace_weights(self, weights: Sequence[ScratchArray]) -> None:
        self._scan.job.release(self._weights)
        self._weights = weights


def update_weights(
    U: np.ndarray, rows: Rows, V: np.ndarray, M: np.ndarray, beta: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the next U and its packed `Sums`. `rows` count nodes and snapshots as U does."""
    _, nodes, rank = U.shape
    old, active = U.reshape(-1, rank), rows.snapshots * nodes + rows.nodes
    early, late = slice(0, len(old) - nodes), slice(nodes, None)
    above, below = np.zeros_like(old), old @ (V @ V.T + beta * (np.eye(rank) + M @ M.T))
    above[active] = rows.values @ V.T
    above[late] += old[early] @ (beta * M)
    above[early] += old[late] @ (beta * M.T)
    below[:nodes] = old[:nodes] @ (V @ V.T + beta * M @ M.T)
    below[-nodes:] = old[-nodes:] @ (V @ V.T + beta * np.eye(rank))
    new = rescaled(old, above, below)
    leaving, arriving = new[early].T @ new[early], new[late].T @ new[late]
    everywhere = arriving + new[:nodes].T @ new[:nodes]
    sums = Sums(
        everywhere, leaving, new[early].T @ new[late], arriving, new[active].T @ rows.values
    )
    return new.reshape(U.shape), np.concatenate(sums, axis=None)


def update_factors(sums: Sums, V: np.ndarray, M: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (
        rescaled(V, sums.features.copy(), sums.weights @ V),
        rescaled(M, sums.moving.copy(), sums.leaving @ M),
    )


def rescaled(values: np.ndarray, above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Lee and Seung's step, values ∘ above / below. It overwrites `above` and `below`."""
    np.putmask(below, below == 0, _ZERO_DENOMINATOR)
    above *= values
    above /= below
    above *= above >= _NEGLIGIBLE
    return above


def _generator(seed: int, skipped: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(seed).advance(skipped))


def _keep_rows(
    scratch: Scratch, features: FeatureTable, snapshots: range, chunk: Chunk
) -> tuple[tuple[ScratchArray, ...], float]:
    rows = features.read(chunk.rows).within(snapshots)
    index = rows.nodes - chunk.nodes.start, rows.snapshots - snapshots.start
    values = rows.values.astype(float)
    return scratch.put_all(*index, values), float(np.vdot(values, values))


def _start(scratch: Scratch, seed: int, snapshots: int, rank: int, chunk: Chunk) -> ScratchArray:
    random = _generator(seed, chunk.nodes.start * snapshots * rank)
    return scratch.put(random.random((len(chunk.nodes), snapshots, rank)).swapaxes(0, 1).copy())


def _update(
    scratch: Scratch,
    V: np.ndarray,
    M: np.ndarray,
    beta: float,
    chunk: tuple[tuple[ScratchArray, ...], ScratchArray],
) -> tuple[ScratchArray, np.ndarray]:
    rows, weights = chunk
    U, sums = update_weights(weights[:], Rows(*(array[:] for array in rows)), V, M, beta)
    return scratch.put(U), sums


def _load_weights(weights: Sequence[ScratchArray], chunk: Chunk, rows: Rows) -> np.ndarray:
    U = weights[chunk.number][:]
    return U.swapaxes(0, 1).astype(np.float32, order="C").reshape(len(rows.nodes), -1)
