"""What a store knows of its past: how its input was read, and its last edges."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tmpp_scale.counting.engine import Settings, count_edges
from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.input import EdgeInput, reread
from tmpp_scale.edges.prepared import read_prepared
from tmpp_scale.edges.tail import read_tail
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT, Store, find_store
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.io.times.formats import recorded_format
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.storage.locations import locate
from tmpp_scale.updates.join import Joined, join

_SAME_INPUT = ("edges", "nodes", "first_tick", "last_tick", "tied_edges", "digest")


def later_input(
    store: Store,
    edges: object,
    given: ReadOptions,
    durations: Sequence[Duration] = (),
    **extras: Any,
) -> EdgeInput:
    """Open new edges as the store's own were read, but for the options that are `given`."""
    read = store.attrs["input"]
    recorded: Any = {key: value for key, value in read.get("options", {}).items() if key != "until"}
    if (recorded | given).get("largest_scc"):
        raise TmppError("later edges can change the `largest_scc`, so make the store again")
    for key in ("bipartite", "time_unit"):
        if key in given and (given.get(key) or None) != (recorded.get(key) or None):
            raise TmppError(f"`{key}` differs from that of {store.path}; leave it out")
    if find_store(edges):
        recorded = {key: recorded[key] for key in recorded.keys() & {"time_unit"}}
    try:
        return EdgeInput(edges, recorded | given, durations, **extras)
    except TmppError:
        # One day's rows may not prove how the times are written, where the earlier ones did.
        proved = recorded_format(read["times"] or "numbers")
        if proved.detail is None:
            raise
    recorded["time_format" if proved.is_date else "decimal"] = proved.detail
    return EdgeInput(edges, recorded | given, durations, **extras)


def follow_store(job: Job, store: Store, later: Edges) -> Joined:
    """Put the later edges after the store's last ones."""
    if store.attrs["tmpp_kind"] == "edges":
        earlier = read_prepared(store)
        known = {"zone_known": store.attrs["format_version"] > 1}
        earlier = replace(earlier, summary=earlier.summary | known, row=None)
    else:
        tail = read_tail(store)
        earlier = _read_again(job, store) if tail is None else tail
    return join(job, earlier, later, store["node"] if "absent" in store.attrs else None)


def check_history(store: Store, settings: Settings) -> Store:
    if store.temporary:
        raise TmppError("the result given as `after` is temporary; make it with an `output`")
    if (kind := store.attrs["tmpp_kind"]) not in ("counts", "features", "edges"):
        raise TmppError(
            f"{store.path} holds {kind}; `after` takes counts, features or prepared edges"
        )
    own = Settings.from_json(store.attrs["settings"]).conditions if kind == "counts" else ()
    if settings.conditions and list(settings.conditions) != list(own):
        raise TmppError(
            f"{store.path} does not know which of its edges meet these motifs' conditions;"
            " `after` needs counts of the same `motifs`"
        )
    return store


def check_reach(store: Store, joined: Edges, deltas: Sequence[Duration]) -> None:
    """Refuse a delta that reaches further back from the later edges than the store's tail does."""
    clock, halo = joined.clock, joined.halo
    if halo in (len(joined), store.attrs["input"]["edges"]):
        return
    kept_from, last = (int(joined.time[at : at + 1][0]) for at in (0, max(halo - 1, 0)))
    if store.attrs["tmpp_kind"] == "counts":
        own = Settings.from_json(store.attrs["settings"]).deltas
        kept_from = last - max(map(clock.whole_ticks, own))
    longest = max(deltas, key=clock.whole_ticks)
    if int(joined.time[halo : halo + 1][0]) - clock.whole_ticks(longest) < kept_from:
        raise TmppError(
            f"`delta` {longest.text} reaches back past {clock.format(kept_from)}, from when"
            f" {store.path} keeps its edges; give counts with that delta, or prepared edges"
        )


def _read_again(job: Job, store: Store) -> Edges:
    """Without a tail, all the store's edges serve, if they are still there and unchanged."""
    read = store.attrs.get("input", {})
    paths = [read["prepared"]] if read.get("prepared") else read.get("files")
    lacks = f"{store.path} keeps none of its last edges, and"
    advice = "make it again from all the edges"
    if not paths or read.get("edges") is None:
        raise TmppError(f"{lacks} was not made from files; {advice}")
    for path in paths:
        if not locate(path).exists():
            raise TmppError(f"{lacks} {path}, which it was made from, is gone; {advice}")
    settings = Settings.from_json(store.attrs["settings"]) if "totals" in store else None
    edges = reread(paths, read, (), conditions=settings.conditions if settings else ()).read(job)
    same = all(edges.summary[key] == read[key] for key in _SAME_INPUT if key in read)
    if same and "absent" not in store.attrs:
        chunks = (slice(at, at + NODE_CHUNK) for at in range(0, edges.nodes, NODE_CHUNK))
        same = all(
            np.array_equal(edges.labels[rows].astype(TEXT), store["node"][rows].astype(TEXT))
            for rows in chunks
        )
    if same and "digest" not in read:
        same = _same_totals(job, store, edges, settings) if settings else _untouched(store, paths)
    if not same:
        raise TmppError(f"{lacks} {paths[0]} has changed since it was read; {advice}")
    return edges


def _same_totals(job: Job, store: Store, edges: Edges, settings: Settings) -> bool:
    with job.interim():
        again = count_edges(job, edges, replace(settings, every=None))
    return np.array_equal(again["totals"][:], store["totals"][:])


def _untouched(store: Store, paths: list[str]) -> bool:
    """Stores without a digest were made from local files."""
    written = Path(str(store.path), "zarr.json").stat().st_mtime
    return all(Path(path).stat().st_mtime <= written for path in paths)
