"""The method `dynmf` (Pei et al., 2018): roles and a transition of its own for each snapshot.

With W = U_{t-1} fixed, snapshot t minimises ‖X_t - U V‖² + ‖X_t - W M V‖² over U, V and M.
"""

from functools import partial

import numpy as np

from tmpp_scale.node_features.row_sort import receive_rows, send_rows, sort_rows
from tmpp_scale.roles.paper import rescaled
from tmpp_scale.roles.settings import Settings
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Records, Segment, merge, send
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan


def fit_dynmf(
    scan: Scan[FeatureTable], settings: Settings
) -> tuple[LazyArray, np.ndarray, np.ndarray]:
    """Return the weights, and V and M for each snapshot. M is 0 where no node stayed active."""
    job, (rank,), width = scan.job, settings.ranks, len(scan.table.columns)
    sizes = scan.table.snapshot_rows
    needed = int(sizes.max()) * (20 * width + 48 * rank + 48)
    if needed > job.budget.task:
        reason = f"DyNMF holds a snapshot in memory, and one has {sizes.max():,} active nodes"
        raise job.budget.too_small(needed, reason)
    by_snapshot = scan.map("Sorting by snapshot", partial(_send, job.scratch, scan.table))
    V, M = np.zeros((len(sizes), rank, width)), np.zeros((len(sizes), rank, rank))
    weights: dict[int, Segment] = {}
    for number in np.flatnonzero(sizes).tolist():
        last = V[number - 1] if weights and not settings.random_starts else None
        task = partial(
            _fit_snapshot, job.scratch, by_snapshot, settings, last, weights.get(number - 1)
        )
        (found,) = job.stage(f"Fitting snapshot {number}", task, [number])
        weights[number], V[number:], M[number] = found
    job.release(by_snapshot)
    rows, _ = sort_rows(job, [*weights.values()], scan.table.store["node"], keep_zeros=True)
    return rows.values, V, M


def mean_transition(transitions: np.ndarray) -> np.ndarray:
    """Average the transitions that could be fitted."""
    return transitions.sum(axis=0) / max(1, np.count_nonzero(transitions.any(axis=(1, 2))))


def factorise(
    X: np.ndarray,
    U: np.ndarray,
    V: np.ndarray,
    M: np.ndarray,
    past: np.ndarray,
    link: np.ndarray,
    iterations: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Multiplicative updates. `past` is WᵀW and `link` is WᵀX."""
    for _ in range(iterations):
        gram = V @ V.T
        U = rescaled(U, X @ V.T, U @ gram)
        M = rescaled(M, link @ V.T, past @ M @ gram)
        V = rescaled(V, U.T @ X + M.T @ link, (U.T @ U + M.T @ past @ M) @ V)
    # Rows of length 1 make the weights of different snapshots comparable.
    lengths = np.linalg.norm(V, axis=1)
    return U * lengths, V / np.where(lengths > 0, lengths, 1)[:, None], M * lengths


def _send(scratch: Scratch, features: FeatureTable, chunk: Chunk) -> Segment:
    rows = features.read(chunk.rows)
    return send(scratch, Records(rows.snapshots, (rows.nodes, rows.values)))


def _fit_snapshot(
    scratch: Scratch,
    by_snapshot: list[Segment],
    settings: Settings,
    last: np.ndarray | None,
    weights_before: Segment | None,
    number: int,
) -> tuple[Segment, np.ndarray, np.ndarray]:
    snapshots, (nodes, values), _ = merge(by_snapshot, number, number + 1)
    X, (rank,) = values.astype(float), settings.ranks
    past, link = np.zeros((rank, rank)), np.zeros((rank, X.shape[1]))
    if weights_before:
        before = receive_rows([weights_before])
        W = before.values.astype(float)
        _, then, now = np.intersect1d(before.nodes, nodes, True, return_indices=True)
        past, link = W.T @ W, W[then].T @ X[now]
    random = np.random.default_rng([settings.seed, number])
    U, V, M = (random.random(shape) for shape in ((len(X), rank), link.shape, past.shape))
    # An entry that is zero could never grow again.
    V = V if last is None else last + 1e-3 * last.mean()
    U, V, M = factorise(X, U, V, M, past, link, settings.passes)
    return send_rows(scratch, Rows(nodes, snapshots, U)), V, M
