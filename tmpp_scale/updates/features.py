"""Update features: the last snapshot is made again from the tail, and the earlier ones stay."""

from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.node_features.from_counts import count_profiles
from tmpp_scale.node_features.from_edges import measure
from tmpp_scale.node_features.row_sort import send_rows
from tmpp_scale.node_features.store import write_features
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Segment
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.updates.join import Joined
from tmpp_scale.updates.watched import watch_list_of, watched_numbers

_CELLS_PER_TASK = 1 << 22


def check_features(store: Store) -> None:
    definition = store.attrs["features"]
    if definition["kind"] == "table":
        raise TmppError(f"{store.path} holds your own features, which do not come from edges")
    if definition.get("link_snapshots"):
        raise TmppError("with `link_snapshots`, later edges change every row; make the store again")


def update_features(job: Job, old: Store, joined: Joined, settings: Settings) -> Store:
    definition, table, (edges, numbers) = dict(old.attrs["features"]), FeatureTable(old), joined
    attrs = edges.attrs() | {"features": definition}
    snapshots, last = Snapshots.of(attrs), len(table.snapshot_rows) - 1
    edges = replace(edges, halo=int(edges.search(snapshots.starts()[last : last + 1])[0]))
    if definition["kind"] == "tmpp":
        watch_list = watch_list_of(old)
        watched = watch_list.ids.to_list() if watch_list else None
        segments, counts, _ = count_profiles(job, edges, settings, watched, definition)
        labels = counts.store["node"]
        if watch_list:
            numbers = watched_numbers(job, joined, watch_list)
            attrs["absent"] = counts.store.attrs["absent"]
    else:
        segments, _, summary = measure(job, edges, snapshots, definition)
        labels, earlier = edges.labels, old.attrs["summary"].get("betweenness", "exact")
        attrs["summary"] = (
            summary if earlier == "exact" else {"betweenness": "partly from sampled sources"}
        )
    size = max(1, _CELLS_PER_TASK // len(table.columns))
    blocks = [slice(start, start + size) for start in range(0, table.stored_rows, size)]
    kept = job.stage("Renumbering rows", partial(_send, job.scratch, table, numbers, last), blocks)
    return write_features(job, [*kept, *segments], table.columns, labels, snapshots, attrs, edges)


def _send(
    scratch: Scratch, table: FeatureTable, numbers: LazyArray, last: int, block: slice
) -> Segment:
    rows = table.read(block).within(range(last))
    return send_rows(scratch, rows._replace(nodes=numbers[:].take(rows.nodes).astype(np.int64)))
