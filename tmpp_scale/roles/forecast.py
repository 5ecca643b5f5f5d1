"""Forecast the role weights of the snapshots after the last."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from tmpp_scale.options import Resources, one_of, whole
from tmpp_scale.roles.smoother import History, learn_smoothers
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.features import FeatureTable, RoleTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, scanning

MOST_STEPS = 1000
_CELLS_PER_FRAME = 1 << 20


def forecast(
    model: RoleTable, steps: int, method: str, options: Resources, file: Path | None = None
) -> Iterator[pl.DataFrame]:
    """Yield the table in pieces. Tasks shelve each node's state, and a horizon is a matrix."""
    steps = whole("`steps`", steps, 1, MOST_STEPS)
    one_of("`method`", method, ("smoothed", "transition"))
    V, M, span = model.V, model.M, model.span
    with scanning(model.features, options, len(V), model.features.padded, beside=file) as scan:
        shelf = scan.job.shelf
        if method == "transition":
            states = [0] * steps
            matrices = [np.linalg.matrix_power(M, horizon) for horizon in range(1, steps + 1)]
            task = partial(_last_weights, shelf, model, span[-1])
        else:
            # In a snapshot that has only begun, most nodes would seem to have left.
            skipped = len(span) - len(model.whole_span)
            smoothers = learn_smoothers(scan, V, M, model.whole_span, steps + skipped)[skipped:]
            alphas = sorted({smoother.alpha for smoother in smoothers})
            states = [alphas.index(smoother.alpha) for smoother in smoothers]
            matrices = [smoother.matrix for smoother in smoothers]
            task = partial(_last_memory, shelf, scan.table, V, model.whole_span, alphas)
        scan.job.stage("Forecasting", task, scan.chunks)

        size = max(1, _CELLS_PER_FRAME // (steps * len(V)))
        for chunk in scan.chunks:
            nodes, known = (shelf.get(f"{name}.{chunk.number}") for name in ("nodes", "states"))
            for start in range(0, max(len(nodes), 1), size):
                own = slice(start, start + size)
                ahead = [
                    known[own, state] @ matrix
                    for state, matrix in zip(states, matrices, strict=True)
                ]
                weights = np.stack(ahead, axis=1, dtype=np.float32).reshape(-1, len(V))
                snapshots = np.tile(np.arange(steps) + span.stop, len(nodes[own]))
                rows = Rows(np.repeat(nodes[own], steps), snapshots, weights)
                yield model.frame(rows.nonzero())


def _last_weights(shelf: Shelf, weights: RoleTable, last: int, chunk: Chunk) -> None:
    rows = weights.read(chunk.rows).within(range(last, last + 1))
    shelf.put(f"nodes.{chunk.number}", rows.nodes)
    shelf.put(f"states.{chunk.number}", rows.values[:, None])


def _last_memory(
    shelf: Shelf,
    features: FeatureTable,
    V: np.ndarray,
    span: range,
    alphas: list[float],
    chunk: Chunk,
) -> None:
    history = History(features.read(chunk.rows), V, span)
    last = np.flatnonzero(history.until == span.stop)
    states = [history.memory(alpha).at(last, span[-1]) for alpha in alphas]
    shelf.put(f"nodes.{chunk.number}", history.rows.nodes[last])
    shelf.put(f"states.{chunk.number}", np.stack(states, axis=1))
