"""Find the edges that counts were made from, and make sure that they are still the same."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.input import reread
from tmpp_scale.edges.lookup import find_node, node_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.options import NodeId, Resources, RunOptions, StorageOptions
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.storage.locations import Location, is_download, locate
from tmpp_scale.tables.counts import CountTable
lazy from tmpp_scale.counting.watched.plan import count_watched
lazy from tmpp_scale.counting.watched.watch_list import WatchList

_SAME_INPUT = ("edges", "nodes", "first_tick", "last_tick", "tied_edges", "digest", "flags_digest")
_MOST_AT_HAND = 20_000_000
_TABLES: WeakKeyDictionary[Store, object] = WeakKeyDictionary()


def recorded_settings(counts: CountTable) -> Settings:
    """How the view's only delta was counted."""
    return Settings.from_json(
        counts.settings | {"deltas": [counts.settings["deltas"][counts.axis]]}
    )


def remember_table(store: Store, edges: object) -> None:
    """Hold on to a small table in memory for as long as its counts are used."""
    read = store.attrs["input"]
    if not (read["files"] or read.get("prepared")) and read["edges"] <= _MOST_AT_HAND:
        _TABLES[store] = edges


def is_at_hand(counts: CountTable) -> bool:
    """Whether the edges can be read again, and are few enough to do so unasked."""
    paths = _places(counts)
    there = (
        all(not isinstance(at, str) and at.exists() for at in paths)
        if paths
        else counts.store in _TABLES
    )
    return there and 0 < counts.info["input"]["edges"] <= _MOST_AT_HAND


def _places(counts: CountTable, options: StorageOptions | None = None) -> list[Location | str]:
    """A download stays text. Without `options`, a bucket is reached as the store is."""
    options = options or getattr(counts.store.storage, "options", None)
    return [path if is_download(path) else locate(path, options) for path in _paths(counts)]


@contextmanager
def rereading(
    counts: CountTable,
    options: Resources,
    node: NodeId | None = None,
    keep: str | Sequence[str] | None = None,
    rows: bool = False,
    storage_options: StorageOptions | None = None,
) -> Iterator[tuple[Job, Edges]]:
    """Start a job on the edges that were counted, and refuse them if they have changed.

    Where the store has no digest, what can be compared is: the summaries, and a `node`'s counts.
    """
    read, paths, settings = counts.info["input"], _paths(counts), recorded_settings(counts)
    advice = f"give the edges in place of the counts, with `delta={counts.deltas[0]!r}`"
    if not paths and counts.store not in _TABLES:
        raise TmppError(f"these counts were made from a table in memory; {advice}")
    places = _places(counts, storage_options)
    for path in places:
        if not isinstance(path, str) and not path.exists():
            raise TmppError(f"these counts were made from {path}, which is gone; {advice}")
    extras = {"conditions": settings.conditions, "keep": keep, "rows": rows}
    source = reread(places or _TABLES[counts.store], read, settings.durations, **extras)
    with source.start_job(None, RunOptions(**options)) as job:
        edges = source.read(job)
        known = [key for key in _SAME_INPUT if key in read and key in edges.summary]
        same = all(edges.summary[key] == read[key] for key in known)
        if "digest" in known:
            same = same and (counts.watched or _same_ids(counts.store["node"], edges.labels))
        # A sample has no exact counts to compare.
        elif same and node is not None and not counts.estimated:
            same = _same_counts(job, counts, edges, node)
        if not same:
            name = paths[0] if paths else "the table"
            raise TmppError(f"{name} has changed since it was counted; count it again")
        yield job, edges


def _paths(counts: CountTable) -> list[str]:
    read = counts.info["input"]
    return [read["prepared"]] if read.get("prepared") else read["files"]


def _same_ids(stored: LazyArray, found: LazyArray) -> bool:
    """The digest is of the nodes' numbers."""
    chunks = (slice(at, at + NODE_CHUNK) for at in range(0, stored.shape[0], NODE_CHUNK))
    return all(np.array_equal(stored[chunk], found[chunk]) for chunk in chunks)


def _same_counts(job: Job, counts: CountTable, edges: Edges, node: NodeId) -> bool:
    watched = node_ids(edges.labels, np.array([find_node(edges.labels, node)])).cast(pl.String)
    try:
        stored = CountTable(counts.store).at(counts.deltas[0]).rows_of(node)
    except TmppError:
        return counts.watched
    store = count_watched(job, edges, recorded_settings(counts), WatchList.read(watched))
    again = CountTable(store).rows_of(node)
    return all(map(np.array_equal, stored[1:], again[1:], strict=True))
