"""List the events behind a count."""

from collections.abc import Sequence
from typing import Unpack

import polars as pl

from tmpp_scale.analysis.evidence.explain import list_instances
from tmpp_scale.analysis.evidence.search import MOST_INSTANCES
from tmpp_scale.analysis.recorded import recorded_settings, rereading
from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Length
from tmpp_scale.motifs.families import choose_set, implied_by
from tmpp_scale.motifs.wording import find_columns
from tmpp_scale.options import (
    EdgeData,
    EdgeOptions,
    Motifs,
    NodeId,
    Ties,
    split_options,
    whole,
)
from tmpp_scale.public import public
from tmpp_scale.results.counts import Counts
from tmpp_scale.tables.counts import as_counts


@public
def explain(
    edges: EdgeData | Counts,
    node: NodeId,
    position: str,
    delta: Length | None = None,
    *,
    limit: int | None = 100,
    ties: Ties | None = None,
    undirected: bool = False,
    motifs: Motifs | None = None,
    max_gap: Length | None = None,
    consecutive: bool = False,
    snapshot: int | None = None,
    events: bool = False,
    keep: str | Sequence[str] | None = None,
    **options: Unpack[EdgeOptions],
) -> pl.DataFrame:
    """List the instances behind one node's count, in time order.

    Parameters
    ----------
    edges : edges or Counts
        As for `count`. Or counts: their edges are then read again, with the same settings.
    position : str
        A column such as "M24_1" or "triangle_1", or a motif for all its positions. The members
        of the families need no `motifs`.
    delta : length, optional
        As for `count`. Counts know their own, unless they have several.
    limit : int or None
        The most instances to list, or None for all. The search stops on reaching it.
    snapshot : int, optional
        Keep the instances of one snapshot of the counts.
    events : bool
        List each edge once, with the number of listed instances that it is in.

    Returns
    -------
    polars.DataFrame
        A row per instance: `position`, then `source_1`, `target_1`, `time_1` and so on; then
        `row_1` and the kept columns, numbered likewise. `row` is the place among the input's data
        rows, from 0.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> edges = [("a", "b", 1), ("b", "c", 2), ("c", "a", 3), ("a", "d", 50)]
    >>> ts.explain(edges, "a", "M24_1", delta=10).select("time_1", "time_2", "time_3").rows()
    [(1, 2, 3)]
    """
    read_options, run_options = split_options(**options)
    limit = None if limit is None else whole("`limit`", limit, 1, MOST_INSTANCES)
    if counts := as_counts(edges):
        counts = counts.at(delta)
        if read_options or ties not in (None, counts.settings["ties"]):
            given = min(read_options, default="ties")
            raise TmppError(f"counts record how their edges were read, so `{given}` cannot apply")
        if undirected or motifs or max_gap is not None or consecutive:
            raise TmppError("counts record their own motifs and definition, so none can be given")
        settings = recorded_settings(counts)
    elif delta is None:
        raise TmppError("give the `delta` that was used for counting, or the store of counts")
    else:
        if motifs is None:
            motifs, undirected = implied_by(str(position), undirected)
        settings = Settings.parse(
            delta, ties or "strict", None, undirected, motifs, max_gap, consecutive
        )
    if snapshot is not None and settings.every is None:
        raise TmppError("`snapshot` needs a store of counts that were made with `every`")
    if len(settings.deltas) > 1:
        raise TmppError("instances are listed for one delta at a time")
    find_columns(position, settings.motif_set)
    wanted = settings, node, position, limit, snapshot, events
    if counts:
        credentials = options.get("storage_options")
        with rereading(counts, run_options, node, keep, True, credentials) as (job, coded):
            return list_instances(job, coded, *wanted)
    durations, conditions = settings.durations, settings.conditions
    source = EdgeInput(edges, read_options, durations, rows=True, keep=keep, conditions=conditions)
    with source.start_job(None, run_options) as job:
        return list_instances(job, source.read(job), *wanted)


def edges_per_instance(
    edges: EdgeData | Counts, position: str, motifs: Motifs | None, undirected: bool
) -> int:
    """The size of the instances that `explain` lists for these arguments."""
    counts = as_counts(edges)
    chosen = (motifs, undirected) if motifs else implied_by(position, undirected)
    motif_set = counts.motif_set if counts else choose_set(*chosen)
    column = motif_set.columns[find_columns(position, motif_set)[0]]
    return len(motif_set.locate(column)[0].edges)
