"""A row of features for every event, from its past alone."""

import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Unpack

import polars as pl
from polars.io.plugins import register_io_source

from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.per_event.columns import value_names, with_deltas
from tmpp_scale.counting.per_event.kernel import EventKernel, ThreeEdgeEvents
from tmpp_scale.counting.per_event.plan import score_events
from tmpp_scale.counting.per_event.table import EventTable
from tmpp_scale.counting.plan import plan_exact
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.errors import TmppError
from tmpp_scale.io.export import check_table, scan_table, write_table
from tmpp_scale.io.stores import find_store, open_store
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import (
    EdgeData,
    EdgeOptions,
    Motifs,
    PathName,
    Ties,
    split_options,
)
from tmpp_scale.public import public
from tmpp_scale.results.events import Events
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.rounds import in_rounds
from tmpp_scale.runtime.storage.workspace import TableOutput
from tmpp_scale.tables.stored import StoredResult
lazy from tmpp_scale.counting.per_event.patterns import PatternEvents
lazy from tmpp_scale.updates.history import check_history, check_reach, follow_store, later_input

_SCRATCH_PER_VALUE = 2


@public
def events(
    edges: EdgeData,
    delta: Length | Sequence[Length],
    *,
    output: PathName | None = None,
    keep: str | Sequence[str] | None = None,
    after: PathName | StoredResult | None = None,
    ties: Ties = "strict",
    undirected: bool = False,
    motifs: Motifs | None = None,
    max_gap: Length | None = None,
    consecutive: bool = False,
    allow_slow: bool = False,
    force: bool = False,
    **options: Unpack[EdgeOptions],
) -> Events:
    """Give each event the motifs that it completes, and the recent activity of its two ends.

    Parameters
    ----------
    delta : length, or list of lengths
        How far back an event sees, as 3600, "7d" or a timedelta.
    output : path, optional
        A .parquet or .csv file to write. Without it, the result is temporary.
    keep : str or sequence of str, optional
        Columns of the input to carry into the result, such as an id and a label.
    after : path or result, optional
        A store of counts, features or prepared edges, whose last edges are the past of these.
        They are read as the store's own were.
    ties : {"strict", "order"}
        An event sees nothing at its own time, or it sees the earlier rows there.
    undirected : bool
        Fold the 36 motifs into the five that have no direction.
    largest_scc : bool
        Refused, as it would let the future into the rows.

    Returns
    -------
    Events

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> events = ts.events([("c", "a", 3), ("a", "b", 1), ("b", "c", 2)], delta=10)
    >>> events.to_polars().select("row", "M24", "source_received").rows()
    [(0, 1, 1), (1, 0, 0), (2, 0, 1)]
    """
    read_options, run_options = split_options(force, **options)
    if options.get("largest_scc"):
        raise TmppError("`largest_scc` rests on later events, so it cannot apply to events' rows")
    settings = Settings.parse(
        delta, ties, None, undirected, motifs, max_gap, consecutive, allow_slow
    )
    names = with_deltas(
        value_names(undirected, settings.motif_set.motifs),
        [delta.text for delta in settings.deltas],
    )
    kept = [name.strip() for name in keep.split(",")] if isinstance(keep, str) else keep or ()
    if taken := {*kept} & {*names}:
        raise TmppError(
            f"`keep` cannot take {min(taken)!r}, as the result has a value of that name"
        )
    place = check_table(output, force)
    store = None if after is None else find_store(after) or open_store(str(after))
    open_input = (
        EdgeInput if store is None else partial(later_input, check_history(store, settings))
    )
    source = open_input(
        edges,
        read_options,
        settings.durations,
        keep=kept,
        conditions=settings.conditions,
        self_loops=True,
    )
    with source.start_job(
        place and TableOutput(place),
        run_options,
        "events",
        settings.to_json(),
        store and store.version,
        more_per_row=_SCRATCH_PER_VALUE * len(names),
    ) as job:
        coded = source.read(job)
        read = dict(coded.summary)
        if store is not None:
            coded = follow_store(job, store, coded).edges
            check_reach(store, coded, settings.deltas)
        assert coded.input_rows is not None
        deltas = [coded.clock.whole_ticks(delta) for delta in settings.deltas]
        kernel = _choose_kernel(job, coded, settings, deltas)
        table = EventTable(coded.input_rows, score_events(job, kernel, coded, deltas), names)
        summary = {"rows": len(table), "self-loops": read.pop("self_loops"), "values": len(names)}
        info = {"input": read, "settings": settings.to_json(), "summary": summary}
        if place is None:
            job.keeps_workspace = True
            weakref.finalize(table, job.workspace.close, False)
            return Events(_as_query(table), names, info)
        with in_rounds(job, table.segments, table.gathers) as segments:
            frames = EventTable(table.rows, segments, names).frames()
            write_table(frames, place, force, rows=len(table))
    return Events(scan_table(place, table.schema), names, info)


def _choose_kernel(job: Job, edges: Edges, settings: Settings, deltas: list[int]) -> EventKernel:
    usual = ThreeEdgeEvents(settings.ties == "strict", settings.undirected)
    if settings.usual:
        return usual
    kernel = settings.pattern_kernel(edges)
    # Planning a count refuses a search that would take too long.
    plan_exact(job, kernel, edges, deltas)
    return PatternEvents(kernel, usual)


def _as_query(table: EventTable) -> pl.LazyFrame:
    def source(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in table.frames():
            if rows is not None:
                if rows <= 0:
                    return
                frame, rows = frame.head(rows), rows - len(frame)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if columns is None else frame[columns]

    return register_io_source(source, schema=table.schema)
