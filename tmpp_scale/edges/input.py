"""The one way in: files, frames or a prepared store become `Edges`."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from math import ceil
from typing import Any, cast

import numpy as np
import polars as pl

from tmpp_scale.edges.components import keep_largest_component
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.input_rows import OWN_COLUMNS
from tmpp_scale.edges.intake.partitions import Unread, joined, rule_out
from tmpp_scale.edges.intake.pipeline import read_edges
from tmpp_scale.edges.intake.runs import Request, plan_reading
from tmpp_scale.edges.intake.tables import EdgeTable, first_look, open_edge_tables
from tmpp_scale.edges.prepared import read_prepared, stored_tables
from tmpp_scale.edges.subset import keep_places
from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import listing
from tmpp_scale.io.filters.conditions import Condition
from tmpp_scale.io.filters.span import TimeSpan
from tmpp_scale.io.formats.frames import text_per_row
from tmpp_scale.io.formats.spool import NeedsScratch, Spool, public_name
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.sources import Source
from tmpp_scale.io.stores import find_store
from tmpp_scale.io.table import UNKNOWN_ROWS
from tmpp_scale.io.times.clock import Duration, check_unit
from tmpp_scale.io.times.dates import DATE_ORDERS
from tmpp_scale.io.times.formats import PLAIN_NUMBERS, TimeFormat, recorded_format
from tmpp_scale.options import PathName, ReadOptions, RunOptions
from tmpp_scale.runtime.budget import SMALLEST_TASK
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.runtime.storage.locations import is_download

MOST_CONDITIONS = 8
_SCRATCH_PER_ROW, _SCRATCH_PER_PREPARED_ROW, _SCRATCH_PER_KEPT_CELL = 24, 10, 16
_USUAL_TEXT = 128
_FILTERS = ("where", "since", "until")


class EdgeInput:
    """Edges that have been found and looked at, but not yet read.

    Most mistakes are refused here, before a job starts. `durations` are the lengths of time that
    the caller will convert to ticks. The rest asks for more than a count needs:

    - `rows` sets `Edges.row` and `Edges.input_rows`, unless a prepared store has kept none.
    - `keep` does too, and names further columns for `input_rows`, as a list or with commas.
    - `conditions`, in the language of `where`, set the bits of `Edges.flags`, from the lowest.
    - `self_loops` leaves those among the edges.
    """

    def __init__(
        self,
        edges: object,
        options: ReadOptions,
        durations: Iterable[Duration] = (),
        *,
        rows: bool = False,
        keep: str | Sequence[str] | None = None,
        conditions: Sequence[str | pl.Expr] = (),
        self_loops: bool = False,
    ) -> None:
        if len(conditions) > MOST_CONDITIONS:
            raise TmppError(
                f"there are {len(conditions)} conditions; the limit is {MOST_CONDITIONS}"
            )
        where = _parse_where(edges, options)
        names = map(str.strip, keep.split(",")) if isinstance(keep, str) else keep or ()
        self._request = Request(
            where,
            rows=rows or keep is not None,
            keep=[*dict.fromkeys(filter(None, names))],
            conditions=[Condition.parse(condition, "the condition") for condition in conditions],
            self_loops=self_loops,
        )
        self._options = self._read_options = _as_json(options, where)
        self._durations = list(durations)
        self._prepared: Edges | None = None
        self._tables: list[EdgeTable] | None = None
        self._source: Source | None = None
        self._uncounted_files = 0
        if store := find_store(edges, "edges"):
            self._open_prepared(read_prepared(store), needs_rows=keep is not None)
            return
        self._source, self.rows = Source(edges), UNKNOWN_ROWS
        with suppress(NeedsScratch):
            self._open_tables(self._source, Spool())

    def start_job(
        self, output: PathName | None, options: RunOptions, *settings: object, more_per_row: int = 0
    ) -> AbstractContextManager[Job]:
        """Begin a job on these edges. If it is killed, one with the same `settings` resumes it.

        `more_per_row` is the scratch space that it needs beyond that of a count.
        """
        request, stamps = self._request, self._source and self._source.stamps
        if self._prepared is not None and (store := self._prepared.store):
            stamps = [(str(store.path), str(store.version))]
        extras = [request.rows, request.keep, [c.record() for c in request.conditions]]
        recipe = [stamps, self._options, extras, request.self_loops, *settings] if stamps else None
        per_row = _SCRATCH_PER_ROW + request.rows * _SCRATCH_PER_KEPT_CELL * (3 + len(request.keep))
        # Prepared edges stay in their store, so only results need scratch space.
        if self._source is None and self._tables is None and not request.span:
            per_row = _SCRATCH_PER_PREPARED_ROW
        for table, columns, _ in (self._tables or [])[:1]:
            text = table.typed and text_per_row(table, columns[:2], SMALLEST_TASK)
            per_row += max(text - _USUAL_TEXT, 0)
        return start_job(
            output, options, recipe=recipe, scratch_bytes=self.rows * (per_row + more_per_row)
        )

    def read(self, job: Job) -> Edges:
        earlier: dict[str, Any] = {}
        if self._prepared is not None:
            job.executor.check_shared((earlier := self._prepared.summary)["prepared"])
            edges = self._choose_prepared(job, self._prepared)
        elif self._source is not None:
            edges = self._read_source(job, self._source)
        filters = [f"{key} {self._shown(key)}" for key in _FILTERS if key in self._options]
        summary = earlier | edges.summary
        # With these, the same edges can be read again.
        summary["options"] = {**earlier.get("options", {}), **self._options}
        if earlier:
            summary |= {"prepared_options": self._options, "times": earlier["times"]}
        if filters:
            summary["filters"] = [*earlier.get("filters", []), *filters]
        edges = replace(edges, summary=summary)
        return (
            keep_largest_component(job, edges) if self._read_options.get("largest_scc") else edges
        )

    def _shown(self, key: str) -> str:
        return str(self._request.where if key == "where" else self._options.get(key))

    def _read_source(self, job: Job, source: Source) -> Edges:
        for file in source.files[:1] + source.files[-1:]:
            job.executor.check_shared(file.location)
        with source.unchanged():
            tables = self._tables
            tables = (
                self._open_tables(source, Spool(job.workspace.scratch))
                if tables is None
                else tables
            )
            edges = read_edges(job, tables, self._clock, self._options, self._request)
        files = [str(file.location) for file in source.files] if source.stamps else []
        if source.paths and all(map(is_download, source.paths)):
            files = [*map(public_name, source.paths)]
        # Other rows of the same file are another input.
        salt = str([self._options.get(key) for key in _FILTERS])
        prints = [file.fingerprint(salt) for file in source.files] if source.stamps else []
        summary = {"files": files, "fingerprints": prints, **edges.summary}
        if self._uncounted_files:
            summary["files_left_out"] = self._uncounted_files
        return replace(edges, summary=summary)

    def _open_tables(self, source: Source, spool: Spool) -> list[EdgeTable]:
        filtered = any(key in self._options for key in _FILTERS)
        tables = open_edge_tables(
            source, self._options, spool, self._rule_out if filtered else None
        )
        unread = [table for table, _, _ in tables if isinstance(table, Unread)]
        self._uncounted_files = sum(table.spans is None for table in unread)
        self._tables, self.rows = joined(tables), sum(table.rows for table, _, _ in tables)
        self._look_at(tables)
        return self._tables

    def _look_at(self, tables: list[EdgeTable]) -> None:
        self._clock, typical = first_look(tables)
        self._settle_times(tables[0].time_format if tables else PLAIN_NUMBERS, typical)
        self._check_request(tables)

    def _rule_out(
        self, sample: EdgeTable, files: list[InputFile], values: pl.DataFrame
    ) -> dict[InputFile, EdgeTable]:
        self._look_at([sample])
        return rule_out(self._request, self._options.get("decimal"), sample, files, values)

    def _check_request(self, tables: list[EdgeTable]) -> None:
        for table in tables[:1]:
            source, target, time = table.columns
            roles = {"source": source, "target": target, "time": time[0]}
            keep = [name for name in self._request.keep if roles.get(name) != name]
            if taken := {*keep} & {*OWN_COLUMNS}:
                raise TmppError(
                    f"`keep` cannot take {min(taken)!r}, as results have a column of that name"
                )
            self._request = replace(self._request, keep=keep)
            plan_reading(table, self._read_options, self._request)

    def _open_prepared(self, edges: Edges, needs_rows: bool) -> None:
        self._prepared, self._clock, self.rows = edges, edges.clock, len(edges)
        options, request, path = self._options, self._request, edges.summary["prepared"]
        settled = set(options) - {"largest_scc", "time_unit", *_FILTERS}
        if not edges.clock.dates and edges.clock.unit not in (
            None,
            options.get("time_unit", edges.clock.unit),
        ):
            settled.add("time_unit")
        if settled:
            raise TmppError(f"{path} is already prepared, so `{min(settled)}` cannot apply to it")
        again = request.where or request.conditions or request.self_loops
        if edges.input_rows is None and (again or needs_rows):
            raise TmppError(
                f"{path} holds only the ends and times of its edges; prepare it again with `keep`"
                " and the columns that you need, or with `keep=''` for the rows alone"
            )
        typical = (edges.summary["last_tick"] or 0) / 10**edges.clock.decimals
        self._settle_times(recorded_format(edges.summary["times"]), typical)
        if edges.input_rows is not None and (again or request.keep):
            tables, stored = stored_tables(edges)
            self._check_request(tables)
            # The edges do not tell which rows pass a condition, so the rows are read again.
            if again:
                self._tables, self._read_options = tables, stored | options

    def _settle_times(self, time_format: TimeFormat, typical: float | None) -> None:
        unit = check_unit(self._options.get("time_unit"))
        if unit and not self._clock.dates:
            self._clock = replace(self._clock, unit=self._clock.unit or unit)
        if typical is not None:
            for duration in self._durations:
                duration.check(self._clock.dates, self._clock.unit, typical)
            span = TimeSpan.parse(self._options, time_format, self._clock)
            self._request = replace(self._request, span=span)

    def _choose_prepared(self, job: Job, edges: Edges) -> Edges:
        request, rows = self._request, edges.input_rows
        if self._tables is not None:
            return read_edges(job, self._tables, self._clock, self._read_options, request)
        rows = rows.keeping(request.keep) if rows is not None and request.rows else None
        edges = replace(
            edges, clock=self._clock, input_rows=rows, row=edges.row if request.rows else None
        )
        if request.span is None:
            return edges
        places = [0, len(edges)]
        for at, bound in enumerate((request.span.since, request.span.until)):
            if bound is not None:
                tick = min(max(ceil(bound * 10**edges.clock.decimals), -(2**63)), 2**63 - 1)
                places[at] = int(edges.search(np.array([tick]))[0])
        kept = keep_places(job, edges, range(*places))
        left_out = edges.summary.get("left_out", 0) + len(edges) - len(kept)
        return replace(kept, summary=kept.summary | {"left_out": left_out})


def reread(
    paths: object, summary: dict[str, Any], durations: Sequence[Duration], **extras: Any
) -> EdgeInput:
    """Open the input that a store's `summary` describes, as it was understood at the time.

    `extras` are the keywords of `EdgeInput`.
    """
    options = summary.get("options", {})
    if summary.get("prepared"):
        usual = {key: options[key] for key in ("time_unit", "largest_scc") if key in options}
        return EdgeInput(paths, summary.get("prepared_options", usual), durations, **extras)
    answers: ReadOptions = {"bipartite": False, "split_targets": ""}
    try:
        return EdgeInput(paths, answers | options, durations, **extras)
    except TmppError:
        if "digest" in summary:
            raise
    # Version 0.1 guessed more, and its summary says what it chose.
    answers["columns"] = [name.removeprefix("column ") for name in summary["columns"]]
    if (order := recorded_format(summary["times"]).detail) in DATE_ORDERS:
        answers["time_format"] = order
    return EdgeInput(paths, answers | options, durations, **extras)


def _parse_where(edges: object, options: ReadOptions) -> Condition | None:
    try:
        return None if (given := options.get("where")) is None else Condition.parse(given)
    except TmppError as error:
        hint = ""
        with suppress(ValueError):
            (table, _, _), *_ = open_edge_tables(Source(edges), options, Spool())
            hint = f". As for {table.place}, {listing(table)}"
        raise TmppError(f"{error}{hint}") from None


def _as_json(options: ReadOptions, where: Condition | None) -> ReadOptions:
    """The options as a store records them."""
    texts = {key: str(value) for key, value in options.items() if key in ("since", "until")}
    if isinstance(missing := options.get("missing"), str):
        options = options | {"missing": [missing]}
    return cast(ReadOptions, {**options, **texts, **({"where": where.record()} if where else {})})
