"""Find the weights of all rows, and write them with their roles and features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.node_features.row_sort import RowArrays, share, shelve_rows, shelved, shelved_rows
from tmpp_scale.node_features.store import write_rows, write_values
from tmpp_scale.roles.simd_layout import Scope
from tmpp_scale.roles.solver import Fit
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.features import FeatureTable, summarise_rows
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan

Weigh = Callable[[Chunk, Rows], np.ndarray]
"""Gives the weights of a chunk's rows."""


def write_roles(
    scan: Scan[FeatureTable],
    scope: Scope,
    fit: Fit,
    weigh: Weigh,
    attrs: dict[str, Any],
    by_snapshot: tuple[np.ndarray, np.ndarray] | None = None,
) -> Store:
    job, features = scan.job, scan.table
    rank, width = fit.V.shape
    V = by_snapshot[0] if by_snapshot else fit.V
    found = scan.arrays_of(
        "Weighing rows", partial(_weigh_chunk, job.shelf, features, scope, V, weigh)
    )
    lengths, sums = [int(part[0]) for part in found], sum(found, np.zeros(1))
    if scope.inactive == "zeros" or features.padded:
        rows = shelved_rows(job.shelf, "filled", lengths, width)
    else:
        rows = RowArrays(*(features.store[name] for name in ("row_node", "row_snapshot", "X")))

    store = job.new_store("roles", sum(lengths) * 4 * (width + rank + 2))
    write_rows(job, store, rows, share(job, "ids", features.store["node"]))
    U = shelved(job.shelf, "U", lengths, np.empty((0, rank), np.float32))
    write_values(job, store, "U", "role", U)
    for name in ("feature", "snapshot_rows", "snapshot_start"):
        if name in features.store:
            store.put(name, [name.partition("_")[0]], features.store[name][:])
    store.put("role", ["role"], np.array([f"role_{n + 1}" for n in range(rank)], TEXT))
    store.put("V", ["role", "feature"], fit.V)
    store.put("M", ["role", "next_role"], fit.M)
    store.put("role_totals", ["snapshot", "role"], sums[3:].reshape(rank, -1).T)
    store.put("objective", ["pass"], np.array(fit.history, float))
    if by_snapshot:
        store.put("snapshot_V", ["snapshot", "role", "feature"], by_snapshot[0])
        store.put("snapshot_M", ["snapshot", "role", "next_role"], by_snapshot[1])

    source = features.store.attrs
    kept = {
        key: source[key]
        for key in ("input", "clock", "features", "last_snapshot_covered", "estimated", "absent")
        if key in source
    }
    explained = 1 - sums[2] / sums[1]
    every = features.definition.get("every")
    summary = {
        "features": f"{width} ({features.definition['kind']})"
        + (f", every {every}" if every else ""),
        **summarise_rows(
            features.snapshot_rows, features.node_count, source["last_snapshot_covered"]
        ),
        "explained": f"{explained:.1%} of the features' sum of squares",
        **attrs.get("summary", {}),
    }
    return job.finish(store, kept | attrs | {"explained": explained, "summary": summary})


def _weigh_chunk(
    shelf: Shelf, features: FeatureTable, scope: Scope, V: np.ndarray, weigh: Weigh, chunk: Chunk
) -> np.ndarray:
    """Shelve the weights. Return the rows, Σ‖X‖², Σ‖X - UV‖², and each snapshot's sum of U."""
    rows = scope.rows(features.read(chunk.rows), chunk.nodes)
    U = weigh(chunk, rows)
    shelf.put(f"U.{chunk.number}", U)
    if scope.inactive == "zeros" or features.padded:
        shelve_rows(shelf, "filled", chunk.number, rows)
    if V.ndim == 2:
        misfit = U @ V.astype(np.float32)
    else:
        misfit = np.zeros(rows.values.shape, np.float32)
        for role, column in enumerate(U.T):
            misfit += column[:, None] * V[rows.snapshots, role]
    misfit -= rows.values
    squares = [np.square(values).sum(axis=None) for values in (rows.values, misfit)]
    totals = [np.bincount(rows.snapshots, column, scope.snapshots.stop) for column in U.T]
    return np.concatenate([[len(U), *squares], *totals])
