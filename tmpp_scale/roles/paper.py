"""The method `paper`: RegRole's multiplicative updates, with no constraint but U, V, M ≥ 0.

Every node has weights in every snapshot. They are kept on the shelf as [snapshot, node, role].
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import Scope
from tmpp_scale.roles.solver import Fit, Sums
from tmpp_scale.runtime.shelf import Shelf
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
        self._name = f"paper.{scope.snapshots.stop}"
        task = partial(_keep_rows, scan.job.shelf, self._name, scan.table, scope.snapshots)
        self.squared_norm = float(scan.add_up("Laying out rows", task)[0])

    def fit(self, rank: int, beta: float) -> Fit:
        """Start from uniform numbers: U as [node, snapshot, role], then V, then M."""
        scan, seed, count = self._scan, self._settings.seed, len(self._snapshots)
        shelf, name = scan.job.shelf, self._name
        random = _generator(seed, scan.table.node_count * count * rank)
        fit = Fit(random.random((rank, len(scan.table.columns))), random.random((rank, rank)))
        scan.job.stage("Starting", partial(_start, shelf, name, seed, count, rank), scan.chunks)
        for number in range(self._settings.passes):
            task = partial(_update, shelf, name, fit.V, fit.M, beta, number)
            sums = Sums.unpack(scan.add_up(f"Fitting roles, iteration {number + 1}", task), rank)
            fit.V, fit.M = update_factors(sums, fit.V, fit.M)
            fit.history.append(sums.misfit(fit.V, self.squared_norm) + beta * sums.penalty(fit.M))
        return fit

    def weights(self) -> Callable[[Chunk, Rows], np.ndarray]:
        """A function that gives the last fit's weights for a chunk's filled rows."""
        return partial(_load_weights, self._scan.job.shelf, self._name, self._settings.passes)

    def close(self) -> None:
        self._scan.job.shelf.drop(f"{self._name}.")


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
    shelf: Shelf, name: str, features: FeatureTable, snapshots: range, chunk: Chunk
) -> np.ndarray:
    rows = features.read(chunk.rows).within(snapshots)
    index = [rows.nodes - chunk.nodes.start, rows.snapshots - snapshots.start]
    shelf.put(f"{name}.index.{chunk.number}", np.stack(index))
    shelf.put(f"{name}.values.{chunk.number}", values := rows.values.astype(float))
    return np.array([np.vdot(values, values)])


def _start(shelf: Shelf, name: str, seed: int, snapshots: int, rank: int, chunk: Chunk) -> None:
    random = _generator(seed, int(chunk.nodes.start) * snapshots * rank)
    U = random.random((len(chunk.nodes), snapshots, rank)).transpose(1, 0, 2)
    shelf.put(f"{name}.U.0.{chunk.number}", U.copy())


def _update(
    shelf: Shelf, name: str, V: np.ndarray, M: np.ndarray, beta: float, done: int, chunk: Chunk
) -> np.ndarray:
    nodes, snapshots = shelf.get(f"{name}.index.{chunk.number}")
    rows = Rows(nodes, snapshots, shelf.get(f"{name}.values.{chunk.number}"))
    # Passes write to two names in turn, so that a task can be run twice.
    U, sums = update_weights(shelf.get(f"{name}.U.{done % 2}.{chunk.number}"), rows, V, M, beta)
    shelf.put(f"{name}.U.{(done + 1) % 2}.{chunk.number}", U)
    return sums


def _load_weights(shelf: Shelf, name: str, passes: int, chunk: Chunk, rows: Rows) -> np.ndarray:
    U = shelf.get(f"{name}.U.{passes % 2}.{chunk.number}")
    return U.transpose(1, 0, 2).astype(np.float32, order="C").reshape(len(rows.nodes), -1)
