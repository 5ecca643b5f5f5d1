"""Write rows of features to a store."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tmpp_scale.edges.copy import copy_array
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.node_features.row_sort import Batch, RowArrays, merge_batches, share
from tmpp_scale.runtime.job import Job
from tmpp_scale.tables.features import summarise_rows

_CELLS_PER_CHUNK = 1 << 19
_INDEX_CHUNK = 1 << 17


def write_features(
    job: Job,
    batches: list[Batch],
    names: Sequence[str],
    labels: Any,
    snapshots: Snapshots | int,
    attrs: dict[str, Any],
) -> Store:
    labels = share(job, "ids", labels)
    rows, tally = merge_batches(job, batches, len(names), labels)
    if not tally.sum():
        raise TmppError("there are no features: every row is zero, or there are no rows")
    store = job.new_store("features", int(tally.sum()) * (4 * len(names) + 8))
    write_rows(job, store, rows, labels)
    covered = 1.0
    if isinstance(snapshots, Snapshots):
        store.put("snapshot_start", ["snapshot"], snapshots.starts())
        seen = attrs["input"]["last_tick"] + 1 - snapshots.start(snapshots.count - 1)
        covered, snapshots = min(1.0, float(seen / snapshots.length)), snapshots.count
    snapshot_rows = np.pad(tally, (0, snapshots - len(tally)))
    store.put("snapshot_rows", ["snapshot"], snapshot_rows)
    store.put("feature", ["feature"], np.array(names, TEXT))
    summary = summarise_rows(snapshot_rows, labels.shape[0], covered) | {"features": len(names)}
    attrs |= {
        "settings": {key: value for key, value in attrs["features"].items() if key != "recipe"},
        "last_snapshot_covered": covered,
        "summary": summary | attrs.get("summary", {}),
    }
    return job.finish(store, attrs)


def write_rows(job: Job, store: Store, rows: RowArrays, labels: Any) -> None:
    """Add `node`, the index of the rows, and their features `X`."""
    copy_array(job, store, "node", ("node",), labels, _INDEX_CHUNK // 2)
    copy_array(job, store, "row_node", ("row",), rows.nodes, _INDEX_CHUNK)
    copy_array(job, store, "row_snapshot", ("row",), rows.snapshots, _INDEX_CHUNK)
    write_values(job, store, "X", "feature", rows.values)


def write_values(job: Job, store: Store, name: str, dimension: str, values: Any) -> None:
    chunk = _CELLS_PER_CHUNK >> (values.shape[1] - 1).bit_length()
    copy_array(job, store, name, ("row", dimension), values, chunk)
