"""Rank what departs most from the smoothed forecast that was made one snapshot earlier."""

from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.options import Resources, whole
from tmpp_scale.roles.forecasts.smoother import (
    History,
    Smoother,
    fading_and_scales,
    learn_smoothers,
)
from tmpp_scale.tables.features import FeatureTable, RoleTable
from tmpp_scale.tables.scan import Chunk, scanning

MOST_ROWS = 100_000
EVENTS = ("changed", "returned", "vanished")
_FIELDS = ("node", "snapshot", "distance", "event", "expected", "observed")
_CHUNKS_AT_ONCE = 32


class _Departures(NamedTuple):
    features: FeatureTable
    V: np.ndarray
    smoother: Smoother
    span: range
    whole_span: range

    def by_row(self, n: int, snapshots: range, chunk: Chunk) -> np.ndarray:
        """The `_FIELDS` of the chunk's furthest rows."""
        history = History(self.features.read(chunk.rows), self.V, self.span)
        rows, memory = history.rows, history.memory(self.smoother.alpha)
        sources, targets = history.pairs(self.span, 1)
        # Whoever is missing from a snapshot that has only begun may yet come.
        ended = np.flatnonzero(np.minimum(history.until, self.whole_span.stop) > rows.snapshots + 1)
        when = np.concatenate([rows.snapshots[targets], rows.snapshots[ended] + 1])
        sources, active = np.concatenate([sources, ended]), slice(len(targets))
        expected = memory.at(sources, when - 1) @ self.smoother.matrix
        misses = expected.astype(np.float32) @ self.V.astype(np.float32)
        misses[active] -= rows.values[targets]
        events, observed = np.full(len(when), 2), np.full(len(when), -1)
        events[active] = when[active] > rows.snapshots[sources[active]] + 1
        lengths = np.linalg.norm(self.V, axis=1)
        observed[active] = _strongest(history.weights[targets] * lengths)
        fields = rows.nodes[sources], when, np.sqrt(np.vecdot(misses, misses)), events
        table = np.stack([*fields, _strongest(expected * lengths), observed], axis=1)
        return _furthest(table[(when >= snapshots.start) & (when < snapshots.stop)], n)

    def by_snapshot(self, chunk: Chunk) -> np.ndarray:
        """Per snapshot: Σ‖X‖², Σ⟨X, X̂⟩, and what is new in Σ‖X̂‖² before it is scaled."""
        history = History(self.features.read(chunk.rows), self.V, self.span)
        rows, memory = history.rows, history.memory(self.smoother.alpha)
        sources, targets = history.pairs(self.span, 1)
        when, to_features = rows.snapshots[targets], self.smoother.matrix @ self.V
        # Sums over the features are made among the roles, which are far fewer.
        states, gram = memory.at(sources, when - 1), to_features @ to_features.T
        overlaps = (rows.values @ to_features.T.astype(np.float32))[targets]
        added = np.vecdot(memory.states @ gram, memory.states)
        faded = (memory.fading[1] / memory.scales[when - 1]) ** 2
        added[targets] -= faded * np.vecdot(states @ gram, states)
        parts = (
            (rows.snapshots, np.vecdot(rows.values, rows.values)),
            (when, np.vecdot(states, overlaps)),
            (rows.snapshots + 1, added),
        )
        return np.array([np.bincount(at, terms, self.span.stop + 1)[:-1] for at, terms in parts])


def anomalies(
    model: RoleTable, n: int, snapshot: int | None, by_snapshot: bool, options: Resources
) -> pl.DataFrame:
    n, span = whole("`n`", n, 1, MOST_ROWS), model.span
    if len(span) < 2:
        raise TmppError("there is a single snapshot, so nothing was forecast")
    if snapshot is not None and by_snapshot:
        raise TmppError("`snapshot` does not go with `by_snapshot`")
    if snapshot is not None:
        snapshot = whole("`snapshot`", snapshot, span[1], span[-1])
    features, V = model.features, model.V
    with scanning(features, options, len(V), features.padded) as scan:
        (smoother,) = learn_smoothers(scan, V, model.M, model.whole_span, 1)
        departures = _Departures(scan.table, V, smoother, span, model.whole_span)
        if by_snapshot:
            sums = scan.add_up("Comparing", departures.by_snapshot)
            return _snapshot_table(model, sums, smoother.alpha).head(n)
        task = partial(
            departures.by_row, n, span if snapshot is None else range(snapshot, snapshot + 1)
        )
        found = np.empty((0, len(_FIELDS)))
        for first in range(0, len(scan.chunks), _CHUNKS_AT_ONCE):
            more = scan.job.stage("Comparing", task, scan.chunks[first : first + _CHUNKS_AT_ONCE])
            found = _furthest(np.concatenate([found, *more]), n)
    return _row_table(model, found)


def _strongest(weights: np.ndarray) -> np.ndarray:
    return np.where(weights.any(axis=1), weights.argmax(axis=1), -1)


def _furthest(table: np.ndarray, n: int) -> np.ndarray:
    """The rows of greatest distance. Ties keep their order."""
    distances = table[:, _FIELDS.index("distance")]
    if len(table) > n:
        near_the_top = distances >= np.partition(distances, -n)[-n]
        table, distances = table[near_the_top], distances[near_the_top]
    return table[np.argsort(-distances, kind="stable")[:n]]


def _row_table(model: RoleTable, found: np.ndarray) -> pl.DataFrame:
    nodes, snapshots, _, events, expected, observed = found.T.astype(np.int64)
    roles = pl.Series([*model.columns, None])
    return pl.DataFrame(
        [
            *model.keys(nodes, snapshots),
            pl.Series("distance", found[:, 2]),
            pl.Series("event", EVENTS).gather(events),
            roles.gather(expected).alias("expected"),
            roles.gather(observed).alias("observed"),
        ]
    )


def _snapshot_table(model: RoleTable, sums: np.ndarray, alpha: float) -> pl.DataFrame:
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
