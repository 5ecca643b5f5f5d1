"""The one way in: files, frames or a prepared store become `Edges`."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tmpp_scale.edges.components import keep_largest_component
from tmpp_scale.edges.edge_list import Edges, Joined
from tmpp_scale.edges.index import index_edges
from tmpp_scale.edges.lookup import search_ids
from tmpp_scale.edges.nodes import number_nodes
from tmpp_scale.edges.runs import ASK_SPLIT, LISTS_CHECKED, Run, mixed_zones, read_part
from tmpp_scale.edges.time_order import order_runs
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.blocks import CutInsideQuotes
from tmpp_scale.io.sources import Sources, as_paths, open_sources
from tmpp_scale.io.stores import is_store, open_store
from tmpp_scale.io.times.clock import Clock, Duration, check_unit, zone_of
from tmpp_scale.io.times.dates import DATE_ORDERS
from tmpp_scale.io.times.numbers import choose_decimals
from tmpp_scale.options import PathName, ReadOptions, RunOptions
from tmpp_scale.runtime.job import Job, start_job

_SHELVED_PER_ROW, _SHELVED_PER_PREPARED_ROW = 24, 10


class EdgeInput:
    """Edges that have been found and looked at, but not yet read.

    Most mistakes are refused here, before a job starts. `durations` are the lengths of time that
    the caller will convert to ticks.
    """

    def __init__(
        self, edges: Any, options: ReadOptions, durations: Iterable[Duration] = ()
    ) -> None:
        self._options = options
        unit = check_unit(options.get("time_unit"))
        self._input: Edges | Sources
        if store_path := _store_path(edges):
            self._input = prepared = _open_prepared(store_path, options)
            self._files, self.rows = [store_path / "zarr.json"], len(prepared)
            self._clock = prepared.clock
            typical = (prepared.summary["last_tick"] or 0) / 10**prepared.clock.decimals
        else:
            self._input = sources = open_sources(edges, options)
            self._files, self.rows = sources.files, sources.rows
            self._clock, typical = _first_look(sources)
        if unit and not self._clock.dates:
            self._clock = replace(self._clock, unit=self._clock.unit or unit)
        if typical is not None:
            for duration in durations:
                duration.check(self._clock.dates, self._clock.unit, typical)

    def start_job(
        self, output: PathName | None, options: RunOptions, *settings: Any
    ) -> AbstractContextManager[Job]:
        """Begin a job on these edges. If it is killed, one with the same `settings` resumes it."""
        stats = [(path, path.stat()) for path in self._files]
        stamps = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats]
        # A frame cannot be recognised again.
        recipe = [stamps, self._options, *settings] if stamps else None
        # Prepared edges stay in their store, so only results are shelved.
        prepared = isinstance(self._input, Edges)
        shelved = self.rows * (_SHELVED_PER_PREPARED_ROW if prepared else _SHELVED_PER_ROW)
        return start_job(output, options, recipe=recipe, scratch_bytes=shelved)

    def read(self, job: Job) -> Edges:
        for path in self._files[:1] + self._files[-1:]:
            job.scheduler.check_shared(path)
        if isinstance(self._input, Edges):
            edges = replace(self._input, clock=self._clock)
        else:
            edges = self._read_sources(job, self._input)
        # With these, the same edges can be read again.
        options = {**edges.summary.get("options", {}), **self._options}
        edges = replace(edges, summary=edges.summary | {"options": options})
        return keep_largest_component(job, edges) if self._options.get("largest_scc") else edges

    def _read_sources(self, job: Job, sources: Sources) -> Edges:
        options = self._options
        runs = self._read_runs(job, sources, options)
        # Whether NA is a name is decided once, by all the other ids.
        words = {run.words for run in runs}
        if "missing" not in options and True in words and None not in words:
            options = options | {"missing": [*ids.ALWAYS_MISSING, *ids.MISSING_AMONG_NUMBERS]}
            runs = self._read_runs(job, sources, options)
        if len({run.zoned for run in runs} - {None}) > 1:
            raise mixed_zones(", ".join(table.place for table, _ in sources.tables[:3]))
        wholes = [t // 10**run.decimals for run in runs for t in (run.first, run.last)] or [0]
        needed = max((run.decimals for run in runs), default=0)
        clock = replace(self._clock, decimals=choose_decimals(needed, min(wholes), max(wholes)))
        if any(run.zoned for run in runs):
            clock = replace(clock, zone=clock.zone or "UTC")
        kind = ids.kept_type(kind for table, _ in sources.tables for kind in table.id_types)
        labels = number_nodes(job, runs, pl.String() if options.get("bipartite") else kind)
        lists = sorted({target for run in runs for target in run.lists})[:LISTS_CHECKED]
        _refuse_lists(lists, labels, ids.SIDES[1] if options.get("bipartite") else "")
        ends, time = order_runs(job, runs, clock.decimals)
        summary = {
            "files": [str(path) for path in sources.files],
            "columns": sources.tables[0][0].columns if sources.tables else None,
            "times": str(sources.tables[0][1]) if sources.tables else None,
            "rows": sum(run.rows for run in runs),
            "self_loops": sum(run.self_loops for run in runs),
            "skipped_rows": sum(run.skipped for run in runs),
        }
        return index_edges(job, ends, time, labels, clock, summary)

    def _read_runs(
        self, job: Job, sources: Sources, options: ReadOptions, whole: bool = False
    ) -> list[Run]:
        parts = [
            (part, time_format)
            for table, time_format in sources.tables
            for part in table.parts(job.budget.task, whole)
        ]
        prefix = "file" if whole else "part"
        items = [(f"{prefix}{number}", *part) for number, part in enumerate(parts)]
        try:
            found = job.stage("Reading", partial(read_part, job.shelf, options), items)
        except CutInsideQuotes:
            job.shelf.drop(f"read.{prefix}")
            return self._read_runs(job, sources, options, whole=True)
        return [Run(**run) for runs in found for run in runs]


def _refuse_lists(targets: list[str], labels: Joined, side: str) -> None:
    """`Smith, J` is one id, but not if it holds another node's id or several addresses."""
    for target in targets:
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


def _store_path(edges: Any) -> Path | None:
    paths = as_paths(edges)
    if paths is None or len(paths) > 1 or not paths[0]:
        return None
    return Path(paths[0]).expanduser().resolve() if is_store(paths[0]) else None


def _open_prepared(path: Path, options: ReadOptions) -> Edges:
    store = open_store(path, "edges")
    clock = Clock(**store.attrs["clock"])
    settled = set(options) - {"largest_scc", "time_unit"}
    if clock.unit and options.get("time_unit", clock.unit) != clock.unit and not clock.dates:
        settled.add("time_unit")
    if settled:
        flag = min(settled).replace("_", "-")
        raise TmppError(f"{path} is already read and prepared, so --{flag} cannot apply to it")
    ends, time = store["ends"], store["time"]
    summary = store.attrs["input"] | {"prepared": str(path)}
    return Edges(ends, time, store["marks"], store["node"], clock, summary, store=store)


def _first_look(sources: Sources) -> tuple[Clock, float | None]:
    """Return the kind of clock, and a typical time unless there are no rows."""
    if not sources.tables or not len(sources.tables[0][0].time_sample):
        return Clock(), None
    table, time_format = sources.tables[0]
    if time_format.kind != "numbers":
        return Clock(dates=time_format.is_date, unit="s", zone=zone_of(table.time_sample.dtype)), 0
    return Clock(), float(time_format.read(table.time_sample).whole.max())
