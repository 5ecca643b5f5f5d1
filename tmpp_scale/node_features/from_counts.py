"""Take each node's motif profile in each snapshot as its features."""

from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.counting.engine import Settings, count_on_demand
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots, lies_on
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.grid import Grid
from tmpp_scale.node_features.row_sort import send_rows
from tmpp_scale.node_features.settings import COUNTED_BY, Definition
from tmpp_scale.node_features.store import write_features
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Segment
from tmpp_scale.tables.counts import CountTable, ProfileTable
lazy from tmpp_scale.counting.watched.plan import count_watched
lazy from tmpp_scale.counting.watched.watch_list import WatchList

type SentProfiles = tuple[list[Segment], ProfileTable, Definition]


def watched_ids(like: Store | None) -> list[str] | None:
    """The watch list that some features were counted with, if any."""
    if like is None or "absent" not in like.attrs:
        return None
    return [*like.labels("node").cast(str), *like.attrs["absent"]]


def count_profiles(
    job: Job, edges: Edges, settings: Settings, watched: list[str] | None, definition: Definition
) -> SentProfiles:
    """Count as a step on the way, which a repeat of a killed job takes up again."""
    if watched is None:
        with count_on_demand(job, edges, settings) as store:
            return send_profiles(job, CountTable(store), definition)
    with job.interim():
        store = count_watched(job, edges, settings, WatchList.read(watched))
    return send_profiles(job, CountTable(store), definition)


def send_profiles(job: Job, counts: CountTable, definition: Definition) -> SentProfiles:
    """Settings that `definition` leaves open are taken from the counts."""
    if not (grid := Grid.from_json(counts.settings)):
        raise TmppError("these counts have no snapshots; count with `every`")
    wanted = Grid.parse(definition["every"] or grid.length.text, definition.get("origin"))
    if wanted and not lies_on(counts.store.attrs, wanted):
        raise TmppError(f"these counts have snapshots of {grid}, not of {wanted}")
    for key in COUNTED_BY:
        if definition[key] not in (None, counts.settings.get(key, False)):
            raise TmppError(
                f"these counts differ in `{key}` from the features that are asked for; count again"
            )
    selection = replace(counts.at(definition["delta"]).selection, overall=False)
    selection = selection.changed(definition["min_count"], definition["positionless"])
    profiles = ProfileTable(counts.store, selection)
    definition = definition | {
        "aligned_to": None,
        **grid.to_json(),
        "delta": counts.settings["deltas"][profiles.axis],
        "min_count": profiles.min_count,
        "positionless": selection.positionless,
        **{key: counts.settings.get(key, False) for key in COUNTED_BY},
    }
    if counts.path is not None:
        job.executor.check_shared(counts.path)
    task = partial(_send_profiles, job.scratch, profiles, definition["scale"] == "sqrt")
    segments = job.stage("Normalising", task, range(0, profiles.stored_rows, profiles.block_rows))
    return segments, profiles, definition


def profile_features(job: Job, sent: SentProfiles, edges: Edges | None = None) -> Store:
    segments, profiles, definition = sent
    if not any(segments):
        raise TmppError(
            f"no node is in {profiles.min_count} or more motif instances in any snapshot;"
            " raise `delta` or lower `min_count`"
        )
    known = profiles.store.attrs
    attrs: dict[str, object] = {
        key: known[key] for key in ("input", "clock", "absent") if key in known
    }
    attrs |= {"features": definition} | ({"estimated": True} if profiles.estimated else {})
    snapshots = Snapshots.of(known)
    return write_features(
        job, segments, profiles.columns, profiles.store["node"], snapshots, attrs, edges
    )


def _send_profiles(scratch: Scratch, profiles: ProfileTable, root: bool, start: int) -> Segment:
    rows = profiles.read(slice(start, start + profiles.block_rows))
    rows = rows._replace(values=np.sqrt(rows.values)) if root else rows
    return send_rows(scratch, rows)
