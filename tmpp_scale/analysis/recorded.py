"""Find the edges that counts were made from, and make sure that they are still the same."""

import numpy as np
import polars as pl

from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.input import EdgeInput, reread
from tmpp_scale.edges.lookup import find_node, node_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.options import NodeId
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.storage.locations import locate
from tmpp_scale.tables.counts import CountTable
lazy from tmpp_scale.counting.watched.plan import count_watched
lazy from tmpp_scale.counting.watched.watch_list import WatchList

_SAME_INPUT = ("edges", "nodes", "first_tick", "last_tick", "tied_edges", "digest", "flags_digest")


def recorded_settings(counts: CountTable) -> Settings:
    """How the view's only delta was counted."""
    return Settings.from_json(
        counts.settings | {"deltas": [counts.settings["deltas"][counts.axis]]}
    )


def recorded_input(counts: CountTable) -> EdgeInput:
    """The files that were counted, with the options that they were read with."""
    read = counts.info["input"]
    paths = [read["prepared"]] if read.get("prepared") else read["files"]
    advice = f"give the edges in place of the counts, with `delta={counts.deltas[0]!r}`"
    if not paths:
        raise TmppError(f"these counts were made from a table in memory; {advice}")
    for path in paths:
        if not locate(path).exists():
            raise TmppError(f"these counts were made from {path}, which is gone; {advice}")
    settings = recorded_settings(counts)
    return reread(paths, read, settings.durations, conditions=settings.conditions)


def check_unchanged(job: Job, counts: CountTable, edges: Edges, node: NodeId) -> None:
    """Compare the digests, or else what can be compared: the summaries and one node's counts."""
    recorded, found = counts.info["input"], edges.summary
    known = [key for key in _SAME_INPUT if key in recorded and key in found]
    same = all(found[key] == recorded[key] for key in known)
    # A sample has no exact counts to compare.
    if same and "digest" not in known and not counts.estimated:
        same = _same_counts(job, counts, edges, node)
    if not same:
        path = recorded.get("prepared") or recorded["files"][0]
        raise TmppError(f"{path} has changed since it was counted; count it again")


def _same_counts(job: Job, counts: CountTable, edges: Edges, node: NodeId) -> bool:
    watched = node_ids(edges.labels, np.array([find_node(edges.labels, node)])).cast(pl.String)
    try:
        stored = CountTable(counts.store).at(counts.deltas[0]).rows_of(node)
    except TmppError:
        return counts.watched
    store = count_watched(job, edges, recorded_settings(counts), WatchList.read(watched))
    again = CountTable(store).rows_of(node)
    return all(map(np.array_equal, stored[1:], again[1:], strict=True))
