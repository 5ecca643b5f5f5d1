"""Take each node's motif profile in each snapshot as its features."""

from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.counting.engine import Settings, count_edges
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.node_features.row_sort import Batch, shelve_batch
from tmpp_scale.node_features.settings import COUNTED_BY, Definition
from tmpp_scale.node_features.store import write_features
from tmpp_scale.options import ReadOptions, RunOptions
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.counts import CountTable, ProfileTable
lazy from tmpp_scale.counting.watched.plan import count_watched
lazy from tmpp_scale.counting.watched.watch_list import WatchList


def count_snapshots(
    edges: object,
    read_options: ReadOptions,
    run_options: RunOptions,
    definition: Definition,
    like: Store | None,
) -> CountTable:
    every, ties = definition["every"], definition["ties"] or "strict"
    settings = Settings.parse(
        definition["delta"] or every, ties, every, bool(definition["undirected"])
    )
    source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(None, run_options) as job:
        if like is None or "absent" not in like.attrs:
            return CountTable(count_edges(job, source.read(job), settings))
        watch_list = WatchList.read([*like.labels("node").cast(str), *like.attrs["absent"]])
        return CountTable(count_watched(job, source.read(job), settings, watch_list))


def profile_features(job: Job, counts: CountTable, definition: Definition) -> Store:
    """Settings that `definition` leaves open are taken from the counts."""
    if counts.settings["every"] is None:
        raise TmppError("these counts have no snapshots; count with `every`")
    every = Duration.parse(counts.settings["every"], "`every`")
    length = counts.clock.ticks(every)
    if length != counts.clock.ticks(Duration.parse(definition["every"] or every.text, "`every`")):
        raise TmppError(f"these counts have snapshots of {every.text}, not {definition['every']}")
    for key in COUNTED_BY:
        if definition[key] not in (None, counts.settings[key]):
            raise TmppError(
                f"these counts differ in `{key}` from the features that are asked for; count again"
            )
    selection = replace(counts.at(definition["delta"]).selection, overall=False)
    selection = selection.changed(definition["min_count"], definition["positionless"])
    profiles = ProfileTable(counts.store, selection)
    definition = definition | {
        "every": every.text,
        "delta": counts.settings["deltas"][profiles.axis],
        "min_count": profiles.min_count,
        "positionless": selection.positionless,
        **{key: counts.settings[key] for key in COUNTED_BY},
    }
    if counts.path is not None:
        job.scheduler.check_shared(counts.path)
    task = partial(_shelve_profiles, job.shelf, profiles, definition["scale"] == "sqrt")
    batches = job.map("Normalising", task, range(0, profiles.stored_rows, profiles.block_rows))
    if not any(batch["rows"] for batch in batches):
        raise TmppError(
            f"no node is in {profiles.min_count} or more motif instances in any snapshot;"
            " raise `delta` or lower `min_count`"
        )
    starts, known = counts.store["snapshot_start"], counts.store.attrs
    attrs: dict[str, object] = {
        key: known[key] for key in ("input", "clock", "absent") if key in known
    }
    attrs |= {"features": definition} | ({"estimated": True} if counts.estimated else {})
    snapshots = Snapshots(int(starts[0]), length, starts.shape[0])
    return write_features(job, batches, profiles.columns, counts.store["node"], snapshots, attrs)


def _shelve_profiles(shelf: Shelf, profiles: ProfileTable, root: bool, start: int) -> Batch:
    rows = profiles.read(slice(start, start + profiles.block_rows))
    rows = rows._replace(values=np.sqrt(rows.values)) if root else rows
    return shelve_batch(shelf, str(start), rows)
