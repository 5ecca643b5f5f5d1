"""Find the weights of all rows, and write them with their roles and features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.node_features.row_sort import RowArrays
from tmpp_scale.node_features.store import write_rows, write_values
from tmpp_scale.roles.simd_layout import Scope
from tmpp_scale.roles.solver import Fit
from tmpp_scale.runtime.arrays import Concatenated
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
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
    task = partial(_weigh_chunk, job.scratch, features, scope, V, weigh)
    weights, parts, sums_by_chunk = zip(*scan.map("Weighing rows", task), strict=True)
    U, sums = Concatenated(weights), np.add.reduce(sums_by_chunk)
    stored = RowArrays(*(features.store[name] for name in ("row_node", "row_snapshot", "X")))
    store = Store.begin(job, "roles", U.shape[0] * 4 * (width + rank + 2))
    write_rows(job, store, RowArrays.join(parts) if parts[0] else stored, features.store["node"])
    write_values(job, store, "U", "role", U)
    for name in ("feature", "snapshot_rows", "snapshot_start"):
        if name in features.store:
            store.put(name, [name.partition("_")[0]], features.store[name][:])
    store.put("role", ["role"], np.array([f"role_{n + 1}" for n in range(rank)], TEXT))
    store.put("V", ["role", "feature"], fit.V)
    store.put("M", ["role", "next_role"], fit.M)
    store.put("role_totals", ["snapshot", "role"], sums[2:].reshape(rank, -1).T)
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
    explained = 1 - sums[1] / sums[0]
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
    return store.finish(job, kept | attrs | {"explained": explained, "summary": summary})


def _weigh_chunk(
    scratch: Scratch,
    features: FeatureTable,
    scope: Scope,
    V: np.ndarray,
    weigh: Weigh,
    chunk: Chunk,
) -> tuple[ScratchArray, RowArrays | None, np.ndarray]:
    """Return the weights, their rows unless those are as stored, and some sums.

    The sums are Σ‖X‖², Σ‖X - UV‖², and each snapshot's sum of U.
    """
    rows = scope.rows(features.read(chunk.rows), chunk.nodes)
    U = weigh(chunk, rows)
    other_rows = (
        RowArrays.put(scratch, rows) if scope.inactive == "zeros" or features.padded else None
    )
    if V.ndim == 2:
        misfit = U @ V.astype(np.float32)
    else:
        misfit = np.zeros(rows.values.shape, np.float32)
        for role, column in enumerate(U.T):
            misfit += column[:, None] * V[rows.snapshots, role]
    misfit -= rows.values
    squares = [np.vecdot(values, values).sum(dtype=float) for values in (rows.values, misfit)]
    totals = [np.bincount(rows.snapshots, column, scope.snapshots.stop) for column in U.T]
    return scratch.put(U), other_rows, np.concatenate([squares, *totals], dtype=float)
