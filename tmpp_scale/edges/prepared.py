"""Edges in a prepared store, and the input's rows if it kept them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.input_rows import OWN_COLUMNS, TICK, InputRows
from tmpp_scale.edges.intake.tables import EdgeTable
from tmpp_scale.io.columns import EdgeColumns
from tmpp_scale.io.stores import Store
from tmpp_scale.io.table import HEAD_ROWS, ROW, Batch, Limits, Part
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.io.times.formats import possible_formats
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.job import Job

_ROW_CHUNK, _BYTE_CHUNK = 1 << 17, 1 << 20


def write_rows(job: Job, store: Store, edges: Edges) -> None:
    if edges.row is not None and (rows := edges.input_rows) is not None:
        store.copy(job, "row", ("edge",), edges.row, _ROW_CHUNK)
        store.copy(job, "row_data", ("byte",), rows.data, _BYTE_CHUNK)
        store.put("row_index", ("partition", "field"), rows.index)
        store.put("row_types", ("type_byte",), np.frombuffer(rows.types, np.uint8))


def read_prepared(store: Store) -> Edges:
    clock, row, rows = Clock(**store.attrs["clock"]), None, None
    summary = store.attrs["input"] | {"prepared": str(store.path)}
    if "row" in store:
        row, index, types = store["row"], store["row_index"][:], store["row_types"][:].tobytes()
        rows = InputRows(store["row_data"], index, types, clock, summary["options"].get("decimal"))
    ends, time, time_index, labels = (store[name] for name in ("ends", "time", "marks", "node"))
    return Edges(ends, time, time_index, labels, clock, summary, store, row, input_rows=rows)


def stored_tables(edges: Edges) -> tuple[list[EdgeTable], ReadOptions]:
    """Return the rows that a store kept, if any, and the options that make its edges of them."""
    given, rows = edges.summary["options"], edges.input_rows
    options: ReadOptions = {"missing": [], "split_targets": ""}
    options |= {"bipartite": given.get("bipartite"), "largest_scc": given.get("largest_scc", False)}
    if rows is None or not rows.lengths.any():
        return [], options
    source, target, time = names = edges.summary["columns"]
    table = StoredRows(rows, names, edges.summary["prepared"])
    (time_format,) = possible_formats(table.head[time], {"time_unit": "s"}, table.place)
    return [EdgeTable(table, EdgeColumns(source, target, (time,)), time_format)], options


class StoredRows:
    """A prepared store's rows as a table, under the names that the input gave its columns."""

    typed, comments = True, ""

    def __init__(self, rows: InputRows, names: Sequence[str], place: str) -> None:
        self._read = partial(_read_partition, rows, tuple(names))
        self._bounds, self.place, self.rows = rows.bounds, place, int(rows.lengths.sum())
        first = self._read(int(np.flatnonzero(rows.lengths)[0]))
        self.head = first.drop(ROW).head(HEAD_ROWS)
        self.schema = self.head.schema
        self.names: Sequence[str] = self.head.columns

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        return [
            partial(_batches, self._read, limits, self.place, number, int(first), int(stop))
            for number, (first, stop) in enumerate(pairwise(self._bounds))
        ]


def _batches(
    read: Callable[[int], pl.DataFrame],
    limits: Limits,
    place: str,
    number: int,
    first: int,
    stop: int,
) -> Iterator[Batch]:
    frame = limits.filter(read(number).lazy().with_columns(pl.col(ROW) - first))
    yield Batch(frame, stop - first, place, lambda at: f"{place}, row {first + at + 1:,}")


def _read_partition(rows: InputRows, names: tuple[str, ...], number: int) -> pl.DataFrame:
    frame = rows.partition(number, ticks=True)
    if not rows.has_own_times and frame["time"].dtype.is_float():
        # Floats would round times that were written with more digits.
        unit = pl.Series([f"1e-{rows.clock.decimals}"]).cast(pl.Decimal(38, rows.clock.decimals))
        frame = frame.with_columns(time=frame[TICK].cast(pl.Decimal(38, 0)) * unit)
    kept = {name: frame[name] for name in frame.columns[len(OWN_COLUMNS) : -1]}
    own = {name: frame[role] for name, role in zip((ROW, *names), OWN_COLUMNS, strict=True)}
    return pl.DataFrame(kept | own)
