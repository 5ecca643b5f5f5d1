"""The method `dynmf` (Pei et al., 2018): roles and a transition of its own for each snapshot.

With W = U_{t-1} fixed, snapshot t minimises ‖X_t - U V‖² + ‖X_t - W M V‖² over U, V and M.
"""

from functools import partial

import numpy as np

from tmpp_scale.node_features.row_sort import Batch, RowArrays, merge_batches, shelve_batch
from tmpp_scale.roles.paper import rescaled
from tmpp_scale.roles.settings import Settings
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan


def fit_dynmf(
    scan: Scan[FeatureTable], settings: Settings
) -> tuple[RowArrays, np.ndarray, np.ndarray]:
    """Return the weights, and V and M for each snapshot. M is 0 where no node stayed active."""
    job, (rank,), width = scan.job, settings.ranks, len(scan.table.columns)
    sizes = scan.table.snapshot_rows
    needed = int(sizes.max()) * (20 * width + 48 * rank + 48)
    if needed > job.budget.task:
        reason = f"DyNMF holds a snapshot in memory, and one has {sizes.max():,} active nodes"
        raise job.budget.too_small(needed, reason)
    job.stage("Sorting by snapshot", partial(_deal, job.shelf, scan.table), scan.chunks)
    V, M = np.zeros((len(sizes), rank, width)), np.zeros((len(sizes), rank, rank))
    batches: list[Batch] = []
    for number in np.flatnonzero(sizes).tolist():
        last = V[number - 1] if batches and not settings.random_starts else None
        follows = bool(number and sizes[number - 1])
        task = partial(_fit_snapshot, job.shelf, len(scan.chunks), settings, last, follows)
        ((batch, V[number:], M[number]),) = job.stage(f"Fitting snapshot {number}", task, [number])
        batches.append(batch)
    return merge_batches(job, batches, rank, None, keep_zeros=True)[0], V, M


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
    passes: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Multiplicative updates. `past` is WᵀW and `link` is WᵀX."""
    for _ in range(passes):
        gram = V @ V.T
        U = rescaled(U, X @ V.T, U @ gram)
        M = rescaled(M, link @ V.T, past @ M @ gram)
        V = rescaled(V, U.T @ X + M.T @ link, (U.T @ U + M.T @ past @ M) @ V)
    # Rows of length 1 make the weights of different snapshots comparable.
    lengths = np.linalg.norm(V, axis=1)
    return U * lengths, V / np.where(lengths > 0, lengths, 1)[:, None], M * lengths


def _deal(shelf: Shelf, features: FeatureTable, chunk: Chunk) -> None:
    rows = features.read(chunk.rows)
    rows = rows.take(np.argsort(rows.snapshots, kind="stable"))
    for field, array in zip(Rows._fields[:3], rows, strict=False):
        shelf.put(f"dynmf.{chunk.number}.{field}", array)


def _collect(shelf: Shelf, chunks: int, number: int) -> Rows:
    parts = []
    for chunk in range(chunks):
        rows = Rows(*(shelf.get(f"dynmf.{chunk}.{field}") for field in Rows._fields[:3]))
        parts.append(rows.take(np.arange(*np.searchsorted(rows.snapshots, [number, number + 1]))))
    return Rows.join(parts)


def _fit_snapshot(
    shelf: Shelf,
    chunks: int,
    settings: Settings,
    last: np.ndarray | None,
    follows: bool,
    number: int,
) -> tuple[Batch, list, list]:
    rows, (rank,) = _collect(shelf, chunks, number), settings.ranks
    X = rows.values.astype(float)
    past, link = np.zeros((rank, rank)), np.zeros((rank, X.shape[1]))
    if follows:
        before = Rows.from_keys(
            *(shelf.get(f"batch.{number - 1}.{key}") for key in ("keys", "values"))
        )
        W = before.values.astype(float)
        _, then, now = np.intersect1d(before.nodes, rows.nodes, True, return_indices=True)
        past, link = W.T @ W, W[then].T @ X[now]
    random = np.random.default_rng([settings.seed, number])
    U, V, M = (random.random(shape) for shape in ((len(X), rank), link.shape, past.shape))
    # An entry that is zero could never grow again.
    V = V if last is None else last + 1e-3 * last.mean()
    U, V, M = factorise(X, U, V, M, past, link, settings.passes)
    return shelve_batch(shelf, str(number), rows._replace(values=U)), V.tolist(), M.tolist()
