"""Count temporal motifs by node: the main job."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

from tmpp_scale.analysis.recorded import remember_table
from tmpp_scale.counting.engine import Settings, count_edges
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Length
from tmpp_scale.io.times.grid import Grid, Moment
from tmpp_scale.options import (
    EdgeData,
    EdgeOptions,
    Motifs,
    NodeId,
    PathName,
    Ties,
    split_options,
    whole,
)
from tmpp_scale.public import public
from tmpp_scale.results.counts import Counts
from tmpp_scale.runtime.job import Job
lazy from tmpp_scale.counting.sampled.plan import Sampling
lazy from tmpp_scale.counting.watched.plan import count_watched
lazy from tmpp_scale.counting.watched.watch_list import WatchList


@public
def count(
    edges: EdgeData,
    delta: Length | Sequence[Length],
    *,
    output: PathName | None = None,
    ties: Ties = "strict",
    every: Length | None = None,
    origin: Moment | None = None,
    undirected: bool = False,
    motifs: Motifs | None = None,
    max_gap: Length | None = None,
    consecutive: bool = False,
    allow_slow: bool = False,
    sample: float | None = None,
    target_error: float | None = None,
    seed: int | None = None,
    nodes: PathName | Iterable[NodeId] | None = None,
    tail: bool = True,
    force: bool = False,
    **options: Unpack[EdgeOptions],
) -> Counts:
    """Count how often each node holds each position in temporal motifs.

    Parameters
    ----------
    every : length, optional
        Also count per snapshot of this length, as "7d", or by the calendar, as "1mo", "1q" or "1y".
        An instance belongs to the snapshot of its last edge.
    sample : float, optional
        Estimate the counts with this share of the work, from a sample of time windows, or for
        other than the usual motifs of last edges. Without it or `target_error`, or with 1, the
        counts are exact.
    target_error : float, optional
        Draw more until the totals' 95% margins add up to at most this share of all instances.
        `sample` is then the rate to start from.
    seed : int, optional
        Decides what is drawn; 0 if not given.
    nodes : path or ids, optional
        A watch list, or a file with one. Only these nodes are counted, exactly.

    Returns
    -------
    Counts

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> counts = ts.count([("a", "b", 1), ("b", "c", 2), ("c", "a", 3)], delta=10)
    >>> counts.totals_table().filter(instances=1).rows()
    [('M24', 1)]
    """
    read_options, run_options = split_options(force, **options)
    settings = Settings.parse(
        delta, ties, Grid.parse(every, origin), undirected, motifs, max_gap, consecutive, allow_slow
    )
    plan, recipe = _choose_plan(sample, target_error, seed, nodes)
    source = EdgeInput(edges, read_options, settings.durations, conditions=settings.conditions)
    with source.start_job(output, run_options, "count", settings.to_json(), recipe, tail) as job:
        coded = replace(source.read(job), keeps_tail=tail and output is not None)
        store = plan(job, coded, settings)
    remember_table(store, edges)
    return Counts(store)


def _choose_plan(
    sample: float | None,
    target_error: float | None,
    seed: int | None,
    nodes: PathName | Iterable[NodeId] | None,
) -> tuple[Callable[[Job, Edges, Settings], Store], object]:
    """Return the function that counts, and what tells its runs apart. Only that one is loaded."""
    if sample is not None or target_error is not None:
        sampling = Sampling.parse(sample, target_error, whole("`seed`", seed or 0, 0))
        if sampling.sample != 1:
            if nodes is not None:
                raise TmppError(
                    "a watch list is counted exactly; use `nodes` or a sample, not both"
                )
            return sampling.count, repr(sampling)
    elif seed is not None:
        raise TmppError("exact counts need no `seed`; it goes with `sample` or `target_error`")
    if nodes is None:
        return count_edges, None
    watch_list = WatchList.read(nodes)
    return partial(count_watched, watch_list=watch_list), watch_list.ids.to_list()
