"""The one way in: files, frames or a prepared store become `Edges`."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tmpp_scale.edges.batches import ASK_SPLIT, LISTS_CHECKED, MIXED_ZONES
from tmpp_scale.edges.components import keep_largest_component
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.index import index_edges
from tmpp_scale.edges.lookup import search_ids
from tmpp_scale.edges.nodes import id_type, number_nodes
from tmpp_scale.edges.runs import Run, read_runs
from tmpp_scale.edges.tables import EdgeTable, open_edge_tables
from tmpp_scale.edges.time_order import order_runs
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.stores import Store, find_store
from tmpp_scale.io.times.clock import Clock, Duration, check_unit, zone_of
from tmpp_scale.io.times.dates import DATE_ORDERS
from tmpp_scale.io.times.numbers import choose_decimals
from tmpp_scale.options import PathName, ReadOptions, RunOptions
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job, start_job

_SCRATCH_PER_ROW, _SCRATCH_PER_PREPARED_ROW = 24, 10


class EdgeInput:
    """Edges that have been found and looked at, but not yet read.

    Most mistakes are refused here, before a job starts. `durations` are the lengths of time that
    the caller will convert to ticks.
    """

    def __init__(
        self, edges: object, options: ReadOptions, durations: Iterable[Duration] = ()
    ) -> None:
        self._options = options
        unit = check_unit(options.get("time_unit"))
        self._input: Edges | list[EdgeTable]
        if store := find_store(edges, "edges"):
            self._input = prepared = _open_prepared(store, options)
            self._files: list[Path] = []
            self.rows = len(prepared)
            self._clock = prepared.clock
            typical = (prepared.summary["last_tick"] or 0) / 10**prepared.clock.decimals
        else:
            self._input, self._files = open_edge_tables(edges, options)
            self.rows = sum(table.rows for table, _, _ in self._input)
            self._clock, typical = _first_look(self._input)
        if unit and not self._clock.dates:
            self._clock = replace(self._clock, unit=self._clock.unit or unit)
        if typical is not None:
            for duration in durations:
                duration.check(self._clock.dates, self._clock.unit, typical)

    def start_job(
        self, output: PathName | None, options: RunOptions, *settings: object
    ) -> AbstractContextManager[Job]:
        """Begin a job on these edges. If it is killed, one with the same `settings` resumes it."""
        stats = [(path, path.stat()) for path in self._files]
        stamps: list[object] = [
            (path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats
        ]
        if isinstance(self._input, Edges) and self._input.store:
            stamps = [(self._input.store.path, self._input.store.version)]
        # A frame cannot be recognised again.
        recipe = [stamps, self._options, *settings] if stamps else None
        # Prepared edges stay in their store, so only results need scratch space.
        prepared = isinstance(self._input, Edges)
        scratch = self.rows * (_SCRATCH_PER_PREPARED_ROW if prepared else _SCRATCH_PER_ROW)
        return start_job(output, options, recipe=recipe, scratch_bytes=scratch)

    def read(self, job: Job) -> Edges:
        for path in self._files[:1] + self._files[-1:]:
            job.executor.check_shared(path)
        if isinstance(self._input, Edges):
            job.executor.check_shared(self._input.summary["prepared"])
            edges = replace(self._input, clock=self._clock)
        else:
            edges = self._read_tables(job, self._input)
        # With these, the same edges can be read again.
        options = {**edges.summary.get("options", {}), **self._options}
        edges = replace(edges, summary=edges.summary | {"options": options})
        return keep_largest_component(job, edges) if self._options.get("largest_scc") else edges

    def _read_tables(self, job: Job, tables: list[EdgeTable]) -> Edges:
        runs, bipartite = read_runs(job, tables, self._options), self._options.get("bipartite")
        clock, batches = _final_clock(self._clock, runs), [run.ids for run in runs]
        kind = id_type(((table, name) for table, own, _ in tables for name in own[:2]), batches)
        labels, numbers = number_nodes(job, batches, pl.String() if bipartite else kind)
        _refuse_lists(runs, labels, ids.SIDES[1] if bipartite else "")
        time, ends = order_runs(job, runs, numbers, clock.decimals)
        summary = {
            "files": [str(path) for path in self._files],
            "columns": [*tables[0].columns[:2], tables[0].columns.time[0]] if tables else None,
            "times": str(tables[0].time_format) if tables else None,
            "rows": sum(run.rows for run in runs),
            "self_loops": sum(run.self_loops for run in runs),
            "skipped_rows": sum(run.skipped for run in runs),
        }
        return index_edges(job, ends, time, labels, clock, summary)


def _final_clock(clock: Clock, runs: list[Run]) -> Clock:
    if {True, False} <= (zoned := {run.zoned for run in runs}):
        raise TmppError(MIXED_ZONES)
    wholes = [t // 10**run.decimals for run in runs if len(run.edges) for t in run.edges.span]
    needed = max((run.decimals for run in runs), default=0)
    decimals = choose_decimals(needed, min(wholes, default=0), max(wholes, default=0))
    return replace(clock, decimals=decimals, zone=clock.zone or ("UTC" if True in zoned else None))


def _refuse_lists(runs: list[Run], labels: LazyArray, side: str) -> None:
    """`Smith, J` is one id, but not if it holds another node's id or several addresses."""
    for target in sorted({target for run in runs for target in run.lists})[:LISTS_CHECKED]:
        mark = next(mark for mark in ";|," if mark in target)
        parts = [side + part.strip() for part in target.split(mark)[:4]]
        if target.count("@") > 1 or any(
            search_ids(labels, part, ids.identity)[0] is not None for part in parts
        ):
            raise TmppError(
                f"the target {target[:80]!r} looks like several ids; {ASK_SPLIT.format(mark)}"
            )


def reread(
    paths: list[str], options: ReadOptions, summary: dict[str, Any], durations: Sequence[Duration]
) -> EdgeInput:
    """Open the input that a store's `summary` describes, as it was understood at the time."""
    if summary.get("prepared"):
        return EdgeInput(paths, options, durations)
    answers: ReadOptions = {"bipartite": False, "split_targets": ""}
    try:
        return EdgeInput(paths, answers | options, durations)
    except TmppError:
        # Version 0.1 guessed more, and its summary says what it chose.
        answers["columns"] = [name.removeprefix("column ") for name in summary["columns"]]
        if (order := summary["times"].removeprefix("dates as ")) in DATE_ORDERS:
            answers["time_format"] = order
        return EdgeInput(paths, answers | options, durations)


def _open_prepared(store: Store, options: ReadOptions) -> Edges:
    clock = Clock(**store.attrs["clock"])
    settled = set(options) - {"largest_scc", "time_unit"}
    if clock.unit and options.get("time_unit", clock.unit) != clock.unit and not clock.dates:
        settled.add("time_unit")
    if settled:
        raise TmppError(f"{store.path} is already prepared, so `{min(settled)}` cannot apply to it")
    ends, time = store["ends"], store["time"]
    summary = store.attrs["input"] | {"prepared": str(store.path)}
    return Edges(ends, time, store["marks"], store["node"], clock, summary, store=store)


def _first_look(tables: list[EdgeTable]) -> tuple[Clock, float | None]:
    """Return the kind of clock, and a typical time unless there are no rows."""
    if not tables:
        return Clock(), None
    table, columns, time_format = tables[0]
    times = columns.times(table.head)
    if time_format.kind != "numbers":
        return Clock(dates=time_format.is_date, unit="s", zone=zone_of(times.dtype)), 0
    return Clock(), float(time_format.read(times).whole.max())
