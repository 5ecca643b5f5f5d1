"""Read tables whose columns have types: Parquet, Arrow and data frames."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.blocks import Block
from tmpp_scale.io.columns import ROLES, choose_columns, choose_time, match_usual, parse_columns
from tmpp_scale.io.text import shapes
from tmpp_scale.io.text.layout import SAMPLE_LINES
from tmpp_scale.options import ReadOptions

_MEMORY_PER_ROW = 400
_FEWEST_ROWS, _MOST_ROWS = 1 << 18, 1 << 21

# pandas and Arrow may name a zone by its offset, as +05:30, at which Polars would panic.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

Frame = pl.DataFrame | pl.LazyFrame


@dataclass(frozen=True)
class FramePart:
    """Rows of `source`, `target` and `time` from row `start` on, in batches if `batch` is set."""

    frame: Frame
    place: str
    start: int
    batch: int | None = None

    def blocks(self) -> Iterator[Block]:
        start = self.start
        with readable(self.place):
            if self.batch:
                batches: Any = self.frame.lazy().collect_batches(chunk_size=self.batch)
            else:
                batches = [_collect(self.frame)]
            for source, target, time in batches:
                locate = partial(self._locate, start)
                targets = target if target.dtype == pl.List else as_ids(target, locate)
                yield Block(as_ids(source, locate), targets, time, locate)
                start += len(time)

    def _locate(self, start: int, row: int) -> str:
        return f"{self.place}, row {start + row + 1:,}"


class FrameTable:
    """`rows` is None for a lazy query, which may be too costly to count or to run in slices."""

    def __init__(self, frame: Frame, place: str, rows: int | None, options: ReadOptions) -> None:
        self.place, self.rows = place, rows
        with readable(place):
            head = _collect(frame.head(SAMPLE_LINES))
        source, target, *time = _choose(head, options, place)
        self.columns = tuple(head.columns[index] for index in (source, target, time[0]))
        # Columns are taken by number, because Polars reads some names as patterns.
        when = pl.nth(time[0])
        if len(time) > 1:
            when = pl.concat_str(map(pl.nth, time), separator=" ")
        elif head.dtypes[time[0]] in (pl.Categorical, pl.Enum):
            when = when.cast(pl.String)
        self._frame = frame.select(source=pl.nth(source), target=pl.nth(target), time=when)
        self.id_sample = head[:, source], head[:, target]
        self.id_types = tuple(ids.dtype for ids in self.id_sample)
        self.time_sample = head.select(when).to_series().drop_nulls()

    def parts(self, memory: int, whole: bool = False) -> list[FramePart]:
        most = min(_MOST_ROWS, memory // _MEMORY_PER_ROW)
        if self.rows is None:
            return [FramePart(self._frame, self.place, 0, min(most, 2 * _FEWEST_ROWS))]
        size = min(most, max(_FEWEST_ROWS, self.rows // 16 + 1))
        return [
            FramePart(self._frame.slice(start, size), self.place, start)
            for start in range(0, self.rows, size)
        ]


def to_polars(table: Any, options: ReadOptions) -> Frame:
    """Convert a pandas or Arrow table, or rows of (source, target, time)."""
    if isinstance(table, Frame):
        return table
    if hasattr(table, "npartitions"):
        raise TmppError("a Dask data frame cannot be read; write it to Parquet files first")
    if hasattr(table, "iloc"):
        return _from_pandas(table, options)
    if isinstance(table, list | tuple | np.ndarray):
        if any(len(row) != len(ROLES) for row in table[:1]):
            raise TmppError("rows of edges must have three values: source, target and time")
        return pl.DataFrame(table, list(ROLES), orient="row", infer_schema_length=None)
    if isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    raise TmppError(f"edges must be paths or a table, not {type(table).__name__}")


@contextmanager
def readable(place: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise TmppError(f"{place} cannot be read: {str(error).splitlines()[0]}") from None


def _collect(frame: Frame) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else frame.collect()


def _from_pandas(table: Any, options: ReadOptions) -> pl.DataFrame:
    """Convert the columns that may be needed: others can hold anything."""
    if any(name is not None and name not in table.columns for name in table.index.names):
        table = table.reset_index()
    names = [str(name) for name in table.columns]
    if len(set(names)) < len(names):
        raise TmppError(f"the table has two columns of one name: {', '.join(map(repr, names))}")
    found = choose_columns(names, parse_columns(options.get("columns")), "the table")
    columns = [pl.Series(name, dtype=pl.Null).extend_constant(None, len(table)) for name in names]
    for index in {index for role in found for index in role}:
        values = table.iloc[:, index].infer_objects()
        kinds = {*map(type, values.dropna())} if values.dtype == object else set()
        if kinds == {int}:
            columns[index] = pl.Series(names[index], values.where(values.notna(), None).tolist())
            continue
        if kinds and not kinds <= {list, np.ndarray}:
            values = values.astype(str).where(values.notna())
        columns[index] = pl.Series(names[index], pl.from_pandas(values))
    return pl.DataFrame(columns)


def _choose(head: pl.DataFrame, options: ReadOptions, place: str) -> list[int]:
    names, wanted = head.columns, parse_columns(options.get("columns"))
    (source,), (target,), candidates = choose_columns(names, wanted, place)
    first_row = (
        [head[0, index] if index in candidates else "" for index in range(head.width)]
        if len(head)
        else []
    )
    time = choose_time(names, candidates, first_row, place)
    if wanted is None and not match_usual(names)[2]:
        first, second, third = ([str(value) for value in column] for column in head)
        if not all(re.fullmatch(r"(column_)?\d", name) for name in names):
            shapes.check_named_time(names[time[0]], [first, second, third][time[0]], place)
        shapes.check_time_is_last(first, second, third, place)
    return [source, target, *time]


def as_ids(values: pl.Series, locate: Any) -> pl.Series:
    """Return ids as Int64 where they are whole numbers that fit, and else as text."""
    kind = values.dtype
    if kind.is_float():
        # pandas turns integers into floats when one is missing.
        values = values.fill_nan(None)
        inexact = values.abs() > 2 ** (53 if kind == pl.Float64 else 24)
        if inexact.any():
            row = int(inexact.arg_true()[0])
            raise TmppError(
                f"{locate(row)}: the id {values[row]} is a float too large to be exact;"
                " keep ids as integers or text"
            )
        whole = values.eq(values.floor())
        if not whole.all():
            return values.cast(pl.Int64).cast(pl.String).zip_with(whole, values.cast(pl.String))
        return values.cast(pl.Int64)
    if kind.is_integer():
        narrow = values.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == values.null_count() else values.cast(pl.String)
    if kind == pl.Binary:
        return values.bin.encode("hex")
    if kind.is_nested() or kind == pl.Object:
        raise TmppError(f"{locate(0)}: the {values.name} holds {kind}, not integers or text")
    return values.cast(pl.String)
