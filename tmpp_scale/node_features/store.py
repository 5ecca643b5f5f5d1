"""Write rows of features to a store."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.node_features.row_sort import RowArrays, sort_rows
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shuffle import Segment
from tmpp_scale.tables.features import summarise_rows
lazy from tmpp_scale.edges.tail import write_tail

_CELLS_PER_CHUNK = 1 << 19
_INDEX_CHUNK = 1 << 17


def write_features(
    job: Job,
    segments: Sequence[Segment],
    names: Sequence[str],
    labels: LazyArray,
    snapshots: Snapshots | int,
    attrs: dict[str, Any],
    edges: Edges | None = None,
) -> Store:
    """Sort the rows that were sent, and return the finished store."""
    labels = job.share(labels)
    rows, tally = sort_rows(job, segments, labels) if any(segments) else (None, np.zeros(0))
    if rows is None or not tally.sum():
        raise TmppError("there are no features: every row is zero, or there are no rows")
    store = Store.begin(job, "features", int(tally.sum()) * (4 * len(names) + 8))
    write_rows(job, store, rows, labels)
    job.release(rows)
    covered = 1.0
    if isinstance(snapshots, Snapshots):
        store.put("snapshot_start", ["snapshot"], snapshots.starts())
        start, end = snapshots.bounds[-2:].tolist()
        covered = min(1.0, (attrs["input"]["last_tick"] + 1 - start) / max(end - start, 1))
        if edges is not None:
            write_tail(job, store, edges, _earliest_needed(snapshots, attrs["features"]))
        snapshots = snapshots.count
    snapshot_rows = np.pad(tally, (0, snapshots - len(tally)))
    store.put("snapshot_rows", ["snapshot"], snapshot_rows)
    store.put("feature", ["feature"], np.array(names, TEXT))
    summary = summarise_rows(snapshot_rows, labels.shape[0], covered) | {"features": len(names)}
    attrs |= {
        "settings": {key: value for key, value in attrs["features"].items() if key != "recipe"},
        "last_snapshot_covered": covered,
        "summary": summary | attrs.get("summary", {}),
    }
    return store.finish(job, attrs)


def _earliest_needed(snapshots: Snapshots, definition: Mapping[str, Any]) -> int:
    """The first tick that the last snapshot's features rest on."""
    if definition["kind"] == "tmpp":
        delta = snapshots.clock.whole_ticks(Duration.parse(definition["delta"], "`delta`"))
        return snapshots.start(snapshots.count - 1) - delta
    # New activity is judged against the snapshot before.
    return snapshots.start(max(snapshots.count - 1 - (definition["kind"] == "engineered"), 0))


def write_rows(job: Job, store: Store, rows: RowArrays, labels: LazyArray) -> None:
    """Add `node`, the index of the rows, and their features `X`."""
    store.copy(job, "node", ("node",), labels, _INDEX_CHUNK // 2)
    store.copy(job, "row_node", ("row",), rows.nodes, _INDEX_CHUNK)
    store.copy(job, "row_snapshot", ("row",), rows.snapshots, _INDEX_CHUNK)
    write_values(job, store, "X", "feature", rows.values)


def write_values(job: Job, store: Store, name: str, dimension: str, values: LazyArray) -> None:
    chunk = _CELLS_PER_CHUNK >> (values.shape[1] - 1).bit_length()
    store.copy(job, name, ("row", dimension), values, chunk)
