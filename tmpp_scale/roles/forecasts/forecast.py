"""Forecast the role weights of the snapshots after the last."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.options import Resources, one_of, whole
from tmpp_scale.roles.forecasts.smoother import History, learn_smoothers
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.storage.locations import Location
from tmpp_scale.tables.features import FeatureTable, RoleTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, scanning

MOST_STEPS = 1000
_CELLS_PER_FRAME = 1 << 20


def forecast(
    model: RoleTable, steps: int, method: str, options: Resources, file: Location | None = None
) -> Iterator[pl.DataFrame]:
    """Yield the table in pieces. Tasks find each node's state, and a horizon is a matrix."""
    steps = whole("`steps`", steps, 1, MOST_STEPS)
    one_of("`method`", method, ("smoothed", "transition"))
    V, M, span = model.V, model.M, model.span
    with scanning(model.features, options, len(V), model.features.padded, beside=file) as scan:
        scratch = scan.job.scratch
        if method == "transition":
            states = [0] * steps
            matrices = [np.linalg.matrix_power(M, horizon) for horizon in range(1, steps + 1)]
            task = partial(_last_weights, scratch, RoleTable(scan.table.store), span[-1])
        else:
            # In a snapshot that has only begun, most nodes would seem to have left.
            skipped = len(span) - len(model.whole_span)
            smoothers = learn_smoothers(scan, V, M, model.whole_span, steps + skipped)[skipped:]
            alphas = sorted({smoother.alpha for smoother in smoothers})
            states = [alphas.index(smoother.alpha) for smoother in smoothers]
            matrices = [smoother.matrix for smoother in smoothers]
            task = partial(_last_memory, scratch, scan.table, V, model.whole_span, alphas)
        size = max(1, _CELLS_PER_FRAME // (steps * len(V)))
        for arrays in scan.map("Forecasting", task):
            nodes, known = (array[:] for array in arrays)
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


def _last_weights(
    scratch: Scratch, weights: RoleTable, last: int, chunk: Chunk
) -> tuple[ScratchArray, ...]:
    rows = weights.read(chunk.rows).within(range(last, last + 1))
    return scratch.put_all(rows.nodes, rows.values[:, None])


def _last_memory(
    scratch: Scratch,
    features: FeatureTable,
    V: np.ndarray,
    span: range,
    alphas: list[float],
    chunk: Chunk,
) -> tuple[ScratchArray, ...]:
    history = History(features.read(chunk.rows), V, span)
    last = np.flatnonzero(history.until == span.stop)
    states = [history.memory(alpha).at(last, span[-1]) for alpha in alphas]
    return scratch.put_all(history.rows.nodes[last], np.stack(states, axis=1))
