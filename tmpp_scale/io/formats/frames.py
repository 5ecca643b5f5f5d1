"""Tables whose columns have types: data frames, and whatever Polars can scan."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import polars as pl
lazy import pandas as pd

from tmpp_scale.io.table import (
    HEAD_ROWS,
    ROW,
    UNKNOWN_ROWS,
    Batch,
    Limits,
    Part,
    Table,
    distinct_names,
    readable,
)

_MEMORY_PER_ROW, _MEMORY_PER_CELL, _COPIES_OF_TEXT = 280, 40, 8
_LONG_ROW = 1 << 16
"""A table that would fit even with rows of this size is not measured."""
_FEWEST_ROWS, _MOST_ROWS = 1 << 18, 1 << 21
STREAMED_ROWS = 1 << 19
_ROW_GROUP = 1 << 17
"""About as many rows as Polars and DuckDB write under one dictionary of text."""
_BATCHES_AT_ONCE, _MEMORY_FOR_LONG_TEXT = 4, 80_000_000
_DECODING = threading.Lock()
"""Long text is decoded by one task at a time, and for several batches at once."""

# pandas and Arrow may name a zone by its offset, as +05:30, at which Polars would panic.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class FrameTable:
    """Is read in slices, by all workers. A query whose slices are costly is streamed by one."""

    typed, comments = True, ""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, place: str, scan: bool = False) -> None:
        self.place, self._frame = place, frame
        with readable(place):
            self.schema = frame.clone().collect_schema()
            self._sliced = scan or isinstance(frame, pl.DataFrame) or _slices_scan(frame)
            self.rows = (
                frame.lazy().select(pl.len()).collect().item() if self._sliced else UNKNOWN_ROWS
            )
        self.names: Sequence[str] = self.schema.names()

    @cached_property
    def head(self) -> pl.DataFrame:
        with readable(self.place):
            return self._frame.lazy().head(HEAD_ROWS).collect()

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        # Columns are taken by number, because Polars reads some names as patterns.
        wanted, frame = pl.selectors.by_index([*map(self.names.index, columns)]), self._frame
        size, place = batch_rows(self, columns, limits.memory), self.place
        if not self._sliced:
            stream = frame.lazy().select(wanted)
            return [partial(_stream, stream, min(size, STREAMED_ROWS), limits, place)]
        # A slice, however short, decodes the whole dictionary of its row group.
        decoded = min(self.rows, _ROW_GROUP) * text_per_row(self, columns, limits.memory)
        plain_scan = isinstance(frame, pl.LazyFrame) and not limits.conditions
        if plain_scan and 4 * decoded > limits.memory:
            size = batch_rows(self, columns, min(limits.memory, _MEMORY_FOR_LONG_TEXT))
            step, query = _BATCHES_AT_ONCE * size, frame.lazy().select(wanted)
            return [
                partial(_in_pieces, query.slice(start, step), start, size, limits, place)
                for start in range(0, self.rows, step)
            ]
        # A filter passes row numbers only if the scan itself makes them.
        at_scan = isinstance(frame, pl.LazyFrame) and bool(limits.conditions)
        at_scan = at_scan and _slices_scan(frame.lazy().with_row_index(ROW))
        parts: list[Part] = []
        for start in range(0, self.rows, size):
            rows, own = min(size, self.rows - start), frame.slice(start, size).select(wanted).lazy()
            numbered = limits.filter(own.with_row_index(ROW))
            if at_scan:
                kept = limits.filter(frame.lazy().with_row_index(ROW).slice(start, size))
                numbered = kept.select(pl.col(ROW) - start, pl.selectors.by_name(*columns))
            if limits.conditions and not (limits.numbered or at_scan):
                quick = limits.filter(own).with_row_index(ROW)
                parts.append(partial(_renumbered, quick, numbered, start, rows, place))
            else:
                parts.append(partial(one_batch, numbered, start, rows, place))
        return parts


class PandasTable:
    """Only the wanted columns are converted, a slice at a time."""

    typed, comments = True, ""

    def __init__(self, frame: pd.DataFrame, place: str) -> None:
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        self.names: Sequence[str] = [str(name) for name in frame.columns]
        self.frame = frame.infer_objects().set_axis(distinct_names(self.names), axis=1)
        self.place, self.rows = place, len(frame)
        self.head = from_pandas(self.frame.head(HEAD_ROWS))
        self.schema = self.head.schema

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        frame, size = self.frame[list(columns)], batch_rows(self, columns, limits.memory)
        return [
            partial(_convert, frame.iloc[start : start + size], start, limits, self.place)
            for start in range(0, self.rows, size)
        ]


def batch_rows(table: Table, columns: Sequence[str], memory: int) -> int:
    per_row = _MEMORY_PER_ROW + _MEMORY_PER_CELL * len(columns)
    per_row += _COPIES_OF_TEXT * text_per_row(table, columns, memory)
    return max(1, min(_MOST_ROWS, memory // per_row, max(_FEWEST_ROWS, table.rows // 16 + 1)))


def text_per_row(table: Table, columns: Sequence[str], memory: int) -> int:
    texts = {name for name, kind in table.schema.items() if kind in (pl.String, pl.Binary)}
    if texts.isdisjoint(columns) or table.rows * _LONG_ROW <= memory:
        return 0
    size = sum(table.head[name].estimated_size() for name in texts.intersection(columns))
    return int(size) // max(len(table.head), 1)


def _slices_scan(frame: pl.LazyFrame) -> bool:
    """Whether Polars hands a slice of the query straight to a file that it can seek in."""
    plan = frame.slice(1, 1).explain()
    at_the_scan = "SLICE: Positive { offset: 1, len: 1 }" in plan and "SELECTION" not in plan
    return at_the_scan and re.findall(r"(\w+) SCAN", plan) in (["Parquet"], ["Ipc"])


def one_batch(frame: pl.LazyFrame, start: int, rows: int, place: str) -> Iterator[Batch]:
    yield Batch(frame, rows, place, lambda row: f"{place}, row {start + row + 1:,}")


def _renumbered(
    frame: pl.LazyFrame, numbered: pl.LazyFrame, start: int, rows: int, place: str
) -> Iterator[Batch]:
    """Find a row's true number only if a message needs it."""
    (batch,) = one_batch(numbered, start, rows, place)
    yield Batch(frame, rows, place, lambda row: batch.locate(batch.collect()[ROW][row]))


def _whole(frame: pl.DataFrame, start: int, limits: Limits, place: str) -> Iterator[Batch]:
    return one_batch(limits.filter(frame.lazy().with_row_index(ROW)), start, len(frame), place)


def _stream(frame: pl.LazyFrame, size: int, limits: Limits, place: str) -> Iterator[Batch]:
    start = 0
    with readable(place):
        for batch in frame.collect_batches(chunk_size=size):
            yield from _whole(batch, start, limits, place)
            start += len(batch)


def _in_pieces(
    query: pl.LazyFrame, start: int, size: int, limits: Limits, place: str
) -> Iterator[Batch]:
    with _DECODING, readable(place):
        frame = query.collect()
    for offset in range(0, len(frame), size):
        yield from _whole(frame.slice(offset, size), start + offset, limits, place)


def _convert(frame: pd.DataFrame, start: int, limits: Limits, place: str) -> Iterator[Batch]:
    return _whole(from_pandas(frame), start, limits, place)


def from_pandas(frame: pd.DataFrame) -> pl.DataFrame:
    columns = {}
    for name, values in frame.items():
        try:
            lists = all(isinstance(value, list | np.ndarray) for value in values.head(9).dropna())
            as_text = values.dtype == object and not lists
            columns[name] = pl.from_pandas(values.astype("string") if as_text else values)
        except TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError:
            columns[name] = pl.from_pandas(values.astype("string"))
    return pl.DataFrame(columns)
