"""The events behind a count: the triples of edges in which a node holds a position."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

import tmpp_scale
from tmpp_scale.analysis.search import MOST_INSTANCES, Search
from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.watched.plan import count_watched
from tmpp_scale.counting.watched.watch_list import WatchList
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.input import EdgeInput, reread
from tmpp_scale.edges.lookup import find_node, node_ids
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.sources import as_paths
from tmpp_scale.io.stores import read_attrs
from tmpp_scale.io.times.clock import Length
from tmpp_scale.motifs.grid import COLUMNS, UNDIRECTED, MotifSet
from tmpp_scale.motifs.wording import find_column
from tmpp_scale.options import Options, split_options
from tmpp_scale.runtime.job import Job
from tmpp_scale.tables.counts import CountTable

_SAME_INPUT = ("edges", "nodes", "first_tick", "last_tick", "tied_edges", "digest")


def explain(
    edges: Any,
    node: Any,
    position: str,
    delta: Length | None = None,
    *,
    limit: int | None = 100,
    ties: str | None = None,
    snapshot: int | None = None,
    events: bool = False,
    **options: Unpack[Options],
) -> pl.DataFrame:
    """List the instances behind one node's count, in time order.

    Args:
        edges: Edges, as for `count`. Or counts that were made from files: those are then read
            again, with the same settings.
        node: The node's id.
        position: A column such as "M24_1" or "triangle_1", or a motif for all its positions.
        delta: As for `count`. Counts know their own, unless they have several.
        limit: The most instances to list, or None for all. The search stops on reaching it.
        ties: As for `count`.
        snapshot: Keep the instances of one snapshot of the counts.
        events: List each edge once, with the number of listed instances that it is in.
        **options: How to read the edges and where to run; see `tmpp_scale.options`.

    Returns:
        A row per instance: `position`, then `source_1`, `target_1`, `time_1` and so on to `time_3`.
    """
    if limit is not None and not 1 <= limit <= MOST_INSTANCES:
        raise TmppError(f"--limit must be from 1 to {MOST_INSTANCES:,}, not {limit}")
    read_options, run_options = split_options(options)
    every = None
    if counts := _as_counts(edges, delta):
        if read_options or ties not in (None, counts.settings["ties"]):
            flag = min(read_options, default="ties").replace("_", "-")
            raise TmppError(f"counts record how their edges were read, so --{flag} cannot apply")
        edges, read_options = _recorded_input(counts)
        delta, ties = counts.settings["deltas"][counts.axis], counts.settings["ties"]
        every = counts.settings["every"]
    if delta is None:
        raise TmppError("give the --delta that was used for counting, or the store of counts")
    if snapshot is not None and every is None:
        raise TmppError("--snapshot needs a store of counts that were made with --every")
    undirected = str(position).strip().lower().startswith(UNDIRECTED.motifs)
    settings = Settings.parse(delta, ties or "strict", every, undirected and not counts)
    if len(settings.deltas) > 1:
        raise TmppError("instances are listed for one delta at a time")
    motif_set = counts.motif_set if counts else settings.motif_set
    columns = _directed_columns(find_column(position, motif_set), motif_set)
    if counts:
        source = reread(edges, read_options, counts.info["input"], settings.durations)
    else:
        source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(None, run_options) as job:
        coded = source.read(job)
        if counts and not _same_summary(counts, coded):
            raise TmppError(f"{edges[0]} has changed since it was counted; count it again")
        number = find_node(coded.labels, node)
        if counts and not _same_counts(job, counts, coded, number):
            raise TmppError(f"{edges[0]} has changed since it was counted; count it again")
        search = Search(job, coded, number, settings)
        found = search.instances(list(columns), _last_places(coded, settings, snapshot), limit)
        return _table(coded, list(columns.values()), found, events)


def _as_counts(edges: Any, delta: Length | None) -> CountTable | None:
    paths = as_paths(edges)
    attrs = read_attrs(Path(paths[0]).expanduser()) if paths and len(paths) == 1 else None
    if paths and attrs and attrs["tmpp_kind"] == "counts":
        edges = tmpp_scale.open(paths[0])
    return edges.at(delta) if isinstance(edges, CountTable) else None


def _recorded_input(counts: CountTable) -> tuple[list[str], Any]:
    """The files that were counted, and the options that they were read with."""
    read = counts.info["input"]
    paths = [read["prepared"]] if read.get("prepared") else read["files"]
    advice = f"give the edges in place of the counts, with --delta {counts.deltas[0]}"
    if not paths:
        raise TmppError(f"these counts were made from a table in memory; {advice}")
    for path in paths:
        if not Path(path).exists():
            raise TmppError(f"these counts were made from {path}, which is gone; {advice}")
    options = read.get("options", {})
    if read.get("prepared"):
        options = {key: options[key] for key in ("time_unit", "largest_scc") if key in options}
    return paths, options


def _same_summary(counts: CountTable, edges: Edges) -> bool:
    recorded, found = counts.info["input"], edges.summary
    return all(
        found[key] == recorded[key] for key in _SAME_INPUT if key in found and key in recorded
    )


def _same_counts(job: Job, counts: CountTable, edges: Edges, number: int) -> bool:
    """Without a digest to compare, count the node again. A sample has no exact counts."""
    if counts.estimated or ("digest" in counts.info["input"] and "digest" in edges.summary):
        return True
    node = node_ids(edges.labels, np.array([number])).cast(pl.String)
    try:
        stored = _rows_of(CountTable(counts.store).at(counts.deltas[0]), node[0])
    except TmppError:
        return counts.watched
    given = (counts.settings[key] for key in ("ties", "every", "undirected"))
    settings = Settings.parse(counts.deltas[0], *given)
    again = count_watched(job, edges, settings, WatchList.read(node))
    return np.array_equal(stored, _rows_of(CountTable(again), node[0]))


def _rows_of(counts: CountTable, node: str) -> np.ndarray:
    number = find_node(counts.store["node"], node)
    if not counts.by_snapshot:
        return counts.block(number, number + 1).values
    rows = counts.block(*np.searchsorted(counts.store["row_node"][:], [number, number + 1]))
    return np.c_[rows.snapshots, rows.values]


def _directed_columns(name: str, motif_set: MotifSet) -> dict[str, str]:
    """Map each directed column that adds to `name` to the column that it is counted in."""
    folded = {
        column: motif_set.columns[to] for column, to in zip(COLUMNS, motif_set.folding, strict=True)
    }
    return {column: shown for column, shown in folded.items() if shown.startswith(name)}


def _last_places(edges: Edges, settings: Settings, snapshot: int | None) -> range:
    """Where an instance's last edge may lie."""
    if snapshot is None or settings.every is None:
        return range(len(edges))
    snapshots = Snapshots.over(edges, settings.every)
    if not 0 <= snapshot < snapshots.count:
        raise TmppError(f"--snapshot must be from 0 to {snapshots.count - 1}, not {snapshot}")
    bounds = [*edges.search(snapshots.starts()[snapshot : snapshot + 2]), len(edges)]
    return range(bounds[0], bounds[1])


def _table(edges: Edges, names: list[str], found: list[np.ndarray], events: bool) -> pl.DataFrame:
    columns, places, ends, time = found
    sources, targets = (node_ids(edges.labels, ends[..., end].reshape(-1)) for end in (0, 1))
    times = edges.clock.times(time.reshape(-1))
    listed = pl.DataFrame({"source": sources, "target": targets, "time": times})
    if events:
        _, firsts, instances = np.unique(places, return_index=True, return_counts=True)
        return listed[firsts].with_columns(instances=instances)
    order = np.lexsort(places.T[::-1])
    table = pl.Series("position", names).gather(columns[order]).to_frame()
    for slot in range(3):
        table = table.hstack(listed[3 * order + slot].select(pl.all().name.suffix(f"_{slot + 1}")))
    return table
