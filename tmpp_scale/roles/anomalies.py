"""Rank what departs most from the smoothed forecast that was made one snapshot earlier."""

from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.options import RunOptions
from tmpp_scale.roles.scan import open_stream
from tmpp_scale.roles.settings import whole
from tmpp_scale.roles.smoother import History, Smoother, fading_and_scales, learn_smoothers
from tmpp_scale.tables.rows import Chunk, RowArrays

if TYPE_CHECKING:
    from tmpp_scale.results.roles import Roles

MOST_ROWS = 100_000
EVENTS = ("changed", "returned", "vanished")
_FIELDS = ("node", "snapshot", "distance", "event", "expected", "observed")
_CHUNKS_AT_ONCE = 32


class _Departures(NamedTuple):
    arrays: RowArrays
    V: np.ndarray
    smoother: Smoother
    span: range
    whole_span: range

    def by_row(self, top: int, snapshots: range, chunk: Chunk) -> np.ndarray:
        """The `_FIELDS` of the chunk's furthest rows."""
        history = History(self.arrays.read(chunk.rows), self.V, self.span)
        rows, memory = history.rows, history.memory(self.smoother.alpha)
        sources, targets = history.pairs(self.span, 1)
        # Whoever is missing from a snapshot that has only begun may yet come.
        ended = np.flatnonzero(np.minimum(history.until, self.whole_span.stop) > rows.snapshots + 1)
        when = np.concatenate([rows.snapshots[targets], rows.snapshots[ended] + 1])
        sources, active = np.concatenate([sources, ended]), slice(len(targets))
        expected = memory.at(sources, when - 1) @ self.smoother.matrix
        misses = (expected @ self.V).astype(np.float32)
        misses[active] -= rows.values[targets]
        events, observed = np.full(len(when), 2), np.full(len(when), -1)
        events[active] = when[active] > rows.snapshots[sources[active]] + 1
        lengths = np.linalg.norm(self.V, axis=1)
        observed[active] = _strongest(history.weights[targets] * lengths)
        fields = rows.nodes[sources], when, np.linalg.norm(misses, axis=1), events
        table = np.stack([*fields, _strongest(expected * lengths), observed], axis=1)
        return _furthest(table[(when >= snapshots.start) & (when < snapshots.stop)], top)

    def by_snapshot(self, chunk: Chunk) -> np.ndarray:
        """Per snapshot: Σ‖X‖², Σ⟨X, X̂⟩, and what is new in Σ‖X̂‖² before it is scaled."""
        history = History(self.arrays.read(chunk.rows), self.V, self.span)
        rows, memory = history.rows, history.memory(self.smoother.alpha)
        sources, targets = history.pairs(self.span, 1)
        when, to_features = rows.snapshots[targets], self.smoother.matrix @ self.V
        forecasts = memory.at(sources, when - 1) @ to_features
        added = np.square(memory.states @ to_features).sum(axis=1)
        added[targets] -= (
            memory.fading[1] ** 2 * np.square(forecasts).sum(axis=1) / memory.scales[when - 1] ** 2
        )
        parts = (
            (rows.snapshots, np.square(rows.values, dtype=float).sum(axis=1)),
            (when, (forecasts * rows.values[targets]).sum(axis=1)),
            (rows.snapshots + 1, added),
        )
        return np.array([np.bincount(at, terms, self.span.stop + 1)[:-1] for at, terms in parts])


def anomalies(
    model: Roles, top: int, snapshot: int | None, by_snapshot: bool, options: RunOptions
) -> pl.DataFrame:
    top, span = whole("--top", top, 1, MOST_ROWS), model.span
    if len(span) < 2:
        raise TmppError("there is a single snapshot, so nothing was forecast")
    if snapshot is not None and by_snapshot:
        raise TmppError("--snapshot does not go with --by-snapshot")
    if snapshot is not None:
        snapshot = whole("--snapshot", snapshot, span[1], span[-1])
    features, V = model.features, model.V
    with open_stream(features, len(V), options, filled=features.arrays.padded) as stream:
        (smoother,) = learn_smoothers(stream, V, model.M, model.whole_span, 1)
        departures = _Departures(stream.arrays, V, smoother, span, model.whole_span)
        if by_snapshot:
            sums = stream.add_up("Comparing", departures.by_snapshot).reshape(3, -1)
            return _snapshot_table(model, sums, smoother.alpha).head(top)
        task = partial(
            departures.by_row, top, span if snapshot is None else range(snapshot, snapshot + 1)
        )
        found = np.empty((0, len(_FIELDS)))
        for first in range(0, len(stream.chunks), _CHUNKS_AT_ONCE):
            more = stream.job.map("Comparing", task, stream.chunks[first : first + _CHUNKS_AT_ONCE])
            found = _furthest(np.concatenate([found, *more]), top)
    return _row_table(model, found)


def _strongest(weights: np.ndarray) -> np.ndarray:
    return np.where(weights.any(axis=1), weights.argmax(axis=1), -1)


def _furthest(table: np.ndarray, top: int) -> np.ndarray:
    """The rows of greatest distance. Ties keep their order."""
    distances = table[:, _FIELDS.index("distance")]
    if len(table) > top:
        near_the_top = distances >= np.partition(distances, -top)[-top]
        table, distances = table[near_the_top], distances[near_the_top]
    return table[np.argsort(-distances, kind="stable")[:top]]


def _row_table(model: Roles, found: np.ndarray) -> pl.DataFrame:
    nodes, snapshots, _, events, expected, observed = found.T.astype(np.int64)
    distinct, places = np.unique(nodes, return_inverse=True)
    roles = pl.Series([*model.columns, None])
    return pl.DataFrame(
        [
            model.node_ids(distinct).gather(places),
            *model.snapshots().drop("active")[snapshots],
            pl.Series("distance", found[:, 2]),
            pl.Series("event", EVENTS).gather(events),
            roles.gather(expected).alias("expected"),
            roles.gather(observed).alias("observed"),
        ]
    )


def _snapshot_table(model: Roles, sums: np.ndarray, alpha: float) -> pl.DataFrame:
    sizes, overlaps, added = sums
    forecasts = np.array([*accumulate(added, lambda old, new: (1 - alpha) ** 2 * old + new)])
    forecasts[1:] *= fading_and_scales(alpha, model.span)[1][: len(sizes) - 1] ** 2
    both = sizes + forecasts
    distances = np.sqrt(np.maximum(0, 1 - 2 * overlaps / np.where(both > 0, both, 1)))
    table = model.snapshots().with_columns(distance=distances)
    # Of a long silence, only the start is news.
    active = pl.col("active") > 0
    judged = pl.col("snapshot").is_between(model.span[1], model.whole_span[-1])
    return table.filter(judged & (active | active.shift())).sort(
        "distance", descending=True, maintain_order=True
    )
